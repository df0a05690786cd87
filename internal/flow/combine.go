package flow

import (
	"bytes"
	"reflect"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/shuffle"
	"github.com/millrace-project/millrace/internal/table"
)

// An Aggregator folds the values of a key into one. Its functions may change their first argument.
type Aggregator[V, C any] struct {
	First func(V) C
	Add   func(C, V) C
	Merge func(C, C) C
}

// Reducing returns the Aggregator that combines values with f.
func Reducing[V any](f func(V, V) V) Aggregator[V, V] {
	return Aggregator[V, V]{First: func(v V) V { return v }, Add: f, Merge: f}
}

// A combiner aggregates in a hash table, which its user flushes when it is full.
// That depends only on the records, so a rerun adds the same floats in the same order.
type combiner[V, C any] struct {
	table *table.Table[C]
	batch *table.Batch[V, C]
	fold  Aggregator[V, C]
	limit int64
	// onBatch empties each full batch.
	onBatch func()
	// records counts those since the table was last empty.
	records int64
	// heap is at least what the table's values point to, and measure is nil if that is nothing.
	heap    int64
	measure func(C) int
}

// newCombiner returns a combiner, and the function that adds a record to it.
func newCombiner[K, V, C any](t *Task, fold Aggregator[V, C], limit int64) (*combiner[V, C], func(K, V)) {
	c := &combiner[V, C]{table: table.New[C](seed(t)), fold: fold, limit: limit}
	c.batch = table.NewBatch[V](c.table, func() {
		t.Tick()
		c.onBatch()
	})
	if sums := Codec[C](); !sums.Flat {
		c.measure = sums.Heap
		c.fold.First = func(value V) C {
			sum := fold.First(value)
			c.heap += int64(c.measure(sum))
			return sum
		}
	}
	add := c.batch.Adder()
	if values := Codec[V](); !values.Flat {
		// The user may reuse an emitted value, and a string would pin the buffer that it was cut from.
		queue := add
		add = func(key string, value V) {
			size := values.Heap(value)
			if c.measure != nil {
				c.heap += int64(size)
			}
			queue(key, values.Clone(value))
			c.batch.Weigh(size)
		}
	}
	return c, keyed[K](add)
}

// seed differs between the operators that feed one another, and is the same in a rerun.
func seed(t *Task) uint64 { return uint64(t.Dataset())<<32 | uint64(t.Partition()) }

func (c *combiner[V, C]) drain() {
	n := int64(c.batch.Fold(c.fold.First, c.fold.Add))
	if c.records += n; c.measure != nil {
		c.heap += n * (32 + 2*int64(reflect.TypeFor[V]().Size())) // As if each were appended to a slice.
	}
}

// full measures the values only when the estimate says so, since that walks them all.
func (c *combiner[V, C]) full() bool {
	if c.table.Size()+c.heap < c.limit {
		return false
	}
	if c.measure != nil {
		c.heap = 0
		for sum := range c.table.Values() {
			c.heap += int64(c.measure(*sum))
		}
	}
	return c.table.Size()+c.heap > c.limit/8*7
}

func (c *combiner[V, C]) flush(emit func([]byte, C)) {
	for key, sum := range c.table.All() {
		emit(key, *sum)
	}
}

func (c *combiner[V, C]) clear() {
	c.table.Clear()
	c.records, c.heap = 0, 0
}

// CombineInto aggregates what produce emits, as far as memory allows, and writes the sums to w.
func CombineInto[K, V, C any](t *Task, fold Aggregator[V, C], w *ShuffleWriter[K, C], produce func(emit func(K, V))) {
	// Past this, a larger table saves less in the shuffle than it costs to fill.
	const worthwhile = 192 << 20
	c, add := newCombiner[K](t, fold, min(t.Env().Limit, worthwhile))
	write := w.encodedEmitter()
	flush := func() {
		c.flush(write)
		w.CountCombined(c.records, int64(c.table.Len()))
	}
	// If the first keys hardly repeat, there are so many that the table would cost more than it
	// saves, so records pass it by. Only for a while: a long enough input repeats them after all.
	const trial, passFor = 1 << 17, 8 << 20
	tried, toPass := false, 0
	pass := func(key []byte, value V) { write(key, fold.First(value)) }
	c.onBatch = func() {
		if toPass > 0 {
			toPass -= c.batch.Pass(pass)
			c.heap = 0
			return
		}
		c.drain()
		full := c.full()
		if !tried && c.table.Len() >= trial {
			if tried = true; c.records < trial+trial/20 {
				toPass = passFor
			}
		}
		if full || toPass > 0 {
			flush()
			c.clear()
		}
	}
	produce(add)
	c.onBatch()
	flush()
}

// Aggregate emits one sum for each key that produce emits. If they do not fit in memory,
// partial sums are sorted through disk and merged.
func Aggregate[K, V, C any](t *Task, fold Aggregator[V, C], produce func(emit func(K, V)), emit func(K, C)) {
	c, add := newCombiner[K](t, fold, t.Env().Limit)
	var partial *shuffle.Buffer
	spill := func() {
		if partial == nil {
			partial = shuffle.NewBuffer(t.Env(), 1, true)
		}
		put := Putter[C](partial)
		c.flush(func(key []byte, sum C) { put(0, table.View(key), sum) })
		c.clear()
	}
	c.onBatch = func() {
		if c.drain(); c.full() {
			spill()
		}
	}
	produce(add)
	c.drain()
	emitEncoded := decoded(emit)
	if partial == nil {
		c.flush(func(key []byte, sum C) {
			t.Tick()
			emitEncoded(key, sum)
		})
		return
	}
	defer partial.Close()
	spill()
	c.table, c.batch = nil, nil
	reader, decode, decoder := partial.Read(0), Codec[C]().Decode, new(codec.Decoder)
	for key, value, ok := reader.Next(); ok; {
		t.Tick()
		group := key
		decoder.Data = value
		sum := decode(decoder)
		for key, value, ok = reader.Next(); ok && bytes.Equal(key, group); key, value, ok = reader.Next() {
			decoder.Data = value
			sum = fold.Merge(sum, decode(decoder))
		}
		emitEncoded(group, sum)
	}
}
