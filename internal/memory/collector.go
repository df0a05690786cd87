package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// Tune makes the collector work harder as the process nears its budget plus room for garbage,
// and paces it to what there is to scan. GOMEMLIMIT and GOGC in the environment take precedence.
func Tune(budget int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(budget + max(budget/2, 128<<20))
	}
	if os.Getenv("GOGC") == "" {
		pacing.Do(func() { pace(0) })
	}
}

// Yield gives the collector a turn. Under four processors it has none of its own, so a collection
// would otherwise keep write barriers on until a task is preempted.
func Yield() {
	if collectorShares() {
		runtime.Gosched()
	}
}

var collectorShares = sync.OnceValue(func() bool { return runtime.GOMAXPROCS(0) < 4 })

var pacing sync.Once

// pace runs after each collection. By default the heap doubles between two, but ours is mostly
// encoded bytes: they cost nothing to scan, while every fresh page costs a fault.
func pace(previous int) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	percent := growthPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64())
	if percent != previous {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*int), pace, percent)
}

func growthPercent(live, scanned uint64) int {
	// Each collection also slows the tasks for some milliseconds, so small heaps get more room.
	room := max(min(16<<20+2*live, 192<<20), 2*scanned+live/4)
	return int(min(100*room/max(live, 1), 800))
}
