package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/storetest"
)

// A faultyFS calls fault before and after each change to the store, and fails the change
// with its error.
type faultyFS struct {
	dfs.FS
	fault func() error
}

func (f faultyFS) around(change func() error) error {
	if err := f.fault(); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	return f.fault()
}

func (f faultyFS) MkdirAll(ctx context.Context, dir string) error {
	return f.around(func() error { return f.FS.MkdirAll(ctx, dir) })
}

func (f faultyFS) Rename(ctx context.Context, from, to string) error {
	return f.around(func() error { return f.FS.Rename(ctx, from, to) })
}

func (f faultyFS) Remove(ctx context.Context, name string) error {
	return f.around(func() error { return f.FS.Remove(ctx, name) })
}

// RemoveAll can stop half-way, as the real thing does on a local disk.
func (f faultyFS) RemoveAll(ctx context.Context, name string) error {
	entries, _ := f.List(ctx, name)
	for _, entry := range entries {
		if err := f.around(func() error { return f.FS.RemoveAll(ctx, entry.Name) }); err != nil {
			return err
		}
	}
	return f.around(func() error { return f.FS.RemoveAll(ctx, name) })
}

func (f faultyFS) Create(ctx context.Context, name string, options dfs.CreateOptions) (dfs.Writer, error) {
	if err := f.fault(); err != nil {
		return nil, err
	}
	w, err := f.FS.Create(ctx, name, options)
	return faultyWriter{w, f}, err
}

type faultyWriter struct {
	dfs.Writer
	f faultyFS
}

func (w faultyWriter) Close() error { return w.f.around(w.Writer.Close) }

func (w faultyWriter) Abort() {
	if w.f.fault() == nil {
		w.Writer.Abort()
	}
}

type faultyObjects struct {
	dfs.ObjectStore
	f faultyFS
}

func (o faultyObjects) Create(ctx context.Context, name string, options dfs.CreateOptions) (dfs.Writer, error) {
	return o.f.Create(ctx, name, options)
}

func (o faultyObjects) Remove(ctx context.Context, name string) error { return o.f.Remove(ctx, name) }

func (o faultyObjects) RemoveAll(ctx context.Context, name string) error {
	return o.f.RemoveAll(ctx, name)
}

func (o faultyObjects) CompleteUpload(ctx context.Context, u dfs.Upload) error {
	return o.f.around(func() error { return o.ObjectStore.CompleteUpload(ctx, u) })
}

func (o faultyObjects) AbortUpload(ctx context.Context, u dfs.Upload) error {
	return o.f.around(func() error { return o.ObjectStore.AbortUpload(ctx, u) })
}

func (o faultyObjects) DeleteObjects(ctx context.Context, names []string) error {
	for i := range names {
		if err := o.f.around(func() error { return o.ObjectStore.DeleteObjects(ctx, names[i:i+1]) }); err != nil {
			return err
		}
	}
	return nil
}

func withFault(fsys dfs.FS, fault func() error) dfs.FS {
	if store, ok := fsys.(dfs.ObjectStore); ok {
		return faultyObjects{store, faultyFS{fsys, fault}}
	}
	return faultyFS{fsys, fault}
}

var errInjected = errors.New("injected fault")

// A fuse blows at one step. If it is fatal, every later step fails too, so that the program
// can clean up nothing, just as if it had been killed.
type fuse struct {
	at    int64
	fatal bool
	steps atomic.Int64
}

func (f *fuse) step() error {
	if n := f.steps.Add(1); n == f.at || f.fatal && n > f.at {
		return errInjected
	}
	return nil
}

func (f *fuse) blown() bool { return f.steps.Load() >= f.at }

type scenario struct {
	name          string
	mode          Mode
	out           string
	before, after tree
}

var written = tree{"part-0": "new 0", "d=1/part-1": "new 1", "d=3/h=1/part-1.gz": ""}

