package mapreduce_test

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	mr "github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

func TestARetriedTaskCountsOnce(t *testing.T) {
	job := mr.NewJob(mrtest.Input("a", "b", "a", "b"), func(t *mr.Task, line string, emit func(string, int)) error {
		t.Add(mapped, 1)
		if emit(line, 1); t.Try() < 2 && line == "b" {
			return errors.New("not yet")
		}
		return nil
	}, sum[string])
	got, counters := mrtest.Collect(t, job.Reducers(1).Results())
	expect(t, got, "[{a 2} {b 2}]")
	expect(t, []int64{counters[mapped], counters[mr.MapInputRecords], counters[mr.FailedTasks]}, "[4 4 4]")
}

type unsendable struct {
	Name string
	done chan bool
}

func TestBadJobsFailWithTheCauseAndChangeNothing(t *testing.T) {
	dir := t.TempDir()
	in, out := writeFile(t, dir, "in/a.txt", "one\ntwo\n"), filepath.Join(dir, "out")
	writeFile(t, dir, "out/old", "old")
	captured := dir
	type mapper = func(*mr.Task, string, func(string, int)) error
	mapping := func(m mapper) mr.Results[count] { return mr.NewJob(format.Text(in), m, sum[string]).Results() }
	reducing := func(r func(*mr.Task, string, iter.Seq[int], func(count)) error) mr.Results[count] {
		return mr.NewJob(format.Text(in), words, r).Reducers(1).Results()
	}
	for name, c := range map[string]struct {
		job  mr.Results[count]
		want []string
	}{
		"panic": {mapping(func(_ *mr.Task, line string, _ func(string, int)) error {
			_ = slices.Repeat([]int{1}, 't'-1-int(line[0]))
			return nil
		}), []string{"panic at failure_test.go:", "cannot be negative", "a.txt at offset 4"}},
		"Goexit":  {mapping(func(*mr.Task, string, func(string, int)) error { runtime.Goexit(); return nil }), []string{"Goexit"}},
		"capture": {mapping(func(*mr.Task, string, func(string, int)) error { return errors.New(captured) }), []string{"failure_test.go:", "Bind"}},
		"missing": {mr.NewJob(format.Text(dir+"/absent"), words, sum[string]).Results(), []string{"absent"}},
		"overlap": {mr.NewJob(format.Text(dir), words, sum[string]).Results(), []string{"input"}},
		"type": {mr.NewJob(format.Text(in), func(*mr.Task, string, func(string, unsendable)) error { return nil },
			func(*mr.Task, string, iter.Seq[unsendable], func(count)) error { return nil }).Results(), []string{"done", "chan"}},
		"clean-up": {mapping(func(t *mr.Task, _ string, _ func(string, int)) error {
			t.Defer(func() error { return errors.New("close failed") })
			return nil
		}), []string{"close failed"}},
		"changed argument": {mapping(mr.Bind([]int{0}, func(shared []int) mapper {
			return func(*mr.Task, string, func(string, int)) error { shared[0]++; return nil }
		})), []string{"failure_test.go:", "changed"}},
		"reducer": {reducing(func(*mr.Task, string, iter.Seq[int], func(count)) error { return mr.Permanent(errors.New("no")) }), []string{"no (reducing key one)"}},
		"second walk, recovered": {reducing(func(t *mr.Task, key string, values iter.Seq[int], emit func(count)) error {
			defer func() { _ = recover() }()
			return errors.Join(sum(t, key, values, emit), sum(t, key, values, emit))
		}), []string{"only once"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := c.job.Save(mrtest.Driver(t), mr.Dest{Path: out, Mode: mr.Overwrite}, format.TSV)
			expectError(t, err, c.want...)
			expect(t, tree(t, dir), "map[in/a.txt:one\ntwo\n out/old:old]")
		})
	}
	_ = unsendable{}.done
}

func TestCancellingStopsABusyMapperAndRunsItsCleanUp(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for _, err := os.Stat(dir + "/started"); err != nil && ctx.Err() == nil; _, err = os.Stat(dir + "/started") {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	job := mr.NewJob(mr.Slice([]string{dir}, 1), func(t *mr.Task, dir string, emit func(string, int)) error {
		t.Defer(func() error { return os.Rename(dir+"/started", dir+"/stopped") })
		if err := os.WriteFile(dir+"/started", nil, 0o600); err != nil {
			return err
		}
		for {
			emit("for ever", 1)
		}
	}, sum[string]).Combine(add)
	d := mrtest.Driver(t)
	if _, err := job.Save(d.WithContext(ctx), mr.Dest{Path: dir + "/out"}, format.TSV); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	expect(t, tree(t, dir), "map[stopped:]")
	if _, _, err := mr.Copy(mrtest.Input(1)).Collect(d); err != nil {
		t.Errorf("the next job: %v", err)
	}
}

func TestTheScratchLimitStopsARunawayMapper(t *testing.T) {
	d := mrtest.Driver(t, "mapreduce.task.local-fs.write-limit.bytes=2m", "millrace.executor.memory=4m")
	job := func(records int) mr.Results[count] {
		return mr.NewJob(mrtest.Input(records), func(_ *mr.Task, n int, emit func(string, int)) error {
			for i := 0; i != n; i++ {
				emit("a key that takes some room", 1)
			}
			return nil
		}, sum[string]).Results()
	}
	_, err := job(-1).Save(d, mr.Dest{Path: filepath.Join(t.TempDir(), "out")}, format.TSV)
	expectError(t, err, "scratch", "write-limit")
	if _, err := job(10_000).Save(d, mr.Dest{Path: filepath.Join(t.TempDir(), "out")}, format.TSV); err != nil {
		t.Errorf("under the limit: %v", err)
	}
}
