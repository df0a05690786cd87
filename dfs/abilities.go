package dfs

import (
	"context"
	"io/fs"
	"time"
)

// An Editor is a store whose files can change once they are written: not S3.
type Editor interface {
	// Chmod sets the permissions and [fs.ModeSticky].
	Chmod(ctx context.Context, name string, mode fs.FileMode) error
	// Chown leaves an owner or group that is given as "".
	Chown(ctx context.Context, name, owner, group string) error
	// SetTimes leaves a time that is given as zero.
	SetTimes(ctx context.Context, name string, modified, accessed time.Time) error
	// Append opens a file to add to it. Abort keeps the file, and perhaps some of the new bytes.
	Append(ctx context.Context, name string) (Writer, error)
	// Truncate shortens a file. If done is false, the store finishes in the background.
	Truncate(ctx context.Context, name string, size int64) (done bool, err error)
	// Access fails with [fs.ErrPermission] unless the caller has the rights: 4 to read, 2 to write.
	Access(ctx context.Context, name string, rights fs.FileMode) error
	// Space describes the volume that holds name.
	Space(ctx context.Context, name string) (Space, error)
}

// Space is a volume's size and use, in bytes.
type Space struct{ Capacity, Used, Free int64 }

// HDFS is what only hdfs:// can do.
type HDFS interface {
	FS
	Locator
	Editor
	SetReplication(ctx context.Context, name string, replicas int) error
	// Checksum asks the datanodes for a file's checksum, without reading the file.
	Checksum(ctx context.Context, name string) (Checksum, error)
	// IsClosed reports false for a file that is being written or truncated.
	IsClosed(ctx context.Context, name string) (bool, error)
	// TrashInterval is the server's fs.trash.interval.
	TrashInterval(ctx context.Context) (time.Duration, error)
	summarize(ctx context.Context, name string) (Summary, error)
}

// A Checksum is Hadoop's MD5 of each block's MD5 of its CRCs. Equal files have equal
// checksums only if they have the same block size.
type Checksum struct {
	Algorithm string
	Sum       []byte
}

// A Summary counts what is in and below a name.
type Summary struct {
	Files, Dirs, Bytes int64
	// Stored counts the bytes of every replica.
	Stored int64
	// The quotas are -1 where there is none.
	NameQuota, SpaceQuota int64
}

// Summarize counts what is in and below root.
func Summarize(ctx context.Context, fsys FS, root Info) (Summary, error) {
	if cluster, ok := fsys.(HDFS); ok {
		return cluster.summarize(ctx, root.Name)
	}
	s := Summary{NameQuota: -1, SpaceQuota: -1}
	err := Walk(ctx, fsys, root, func(info Info) error {
		if info.IsDir() {
			s.Dirs++
		} else if info.Name == root.Name || !IsChecksum(fsys, info) {
			s.Files++
			s.Bytes += info.Size
		}
		return nil
	})
	s.Stored = s.Bytes
	return s, err
}

// Replace is Rename, except that a file replaces one that has the new name, in one step.
func Replace(ctx context.Context, fsys FS, from, to string) error {
	if r, ok := fsys.(replacer); ok {
		return r.replace(ctx, from, to)
	}
	return fsys.Rename(ctx, from, to)
}

type replacer interface {
	replace(ctx context.Context, from, to string) error
}