var oldOutput = tree{"out/_SUCCESS": "", "out/part-0": "old 0", "out/part-9": "old 9", "out/d=1/part-7": "old 7", "out/d=2/part-1": "old 1"}

var scenarios = []scenario{
	{"create", Create, "a/b/out", tree{}, tree{"a/b/out/_SUCCESS": "", "a/b/out/part-0": "new 0", "a/b/out/d=1/part-1": "new 1", "a/b/out/d=3/h=1/part-1.gz": ""}},
	{"overwrite", Overwrite, "out", oldOutput, tree{"out/_SUCCESS": "", "out/part-0": "new 0", "out/d=1/part-1": "new 1", "out/d=3/h=1/part-1.gz": ""}},
	{"append", Append, "out", oldOutput, union(oldOutput, tree{"out/part-0-ID": "new 0", "out/d=1/part-1-ID": "new 1", "out/d=3/h=1/part-1-ID.gz": ""})},
	{"replace", ReplaceDirs, "out", oldOutput, tree{"out/_SUCCESS": "", "out/part-0": "new 0", "out/d=1/part-1": "new 1", "out/d=2/part-1": "old 1", "out/d=3/h=1/part-1.gz": ""}},
}

func union(a, b tree) tree {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return both
}

// runJob has a winning attempt, and a losing one that never cleans up.
func runJob(ctx context.Context, c *conf.Conf, fsys dfs.FS, name string, mode Mode) error {
	j, err := begin(ctx, c, fsys, name, Spec{Mode: mode})
	if err != nil {
		return err
	}
	target := j.Target()
	if target.Suffix != "" {
		target.Suffix = "-ID"
	}
	winner := NewAttempt(ctx, c, target, "winner")
	if err := errors.Join(write(winner, written), write(NewAttempt(ctx, c, target, "loser"), tree{"part-0": "lost"})); err != nil {
		return errors.Join(err, j.Abort())
	}
	return j.Commit(ctx, winner.Files())
}

func write(a *Attempt, files tree) error {
	for name, text := range files {
		w, err := a.Create(name)
		if err != nil {
			return err
		}
		_, _ = io.WriteString(w, text) // Close reports a failure.
		if err := w.Close(); err != nil {
			return err
		}
	}
	return nil
}

// visible leaves out workspaces, and so sees what any reader would.
func visible(all tree) tree {
	maps.DeleteFunc(all, func(name, _ string) bool {
		return strings.Contains(name, workspaceName) || strings.HasSuffix(name, "/")
	})
	return all
}

// checkWreck looks at what a stopped job left, then has later runs clean up. It reports
// whether the new output was the result.
func (s scenario) checkWreck(d dir, stopCleanUp bool) bool {
	t, ctx, out := d.T, d.T.Context(), d.Join(s.out)
	t.Helper()
	for step := int64(1); ; step += 3 {
		now := visible(d.Read())
		whole := maps.Equal(now, s.before) || maps.Equal(now, s.after)
		if _, marked := now[s.out+"/_SUCCESS"]; marked && !whole {
			t.Fatalf("_SUCCESS marks a mixture: %q", now)
		}
		if !whole {
			for _, reading := range []string{out, out + "/part-0", out + "/d=*/part-*", path.Dir(out) + "/*"} {
				if s.mode != Append || !strings.HasSuffix(reading, "-0") {
					fails(t, CheckFinished(ctx, d.FS, reading), ErrUnfinished)
				}
			}
		}
		// The next job cleans up, if it is not stopped in its turn.
		next := &fuse{at: step, fatal: true}
		if !stopCleanUp {
			next.at = 1 << 30
		}
		j, err := begin(ctx, d.Conf, withFault(d.FS, next.step), out, Spec{Mode: Overwrite})
		if err == nil {
			err = j.Abort()
		}
		if !next.blown() {
			check(t, err)
			break
		}
	}
	check(t, CheckFinished(ctx, d.FS, out))
	got := d.Read()
	// A job killed as it makes or removes the parents of its workspace has no note of them.
	maps.DeleteFunc(got, func(name, _ string) bool { return name == "a/" || name == "a/b/" })
	if !maps.Equal(got, s.before) && !maps.Equal(got, s.after) {
		t.Fatalf("neither the old output nor the new: %q", got)
	}
	if d.S3 != nil && d.S3.PendingUploads() > 0 {
		t.Fatal("uploads are still pending")
	}
	return maps.Equal(got, s.after)
}

