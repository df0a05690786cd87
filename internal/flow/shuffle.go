package flow

import (
	"bytes"
	"fmt"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/shuffle"
	"github.com/millrace-project/millrace/internal/table"
)

// An Emitter is an Operator whose records are keys and values.
type Emitter[K, V any] interface {
	Emit(t *Task, partition int, emit func(K, V))
}

// A Shuffle is a stage whose output other stages read.
type Shuffle struct {
	Reducers int
	// Durable is as in plan.Stage.
	Durable bool
	// MayWriteFiles lets its tasks write to the output of the job that runs it.
	MayWriteFiles bool

	id      plan.StageID
	over    *Node
	sink    Sink
	defined bool
}

// NewShuffle returns the stage that runs sink, which fills a [ShuffleWriter], on each partition of over.
func (d *Driver) NewShuffle(over *Node, reducers int, sink Sink) *Shuffle {
	return &Shuffle{Reducers: reducers, id: plan.StageID(d.NewID()), over: over, sink: sink}
}

// ID returns the stage's identity, by which operators fetch its output.
func (s *Shuffle) ID() plan.StageID { return s.id }

// Over returns the dataset that is shuffled.
func (s *Shuffle) Over() *Node { return s.over }

// KeyEncoder returns a function that encodes keys. Its result is valid until its next call.
func KeyEncoder[K any]() func(K) string {
	if same, ok := any(func(key string) string { return key }).(func(K) string); ok {
		return same
	}
	appendKey := KeyCodec[K]().AppendLast
	var encoded []byte
	return func(key K) string {
		encoded = appendKey(encoded[:0], key)
		return table.View(encoded)
	}
}

// keyed adapts a consumer of encoded keys to typed ones. Strings are their own encoding.
func keyed[K, V any](consume func(string, V)) func(K, V) {
	if same, ok := any(consume).(func(K, V)); ok {
		return same
	}
	appendKey := KeyCodec[K]().AppendLast
	encoded := make([]byte, 0, 64)
	return func(key K, value V) {
		encoded = appendKey(encoded[:0], key)
		consume(table.View(encoded), value)
	}
}

// A Layout says where a ShuffleWriter puts each record.
type Layout[K, V any] struct {
	Partitioning *Partitioning
	// Partition is the function of a Custom scheme.
	Partition func(key K, partitions int) int
	// Sorted orders each partition by key and then, if AppendOrder is set, by what that appends.
	Sorted      bool
	AppendOrder func(dst []byte, value V) []byte
}

// A ShuffleWriter writes one task's shuffle output.
type ShuffleWriter[K, V any] struct {
	// Emit adds a record.
	Emit func(K, V)

	task   *Task
	layout Layout[K, V]
	out    *shuffle.Writer
	// put adds a record whose key is encoded already.
	put func(partition int, key string, value V)
	// combined is the number of records that a combiner has absorbed.
	combined int64
}

// NewShuffleWriter returns the writer of the running task's output.
func NewShuffleWriter[K, V any](t *Task, layout Layout[K, V]) *ShuffleWriter[K, V] {
	a, level := t.Assignment(), shuffle.MemoryAndDisk
	if a.Stage.Durable {
		level = shuffle.Disk
	}
	n := layout.Partitioning.Partitions
	out := shuffle.NewWriter(t.Env(), shuffle.Name{Stage: a.Stage.ID, Attempt: a.Attempt}, n, layout.Sorted, level)
	w := &ShuffleWriter[K, V]{task: t, layout: layout, out: out, put: Putter[V](out.Buffer)}
	if layout.Partition == nil && layout.AppendOrder == nil {
		route, put := layout.Partitioning.Router(), w.put
		w.Emit = keyed[K](func(key string, value V) { put(route(key), key, value) })
		return w
	}
	route, encode := layout.Partitioning.Router(), KeyEncoder[K]()
	ordered, choose := orderedKeyEncoder[K](layout.AppendOrder), onCanonicalKeys(layout.Partition)
	w.Emit = func(key K, value V) {
		var partition int
		if layout.Partition == nil {
			partition = route(encode(key))
		} else if partition = choose(key, n); partition < 0 || partition >= n {
			t.Fail(executor.Permanent(fmt.Errorf("the partitioner chose %d for key %v, but the partitions are 0 to %d", partition, key, n-1)))
		}
		w.put(partition, ordered(key, value), value)
	}
	return w
}

