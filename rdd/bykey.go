package rdd

import (
	"errors"

	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/mapreduce"
)

// ReduceByKey merges the values of each key with f, which must be associative, and may change
// and return its first argument. It merges within each partition and then shuffles, unless r
// has a known partitioning.
func ReduceByKey[K, V any](r RDD[Pair[K, V]], f func(a, b V) V, partitions ...int) RDD[Pair[K, V]] {
	return aggregateByKey(r, "reduceByKey", folding[V, V]{first: same[V], add: f, merge: f}, partitions)
}

// FoldByKey is [ReduceByKey] starting from a copy of zero, which must not change a value
// that it is merged with. It shuffles as ReduceByKey does.
func FoldByKey[K, V any](r RDD[Pair[K, V]], zero V, f func(a, b V) V, partitions ...int) RDD[Pair[K, V]] {
	return aggregateByKey(r, "foldByKey", folding[V, V]{zero: snapshot(zero), add: f, merge: f}, partitions)
}

// AggregateByKey adds each key's values to a copy of zero, and merges such sums. Both functions
// may change and return their first argument. It shuffles as [ReduceByKey] does.
func AggregateByKey[K, V, C any](r RDD[Pair[K, V]], zero C, add func(C, V) C, merge func(C, C) C, partitions ...int) RDD[Pair[K, C]] {
	return aggregateByKey(r, "aggregateByKey", folding[V, C]{zero: snapshot(zero), add: add, merge: merge}, partitions)
}

// CombineByKey is [AggregateByKey] with each sum made from its first value. It shuffles as [ReduceByKey] does.
func CombineByKey[K, V, C any](r RDD[Pair[K, V]], first func(V) C, add func(C, V) C, merge func(C, C) C, partitions ...int) RDD[Pair[K, C]] {
	return aggregateByKey(r, "combineByKey", folding[V, C]{first: first, add: add, merge: merge}, partitions)
}

func same[T any](v T) T { return v }

// snapshot copies a value of the driver's, so that changing it later does not change a dataset.
func snapshot[T any](v T) T { return flow.Owned[T]()(v) }

// A folding is a user's aggregation. Its sums start from zero if first is nil.
type folding[V, C any] struct {
	zero  C
	first func(V) C
	add   func(C, V) C
	merge func(C, C) C
}

func (f folding[V, C]) resolve(t *flow.Task) flow.Aggregator[V, C] {
	a := flow.Aggregator[V, C]{First: flow.Resolve(t, f.first), Add: flow.Resolve(t, f.add), Merge: flow.Resolve(t, f.merge)}
	if a.First == nil {
		own := flow.Owned[C]()
		a.First = func(value V) C { return a.Add(own(f.zero), value) }
	}
	return a
}

func aggregateByKey[K, V, C any](r RDD[Pair[K, V]], operation string, fold folding[V, C], partitions []int) RDD[Pair[K, C]] {
	return after[Pair[K, C]](r, operation, func(d *flow.Driver, name string, parent *flow.Node) (*flow.Node, error) {
		p, err := choosePartitioning(d, partitions, parent)
		if err := errors.Join(err, flow.CheckPair[K, V]()); err != nil {
			return nil, named(name, err)
		}
		n := newKeyedNode(d, name, p)
		if parent.Partitioning.Equal(p) {
			n.Op = keyedOperator[K, V, folding[V, C], Pair[K, C]]{feed[K, V](d, n, parent), fold, aggregate[K, V, C]}
		} else {
			sums := shuffleInto[K, C](d, n, parent, combiningScatter[K, V, C]{pairsOf[K, V](parent), fold, p})
			n.Op = keyedOperator[K, C, folding[C, C], Pair[K, C]]{sums, folding[C, C]{first: same[C], add: fold.merge, merge: fold.merge}, aggregate[K, C, C]}
		}
		n.Size = parent.Size / 2
		return n, named(name, flow.CheckValue[C]())
	})
}

func aggregate[K, V, C any](t *flow.Task, fold folding[V, C], read func(func(K, V)), emit func(Pair[K, C])) {
	flow.Aggregate(t, fold.resolve(t), read, emitPairs(emit))
}

// combiningScatter is scatter with aggregation before it.
type combiningScatter[K, V, C any] struct {
	input        flow.Emitter[K, V]
	fold         folding[V, C]
	partitioning *flow.Partitioning
}

func (s combiningScatter[K, V, C]) Drain(t *flow.Task, _ int) []byte {
	w := newWriter[K, C](t, s.partitioning)
	flow.CombineInto(t, s.fold.resolve(t), w, producer(t, s.input))
	w.Finish()
	return nil
}

func asKeys[T any](r RDD[T]) RDD[Pair[T, none]] {
	return r.Map(func(record T) Pair[T, none] { return mapreduce.NewPair(record, none{}) })
}

func distinctKeys[T any](r RDD[T], operation string, partitions []int) RDD[Pair[T, none]] {
	either := func(none, none) none { return none{} }
	return aggregateByKey(asKeys(r), operation, folding[none, none]{first: same[none], add: either, merge: either}, partitions)
}

// Distinct returns each record once. T must be able to be a key. It shuffles.
func Distinct[T any](r RDD[T], partitions ...int) RDD[T] {
	return Keys(distinctKeys(r, "distinct", partitions))
}

// Intersection returns, once each, the records that are in both a and b. It shuffles both.
func Intersection[T any](a, b RDD[T], partitions ...int) RDD[T] {
	return Keys(Join(distinctKeys(a, "intersection", partitions), distinctKeys(b, "intersection", partitions), partitions...))
}

// Subtract returns the records of a that are not in b, with their repeats. It shuffles both.
func Subtract[T any](a, b RDD[T], partitions ...int) RDD[T] {
	return Keys(SubtractByKey(asKeys(a), asKeys(b), partitions...))
}

// SubtractByKey returns the pairs of a whose keys are not in b. It shuffles b, and a as [Join] does.
func SubtractByKey[K, V, W any](a RDD[Pair[K, V]], b RDD[Pair[K, W]], partitions ...int) RDD[Pair[K, V]] {
	joined := LeftOuterJoin(a, distinctKeys(Keys(b), "subtract", partitions), partitions...)
	return FlatMapValues(joined, func(row Joined[V, Optional[none]], emit func(V)) {
		if !row.Right.Present {
			emit(row.Left)
		}
	})
}
