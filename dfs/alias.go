package dfs

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
)

// Contains reports whether name in b is dir in a, or lies below it, by whatever symbolic links
// or addresses of a namenode they are reached.
func Contains(ctx context.Context, a FS, dir string, b FS, name string) bool {
	return Within(RealName(b, name), RealName(a, dir)) && SameStore(ctx, a, b, dir)
}

// SameStore reports whether a and b are one store. It recognises a namenode under two
// addresses by near, or its nearest ancestor, having the same time to the millisecond in both.
func SameStore(ctx context.Context, a, b FS, near string) bool {
	_, aIsHDFS := a.(HDFS)
	if _, bIsHDFS := b.(HDFS); !aIsHDFS || !bIsHDFS || a.URI() == b.URI() {
		return a.URI() == b.URI()
	}
	for ; ; near = path.Dir(near) {
		ours, err := a.Stat(ctx, near)
		if !IsMissing(err) || near == "/" {
			theirs, otherErr := b.Stat(ctx, near)
			return err == nil && otherErr == nil && ours.ModTime.Equal(theirs.ModTime)
		}
	}
}

// RealName resolves the symbolic links in as much of a local name as exists.
func RealName(fsys FS, name string) string {
	if !IsLocal(fsys) || name == "/" {
		return name
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return followDangling(path.Join(RealName(fsys, path.Dir(name)), path.Base(name)))
}

// followDangling follows a link whose target is absent, as an output is in mid-commit.
func followDangling(name string) string {
	target, err := os.Readlink(name)
	if _, missing := os.Stat(name); err != nil || !os.IsNotExist(missing) {
		return name
	}
	if !path.IsAbs(target) {
		target = path.Join(path.Dir(name), target)
	}
	if target = path.Clean(target); Within(target, name) {
		return name
	}
	return RealName(Local, target)
}

// CheckCopyable refuses an entry of a directory that copying the directory could not finish.
func CheckCopyable(fsys FS, entry Info) error {
	switch {
	case entry.Mode&os.ModeSymlink != 0:
		return errors.New("is a symbolic link that cannot be followed")
	case !entry.IsDir() && !entry.Mode.IsRegular():
		return errors.New("is not a regular file")
	case entry.Link && entry.IsDir():
		// A loop comes back to a directory that it has passed through.
		target := RealName(fsys, entry.Name)
		for dir := entry.Name; dir != "/"; {
			if dir = path.Dir(dir); Within(RealName(fsys, dir), target) {
				return errors.New("is a symbolic link to a directory that holds it")
			}
		}
	}
	return nil
}
