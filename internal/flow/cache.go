package flow

import (
	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/shuffle"
)

// readCached emits a partition from the cache, or computes it and caches it on the way.
//
// The cache holds encoded records and each read decodes its own. So nothing that a task does
// to a record can reach a later round, sizes are exact, and the collector has nothing to scan.
func readCached[T any](t *Task, block plan.BlockID, level shuffle.Level, compute func(func(T)), emit func(T)) {
	env := t.Env()
	if reader, found := env.Cached(block); reader != nil {
		t.Outcome().Cached = append(t.Outcome().Cached, found) // So that the scheduler can spot a stale copy.
		env.Counters[plan.CacheHits]++
		ReadValues(t, reader, emit)
		return
	}
	w := shuffle.NewWriter(env, shuffle.Name{Block: block}, 1, false, level)
	put, own := Putter[T](w.Buffer), Owned[T]()
	compute(func(record T) {
		put(0, "", record)
		emit(own(record)) // As from the cache: no longer the producer's.
	})
	if t.Failed() {
		return // User code swallowed the failure, so records may be missing.
	}
	fingerprint, kept := w.Finish()
	env.Counters[plan.CacheMisses]++
	t.Outcome().Cached = append(t.Outcome().Cached, plan.CachedBlock{ID: block, Fingerprint: fingerprint, Size: w.Bytes, Stored: kept})
}

// ReadValues decodes and emits the value of each record.
func ReadValues[T any](t *Task, reader *shuffle.Reader, emit func(T)) {
	decode, decoder := Codec[T]().Decode, new(codec.Decoder)
	for {
		_, value, ok := reader.Next()
		if !ok {
			return
		}
		t.Tick()
		decoder.Data = value
		emit(decode(decoder))
	}
}
