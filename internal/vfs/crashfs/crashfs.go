// Package crashfs is a file system in memory that knows what has been synced. Tests use it to
// cut the power at any step, and to fill the disk.
package crashfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/millrace-project/millrace/internal/vfs"
)

// ErrCrashed is what every change returns once the machine has stopped.
var ErrCrashed = errors.New("the machine has crashed")

const sectorSize = 512

// A Fuse stops the file systems that share it, after a number of changes.
type Fuse struct {
	mu   sync.Mutex
	left int
}

// NewFuse returns a fuse that lets that many changes and syncs happen.
func NewFuse(steps int) *Fuse { return &Fuse{left: steps} }

// Blown reports whether a step has been refused.
func (f *Fuse) Blown() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.left < 0
}

func (f *Fuse) step() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.left--; f.left < 0 {
		return ErrCrashed
	}
	return nil
}

type node struct {
	dir          bool
	data, synced []byte
}

// A link is one atomic change to directories. A nil node removes its path.
type link map[string]*node

// An FS is a vfs.FS.
type FS struct {
	mu            sync.Mutex
	fuse          *Fuse
	capacity      int64
	live, durable map[string]*node
	pending       []link
}

// New returns an empty disk of a terabyte.
func New() *FS {
	root := &node{dir: true}
	return &FS{capacity: 1 << 40, live: map[string]*node{"/": root}, durable: map[string]*node{"/": root}}
}

// SetFuse puts the disk on a fuse. With nil, it works again, as after only its process was killed.
func (d *FS) SetFuse(fuse *Fuse) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fuse = fuse
}

// SetCapacity sets the size of the disk.
func (d *FS) SetCapacity(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = bytes
}

// AfterPowerCut returns what the disk would hold after losing power now. With a nil luck,
// that is only what was synced. Otherwise any unsynced sector may have been written too, and
// any number of the unsynced changes to directories, in order.
func (d *FS) AfterPowerCut(luck *rand.Rand) *FS {
	d.mu.Lock()
	defer d.mu.Unlock()
	found, after := maps.Clone(d.durable), New()
	if luck != nil {
		for _, l := range d.pending[:luck.IntN(len(d.pending)+1)] {
			l.apply(found)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(found)) {
		if n := found[path]; after.live[filepath.Dir(path)] != nil {
			data := n.survivor(luck)
			after.live[path] = &node{n.dir, data, slices.Clone(data)}
		}
	}
	after.capacity, after.durable = d.capacity, maps.Clone(after.live)
	return after
}

func (n *node) survivor(luck *rand.Rand) []byte {
	data := slices.Clone(n.synced)
	if luck == nil || bytes.Equal(n.data, n.synced) {
		return data
	}
	if luck.IntN(2) == 0 {
		data = resize(data, len(n.data))
	}
	for at := 0; at < min(len(data), len(n.data)); at += sectorSize {
		if luck.IntN(2) == 0 {
			copy(data[at:], n.data[at:min(at+sectorSize, len(n.data))])
		}
	}
	return data
}

func resize(data []byte, size int) []byte {
	return append(data[:min(size, len(data))], make([]byte, max(0, size-len(data)))...)
}

func (l link) apply(to map[string]*node) {
	for path, n := range l {
		if to[path] = n; n == nil {
			delete(to, path)
		}
	}
}

func (d *FS) change(l link) error {
	if err := d.fuse.step(); err != nil {
		return err
	}
	l.apply(d.live)
	d.pending = append(d.pending, l)
	return nil
}

func (d *FS) find(path string) (*node, error) {
	if n := d.live[path]; n != nil {
		return n, nil
	}
	return nil, &fs.PathError{Op: "find", Path: path, Err: fs.ErrNotExist}
}

func (d *FS) add(path string, n *node) error {
	if _, err := d.find(filepath.Dir(path)); err != nil {
		return err
	} else if d.live[path] != nil {
		return fs.ErrExist
	}
	return d.change(link{path: n})
}

// Mkdir implements vfs.FS.
func (d *FS) Mkdir(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.add(path, &node{dir: true})
}

// OpenFile implements vfs.FS.
func (d *FS) OpenFile(path string, flag int) (vfs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.find(path)
	if err != nil && flag&os.O_CREATE != 0 {
		n = &node{}
		err = d.add(path, n)
	} else if err == nil && flag&os.O_TRUNC != 0 {
		if err = d.fuse.step(); err == nil {
			n.data = nil
		}
	}
	return file{d, n}, err
}

// Rename implements vfs.FS, for files.
func (d *FS) Rename(from, to string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.find(from)
	if err != nil {
		return err
	}
	return d.change(link{from: nil, to: n})
}

// Remove implements vfs.FS.
func (d *FS) Remove(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, err := d.find(path); err != nil {
		return err
	}
	return d.change(link{path: nil})
}

// List implements vfs.FS.
func (d *FS) List(dir string) (names []string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for path := range d.live {
		if path != dir && filepath.Dir(path) == dir {
			names = append(names, filepath.Base(path))
		}
	}
	slices.Sort(names)
	_, err = d.find(dir)
	return names, err
}

// Size implements vfs.FS.
func (d *FS) Size(path string) (int64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.find(path)
	if err != nil {
		return 0, err
	}
	return int64(len(n.data)), nil
}

// SyncDir implements vfs.FS.
func (d *FS) SyncDir(dir string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.fuse.step(); err != nil {
		return err
	}
	d.pending = slices.DeleteFunc(d.pending, func(l link) bool {
		for path := range l {
			if filepath.Dir(path) == dir {
				l.apply(d.durable)
				return true
			}
		}
		return false
	})
	return nil
}

// Lock implements vfs.FS. No other process can reach this disk.
func (d *FS) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

// Space implements vfs.FS.
func (d *FS) Space(string) (total, free int64, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.capacity, d.free(), nil
}

func (d *FS) free() int64 {
	free := d.capacity
	for _, n := range d.live {
		free -= int64(len(n.data))
	}
	return max(free, 0)
}

type file struct {
	disk *FS
	*node
}

func (f file) ReadAt(p []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	n := copy(p, f.data[min(offset, int64(len(f.data))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// step makes a change unless the fuse has blown.
func (f file) step(change func() error) error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if err := f.disk.fuse.step(); err != nil {
		return err
	}
	return change()
}

func (f file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.step(func() error {
		end := int(offset) + len(p)
		if int64(end-len(f.data)) > f.disk.free() {
			return syscall.ENOSPC
		}
		f.data = resize(f.data, max(end, len(f.data)))
		n = copy(f.data[offset:], p)
		return nil
	})
	return n, err
}

func (f file) Truncate(size int64) error {
	return f.step(func() error {
		f.data = resize(f.data, int(size))
		return nil
	})
}

func (f file) Sync() error {
	return f.step(func() error {
		f.synced = append(f.synced[:0], f.data...)
		return nil
	})
}

func (file) WriteBack(int64, int64) {}

func (file) Close() error { return nil }
