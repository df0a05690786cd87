package dfs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Local is this machine's file system.
var Local FS = localFS{}

const localURI = "file://"

type localFS struct{}

func (localFS) URI() string { return localURI }

func localInfo(name string, stat fs.FileInfo) Info {
	sys := stat.Sys().(*syscall.Stat_t)
	return Info{
		Name: name, Size: stat.Size(), Mode: stat.Mode(), ModTime: stat.ModTime(), AccessTime: accessTime(sys),
		Owner: strconv.Itoa(int(sys.Uid)), Group: strconv.Itoa(int(sys.Gid)),
	}
}

func (localFS) Stat(_ context.Context, name string) (Info, error) {
	stat, err := os.Stat(name)
	if err != nil {
		return Info{}, err
	}
	return localInfo(name, stat), nil
}

func (localFS) List(ctx context.Context, dir string) ([]Info, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, pathError("list", dir, err)
	}
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		link := entry.Type() == fs.ModeSymlink
		stat, err := os.Stat(name)
		if err != nil && link {
			stat, err = os.Lstat(name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue // Removed since the directory was read.
		} else if err != nil {
			return nil, err
		}
		info := localInfo(name, stat)
		info.Link = link
		infos = append(infos, info)
	}
	return infos, ctx.Err()
}

type localReader struct {
	*os.File
	info Info
}

func (r localReader) Info() Info { return r.info }

func (localFS) Open(_ context.Context, name string) (Reader, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	stat, err := f.Stat()
	if err == nil && stat.IsDir() {
		err = ErrIsDir
	}
	if err != nil {
		f.Close()
		return nil, pathError("open", name, err)
	}
	return localReader{f, localInfo(name, stat)}, nil
}

func (localFS) Create(_ context.Context, name string, options CreateOptions) (Writer, error) {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, pathError("create", name, err)
	}
	dropChecksum(name)
	return &localWriter{file: f, durable: options.Durable}, nil
}

func (localFS) MkdirAll(_ context.Context, dir string) error { return os.MkdirAll(dir, 0o777) }

func (localFS) Rename(_ context.Context, from, to string) error {
	err := renameExclusive(from, to)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		// NFS and some FUSE file systems cannot refuse an existing target themselves.
		if _, err = os.Lstat(to); err == nil {
			err = syscall.EEXIST
		} else {
			err = os.Rename(from, to)
		}
	}
	return renamed(from, to, err)
}

// renamed finishes a rename that ended with err.
func renamed(from, to string, err error) error {
	if err == nil {
		dropChecksum(from)
		dropChecksum(to)
	}
	return pathError("rename", from+" to "+to, err)
}

func (localFS) Remove(_ context.Context, name string) error { return os.Remove(name) }

func (localFS) RemoveAll(_ context.Context, name string) error { return os.RemoveAll(name) }

func (localFS) Touch(_ context.Context, name string) error {
	return os.Chtimes(name, time.Time{}, time.Now())
}

// IsLocal reports whether fsys is this machine's file system.
func IsLocal(fsys FS) bool { return fsys.URI() == localURI }

// IsChecksum reports whether entry is a .NAME.crc file, which Hadoop writes beside each local
// file and leaves out of every listing.
func IsChecksum(fsys FS, entry Info) bool {
	return strings.HasSuffix(entry.Name, ".crc") && strings.HasPrefix(entry.Base(), ".") && !entry.IsDir() && IsLocal(fsys)
}

// dropChecksum removes the checksum file of a name whose content changes. Hadoop reads a file that
// has none, but refuses one whose checksum is stale.
func dropChecksum(name string) {
	_ = syscall.Unlink(path.Join(path.Dir(name), "."+path.Base(name)+".crc")) // Most files have none.
}

// SyncDir makes the changes to a directory's entries durable. Only local ones need it.
func SyncDir(fsys FS, dir string) error {
	if !IsLocal(fsys) {
		return nil
	}
	f, err := os.Open(dir)
	if err == nil {
		defer f.Close()
		err = f.Sync()
	}
	// A drop box cannot be opened, and some network file systems do not sync directories.
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

const (
	// writeBackEvery is how far a file may get ahead of the disk's queue. Starting write-back
	// as the file grows leaves a durable Close only the last stretch to wait for.
	writeBackEvery = 4 << 20
	// cachedTail is how much of a long copy stays in the page cache. Giving back the rest, once
	// it is on disk, lets the next writes reuse those pages in place of touching fresh memory,
	// which in a virtual machine costs more than the write. Durable files are mostly a job's
	// output, which the next job reads, so they stay.
	cachedTail = 32 << 20
)

type localWriter struct {
	file            *os.File
	durable, done   bool
	written, queued int64
}

func (w *localWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.written += int64(n)
	if w.written-w.queued >= writeBackEvery {
		// A page that is still filling would be written twice.
		end := w.written &^ (1<<20 - 1)
		startWriteBack(w.file, w.queued, end-w.queued)
		if end > cachedTail && !w.durable {
			start := max(0, w.queued-cachedTail)
			dropCached(w.file, start, end-cachedTail-start)
		}
		w.queued = end
	}
	return n, err
}

func (w *localWriter) Close() error {
	var err error
	if w.durable && w.written > 0 {
		err = w.file.Sync()
	}
	if err = errors.Join(err, w.file.Close()); err == nil {
		w.done = true
	}
	return err
}

func (w *localWriter) Abort() {
	if !w.done {
		w.done = true
		w.file.Close()
		os.Remove(w.file.Name())
	}
}
