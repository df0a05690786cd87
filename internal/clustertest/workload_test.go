package clustertest_test

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/clustertest"
	"github.com/millrace-project/millrace/internal/plan"
	mr "github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/streaming"
	"github.com/millrace-project/millrace/rdd"
)

// dawdle keeps a task alive long enough for a fault to find it.
func dawdle(line string) int {
	n := must(strconv.Atoi(line))
	if n%100 == 0 {
		time.Sleep(5 * time.Millisecond)
	}
	return n
}

func parseByRemainder(t *mr.Task, line string, emit func(int, int)) error {
	return byRemainder(t, dawdle(line), emit)
}

// scatter is not deterministic. If two of its attempts were mixed, numbers would be lost or doubled.
func scatter(t *mr.Task, line string, emit func(int, int)) error {
	t.Add(mapped, 1)
	emit(rand.IntN(keys), dawdle(line))
	return nil
}

func gather(_ *mr.Task, _ int, values iter.Seq[int], emit func(int)) error {
	time.Sleep(5 * time.Millisecond)
	for n := range values {
		emit(n)
	}
	return nil
}

func parsePair(line string) mr.Pair[int, int] { n := dawdle(line); return mr.NewPair(n%keys, n) }
func first(p mr.Pair[int, int]) int           { return p.Key }

func mappedOnce(counters mr.Counters, err error) error {
	if err == nil && counters[mapped] != records {
		return fmt.Errorf("WRONG COUNTER: %d records mapped", counters[mapped])
	}
	return err
}

func padding(n int) string { return strings.Repeat(strconv.Itoa(n), 100) }

func pad(t *mr.Task, line string, emit func(int, string)) error {
	n := must(strconv.Atoi(line))
	t.Add(mapped, 1)
	emit(n, padding(n))
	return nil
}

// unpad turns a damaged value into a wrong line, which no retry could hide as it would an error.
func unpad(_ *mr.Task, n int, values iter.Seq[string], emit func(int)) error {
	if n%50 < 2 {
		time.Sleep(3 * time.Millisecond)
	}
	for value := range values {
		if value != padding(n) {
			emit(-1)
		}
		emit(n)
	}
	return nil
}

// A workload is a program that reads /in, and writes either wantedSums or its input.
type workload struct {
	name     string
	sums     bool
	settings settings
	run      func(d *mr.Driver, out string) (mr.Counters, error)
}

var (
	classicLoad = workload{name: "classic", sums: true, run: func(d *mr.Driver, out string) (mr.Counters, error) {
		return mr.NewJob(format.Text("/in"), parseByRemainder, sum).Reducers(8).Save(d, mr.Dest{Path: out}, format.TSV)
	}}
	randomLoad = workload{name: "random", run: func(d *mr.Driver, out string) (mr.Counters, error) {
		return mr.NewJob(format.Text("/in"), scatter, gather).Reducers(12).Save(d, mr.Dest{Path: out}, format.TSV)
	}}
	spillingLoad = workload{name: "spilling", settings: settings{conf.ExecutorMemory.Key: "4m"}, run: func(d *mr.Driver, out string) (mr.Counters, error) {
		return mr.NewJob(format.Text("/in"), pad, unpad).Reducers(2).Save(d, mr.Dest{Path: out}, format.TSV)
	}}
	rddLoad = workload{name: "rdd", sums: true, run: func(d *mr.Driver, out string) (mr.Counters, error) {
		pairs := rdd.TextFile(d, "/in").Map(parsePair).Cache()
		if n, err := rdd.Distinct(pairs.Map(first), 5).Count(); err != nil || n != keys {
			return nil, errors.Join(err, fmt.Errorf("counted %d keys", n))
		}
		return rdd.SortByKey(rdd.ReduceByKey(pairs.Repartition(7), add, 5), 3).Save(mr.Dest{Path: out}, format.TSV)
	}}
	streamingLoad = workload{name: "streaming", run: func(d *mr.Driver, out string) (mr.Counters, error) {
		return streaming.Job{Inputs: []string{"/in"}, Output: out, Mapper: "cat", Reducer: "uniq"}.Run(d)
	}}
	allLoads = []workload{classicLoad, randomLoad, spillingLoad, rddLoad, streamingLoad}
)

