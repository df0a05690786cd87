package mapreduce

import (
	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/internal/plan"
)

// A Counter names a sum that tasks add to with [Task.Add].
type Counter struct {
	Group, Name string
}

// Counters holds sums. A counter that is absent is zero.
type Counters map[Counter]int64

// The counters that the engine keeps, with Hadoop's names where Hadoop has them.
var (
	MapInputRecords      = Counter(plan.MapInputRecords)
	MapOutputRecords     = Counter(plan.MapOutputRecords)
	MapOutputBytes       = Counter(plan.MapOutputBytes)
	CombineInputRecords  = Counter(plan.CombineInputRecords)
	CombineOutputRecords = Counter(plan.CombineOutputRecords)
	ReduceInputGroups    = Counter(plan.ReduceInputGroups)
	ReduceInputRecords   = Counter(plan.ReduceInputRecords)
	ReduceOutputRecords  = Counter(plan.ReduceOutputRecords)
	ReduceShuffleBytes   = Counter(plan.ReduceShuffleBytes)
	ShuffleDiskBytes     = Counter(plan.ShuffleDiskBytes)
	SpilledRecords       = Counter(plan.SpilledRecords)
	SpilledBytes         = Counter(plan.SpilledBytes)
	CacheHits            = Counter(plan.CacheHits)
	CacheMisses          = Counter(plan.CacheMisses)
	BytesRead            = Counter(plan.BytesRead)
	BytesWritten         = Counter(plan.BytesWritten)
	LaunchedTasks        = Counter(plan.LaunchedTasks)
	FailedTasks          = Counter(plan.FailedTasks)
	DataLocalTasks       = Counter(plan.DataLocalTasks)
	RackLocalTasks       = Counter(plan.RackLocalTasks)
)

func newCounters(sums plan.Counters) Counters {
	counters := make(Counters, len(sums))
	for c, n := range sums {
		counters[Counter(c)] = n
	}
	return counters
}

// counted wraps emit so that its calls are added to a built-in counter, after whatever the user defers.
func counted[T any](t *flow.Task, c plan.Counter, emit func(T)) func(T) {
	var n int64
	t.Defer(func() error {
		t.Env().Counters[c] += n
		return nil
	})
	return func(record T) {
		n++
		emit(record)
	}
}