// onCanonicalKeys shows a user's partitioner each key as a reducer will see it. Keys that are
// equal, such as one instant in two zones, then cannot be sent to different partitions.
func onCanonicalKeys[K any](partition func(K, int) int) func(K, int) int {
	keys, decoder := KeyCodec[K](), new(codec.Decoder)
	if keys.Exact {
		return partition
	}
	return func(key K, n int) int {
		decoder.Data = keys.AppendLast(nil, key)
		return partition(keys.DecodeLast(decoder), n)
	}
}

// Putter returns a function that encodes a value into a buffer.
func Putter[V any](out *shuffle.Buffer) func(partition int, key string, value V) {
	appendValue := Codec[V]().Append
	var encoded []byte
	return func(partition int, key string, value V) {
		encoded = appendValue(encoded[:0], value)
		out.Add(partition, key, encoded)
	}
}

// orderedKeyEncoder is KeyEncoder for keys that may be followed by the order of their value.
func orderedKeyEncoder[K, V any](appendOrder func([]byte, V) []byte) func(K, V) string {
	if appendOrder == nil {
		encode := KeyEncoder[K]()
		return func(key K, _ V) string { return encode(key) }
	}
	appendKey := KeyCodec[K]().Append
	var encoded []byte
	return func(key K, value V) string {
		encoded = appendOrder(appendKey(encoded[:0], key), value)
		return table.View(encoded)
	}
}

// encodedEmitter is Emit for a key that is encoded.
func (w *ShuffleWriter[K, V]) encodedEmitter() func([]byte, V) {
	if w.layout.Partition == nil && w.layout.AppendOrder == nil {
		route := w.layout.Partitioning.Router()
		return func(key []byte, value V) { w.put(route(table.View(key)), table.View(key), value) }
	}
	emit := decoded(w.Emit)
	return func(key []byte, value V) { emit(bytes.Clone(key), value) } // The user's partitioner may keep it.
}

// decoded adapts a consumer of typed keys to encoded ones, whose bytes must never change.
func decoded[K, V any](consume func(K, V)) func([]byte, V) {
	decode, decoder := KeyCodec[K]().DecodeLast, new(codec.Decoder)
	return func(key []byte, value V) {
		decoder.Data = key
		consume(decode(decoder), value)
	}
}

// CountCombined notes that a combiner has turned in records into out.
func (w *ShuffleWriter[K, V]) CountCombined(in, out int64) {
	counters := w.task.Env().Counters
	counters[plan.CombineInputRecords] += in
	counters[plan.CombineOutputRecords] += out
	w.combined += in - out
}

// Finish hands the output over to be served.
func (w *ShuffleWriter[K, V]) Finish() {
	counters := w.task.Env().Counters
	counters[plan.MapOutputRecords] += w.out.Records + w.combined
	counters[plan.MapOutputBytes] += w.out.Bytes
	w.task.Outcome().Fingerprint, _ = w.out.Finish()
}

// Fetch returns one partition of a shuffle.
func Fetch(t *Task, stage plan.StageID, partition int, sorted bool) *shuffle.Reader {
	return t.Env().Fetch(stage, t.Assignment().Inputs[stage], partition, sorted)
}

// Fetched is the Emitter of an unsorted shuffle's records, in the order of its maps.
type Fetched[K, V any] struct {
	Stage plan.StageID
}

// Emit implements Emitter.
func (f Fetched[K, V]) Emit(t *Task, partition int, emit func(K, V)) {
	n := readPairs(t, Fetch(t, f.Stage, partition, false), emit)
	t.Env().Counters[plan.ReduceInputRecords] += n
}

func readPairs[K, V any](t *Task, reader *shuffle.Reader, emit func(K, V)) (records int64) {
	decodeKey, decodeValue, decoder := KeyCodec[K]().DecodeLast, Codec[V]().Decode, new(codec.Decoder)
	for ; ; records++ {
		key, value, ok := reader.Next()
		if !ok {
			return records
		}
		t.Tick()
		decoder.Data = key
		k := decodeKey(decoder)
		decoder.Data = value
		emit(k, decodeValue(decoder))
	}
}
