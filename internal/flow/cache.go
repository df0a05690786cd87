package flow

import (
	"reflect"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/shuffle"
	"github.com/millrace-project/millrace/internal/table"
)

// A Grouper is an Operator whose records hold groups, which may not fit in memory. The cache
// keeps its sorted inputs in place of its records, and each read groups them again.
type Grouper[T any] interface {
	Inputs() int
	// Sort returns the inputs of the partition being computed.
	Sort(t *Task) []*shuffle.Buffer
	Group(t *Task, sorted []*shuffle.Reader, emit func(T))
}

// RunGrouper is a Grouper's Run.
func RunGrouper[T any](t *Task, g Grouper[T], emit func(T)) { groupBuffers(t, g, g.Sort(t), emit) }

func groupBuffers[T any](t *Task, g Grouper[T], inputs []*shuffle.Buffer, emit func(T)) {
	var readers []*shuffle.Reader
	for _, input := range inputs {
		defer input.Close()
		readers = append(readers, input.Read(0))
	}
	g.Group(t, readers, emit)
}

// readCached emits a partition from the cache, or computes it and caches it on the way.
//
// The cache holds encoded records and each read decodes its own. So nothing that a task does
// to a record can reach a later round, sizes are exact, and the collector has nothing to scan.
func readCached[T any](t *Task, block plan.BlockID, d dataset, emit func(T)) {
	env := t.Env()
	grouper, groups := d.op.(Grouper[T])
	if readers, note, found := env.Cached(block); readers != nil {
		t.Repeat(Decode[[]executor.Update](note))
		t.Outcome().Cached = append(t.Outcome().Cached, found) // So that the scheduler can spot a stale copy.
		env.Counters[plan.CacheHits]++
		if groups {
			grouper.Group(t, readers, emit)
		} else {
			ReadValues(t, readers[0], emit)
		}
		return
	}

	if !groups {
		cache(t, block, d.level, 1, func(out *shuffle.Buffer) {
			put, emit := Putter[T](out), copying(emit) // As from the cache: no longer the producer's.
			compute(t, block, d, func(record T) {
				put(0, "", record)
				emit(record)
			})
		})
		return
	}
	var inputs []*shuffle.Buffer
	cache(t, block, d.level, grouper.Inputs(), func(out *shuffle.Buffer) {
		t.Within(block.Dataset, block.Partition, func(t *Task) { inputs = grouper.Sort(t) })
		for i, input := range inputs {
			reader := input.Read(0)
			for key, value, ok := reader.Next(); ok; key, value, ok = reader.Next() {
				out.Add(i, table.View(key), value)
			}
		}
	})
	groupBuffers(t, grouper, inputs, emit)
}

// cache stores what fill adds, which must be to each part in turn.
func cache(t *Task, block plan.BlockID, level shuffle.Level, parts int, fill func(*shuffle.Buffer)) {
	w := shuffle.NewWriter(t.Env(), shuffle.Name{Block: block}, parts, false, level)
	w.Note = Encode(t.Record(func() { fill(w.Buffer) }))
	if t.Failed() {
		return // User code swallowed the failure, so records may be missing.
	}
	fingerprint, kept := w.Finish()
	t.Env().Counters[plan.CacheMisses]++
	t.Outcome().Cached = append(t.Outcome().Cached, plan.CachedBlock{ID: block, Fingerprint: fingerprint, Size: w.Bytes, Stored: kept})
}

// ReadValues decodes and emits the value of each record. It decodes a few at a time, so that the
// processor can start on one record's arithmetic while it finishes the last one's.
func ReadValues[T any](t *Task, reader *shuffle.Reader, emit func(T)) {
	decode, decoder := Codec[T]().Decode, new(codec.Decoder)
	const batchBytes = 4 << 10
	most := max(batchBytes/int(reflect.TypeFor[T]().Size()+1), 1)
	var batch []T
	frames := reader.Frames()
	for frame := frames(); frame != nil; frame = frames() {
		for len(frame) > 0 {
			batch = batch[:0]
			for until := max(len(frame)-batchBytes, 0); len(frame) > until && len(batch) < most; frame = decoder.Data {
				decoder.Data = shuffle.FromValue(frame)
				batch = append(batch, decode(decoder))
			}
			for i := range batch {
				t.Tick()
				emit(batch[i])
			}
		}
	}
}
