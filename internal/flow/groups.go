package flow

import (
	"errors"
	"fmt"
	"iter"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/shuffle"
)

// Sort returns a buffer with what produce emits, to be read by key and then by appendOrder,
// which may be nil. Records that tie keep their order.
func Sort[K, V any](t *Task, appendOrder func([]byte, V) []byte, produce func(emit func(K, V))) *shuffle.Buffer {
	buffer := shuffle.NewBuffer(t.Env(), 1, true)
	put := Putter[V](buffer)
	if appendOrder == nil {
		produce(keyed[K](func(key string, value V) { put(0, key, value) }))
	} else {
		encode := orderedKeyEncoder[K](appendOrder)
		produce(func(key K, value V) { put(0, encode(key, value), value) })
	}
	return buffer
}

// SortPairs emits what produce emits, in the order of the keys.
func SortPairs[K, V any](t *Task, produce func(emit func(K, V)), emit func(K, V)) {
	buffer := Sort(t, nil, produce)
	defer buffer.Close()
	readPairs(t, buffer.Read(0), emit)
}

// Groups walks sorted records a key at a time.
type Groups[K any] struct {
	// Key is the current group's.
	Key K
	// Records and Groups count what has been walked.
	Records, Groups int64

	task      *Task
	reader    *shuffle.Reader
	decodeKey func(*codec.Decoder) K
	decoder   codec.Decoder
	// ordered says that keys are followed by the order of their values.
	ordered bool
	// encoded is the current group's key. key and value are the next record's, if ok.
	encoded, key, value []byte
	ok, inGroup         bool

	// slab is spare memory for small Groups.
	slab []byte

	start, hottest int64
	hottestKey     K
}

// NewGroups returns Groups before the first key. ordered says that the records were written with an AppendOrder.
func NewGroups[K any](t *Task, reader *shuffle.Reader, ordered bool) *Groups[K] {
	g := &Groups[K]{task: t, reader: reader, ordered: ordered, decodeKey: KeyCodec[K]().DecodeLast}
	if ordered {
		g.decodeKey = KeyCodec[K]().Decode
	}
	g.key, g.value, g.ok = reader.Next()
	return g
}

// Next moves to the next key, skipping the values that were not read.
func (g *Groups[K]) Next() bool {
	for g.inGroup {
		g.NextValue()
	}
	if size := g.Records - g.start; size > g.hottest {
		g.hottest, g.hottestKey = size, g.Key
	}
	if !g.ok {
		return false
	}
	g.decoder.Data = g.key
	g.Key = g.decodeKey(&g.decoder)
	if g.encoded = g.key; g.ordered {
		g.encoded = g.key[:len(g.key)-len(g.decoder.Data)]
	}
	g.inGroup, g.start = true, g.Records
	g.Groups++
	return true
}

// More reports whether the current group has another value.
func (g *Groups[K]) More() bool { return g.inGroup }

// NextValue returns the group's next value, encoded. More must be true.
func (g *Groups[K]) NextValue() []byte {
	g.task.Tick()
	value := g.value
	g.Records++
	key, next, ok := g.reader.Next()
	g.key, g.value, g.ok = key, next, ok
	if g.ordered && len(key) > len(g.encoded) {
		key = key[:len(g.encoded)] // No encoded key is a prefix of another.
	}
	g.inGroup = ok && string(key) == string(g.encoded)
	return value
}

// Report adds the groups walked to the task's counters, and notes the largest.
func (g *Groups[K]) Report() {
	g.task.Env().Counters[plan.ReduceInputGroups] += g.Groups
	hot := &g.task.Outcome().HotKey
	if hot.Among += g.Records; g.hottest > hot.Records {
		hot.Key, hot.Records = describeKey(g.hottestKey), g.hottest
	}
}

func describeKey[K any](key K) string { return fmt.Sprintf("%.200s", fmt.Sprint(key)) }

// Each calls reduce with every key and an iterator over its values, until it returns false.
func Each[K, V any](g *Groups[K], reduce func(K, iter.Seq[V]) bool) {
	t, decode, decoder := g.task, Codec[V]().Decode, new(codec.Decoder)
	t.SetSubject(func() string { return "reducing key " + describeKey(g.Key) })
	// Groups take turns at a few iterators. That catches one that is kept past its group,
	// without an allocation for each.
	var iterators [61]iter.Seq[V]
	turn, walked := 0, false
	for g.Next() {
		walked = false
		if turn++; turn == len(iterators) {
			turn = 0
		}
		if iterators[turn] == nil {
			mine := turn
			iterators[turn] = func(yield func(V) bool) {
				if mine != turn || walked {
					t.Fail(executor.Permanent(errors.New("a key's values can be walked only once, before the next key: collect them with slices.Collect to use them again")))
				}
				for g.inGroup {
					decoder.Data = g.NextValue()
					if !yield(decode(decoder)) {
						return // A later walk goes on from here.
					}
				}
				walked = true
			}
		}
		if !reduce(g.Key, iterators[turn]) {
			break
		}
	}
	turn = -1
	t.SetSubject(nil)
}
