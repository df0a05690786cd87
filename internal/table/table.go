// Package table is the hash table behind combiners and joins. Its keys are encoded bytes,
// so it agrees with the sort about which keys are equal. Its order depends only on its seed
// and its content, so a rerun walks it the same way. It assumes a little-endian machine.
package table

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"runtime"

	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/internal/memory"
)

// A short key is packed into a and b. A long key has its hash in a, and in b the longTag
// and its place in the arena. An empty slot has b == 0.
type slot[V any] struct {
	a, b  uint64
	value V
}

const (
	longTag   = 0xFF << 56
	placeMask = 1<<56 - 1
	minSlots  = 64
)

// A Table maps keys to values by open addressing. A lookup of a short key touches one slot.
type Table[V any] struct {
	slots []slot[V]
	shift uint
	count int
	seed  uint64
	// arena holds long keys, each after its four-byte length. It is only appended to.
	arena []byte
}

// New returns an empty Table. Tables that feed one another need different seeds: keys that
// arrive in a table's own order pile up in one corner of it while it is small.
func New[V any](seed uint64) *Table[V] {
	t := &Table[V]{seed: xxh3.HashSeed(nil, seed)}
	t.allocate(minSlots)
	return t
}

func (t *Table[V]) allocate(slots int) {
	t.slots = memory.Make[slot[V]](slots)
	t.shift = uint(64 - bits.TrailingZeros(uint(slots)))
}

// Len returns the number of keys.
func (t *Table[V]) Len() int { return t.count }

// Size returns the bytes that the table takes, apart from what its values point to.
// It counts the next doubling once that is near, since both arrays exist while it grows.
func (t *Table[V]) Size() int64 {
	slots := int64(len(t.slots)) * sizeOf[slot[V]]()
	if t.count+2*BatchSize > t.capacity() {
		slots *= 3
	}
	return slots + int64(cap(t.arena))
}

// capacity keeps small tables sparse, where a mispredicted second probe costs more than the space.
func (t *Table[V]) capacity() int {
	if len(t.slots) < 1<<18 {
		return len(t.slots) / 2
	}
	return len(t.slots) / 4 * 3
}

// Clear removes every key, and keeps the slots.
func (t *Table[V]) Clear() {
	clear(t.slots)
	t.count, t.arena = 0, nil
}

func mix[W ~uint64](seed, a, b W) uint64 {
	hi, lo := bits.Mul64(uint64(a^seed), uint64(b^0xa0761d6478bd642f))
	return (hi ^ lo) * 0x9e3779b97f4a7c15
}

// A probe is a key that has been hashed.
type probe struct {
	a, b, hash uint64
}

func longProbe(seed uint64, key string) probe {
	a := xxh3.HashString(key)
	return probe{a, longTag, mix(seed, a, longTag)}
}

func longKey[B ~[]byte](arena B, b uint64) B {
	at := b&placeMask + 4
	return arena[at : at+uint64(binary.LittleEndian.Uint32(arena[at-4:]))]
}

func appendLongKey(arena []byte, key string) (grown []byte, b uint64) {
	arena = memory.Grow(arena, 4+len(key))
	return append(binary.LittleEndian.AppendUint32(arena, uint32(len(key))), key...), longTag | uint64(len(arena))
}

// seek returns the key's slot, or the empty one where it belongs. key is read only if it is long.
func (t *Table[V]) seek(p probe, key string) *slot[V] {
	slots := t.slots
	for i := p.hash >> (t.shift & 63); ; i = (i + 1) & uint64(len(slots)-1) {
		s := &slots[i]
		if s.b == 0 {
			return s
		}
		if s.a == p.a && (s.b == p.b && p.b < longTag || s.b >= longTag && p.b >= longTag && string(longKey(t.arena, s.b)) == key) {
			return s
		}
	}
}

// insert fills the empty slot that seek returned, and returns the key's slot.
func (t *Table[V]) insert(s *slot[V], p probe, key string) *slot[V] {
	if t.count++; t.count > t.capacity() {
		t.grow()
		s = t.seek(p, key)
	}
	if s.a, s.b = p.a, p.b; p.b >= longTag {
		t.arena, s.b = appendLongKey(t.arena, key)
	}
	return s
}

// grow reads and writes almost in order, because a slot's index is the top of its hash.
func (t *Table[V]) grow() {
	old := t.slots
	t.allocate(2 * len(old))
	slots := t.slots
	for j := range old {
		if s := &old[j]; s.b != 0 {
			i := mix(t.seed, s.a, min(s.b, longTag)) >> (t.shift & 63)
			for slots[i].b != 0 {
				i = (i + 1) & uint64(len(slots)-1)
			}
			slots[i] = *s
		}
	}
}

// All walks the table. The bytes of the keys are never changed afterwards.
func (t *Table[V]) All() iter.Seq2[[]byte, *V] {
	return func(yield func([]byte, *V) bool) {
		var slab []byte
		for i := range t.slots {
			if i%minSlots == 0 && len(t.arena) > 0 {
				t.touchKeys(t.slots[i : i+minSlots])
			}
			s := &t.slots[i]
			if s.b == 0 {
				continue
			}
			var key []byte
			if s.b >= longTag {
				key = longKey(t.arena, s.b)
			} else {
				if len(slab) < 16 {
					slab = make([]byte, min(16*t.count, 32<<10))
				}
				key = unpack(slab, s.a, s.b)
				slab = slab[len(key):]
			}
			if !yield(key, &s.value) {
				return
			}
		}
	}
}

// touchKeys loads the slots' long keys, which lie in no order, so that the misses overlap.
func (t *Table[V]) touchKeys(slots []slot[V]) {
	var sum byte
	for i := range slots {
		at := slots[i].b
		if at < longTag {
			at = 0
		}
		sum += t.arena[at&placeMask]
	}
	runtime.KeepAlive(sum)
}

// Values walks the values alone.
func (t *Table[V]) Values() iter.Seq[*V] {
	return func(yield func(*V) bool) {
		for i := range t.slots {
			if s := &t.slots[i]; s.b != 0 && !yield(&s.value) {
				return
			}
		}
	}
}
