// Package vfs is the one way that the HDFS servers reach their disks, so that tests can put
// a file system in its place that fails, fills up, or loses what was not synced.
package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// An FS is a file system. A change to a directory is durable only after SyncDir.
type FS interface {
	// OpenFile takes the flags of os.OpenFile. New files are private to their owner.
	OpenFile(path string, flag int) (File, error)
	Mkdir(path string) error
	Rename(from, to string) error
	Remove(path string) error
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	Size(path string) (int64, error)
	SyncDir(dir string) error
	// Lock keeps other processes out of a directory, with a file named LockName in it.
	Lock(dir string) (io.Closer, error)
	// Space returns the size of the disk that holds dir, and how much of it can still be used.
	Space(dir string) (total, free int64, err error)
}

// A File is an open file. Its contents are durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
	// WriteBack starts writing a range to the disk, so that a later Sync has less to wait for.
	WriteBack(offset, length int64)
}

// LockName is the file that Lock leaves in a directory.
const LockName = "in_use.lock"

// Unused reports whether a directory with these entries holds nobody's data.
func Unused(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		return name != LockName && name != "lost+found" && !strings.HasSuffix(name, TempSuffix)
	})
}

// TempSuffix ends the name of a file that WriteFile has not finished.
const TempSuffix = ".tmp"

// WriteFile durably replaces a file. After a crash it has all its old contents, or all the new.
func WriteFile(disk FS, path string, data []byte) error {
	f, err := disk.OpenFile(path+TempSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = disk.Remove(path + TempSuffix)
		return err
	}
	if err := disk.Rename(path+TempSuffix, path); err != nil {
		return err
	}
	return disk.SyncDir(filepath.Dir(path))
}

// ReadFile returns a file's contents.
func ReadFile(disk FS, path string) ([]byte, error) {
	size, err := disk.Size(path)
	if err != nil {
		return nil, err
	}
	f, err := disk.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(f, 0, size), data)
	return data, err
}

// MkdirAll durably makes a directory and its missing parents.
func MkdirAll(disk FS, dir string) error {
	dir = filepath.Clean(dir)
	err := disk.Mkdir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if err = MkdirAll(disk, filepath.Dir(dir)); err == nil {
			err = disk.Mkdir(dir)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Whoever made an existing directory may have died before syncing it. Its parent need not be ours to read.
	if err := disk.SyncDir(filepath.Dir(dir)); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// OS is the machine's own file system.
var OS FS = osFS{}

type osFS struct{}

type osFile struct{ *os.File }

func (osFS) OpenFile(path string, flag int) (File, error) {
	f, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (osFS) Mkdir(path string) error      { return os.Mkdir(path, 0o700) }
func (osFS) Rename(from, to string) error { return os.Rename(from, to) }
func (osFS) Remove(path string) error     { return os.Remove(path) }

func (osFS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (osFS) Size(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (osFS) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

func (osFS) Lock(dir string) (io.Closer, error) {
	lock := flock.New(filepath.Join(dir, LockName))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("%s is in use by another process", dir)
	}
	return lock, err
}

func (osFS) Space(dir string) (total, free int64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	unit := uint64(stat.Bsize)
	return int64(stat.Blocks * unit), int64(stat.Bavail * unit), nil
}
