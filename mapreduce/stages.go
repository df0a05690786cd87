package mapreduce

import (
	"iter"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/internal/plan"
)

// mapSide is the code of a job's map tasks: map, combine, partition and sort.
type mapSide[K, V any] struct {
	input        flow.Emitter[K, V]
	combine      func(V, V) V
	combineAll   func(*Task, iter.Seq2[K, iter.Seq[V]], func(K, V)) error
	partitioning *flow.Partitioning
	partition    func(K, int) int
	order        valueOrder[V]
}

func (m mapSide[K, V]) Drain(t *flow.Task, partition int) []byte {
	layout := flow.Layout[K, V]{Partitioning: m.partitioning, Partition: flow.Resolve(t, m.partition), Sorted: true}
	if m.order != nil {
		layout.AppendOrder = m.order.appender(t)
	}
	w := flow.NewShuffleWriter(t, layout)
	produce := func(emit func(K, V)) { m.input.Emit(t, partition, emit) }
	switch {
	case m.combine != nil:
		flow.CombineInto(t, flow.Reducing(flow.Resolve(t, m.combine)), w, produce)
	case m.combineAll != nil:
		sorted := flow.Sort(t, layout.AppendOrder, produce)
		var out int64
		t.Step(func(t *flow.Task) {
			groups := flow.NewGroups[K](t, sorted.Read(0), m.order != nil)
			t.Check(flow.Resolve(t, m.combineAll)((*Task)(t), allGroups[K, V](groups), func(key K, value V) {
				out++
				w.Emit(key, value)
			}))
		})
		w.CountCombined(sorted.Records, out)
		sorted.Close()
	default:
		produce(w.Emit)
	}
	w.Finish()
	return nil
}

// A valueOrder hides the type of a secondary sort's key.
type valueOrder[V any] interface {
	appender(t *flow.Task) func(dst []byte, value V) []byte
}

type orderBy[V, S any] struct {
	by func(V) S
}

func (o orderBy[V, S]) appender(t *flow.Task) func([]byte, V) []byte {
	by, appendKey := flow.Resolve(t, o.by), flow.KeyCodec[S]().AppendLast
	return func(dst []byte, value V) []byte { return appendKey(dst, by(value)) }
}

// reduceSide is the code of a job's reduce tasks. One of each, all and identity is set.
type reduceSide[K, V, O any] struct {
	stage    plan.StageID
	ordered  bool
	each     func(*Task, K, iter.Seq[V], func(O)) error
	all      func(*Task, iter.Seq2[K, iter.Seq[V]], func(O)) error
	identity interface {
		pass(groups *flow.Groups[K], emit func(O))
	}
}

func (r reduceSide[K, V, O]) Run(t *flow.Task, partition int, emit func(O)) {
	groups := flow.NewGroups[K](t, flow.Fetch(t, r.stage, partition, true), r.ordered)
	counters := t.Env().Counters
	defer func() {
		groups.Report()
		counters[plan.ReduceInputRecords] += groups.Records
	}()
	if r.identity != nil {
		r.identity.pass(groups, emit)
		counters[plan.ReduceOutputRecords] += groups.Records
		return
	}
	emit = counted(t, plan.ReduceOutputRecords, emit)
	if r.all != nil {
		t.Check(flow.Resolve(t, r.all)((*Task)(t), allGroups[K, V](groups), emit))
		return
	}
	reducer := flow.Resolve(t, r.each)
	flow.Each(groups, func(key K, values iter.Seq[V]) bool {
		if err := reducer((*Task)(t), key, values, emit); err != nil {
			t.Fail(err)
		}
		return true
	})
}

func allGroups[K, V any](groups *flow.Groups[K]) iter.Seq2[K, iter.Seq[V]] {
	return func(yield func(K, iter.Seq[V]) bool) { flow.Each(groups, yield) }
}

type passPairs[K, V any] struct{}

func (passPairs[K, V]) pass(groups *flow.Groups[K], emit func(Pair[K, V])) {
	decode, decoder, key := flow.Codec[V]().Decode, new(codec.Decoder), flow.Owned[K]()
	for groups.Next() {
		for groups.More() {
			decoder.Data = groups.NextValue()
			emit(Pair[K, V]{key(groups.Key), decode(decoder)})
		}
	}
}
