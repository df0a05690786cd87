// Package dfs gives one interface to the stores that jobs read and write: the local file
// system (file://), HDFS (hdfs://) and S3 (s3a:// or s3://).
//
// # Paths
//
// A path is what a user writes: a URI, or a name in the file system that fs.defaultFS
// selects. It is taken literally, without percent-decoding. [Resolve] splits a path into an
// [FS] and a name, which is absolute, clean and slash-separated. fsys.URI()+name is a path
// that means the same on any host.
//
// # Errors
//
// Operations return an [*fs.PathError] that matches [fs.ErrNotExist], [fs.ErrExist],
// [fs.ErrPermission], [ErrNotEmpty], [ErrIsDir] or [ErrNotDir] where one of them applies.
//
// # Optional abilities
//
// What only some stores can do is a separate interface: [Locator], [Editor], [HDFS]
// and [ObjectStore].
package dfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"
)

// An FS is one store. It is safe for concurrent use, and lives as long as the process.
type FS interface {
	// URI is the scheme and authority, such as "file://" or "hdfs://namenode:8020".
	URI() string
	// Stat describes a file or directory, following symbolic links.
	Stat(ctx context.Context, name string) (Info, error)
	// List describes a directory's entries, in byte order of their names.
	List(ctx context.Context, dir string) ([]Info, error)
	// Open opens a file. The context governs all reads.
	Open(ctx context.Context, name string) (Reader, error)
	// Create makes a new file in a directory that exists. The context governs all writes.
	Create(ctx context.Context, name string, options CreateOptions) (Writer, error)
	// MkdirAll makes a directory and any missing parents.
	MkdirAll(ctx context.Context, dir string) error
	// Rename moves a file or directory to a name that does not exist, in a directory that
	// does. It is atomic except in S3, where it copies.
	Rename(ctx context.Context, from, to string) error
	// Remove removes a file or an empty directory.
	Remove(ctx context.Context, name string) error
	// RemoveAll removes name and all below it. A missing name is no error.
	RemoveAll(ctx context.Context, name string) error
	// Touch sets an existing file's modification time to now.
	Touch(ctx context.Context, name string) error
}

// Errors that have no counterpart in [io/fs].
var (
	ErrNotEmpty error = syscall.ENOTEMPTY
	ErrIsDir    error = syscall.EISDIR
	ErrNotDir   error = syscall.ENOTDIR
)

// An Info describes a file or directory.
type Info struct {
	// Name is the whole name within the store.
	Name string
	Size int64
	// Mode holds the permissions, and the type of anything but a regular file. A listing
	// follows symbolic links, so it gives [fs.ModeSymlink] only for a broken one.
	Mode fs.FileMode
	// Link is set if Name itself is a symbolic link. Only listings set it.
	Link                bool
	ModTime, AccessTime time.Time
	// ETag names an object's content in S3, and is empty elsewhere.
	ETag string
	// Owner and Group are names in HDFS, and numbers in the local file system.
	Owner, Group string
	// BlockSize and Replication are 0 in stores without blocks.
	BlockSize   int64
	Replication int
	// HasACL is set if an access control list adds to the permissions.
	HasACL bool
	// Blocks is filled only by [Locate] and [ListLocated].
	Blocks []Block
}

// IsDir reports whether i describes a directory.
func (i Info) IsDir() bool { return i.Mode.IsDir() }

// SameVersion reports whether two descriptions of one file show no change between them. Times are
// compared only without ETags: S3 keeps whole seconds, and some servers list another time than they send.
func (i Info) SameVersion(other Info) bool {
	if i.ETag != "" && other.ETag != "" {
		return i.Size == other.Size && i.ETag == other.ETag
	}
	return i.Size == other.Size && i.ModTime.Equal(other.ModTime)
}

// Base returns the last element of the name.
func (i Info) Base() string { return path.Base(i.Name) }

// A Block is a range of a file, and the hosts that hold it.
type Block struct {
	Offset, Length int64
	Hosts          []string
}

