package dfs

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"

	"github.com/millrace-project/millrace/internal/fspath"
)

// SameStore reports whether a and b are one store. It recognises a namenode under two addresses
// by what no copy keeps and no write changes: the inode number of near, or of its nearest
// ancestor, and the block pool of a file there.
func SameStore(ctx context.Context, a, b FS, near string) bool {
	first, aIsHDFS := a.(*hdfsFS)
	second, bIsHDFS := b.(*hdfsFS)
	if !aIsHDFS || !bIsHDFS || a.URI() == b.URI() {
		return a.URI() == b.URI()
	}
	for ; ; near = path.Dir(near) {
		ours, err := first.status(ctx, "stat", near)
		if near != "/" && (IsMissing(err) || errors.Is(err, os.ErrPermission)) {
			continue
		} else if err != nil {
			return false
		}
		// Every namenode counts its inodes from the same number, so equal ones prove little.
		theirs, err := second.status(ctx, "stat", near)
		return err == nil && ours.GetId() == theirs.GetId() &&
			!poolsDiffer(ctx, first, second, hdfsInfo(near, ours)) && !poolsDiffer(ctx, second, first, hdfsInfo(near, theirs))
	}
}

// poolsDiffer looks at or below root for a file that has a block in a, and reports whether b
// lacks it or has it in another pool. Finding none, it gives false, which refuses an overlap.
func poolsDiffer(ctx context.Context, a, b *hdfsFS, root Info) bool {
	const mostCalls = 1000
	for todo, calls := []Info{root}, 0; len(todo) > 0 && calls < mostCalls; {
		next := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if next.IsDir() {
			entries, _ := a.List(ctx, next.Name) // Another directory will do.
			todo = append(todo, entries...)
			calls++
		} else if next.Size > 0 {
			// Asking b first keeps a file that is removed meanwhile from counting.
			if theirs, ours := b.poolOf(ctx, next.Name), a.poolOf(ctx, next.Name); ours != "" {
				return ours != theirs
			}
			calls++
		}
	}
	return false
}

// poolOf returns the block pool of a file, which names its namespace, or "" if it cannot tell.
func (h *hdfsFS) poolOf(ctx context.Context, name string) string {
	located, _ := h.locate(ctx, name)
	if blocks := located.GetBlocks(); len(blocks) > 0 {
		return blocks[0].GetBlock().GetPool()
	}
	return ""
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
	if target = path.Clean(target); fspath.Within(target, name) {
		return name
	}
	return RealName(Local, target)
}
