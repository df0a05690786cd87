package fscopy_test

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/fscopy"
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
	d.Write(storetest.Tree{"log": "1"})
	grow := func(text string) func() {
		return sync.OnceFunc(func() { storetest.Check(t, os.WriteFile(d.Join("log"), []byte(text), 0)) })
	}
	move := func(to dfs.FS, whileCopying func()) error {
		return fscopy.MoveFile(t.Context(), to, d.Join("copy"), d.FS, d.Join("log"), dfs.WholeOptions{}, func(int64) { whileCopying() })
	}
	storetest.Fails(t, move(d.FS, grow("12")), dfs.ErrChanged)
	d.Expect(storetest.Tree{"log": "12"})
	storetest.Fails(t, move(renameHook{d.FS, grow("123")}, func() {}), dfs.ErrChanged)
	d.Expect(storetest.Tree{"log": "123", "copy": "12"})
}
