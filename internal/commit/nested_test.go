package commit

import (
	"testing"

	"github.com/millrace-project/millrace/conf"
)

func testNested(t *testing.T, d dir) {
	d = d.With(conf.OutputLease.Key, "2s")
	rival := d.With(conf.OutputLease.Key, "1h") // However slow the machine, it takes no live claim for dead.
	before := tree{"t/dt=1/h=1/a": "old", "t/dt=2/a": "old"}
	d.Write(before)
	for outer, inner := range map[Mode]string{Overwrite: "t/dt=1", ReplaceDirs: "t/dt=3/h=1"} {
		j, err := start(d, "t", outer)
		check(t, err)
		fails(t, errorOf(start(rival, inner, Overwrite)), ErrBusy, "lies inside the output", d.Join("t"))
		check(t, j.Abort())
		d.Expect(before)
	}

	j, err := start(d, "t/dt=1/h=1", Overwrite)
	check(t, err)
	fails(t, errorOf(start(rival, "t", Overwrite)), ErrBusy, "holds the output", d.Join("t/dt=1/h=1"))
	fails(t, publishFiles(rival, "t", ReplaceDirs, tree{"dt=1/b": "outer"}), ErrBusy)
	fails(t, publishFiles(rival, "t", Append, tree{"dt=1/h=1/b": "outer"}), ErrBusy)
	check(t, publishFiles(rival, "t", ReplaceDirs, tree{"dt=2/b": "outer"}))
	check(t, publishFiles(rival, "t/dt=1/h=2", Create, nil))
	a := NewAttempt(t.Context(), d.Conf, j.Target(), "a")
	check(t, write(a, tree{"c": "inner"}))
	check(t, j.Commit(t.Context(), a.Files()))
	d.Expect(tree{"t/_SUCCESS": "", "t/dt=2/b": "outer", "t/dt=1/h=1/c": "inner", "t/dt=1/h=1/_SUCCESS": "", "t/dt=1/h=2/_SUCCESS": ""})
}

// abandon leaves a job as if it had died just past its commit point.
func abandon(d dir, out string, mode Mode, files tree) {
	t, ctx := d.T, d.T.Context()
	j, err := start(d, out, mode)
	check(t, err)
	target := j.Target()
	target.Suffix = ""
	a := NewAttempt(ctx, d.Conf, target, "dead")
	check(t, write(a, files))
	steps, err := j.space.publisher().prepare(ctx, j, a.Files())
	check(t, err)
	check(t, j.space.publisher().record(ctx, manifest{j.id, steps}))
	check(t, j.space.claim.release(ctx))
}

func testNestedWrecks(t *testing.T, d dir) {
	d.Write(tree{"t/dt=1/a": "old", "u/dt=1/a": "old"})
	abandon(d, "t", Overwrite, tree{"dt=1/b": "dead", "dt=2/b": "dead"})
	check(t, publishFiles(d, "t/dt=1", Overwrite, tree{"c": "later"}))
	abandon(d, "u/dt=1", Overwrite, tree{"b": "dead"})
	check(t, publishFiles(d, "u", ReplaceDirs, tree{"dt=1/c": "later"}))
	for _, out := range []string{"t", "u/dt=1"} {
		check(t, Recover(t.Context(), d.Conf, d.FS, d.Join(out)))
	}
	d.Expect(tree{"t/_SUCCESS": "", "t/dt=1/_SUCCESS": "", "t/dt=1/c": "later", "t/dt=2/b": "dead", "u/_SUCCESS": "", "u/dt=1/c": "later"})
}

func testAppendAfterCrash(t *testing.T, d dir) {
	d.Write(tree{"out/a": "old"})
	abandon(d, "out", Append, tree{"b": "once"})
	fails(t, publishFiles(d, "out", Append, tree{"b": "once"}), nil, "twice")
	d.Expect(tree{"out/_SUCCESS": "", "out/a": "old", "out/b": "once"})
	check(t, publishFiles(d, "out", Append, nil))
}
