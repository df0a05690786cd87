package rdd_test

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
	"github.com/millrace-project/millrace/rdd"
)

func TestAThousandRoundsWithCheckpointsStayFlat(t *testing.T) {
	d, dir := mrtest.Driver(t), t.TempDir()
	counts := rdd.Range(d, 0, 200, 1, 2).Map(func(n int64) rdd.Pair[int64, int] { return mapreduce.NewPair(n, 0) })
	type cost struct{ live, allocated uint64 }
	var costs []cost
	start := time.Now()
	for round := 1; round <= 1000; round++ {
		moved := counts.Map(func(p rdd.Pair[int64, int]) rdd.Pair[int64, int] { return mapreduce.NewPair((p.Key+1)%200, p.Value+1) })
		if counts = rdd.ReduceByKey(moved, add, 2); round%25 == 0 {
			counts = must(counts.Checkpoint(dir))
		}
		if n := must(counts.Count()); n != 200 {
			t.Fatalf("round %d has %d records", round, n)
		}
		if round%200 == 0 {
			var stats runtime.MemStats
			for range 4 { // Each release frees more for the next collection.
				runtime.GC()
				must(counts.Count())
			}
			runtime.ReadMemStats(&stats)
			costs = append(costs, cost{stats.HeapAlloc, stats.TotalAlloc})
			t.Logf("to round %d: %v a round, %d KiB live", round, time.Since(start)/200, stats.HeapAlloc>>10)
			start = time.Now()
		}
	}
	expect(t, must(rdd.Lookup(counts, 7)), "[1000]")
	expect(t, strings.Count(must(counts.DebugString()), "\n"), "1")
	// Bytes allocated stand for the work done, without depending on the machine's load.
	early, late := costs[1].allocated-costs[0].allocated, costs[4].allocated-costs[3].allocated
	if late > early*3/2 || costs[4].live > costs[0].live+4<<20 {
		t.Errorf("costs grow: %+v", costs)
	}
	if kept := len(must(os.ReadDir(dir))); kept > 20 {
		t.Errorf("%d of 40 checkpoints are still there", kept)
	}
}
