package commit

import (
	"context"
	"errors"
	"flag"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/storetest"
)

type (
	dir  = storetest.Dir
	tree = storetest.Tree
)

var check, fails = storetest.Check, storetest.Fails

var exhaustive = flag.Bool("exhaustive", false, "inject every kind of fault at every step in every store")

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

func errorOf[T any](_ T, err error) error { return err }

func start(d dir, out string, mode Mode, inputs ...string) (*Job, error) {
	for i, input := range inputs {
		inputs[i] = d.URI(input)
	}
	return Begin(d.T.Context(), d.Conf, Spec{Path: d.URI(out), Mode: mode, Inputs: inputs})
}

// publishFiles runs a whole job.
func publishFiles(d dir, out string, mode Mode, files tree, inputs ...string) error {
	j, err := start(d, out, mode, inputs...)
	if err != nil {
		return err
	}
	a := NewAttempt(d.T.Context(), d.Conf, j.Target(), "attempt")
	check(d.T, write(a, files))
	return j.Commit(d.T.Context(), a.Files())
}

func TestProtocol(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, d dir) {
		for name, test := range map[string]func(*testing.T, dir){
			"existing": testExisting, "abort": testAbort, "busy": testBusy, "race": testRace, "overlap": testOverlap,
			"clashes": testClashes, "replace": testReplaceDirs, "append": testAppend, "expiry": testExpiry,
			"nested": testNested, "nested wrecks": testNestedWrecks, "inspect": testInspect, "append after a crash": testAppendAfterCrash,
		} {
			t.Run(name, func(t *testing.T) { test(t, d.Fresh(t)) })
		}
		if !strings.HasSuffix(t.Name(), "apache") || *exhaustive {
			t.Run("stopped", func(t *testing.T) { testEveryStep(t, d, true) })
		}
		if dfs.IsLocal(d.FS) || *exhaustive {
			t.Run("failed", func(t *testing.T) { testEveryStep(t, d, false) })
		}
	})
}

func testExisting(t *testing.T, d dir) {
	before := tree{"out/a": "1", "file": "2"}
	d.Write(before)
	fails(t, errorOf(start(d, "out", Create)), fs.ErrExist, d.Join("out"), "already exists")
	fails(t, errorOf(start(d, "file", Overwrite)), fs.ErrExist, "is a file")
	fails(t, errorOf(Begin(t.Context(), d.Conf, Spec{Path: d.FS.URI() + "/", Mode: Overwrite})), nil, "root")
	d.Expect(before)

	j, err := start(d, "late", Create)
	check(t, err)
	d.Write(tree{"late/theirs": "3"})
	fails(t, j.Commit(t.Context(), nil), fs.ErrExist)
	check(t, publishFiles(d, "empty", Create, nil))
	d.Expect(union(before, tree{"late/theirs": "3", "empty/_SUCCESS": ""}))
}

func testAbort(t *testing.T, d dir) {
	d.Write(oldOutput)
	for mode, out := range []string{Create: "new/deep/out", Overwrite: "out", Append: "out", ReplaceDirs: "new/out"} {
		for _, interrupted := range []bool{false, true} {
			ctx, cancel := context.WithCancel(t.Context())
			j, err := Begin(ctx, d.Conf, Spec{Path: d.URI(out), Mode: Mode(mode)})
			check(t, err)
			a := NewAttempt(ctx, d.Conf, j.Target(), "a/1")
			check(t, write(a, written))
			cancel()
			if interrupted {
				fails(t, j.Commit(ctx, a.Files()), context.Canceled)
			}
			check(t, j.Abort())
			straggler := NewAttempt(t.Context(), d.Conf, j.Target(), "late")
			_ = write(straggler, written)
			straggler.Abort()
			fails(t, j.Commit(t.Context(), nil), nil, "already ended")
			d.Expect(oldOutput)
		}
	}
	if d.S3 != nil && d.S3.PendingUploads() > 0 {
		t.Error("uploads are still pending")
	}
}

func testBusy(t *testing.T, d dir) {
	d = d.With(conf.OutputLease.Key, "5s")
	d.Write(oldOutput)
	for first, second := range map[Mode]Mode{Overwrite: Append, ReplaceDirs: Overwrite} {
		j, err := start(d, "out", first)
		check(t, err)
		fails(t, errorOf(start(d.With(conf.OutputLease.Key, "1h"), "out", second)), ErrBusy)
		check(t, CheckFinished(t.Context(), d.FS, d.Join("out")))
		check(t, j.Abort())
	}
	d.Expect(oldOutput)
}

