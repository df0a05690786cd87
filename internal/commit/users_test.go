package commit

import (
	"path"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/storetest"
)

func TestAnotherUsersCommitIsLeftToRecover(t *testing.T) {
	t.Parallel()
	d := storetest.HDFS(t)
	before := tree{"t/dt=1/a": "old"}
	d.Write(before)
	abandon(d, "t", Overwrite, tree{"dt=1/b": "theirs"})
	outer := output{fsys: d.FS, name: d.Join("t")}
	check(t, d.FS.(dfs.Editor).Chown(t.Context(), path.Join(outer.beside(), manifestName), "other", ""))
	for _, out := range []string{"t", "t/dt=1"} {
		fails(t, publishFiles(d, out, Overwrite, tree{"c": "ours"}), ErrUnfinished, "other", "fs -recover")
	}
	if kept, err := dfs.ReadFile(t.Context(), d.FS, d.Join("t/dt=1/a")); string(kept) != "old" {
		t.Errorf("the old output has %q: %v", kept, err)
	}
	check(t, Recover(t.Context(), d.Conf, d.FS, d.Join("t")))
	d.Expect(tree{"t/_SUCCESS": "", "t/dt=1/b": "theirs"})
}

// testInspect checks what a user who may not write to a workspace concludes from reading it.
func testInspect(t *testing.T, d dir) {
	d, ctx := d.With(conf.OutputLease.Key, "2s"), t.Context()
	j, err := start(d, "t", Create)
	check(t, err)
	seen := j.space.output
	seen.lease *= 1000
	fails(t, seen.inspect(ctx, j.space.dir), ErrBusy)
	check(t, j.space.claim.release(ctx))
	check(t, seen.inspect(ctx, j.space.dir))
	abandon(d, "t", Create, tree{"a": "dead"})
	fails(t, seen.inspect(ctx, j.space.dir), ErrUnfinished, "fs -recover")
	check(t, Recover(ctx, d.Conf, d.FS, d.Join("t")))
}
