package flow

import (
	"bytes"
	"encoding/binary"
	"runtime"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/memory"
	"github.com/millrace-project/millrace/internal/shuffle"
	"github.com/millrace-project/millrace/internal/table"
)

// An Index holds one side of a join: for each key, a chain of encoded values.
type Index struct {
	table *table.Table[chain]
	// arena has each value after the four-byte place of the next. Place 0 ends a chain.
	arena []byte
}

// A chain's last is needed only while the index is built. Then matched replaces it.
type chain struct {
	first, last uint32
}

// MaxIndexSize bounds the bytes of an Index's values, with four more for each.
const MaxIndexSize = 1<<32 - 1

const matched = ^uint32(0)

// newIndex returns an empty Index, a function that adds to it, and one to call before it is read.
func newIndex[V any](t *Task) (x *Index, add func(key string, value V), finish func()) {
	x = &Index{table: table.New[chain](seed(t)), arena: make([]byte, 1, 1024)}
	var batch *table.Batch[uint32, chain]
	start := func(place uint32) chain { return chain{place, place} }
	extend := func(c chain, place uint32) chain {
		binary.LittleEndian.PutUint32(x.arena[c.last:], place)
		return chain{c.first, place}
	}
	finish = func() { batch.Fold(start, extend) }
	batch = table.NewBatch[uint32](x.table, finish)
	appendValue, queue := Codec[V]().Append, batch.Adder()
	return x, func(key string, value V) {
		place := uint32(len(x.arena))
		x.arena = appendValue(append(memory.Grow(x.arena, 256), 0, 0, 0, 0), value)
		queue(key, place)
	}, finish
}

// IndexOf indexes all that produce emits, which must be within MaxIndexSize.
func IndexOf[K, V any](t *Task, produce func(emit func(K, V))) *Index {
	x, add, finish := newIndex[V](t)
	produce(keyed[K](add))
	finish()
	return x
}

// touch loads the first value of each chain, so that the cache misses overlap.
func (x *Index) touch(chains []*chain) {
	var sum byte
	for _, c := range chains {
		if c != nil {
			sum += x.arena[c.first]
		}
	}
	runtime.KeepAlive(sum)
}

// chainReader returns a function that decodes the value at a place, and gives the next place.
func chainReader[V any](x *Index) func(place uint32) (V, uint32) {
	decode, decoder := Codec[V]().Decode, new(codec.Decoder)
	return func(place uint32) (V, uint32) {
		decoder.Data = x.arena[place+4:]
		return decode(decoder), binary.LittleEndian.Uint32(x.arena[place:])
	}
}

// A Join pairs the records of a probing side P with those of a building side B that have the same key.
type Join[K, P, B any] struct {
	// KeepProbe and KeepBuild also emit that side's records that have no partner.
	KeepProbe, KeepBuild bool
	// Depth is the number of joins that run while this one holds its building side.
	Depth int
	// Emit is given nil for a missing partner. The pointers are valid during the call, and
	// what they point to is the receiver's own.
	Emit func(key K, probe *P, build *B)

	sample keySample
	// shuffled says that a common key burdens one task, which it does not in a broadcast join.
	shuffled bool
}

// Run joins by hash if the building side fits in memory, and otherwise by sorting both.
func (j Join[K, P, B]) Run(t *Task, probe func(emit func(K, P)), build func(emit func(K, B))) {
	x, add, finish := newIndex[B](t)
	var sorted *shuffle.Buffer
	// The shares of a chain of any length add up to less than three limits.
	limit := t.Env().Limit / int64(max(j.Depth*j.Depth, 1))
	j.shuffled = true
	build(keyed[K](func(key string, value B) {
		if j.sample.due() {
			j.sample.note(key)
		}
		if add(key, value); sorted != nil || x.table.Size()+int64(cap(x.arena)) < max(limit, 64<<10) {
			return
		}
		finish()
		sorted = shuffle.NewBuffer(t.Env(), 1, true)
		put, read := Putter[B](sorted), chainReader[B](x)
		for key, c := range x.table.All() {
			for place := c.first; place != 0; {
				value, place = read(place)
				put(0, table.View(key), value)
			}
		}
		x, finish, add = nil, nil, func(key string, value B) { put(0, key, value) }
	}))
	if sorted == nil {
		finish()
		j.Probe(t, x, probe)
		return
	}
	defer sorted.Close()
	if j.Depth > 1 {
		sorted.Park()
	}
	j.merge(t, probe, sorted)
}