func testRace(t *testing.T, d dir) {
	var winners atomic.Int32
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if err := publishFiles(d, "new/out", Create, tree{"part": "x"}); err == nil {
				winners.Add(1)
			} else if !errors.Is(err, ErrBusy) && !errors.Is(err, fs.ErrExist) {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d jobs published", winners.Load())
	}
	d.Expect(tree{"new/out/part": "x", "new/out/_SUCCESS": ""})
}

// testExpiry has a driver on another host stall for longer than its lease.
func testExpiry(t *testing.T, d dir) {
	if dfs.IsLocal(d.FS) {
		t.Skip("a lock does not expire")
	}
	stalled, err := start(d, "out", Create)
	check(t, err)
	a := NewAttempt(t.Context(), d.Conf, stalled.Target(), "a")
	check(t, write(a, tree{"part": "stale"}))
	l := stalled.space.claim.(*lease)
	l.stop()
	remote := path.Join(path.Dir(l.name), leasePrefix+"elsewhere.1.x")
	check(t, d.FS.Rename(t.Context(), l.name, remote))
	l.name, l.stop = remote, func() {}

	check(t, publishFiles(d.With(conf.OutputLease.Key, "100ms"), "out", Create, tree{"part": "fresh"}))
	stalled.mode = Overwrite
	fails(t, stalled.Commit(t.Context(), a.Files()), nil, "claim expired")
	d.Expect(tree{"out/part": "fresh", "out/_SUCCESS": ""})
}

func testOverlap(t *testing.T, d dir) {
	before := tree{"in/a.txt": "1", "t/d=1/a": "2", "t/d=2/a": "3"}
	d.Write(before)
	for _, c := range []struct {
		out   string
		mode  Mode
		input string
	}{
		{"in/out", Create, "in"}, {"in", Append, "in"}, {"in", Overwrite, "in/a.txt"}, {"in/x/out", Create, "i*/*"},
		{"t", Overwrite, "{other/a,t/d=?}"}, {"t", ReplaceDirs, "t/d=1"}, {"t", ReplaceDirs, "t/*/a"},
	} {
		fails(t, publishFiles(d, c.out, c.mode, tree{"d=1/a": "new"}, c.input), ErrOverlap, c.input)
		d.Expect(before)
	}
	check(t, publishFiles(d, "in/out", Create, nil, "in/*.txt"))
	check(t, publishFiles(d, "i", Overwrite, nil, "in"))
	check(t, publishFiles(d, "t", ReplaceDirs, tree{"d=2/b": "new"}, "t/d=1"))
	if alias := strings.Replace(d.URI("t"), "hdfs://127.0.0.1", "hdfs://localhost", 1); alias != d.URI("t") {
		fails(t, errorOf(Begin(t.Context(), d.Conf, Spec{Path: d.URI("t"), Mode: Overwrite, Inputs: []string{alias}})), ErrOverlap)
	}
}

func testClashes(t *testing.T, d dir) {
	before := tree{"out/file": "1", "out/dir/a": "2"}
	d.Write(before)
	fails(t, publishFiles(d, "out", Append, tree{"file/a": ""}), fs.ErrExist, "in the way")
	fails(t, publishFiles(d, "out", ReplaceDirs, tree{"dir": ""}), fs.ErrExist, "in the way")
	fails(t, publishFiles(d, "out", Overwrite, tree{"a": "", "a/b": ""}), nil, "both as a file and as a directory")
	fails(t, publishFiles(d, "out", Overwrite, tree{"a": "", "./a": ""}), nil, "written twice")

	j, err := start(d, "out", Overwrite)
	check(t, err)
	a := NewAttempt(t.Context(), d.Conf, j.Target(), "a")
	for _, name := range []string{"", ".", "/etc/x", "../x", "a/../../x", "a/", "_SUCCESS", ".millrace-commit/manifest", "a\x00"} {
		fails(t, errorOf(a.Create(name)), nil, "output file")
	}
	check(t, errorOf(a.Create("open")))
	fails(t, j.Commit(t.Context(), a.Files()), nil, "was not closed")
	a.Abort()
	d.Expect(before)
}