// testEveryStep stops a job at each step in turn, for good or for that step alone.
func testEveryStep(t *testing.T, root dir, fatal bool) {
	stride := int64(1)
	if _, slow := root.FS.(dfs.HDFS); slow && !*exhaustive {
		stride = 5 // The steps are those of the local file system.
	}
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			outcomes := map[bool]int{}
			for step := int64(1); ; step += stride {
				d := root.Fresh(t)
				d.Write(s.before)
				f := &fuse{at: step, fatal: fatal}
				err := runJob(t.Context(), d.Conf, withFault(d.FS, f.step), d.Join(s.out), s.mode)
				if !f.blown() {
					check(t, err)
					d.Expect(s.after)
					break
				}
				isNew := s.checkWreck(d, fatal && s.mode == Overwrite && step%4 == 0)
				outcomes[isNew]++
				if (err == nil) != isNew && !errors.Is(err, ErrUnfinished) {
					t.Fatalf("at step %d the job reported %v, and the output is new: %v", step, err, isNew)
				}
			}
			if outcomes[true] == 0 || outcomes[false] == 0 {
				t.Errorf("outcomes %v", outcomes)
			}
		})
	}
}

// TestKilled is testEveryStep with a real process and a real SIGKILL.
func TestKilled(t *testing.T) {
	t.Parallel()
	s := scenarios[1]
	if out := os.Getenv("KILLED_OUTPUT"); out != "" {
		at, _ := strconv.ParseInt(os.Getenv("KILLED_AT"), 10, 64)
		f := &fuse{at: at}
		fsys, name, err := dfs.Resolve(t.Context(), nil, out)
		check(t, err)
		check(t, runJob(t.Context(), nil, withFault(fsys, func() error {
			if f.step() != nil {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
				select {}
			}
			return nil
		}), name, s.mode))
		return
	}
	for stride, root := range map[int]dir{1: storetest.Local(t), 5: storetest.HDFS(t)} {
		for step := 1; ; step += stride {
			d := root.Fresh(t).With(conf.OutputLease.Key, "1h") // A dead process is not waited for.
			d.Write(s.before)
			cmd := exec.Command(os.Args[0], "-test.run=^TestKilled$")
			cmd.Env = append(os.Environ(), "KILLED_OUTPUT="+d.URI(s.out), fmt.Sprint("KILLED_AT=", step), "GORACE=atexit_sleep_ms=0")
			output, err := cmd.CombinedOutput()
			if err == nil && step > 20 {
				d.Expect(s.after)
				break
			} else if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
				t.Fatalf("step %d: %v\n%s", step, err, output)
			}
			s.checkWreck(d, false)
		}
	}
}

// lockedParent is a store in which the output's parent belongs to somebody else.
type lockedParent struct{ dfs.FS }

func (l lockedParent) MkdirAll(ctx context.Context, dir string) error {
	if path.Base(dir) == ".out"+workspaceName {
		return fs.ErrPermission
	}
	return l.FS.MkdirAll(ctx, dir)
}

func TestOverwriteInPlace(t *testing.T) {
	t.Parallel()
	root := storetest.Local(t)
	s := scenarios[1]
	for step := int64(1); ; step++ {
		d := root.Fresh(t)
		d.Write(s.before)
		f := &fuse{at: step, fatal: true}
		err := runJob(t.Context(), nil, lockedParent{withFault(d.FS, f.step)}, d.Join(s.out), s.mode)
		if !f.blown() {
			check(t, err)
			d.Expect(s.after)
			return
		}
		s.checkWreck(d, false)
	}
}
