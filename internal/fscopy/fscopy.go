// Package fscopy copies and moves files between stores, for millrace fs and distcp.
package fscopy

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os/user"
	"path"
	"sync"

	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/fspath"
)

// Contains reports whether name in b is dir in a, or lies below it, by whatever symbolic links
// or addresses of a namenode they are reached.
func Contains(ctx context.Context, a dfs.FS, dir string, b dfs.FS, name string) bool {
	return fspath.Within(dfs.RealName(b, name), dfs.RealName(a, dir)) && dfs.SameStore(ctx, a, b, dir)
}

// Doomed holds the names that a copy will write over, all in one store.
type Doomed struct {
	store dfs.FS
	names map[string]string // By real name.
	// elsewhere has the stores that are known to be others, as finding out can take many requests.
	elsewhere map[string]bool
}

// Add notes a target that exists.
func (d *Doomed) Add(fsys dfs.FS, name string) {
	if d.store == nil {
		*d = Doomed{fsys, map[string]string{}, map[string]bool{}}
	}
	d.names[dfs.RealName(fsys, name)] = name
}

// Holds returns the target that is the given source, by whatever name it is reached.
func (d *Doomed) Holds(ctx context.Context, fsys dfs.FS, source string) (target string, found bool) {
	if d.store == nil || d.elsewhere[fsys.URI()] {
		return "", false
	}
	if target, found = d.names[dfs.RealName(fsys, source)]; found && !dfs.SameStore(ctx, fsys, d.store, source) {
		d.elsewhere[fsys.URI()] = true
		return "", false
	}
	return target, found
}

// CheckCopyable refuses an entry of a directory that copying the directory could not finish.
func CheckCopyable(fsys dfs.FS, entry dfs.Info) error {
	switch {
	case entry.Mode&fs.ModeSymlink != 0:
		return errors.New("is a symbolic link that cannot be followed")
	case !entry.IsDir() && !entry.Mode.IsRegular():
		return errors.New("is not a regular file")
	case entry.Link && entry.IsDir():
		// A loop comes back to a directory that it has passed through.
		target := dfs.RealName(fsys, entry.Name)
		for dir := entry.Name; dir != "/"; {
			if dir = path.Dir(dir); fspath.Within(dfs.RealName(fsys, dir), target) {
				return errors.New("is a symbolic link to a directory that holds it")
			}
		}
	}
	return nil
}

// WithNames returns a local file's info with its owner and group as names, not numbers.
func WithNames(fsys dfs.FS, info dfs.Info) dfs.Info {
	if dfs.IsLocal(fsys) {
		info.Owner, info.Group = nameOf("u", info.Owner), nameOf("g", info.Group)
	}
	return info
}

var accountNames sync.Map

func nameOf(kind, id string) string {
	if name, ok := accountNames.Load(kind + id); ok {
		return name.(string)
	}
	name := id
	if kind == "u" {
		if u, err := user.LookupId(id); err == nil {
			name = u.Username
		}
	} else if g, err := user.LookupGroupId(id); err == nil {
		name = g.Name
	}
	accountNames.Store(kind+id, name)
	return name
}

var copyBuffers = sync.Pool{New: func() any { return new([1 << 20]byte) }}

// Copy copies src to dst until it ends or ctx does, and tells progress of each piece's size.
func Copy(ctx context.Context, dst io.Writer, src io.Reader, progress func(n int64)) error {
	buffer := copyBuffers.Get().(*[1 << 20]byte)
	defer copyBuffers.Put(buffer)
	for ctx.Err() == nil {
		n, err := src.Read(buffer[:])
		if n > 0 {
			if _, err := dst.Write(buffer[:n]); err != nil {
				return err
			}
			progress(int64(n))
		}
		if err == io.EOF {
			break
		} else if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// CopyFile copies a file from one store to another, by way of [dfs.CreateWhole]. If the file changes
// meanwhile, it fails with [dfs.ErrChanged] and makes no copy.
func CopyFile(ctx context.Context, to dfs.FS, toName string, from dfs.FS, fromName string, options dfs.WholeOptions, progress func(n int64)) error {
	_, err := copyFile(ctx, to, toName, from, fromName, options, progress)
	return err
}

// MoveFile is [CopyFile], and then deletes the source if it has still not changed.
func MoveFile(ctx context.Context, to dfs.FS, toName string, from dfs.FS, fromName string, options dfs.WholeOptions, progress func(n int64)) error {
	source, err := copyFile(ctx, to, toName, from, fromName, options, progress)
	if err != nil {
		return err
	} else if err := CheckUnchanged(ctx, from, source); err != nil {
		return err
	}
	return dfs.Delete(ctx, from, source)
}

func copyFile(ctx context.Context, to dfs.FS, toName string, from dfs.FS, fromName string, options dfs.WholeOptions, progress func(n int64)) (source dfs.Info, _ error) {
	r, err := from.Open(ctx, fromName)
	if err != nil {
		return dfs.Info{}, err
	}
	defer r.Close()
	w, err := dfs.CreateWhole(ctx, to, toName, options)
	if err != nil {
		return dfs.Info{}, err
	}
	defer w.Abort()
	if err := Copy(ctx, w, r, progress); err != nil {
		return dfs.Info{}, err
	} else if err := CheckUnchanged(ctx, from, r.Info()); err != nil {
		return dfs.Info{}, err
	}
	return r.Info(), w.Close()
}

// CheckUnchanged fails with [dfs.ErrChanged] if a file is no longer as it was.
func CheckUnchanged(ctx context.Context, fsys dfs.FS, was dfs.Info) error {
	if !was.Mode.IsRegular() {
		return nil // A pipe's time changes with every write.
	}
	now, err := fsys.Stat(ctx, was.Name)
	if dfs.IsMissing(err) || err == nil && !now.SameVersion(was) {
		return &fs.PathError{Op: "copy", Path: dfs.Display(fsys, was.Name), Err: dfs.ErrChanged}
	}
	return err
}