type probing[K, P any] struct {
	key   K
	value P
}

// Probe looks up each record that probe emits. It changes x only if KeepBuild is set.
func (j Join[K, P, B]) Probe(t *Task, x *Index, probe func(emit func(K, P))) {
	read, ownKey, ownValue := chainReader[B](x), Owned[K](), Owned[P]()
	var copied P
	var partner B
	encodeSampled := KeyEncoder[K]()
	found := func(record *probing[K, P], c *chain) {
		if j.sample.due() {
			j.sample.note(encodeSampled(record.key))
		}
		if c == nil {
			if j.KeepProbe {
				j.Emit(record.key, &record.value, nil)
			}
			return
		}
		if j.KeepBuild {
			c.last = matched
		}
		var place uint32
		for partner, place = read(c.first); place != 0; partner, place = read(place) {
			t.Tick()
			copied = ownValue(record.value)
			j.Emit(ownKey(record.key), &copied, &partner)
		}
		j.Emit(record.key, &record.value, &partner)
	}

	var batch *table.Batch[probing[K, P], chain]
	match := func() { batch.Match(x.touch, found) }
	batch = table.NewBatch[probing[K, P]](x.table, match)
	encode, add := KeyEncoder[K](), batch.Adder()
	switch values, err := codec.For[P](); {
	case err != nil: // The producer may reuse it, and it cannot be copied, so it cannot wait.
		probe(func(key K, value P) {
			add(encode(key), probing[K, P]{ownKey(key), value})
			match()
		})
	case values.Flat && cloner[K]() == nil:
		probe(func(key K, value P) { add(encode(key), probing[K, P]{key, value}) })
	default:
		probe(func(key K, value P) {
			add(encode(key), probing[K, P]{ownKey(key), ownValue(value)})
			batch.Weigh(values.Heap(value))
		})
	}
	if match(); j.shuffled {
		reportSample[K](&j.sample, &t.Outcome().HotKey)
	}

	if j.KeepBuild {
		emit := decoded(func(key K, partner *B) { j.Emit(key, nil, partner) })
		for key, c := range x.table.All() {
			for place := c.first; place != 0 && c.last != matched; {
				t.Tick()
				partner, place = read(place)
				emit(key, &partner)
			}
		}
	}
}

func (j Join[K, P, B]) merge(t *Task, probe func(emit func(K, P)), build *shuffle.Buffer) {
	sorted := Sort(t, nil, probe)
	defer sorted.Close()
	decodeProbe, decodeBuild, decoder := Codec[P]().Decode, Codec[B]().Decode, new(codec.Decoder)
	ownKey, ownValue := Owned[K](), Owned[P]()
	var key K
	var value, copied P
	var partner B
	var partners Group
	pair := func(b B) bool {
		t.Tick()
		partner, copied = b, ownValue(value)
		j.Emit(ownKey(key), &copied, &partner)
		return true
	}
	alone := func(b B) bool {
		partner = b
		j.Emit(ownKey(key), nil, &partner)
		return true
	}
	probes := func(p P) bool {
		if value = p; partners.Len() == 0 {
			j.Emit(ownKey(key), &value, nil)
		}
		WalkGroup(partners, decodeBuild, decoder, pair)
		return true
	}
	Cogroup(t, sorted.Read(0), build.Read(0), func(k K, left, right Group) {
		key, partners = k, right
		if left.Len() == 0 && j.KeepBuild {
			WalkGroup(right, decodeBuild, decoder, alone)
		} else if right.Len() > 0 || j.KeepProbe {
			WalkGroup(left, decodeProbe, decoder, probes)
		}
	})
}

// Cogroup emits each key of two sorted inputs, in order, with its values in each.
func Cogroup[K any](t *Task, left, right *shuffle.Reader, emit func(key K, left, right Group)) {
	a, b := NewGroups[K](t, left, false), NewGroups[K](t, right, false)
	for moreA, moreB := a.Next(), b.Next(); moreA || moreB; {
		order := bytes.Compare(a.encoded, b.encoded)
		var key K
		var as, bs Group
		takeA, takeB := moreA && (!moreB || order <= 0), moreB && (!moreA || order >= 0)
		if takeA {
			key, as = a.Key, a.Group()
			moreA = a.Next()
		}
		if takeB {
			key, bs = b.Key, b.Group()
			moreB = b.Next()
		}
		emit(key, as, bs)
	}
	a.Report()
	b.Report()
}
