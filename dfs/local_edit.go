package dfs

import (
	"context"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"syscall"
	"time"
)

func (localFS) Chmod(_ context.Context, name string, mode fs.FileMode) error {
	return os.Chmod(name, mode)
}

func (localFS) Chown(_ context.Context, name, owner, group string) error {
	uid, gid := -1, -1
	var err error
	if owner != "" {
		if uid, err = strconv.Atoi(owner); err != nil {
			u, err := user.Lookup(owner)
			if err != nil {
				return pathError("chown", name, err)
			}
			uid, _ = strconv.Atoi(u.Uid)
		}
	}
	if group != "" {
		if gid, err = strconv.Atoi(group); err != nil {
			g, err := user.LookupGroup(group)
			if err != nil {
				return pathError("chown", name, err)
			}
			gid, _ = strconv.Atoi(g.Gid)
		}
	}
	return os.Chown(name, uid, gid)
}

func (localFS) SetTimes(_ context.Context, name string, modified, accessed time.Time) error {
	return os.Chtimes(name, accessed, modified)
}

type localAppender struct{ *os.File }

func (a localAppender) Abort() { a.Close() }

func (localFS) Append(_ context.Context, name string) (Writer, error) {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	edited(name)
	return localAppender{f}, nil
}

func (localFS) Truncate(_ context.Context, name string, size int64) (bool, error) {
	err := os.Truncate(name, size)
	if err == nil {
		edited(name)
	}
	return true, err
}

// edited follows a change in place, which also changes what a link points to.
func edited(name string) {
	dropChecksum(name)
	dropChecksum(RealName(Local, name))
}

func (localFS) Access(_ context.Context, name string, rights fs.FileMode) error {
	return pathError("access", name, syscall.Access(name, uint32(rights)))
}

func (localFS) Space(_ context.Context, name string) (Space, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(name, &stat); err != nil {
		return Space{}, pathError("statfs", name, err)
	}
	bytes := func(blocks uint64) int64 { return int64(blocks * uint64(stat.Bsize)) }
	return Space{Capacity: bytes(stat.Blocks), Used: bytes(stat.Blocks - stat.Bfree), Free: bytes(stat.Bavail)}, nil
}

func (localFS) replace(_ context.Context, from, to string) error {
	return renamed(from, to, os.Rename(from, to))
}