func testReplaceDirs(t *testing.T, d dir) {
	d.Write(tree{"t/README": "kept", "t/y=1/notes": "kept", "t/y=1/m=1/a": "old", "t/y=1/m=1/h=1/a": "old", "t/y=1/m=10/a": "kept"})
	check(t, publishFiles(d, "t", ReplaceDirs, tree{"y=1/m=1/b": "new", "y=1/m=2/b": "new"}))
	check(t, publishFiles(d, "t", ReplaceDirs, nil))
	d.Expect(tree{"t/_SUCCESS": "", "t/README": "kept", "t/y=1/notes": "kept", "t/y=1/m=1/b": "new", "t/y=1/m=2/b": "new", "t/y=1/m=10/a": "kept"})
}

func testAppend(t *testing.T, d dir) {
	for range 3 {
		check(t, publishFiles(d, "out", Append, tree{"v1.2/part-0.txt.gz": "x"}))
	}
	matches, err := dfs.Glob(t.Context(), d.FS, d.Join("out/v1.2/part-0-*.txt.gz"))
	if check(t, err); len(matches) != 3 || len(d.Read()) != 4 {
		t.Errorf("three appends left %q", d.Read())
	}
}

func TestSymbolicLinks(t *testing.T) {
	d := storetest.Local(t)
	d.Write(tree{"real/a": "1", "in/b": "2", "elsewhere/c": "3"})
	for link, target := range map[string]string{"link": "real", "in/a": "../real/a", "real/c": "../elsewhere", "dangling": "future"} {
		check(t, os.Symlink(target, d.Join(link)))
	}
	fails(t, errorOf(start(d, "link/out", Create, "real")), ErrOverlap)
	fails(t, errorOf(start(d, "real", Overwrite, "l*/a")), ErrOverlap)
	fails(t, errorOf(start(d, "real", Overwrite, "in")), ErrOverlap)
	check(t, publishFiles(d, "link", Overwrite, tree{"new": "4"}))
	check(t, publishFiles(d, "dangling", Create, nil))
	d.Expect(tree{"link": "->", "real/new": "4", "real/_SUCCESS": "", "in/a": "->", "in/b": "2", "elsewhere/c": "3", "dangling": "->", "future/_SUCCESS": ""})
}

func TestReadersOfUnfinishedCommits(t *testing.T) {
	d, ctx := storetest.Local(t), t.Context()
	pending := func(name string) string {
		return string(manifest{job: "x", steps: []step{{verb: retire, name: name}, {verb: publish, name: name}}}.encode())
	}
	d.Write(tree{"a/.d=1.millrace-commit/manifest": pending("."), "b/.millrace-commit/manifest": pending("d=1"), "c/.millrace-commit/lock": ""})
	for pattern, refused := range map[string]bool{"a/d=1": true, "a/d=*/x": true, "a/d=2": false, "b": true, "{b/d=1,c}": true, "b/d=2": false, "c": false} {
		if err := CheckFinished(ctx, d.FS, d.Join(pattern)); errors.Is(err, ErrUnfinished) != refused || !refused && err != nil {
			t.Errorf("%s: %v", pattern, err)
		}
	}
	listing := func(d dir, name string) error {
		entries, err := d.FS.List(ctx, d.Join(name))
		check(t, err)
		return CheckListing(ctx, d.FS, entries)
	}
	fails(t, listing(d, "a"), ErrUnfinished, "-recover "+d.Join("a/d=1"))
	check(t, listing(d, "c"))

	s3 := storetest.S3(t)
	j, err := start(s3, "out", Create)
	check(t, err)
	fails(t, listing(s3, "out"), ErrUnfinished)
	check(t, j.Abort())
}

// This text has been stored, so every later release must read it.
const manifestV1 = `millrace commit 1 "job"
retire "a b\n\xff" "" "" ""
publish "d=1/p" "id" "token" "\"e1\" e2"
end
`

func TestManifest(t *testing.T) {
	want := manifest{"job", []step{
		{retire, "a b\n\xff", dfs.Upload{Parts: []string{}}},
		{publish, "d=1/p", dfs.Upload{ID: "id", Token: "token", Parts: []string{`"e1"`, "e2"}}},
	}}
	if got, err := decodeManifest(manifestV1); err != nil || !reflect.DeepEqual(got, want) || string(want.encode()) != manifestV1 {
		t.Errorf("got %+v, %v", got, err)
	}
	for n := range len(manifestV1) {
		fails(t, errorOf(decodeManifest(manifestV1[:n])), nil, "damaged")
	}
	fails(t, errorOf(decodeManifest(strings.Replace(manifestV1, "d=1", "..", 1))), nil, "damaged at line 3")
	fails(t, errorOf(decodeManifest("millrace commit 2 what")), nil, "later release")
}
