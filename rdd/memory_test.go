package rdd_test

import (
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
	"github.com/millrace-project/millrace/rdd"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The first only ages what pools hold.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAChainOfJoinsDoesNotHoldEachLinksRecords(t *testing.T) {
	type state = rdd.RDD[rdd.Pair[int64, int64]]
	const records, links = 100_000, 24
	sum := func(j rdd.Joined[int64, int64]) int64 { return j.Left + j.Right }
	for name, link := range map[string]func(s, base state) state{
		"join":   func(s, base state) state { return rdd.MapValues(rdd.Join(s, base), sum) },
		"cached": func(s, base state) state { return rdd.MapValues(rdd.Join(s, base), sum).Cache() },
		"cogroup": func(s, base state) state {
			return rdd.MapValues(rdd.Cogroup(base, s), func(j rdd.Joined[rdd.Group[int64], rdd.Group[int64]]) int64 { return int64(j.Left.Len()) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := mrtest.Driver(t, "millrace.executor.memory=128m")
			base := rdd.PartitionBy(rdd.KeyBy(rdd.Range(d, 0, records, 1, 1), func(n int64) int64 { return n }), 1).Cache()
			must(base.Count())
			// The foot of the chain runs while every link above it waits.
			chain := rdd.ProcessValues(base, func(t *rdd.Task, key, value int64, emit func(int64)) error {
				if key == 0 {
					t.Add(computed, liveHeap())
				}
				emit(value)
				return nil
			})
			must(rdd.MapValues(chain, func(n int64) int64 { return n }).Count())
			alone := d.Counters()[computed]
			for range links {
				chain = link(chain, base)
			}
			expect(t, must(chain.Count()), "100000")
			if held := d.Counters()[computed] - alone; held > 32<<20 { // The later count replaces the earlier.
				t.Errorf("%d links hold %d MiB", links, held>>20)
			}
		})
	}
}

// waiting counts the large records that one step has made and the next has yet to see.
var waiting atomic.Int64

func TestLargeRecordsDoNotWaitForABatchToFill(t *testing.T) {
	d := mrtest.Driver(t)
	large := rdd.Range(d, 0, 20, 1, 1).Map(func(int64) rdd.Pair[int, string] {
		waiting.Add(1)
		return mapreduce.NewPair(0, strings.Repeat("x", 2<<20))
	})
	behind := func(most int64, _ string) int64 { return max(most, waiting.Add(-1)) }
	expect(t, must(rdd.AggregateByKey(large, 0, behind, func(a, b int64) int64 { return max(a, b) }).Collect()), "[{0 0}]")
	joined := rdd.BroadcastJoin(large, rdd.Parallelize(d, []rdd.Pair[int, int]{{}}))
	seen := rdd.Values(joined).Map(func(rdd.Joined[string, int]) int64 { return waiting.Add(-1) })
	expect(t, must(rdd.Distinct(seen).Collect()), "[0]")
}

func TestDroppedAccumulatorsAreFreed(t *testing.T) {
	d := mrtest.Driver(t)
	const rounds, size = 40, 1 << 20
	before := liveHeap()
	for range rounds {
		text := rdd.NewAccumulator(d, "", concatenate)
		err := rdd.Range(d, 0, 1, 1).Process(counting).Foreach(mapreduce.Bind(text, func(text rdd.Accumulator[string]) func(*rdd.Task, int64) error {
			return func(t *rdd.Task, _ int64) error {
				text.Add(t, strings.Repeat("x", size))
				return nil
			}
		}))
		if got := len(text.Value(d)); err != nil || got != size {
			t.Fatalf("%d bytes accumulated: %v", got, err)
		}
	}
	for tries := 0; liveHeap() > before+rounds*size/2; tries++ { // Clean-ups run some time after a collection.
		if tries == 100 {
			t.Fatalf("the heap has grown by %d MiB", (liveHeap()-before)>>20)
		}
	}
	expect(t, d.Counters()[computed], "40")
}