// A bench runs workloads on a cluster with HDFS, and holds each to the counters of its first run.
type bench struct {
	t        *testing.T
	cluster  *clustertest.Cluster
	lines    []string
	counters map[string]mr.Counters
	rounds   int
}

func newBench(t *testing.T, options clustertest.Options) *bench {
	options.HDFS = true
	maps.Copy(options.Settings, settings{conf.ExecutorMemory.Key: "64m", conf.LocalityWait.Key: "100ms", conf.MaxSplitSize.Key: "6000"})
	b := &bench{t: t, cluster: clustertest.StartWith(t, options), counters: map[string]mr.Counters{}}
	for n := range records {
		b.lines = append(b.lines, strconv.Itoa(n))
	}
	fsys, in, err := dfs.Resolve(t.Context(), b.cluster.Conf, "/in")
	check(t, err)
	check(t, dfs.WriteFile(t.Context(), fsys, in, []byte(strings.Join(b.lines, "\n"))))
	return b
}

type outcome struct {
	workload
	id, out  string
	counters mr.Counters
	err      error
}

// run runs the workloads at once, calls meanwhile, and checks what they made. It returns their ids.
func (b *bench) run(loads []workload, meanwhile func(finished func() bool)) (ids []string) {
	t := b.t
	b.rounds++
	outcomes := make(chan outcome, len(loads))
	var drivers []*mr.Driver
	for _, load := range loads {
		eventually(t, "a program is submitted", func() bool {
			d, err := mr.Open(t.Context(), must(b.cluster.Conf.With(load.settings)))
			if err != nil {
				t.Log(err) // A busy machine can miss a time-out that the test has shortened.
				return false
			}
			drivers = append(drivers, d)
			return true
		})
	}
	for i, d := range drivers {
		o := outcome{workload: loads[i], id: d.ID(), out: fmt.Sprintf("/%s-%d", loads[i].name, b.rounds)}
		go func() {
			o.counters, o.err = o.run(d, o.out)
			o.err = errors.Join(o.err, d.Close())
			outcomes <- o
		}()
	}
	meanwhile(func() bool { return len(outcomes) == len(loads) })
	for range loads {
		o := <-outcomes
		if err := b.verify(o); err != nil {
			t.Errorf("%s: %v", o.name, err)
		}
		ids = append(ids, o.id)
	}
	if t.Failed() {
		t.FailNow()
	}
	return ids
}

func (b *bench) verify(o outcome) error {
	if o.err != nil {
		return o.err
	}
	maps.DeleteFunc(o.counters, func(c mr.Counter, _ int64) bool {
		return c.Group == plan.JobGroup || slices.Contains(byPlacement, plan.Counter(c))
	})
	if o.name == randomLoad.name { // Its framing varies with its keys.
		delete(o.counters, mr.Counter(plan.ReduceShuffleBytes))
		delete(o.counters, mr.Counter(plan.ShuffleDiskBytes))
	}
	if want := b.counters[o.name]; want == nil {
		b.counters[o.name] = o.counters
	} else if !maps.Equal(o.counters, want) {
		return fmt.Errorf("WRONG COUNTERS: %v, want %v", o.counters, want)
	}
	want := b.lines
	if o.sums {
		want = wantedSums()
	}
	if err := sameLines(b.cluster.Conf, o.out, want); err != nil {
		return err
	}
	fsys, out, err := dfs.Resolve(b.t.Context(), b.cluster.Conf, o.out)
	if err != nil {
		return err
	}
	return fsys.RemoveAll(b.t.Context(), out)
}

// byPlacement are the counters that depend on where tasks ran, even without faults.
var byPlacement = []plan.Counter{plan.RemoteShuffleBytes, plan.SpilledBytes, plan.CacheHits, plan.CacheMisses}

func undisturbed(func() bool) {}