// A Reader is an open file. Read and Seek are for one goroutine; ReadAt is for any number.
// In remote stores, reading in order is much cheaper than jumping about.
type Reader interface {
	io.ReadSeekCloser
	io.ReaderAt
	// Info describes the file as it was when it was opened.
	Info() Info
}

// A Writer is a new file. Write 64 KiB or more at a time, from one goroutine.
type Writer interface {
	io.WriteCloser
	// Abort closes and removes the file. After a successful Close it does nothing.
	Abort()
}

// CreateOptions adjust a new file. The zero value takes the store's settings.
type CreateOptions struct {
	// Durable makes Close wait until the bytes are on disk, and not only in the memory of
	// this machine or of the datanodes. S3 always does.
	Durable bool
	// BlockSize and Replication apply to HDFS.
	BlockSize   int64
	Replication int
}

// A Locator is a store that knows which hosts hold a file's blocks.
type Locator interface {
	// Blocks returns the blocks of a file.
	Blocks(ctx context.Context, name string) ([]Block, error)
	// ListLocated is List with Info.Blocks filled in.
	ListLocated(ctx context.Context, dir string) ([]Info, error)
}

// Locate returns info with its Blocks, if the store has any.
func Locate(ctx context.Context, fsys FS, info Info) (Info, error) {
	var err error
	if locator, ok := fsys.(Locator); ok && !info.IsDir() && info.Size > 0 && info.Blocks == nil {
		info.Blocks, err = locator.Blocks(ctx, info.Name)
	}
	return info, err
}

// ListLocated lists a directory with the blocks of its files, if the store has any. It is
// much cheaper than calling [Locate] for each.
func ListLocated(ctx context.Context, fsys FS, dir string) ([]Info, error) {
	if locator, ok := fsys.(Locator); ok {
		return locator.ListLocated(ctx, dir)
	}
	return fsys.List(ctx, dir)
}

// Exists reports whether there is a file or directory of that name.
func Exists(ctx context.Context, fsys FS, name string) (bool, error) {
	_, err := fsys.Stat(ctx, name)
	if IsMissing(err) {
		return false, nil
	}
	return err == nil, err
}

// IsMissing reports whether err says that a name does not exist, as one below a file cannot.
func IsMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrNotDir)
}

// Delete removes a directory with all below it, or a file with its checksum file (see
// [IsChecksum]). Unlike RemoveAll, it spares the S3 keys that start with a file's name and a
// slash. A missing name is no error.
func Delete(ctx context.Context, fsys FS, info Info) error {
	if info.IsDir() {
		return fsys.RemoveAll(ctx, info.Name)
	}
	if err := fsys.Remove(ctx, info.Name); err != nil && !IsMissing(err) {
		return err
	}
	if IsLocal(fsys) {
		dropChecksum(info.Name)
	}
	return nil
}

// ReadFile returns the contents of a file.
func ReadFile(ctx context.Context, fsys FS, name string) ([]byte, error) {
	r, err := fsys.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// WriteFile makes a new, durable file that holds data.
func WriteFile(ctx context.Context, fsys FS, name string, data []byte) error {
	w, err := fsys.Create(ctx, name, CreateOptions{Durable: len(data) > 0})
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Close()
}

// Walk calls visit for root and all below it, parents first and in name order. visit may
// return [fs.SkipDir] for a directory. Symbolic links below root are visited but not entered.
func Walk(ctx context.Context, fsys FS, root Info, visit func(Info) error) error {
	if err := visit(root); errors.Is(err, fs.SkipDir) {
		return nil
	} else if err != nil || !root.IsDir() {
		return err
	}
	entries, err := fsys.List(ctx, root.Name)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Link {
			err = visit(entry)
		} else {
			err = Walk(ctx, fsys, entry, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

// pathError names the operation and the path once, whatever the layers below called them.
func pathError(op, path string, err error) error {
	switch cause := err.(type) { //nolint:errorlint // Only an outermost wrapper may be dropped.
	case nil:
		return nil
	case *fs.PathError:
		err = cause.Err
	case *os.LinkError:
		err = cause.Err
	}
	// No reader may take the end of a connection for the end of a file.
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the connection broke off: " + err.Error())
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
