package dfs_test

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/storetest"
)

// renameHook calls before ahead of each rename, which is how a copy gets its name.
type renameHook struct {
	dfs.FS
	before func()
}

func (h renameHook) Rename(ctx context.Context, from, to string) error {
	h.before()
	return h.FS.Rename(ctx, from, to)
}

func TestMovingAGrowingFileLosesNothing(t *testing.T) {
	d := storetest.Local(t)
	d.Write(tree{"log": "1"})
	grow := func(text string) func() {
		return sync.OnceFunc(func() { check(t, os.WriteFile(d.Join("log"), []byte(text), 0)) })
	}
	move := func(to dfs.FS, whileCopying func()) error {
		return dfs.MoveFile(t.Context(), to, d.Join("copy"), d.FS, d.Join("log"), dfs.WholeOptions{}, func(int64) { whileCopying() })
	}
	fails(t, move(d.FS, grow("12")), dfs.ErrChanged)
	d.Expect(tree{"log": "12"})
	fails(t, move(renameHook{d.FS, grow("123")}, func() {}), dfs.ErrChanged)
	d.Expect(tree{"log": "123", "copy": "12"})
}
