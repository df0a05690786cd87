package table

import (
	"runtime"
)

// BatchSize is the number of keys that are looked up together.
const BatchSize = 128

// maxWeight is how many bytes of keys, or of what items point to, fill a batch of fewer keys.
const maxWeight = 1 << 20

// A Batch queues keys, each with an item, for a table that may be far larger than the cache.
// Looking them up together lets their cache misses overlap.
type Batch[T, V any] struct {
	table *Table[V]
	seed  uint64
	// full is called when the batch must be emptied, by Fold, Match or Pass.
	full     func()
	n        int
	weight   int
	arena    []byte
	queued   [BatchSize]queued[T]
	matches  [BatchSize]*V
	unpacked [16]byte
}

type queued[T any] struct {
	probe
	item T
}

// NewBatch returns a Batch for table. It calls full each time it fills.
func NewBatch[T, V any](table *Table[V], full func()) *Batch[T, V] {
	return &Batch[T, V]{table: table, seed: table.seed, full: full}
}

// Adder returns the function that queues a copy of key with an item. It is a closure so that,
// where the keys are strings, it can be the very function that a mapper emits to.
// Were Adder inlined, the calls within the closure would not be.
//
//go:noinline
func (b *Batch[T, V]) Adder() func(key string, item T) {
	return func(key string, item T) {
		q := &b.queued[b.n%BatchSize]
		q.item = item
		if len(key) <= inlineMax {
			x, y := pack(readable(key), len(key))
			q.a, q.b, q.hash = x, y, mix(b.seed, x, y)
		} else {
			q.probe = longProbe(b.seed, key)
			if b.arena, q.b = appendLongKey(b.arena, key); len(b.arena) > maxWeight {
				b.n++
				b.full()
				return
			}
		}
		if b.n++; b.n == BatchSize {
			b.full()
		}
	}
}

// Weigh notes the bytes that the latest item points to, so that only a few large ones wait.
func (b *Batch[T, V]) Weigh(bytes int) {
	if b.weight += bytes; b.weight > maxWeight {
		b.full()
	}
}

func (b *Batch[T, V]) empty() (all []queued[T], arena []byte) {
	all, arena = b.queued[:b.n], b.arena
	b.n, b.weight, b.arena = 0, 0, arena[:0]
	return all, arena
}

// take empties the batch, and touches the slots that its keys will need.
func (b *Batch[T, V]) take() (all []queued[T], arena []byte) {
	all, arena = b.empty()
	slots, shift := b.table.slots, b.table.shift&63
	var sum uint64
	for i := range all {
		at := all[i].hash >> shift
		sum += slots[at].a + slots[(at+1)&uint64(len(slots)-1)].a // A slot may lie across two lines.
	}
	if long := b.table.arena; len(arena) > 0 && len(long) > 0 {
		for i := range all {
			if s := slots[all[i].hash>>shift].b; s >= longTag {
				sum += uint64(long[s&placeMask])
			}
		}
	}
	runtime.KeepAlive(sum)
	return all, arena
}

func (q *queued[T]) key(arena []byte) string {
	if q.b < longTag {
		return ""
	}
	return View(longKey(arena, q.b))
}

// Fold empties the batch into its table, in order: first makes a new key's value from its
// item, and add adds each later one. It returns the number of items.
func (b *Batch[T, V]) Fold(first func(T) V, add func(V, T) V) int {
	t := b.table
	all, arena := b.take()
	slots, shift := t.slots, t.shift&63
	for i := range all {
		q := &all[i]
		s := &slots[q.hash>>shift]
		if s.a != q.a || s.b != q.b || q.b >= longTag {
			key := q.key(arena)
			if s = t.seek(q.probe, key); s.b == 0 {
				t.insert(s, q.probe, key).value = first(q.item)
				slots, shift = t.slots, t.shift&63
				continue
			}
		}
		s.value = add(s.value, q.item)
	}
	return len(all)
}

// Pass empties the batch without looking anything up. A key is valid only during its call.
func (b *Batch[T, V]) Pass(each func(key []byte, item T)) int {
	all, arena := b.empty()
	for i := range all {
		if q := &all[i]; q.b >= longTag {
			each(longKey(arena, q.b), q.item)
		} else {
			each(unpack(b.unpacked[:], q.a, q.b), q.item)
		}
	}
	return len(all)
}

// Match empties the batch, and calls found, in order, with each item and its key's value or nil.
// First it shows all the values to touch, which may load what they refer to.
func (b *Batch[T, V]) Match(touch func([]*V), found func(*T, *V)) {
	all, arena := b.take()
	values := b.matches[:len(all)]
	for i := range all {
		q := &all[i]
		values[i] = nil
		if s := b.table.seek(q.probe, q.key(arena)); s.b != 0 {
			values[i] = &s.value
		}
	}
	touch(values)
	for i, value := range values {
		found(&all[i].item, value)
	}
}
