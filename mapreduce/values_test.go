package mapreduce_test

import (
	"fmt"
	"iter"
	"runtime"
	"strings"
	"testing"

	mr "github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

type reading struct {
	N    int
	Text string
	Raw  []byte
}

func readingOf(i int) reading {
	return reading{1 - i%3, strings.Repeat(fmt.Sprint(i), i%3), []byte(fmt.Sprint(i))}
}

// Each N of 0 and empty Text follows one that is not, which a reused variable would keep.
func TestWhatAReducerKeepsNeverChanges(t *testing.T) {
	const n = 30_000
	job := mr.NewJob(mr.Slice([]int{n}, 1), func(_ *mr.Task, n int, emit func([]byte, reading)) error {
		for i := range n {
			emit([]byte{byte(i / 1000)}, readingOf(i))
		}
		return nil
	}, mr.Setup(0, func(t *mr.Task, _ int) (func(*mr.Task, []byte, iter.Seq[reading], func(int)) error, error) {
		var keys [][]byte
		var kept []reading
		t.Defer(func() error {
			for i, r := range kept {
				if fmt.Sprint(r) != fmt.Sprint(readingOf(i)) || keys[i/1000][0] != byte(i/1000) {
					return mr.Permanent(fmt.Errorf("value %d is now %v, and its key %v", i, r, keys[i/1000]))
				}
			}
			return nil
		})
		return func(_ *mr.Task, key []byte, values iter.Seq[reading], emit func(int)) error {
			keys = append(keys, key)
			for r := range values {
				kept = append(kept, r)
			}
			emit(len(kept))
			return nil
		}, nil
	}))
	got, counters := mrtest.Collect(t, job.Reducers(1).Results(), "millrace.executor.memory=512k")
	if got[len(got)-1] != n || counters[mr.SpilledBytes] == 0 {
		t.Errorf("kept %v, and spilled %d bytes", got, counters[mr.SpilledBytes])
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestOneKeysValuesNeedNotFitInMemory(t *testing.T) {
	const n, size = 100_000, 1000
	before := liveBytes()
	job := mr.NewJob(mrtest.Input(n/2, n/2), func(_ *mr.Task, n int, emit func(bool, string)) error {
		value := strings.Repeat("x", size)
		for range n {
			emit(true, value)
		}
		return nil
	}, func(_ *mr.Task, _ bool, values iter.Seq[string], emit func(int64)) error {
		seen := 0
		for range values {
			if seen++; seen == 1 || seen == n {
				emit(liveBytes())
			}
		}
		return nil
	})
	live, _ := mrtest.Collect(t, job.Reducers(1).Results(), "millrace.executor.memory=8m")
	if len(live) != 2 || max(live[0], live[1])-before > n*size/2 {
		t.Errorf("the heap went from %d to %d bytes", before, live)
	}
}
