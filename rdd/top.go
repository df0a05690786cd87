package rdd

import (
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/mapreduce"
)

// A ranking keeps the first n records in the order of compare, or of its reverse.
type ranking[T any] struct {
	n       int
	compare func(a, b T) int
	reverse bool
}

func (k ranking[T]) order(a, b T) int {
	if k.reverse {
		a, b = b, a
	}
	return k.compare(a, b)
}

func (k ranking[T]) best(records []T) []T {
	slices.SortStableFunc(records, k.order)
	return records[:min(k.n, len(records))]
}

// admits reports whether a record is a candidate, given those that keep has returned.
func (k ranking[T]) admits(kept []T, record T) bool {
	return len(kept) < k.n || k.order(record, kept[k.n-1]) < 0
}

// keep lets candidates pile up to twice n, so that most records cost one comparison.
// Once there are n, the first n are in order.
func (k ranking[T]) keep(kept []T, record T) []T {
	if kept = append(kept, record); len(kept) == k.n || len(kept)/2 == k.n {
		return k.best(kept)
	}
	return kept
}

func (k ranking[T]) add(kept []T, record T) []T {
	if k.admits(kept, record) {
		return k.keep(kept, record)
	}
	return kept
}

func (k ranking[T]) merge(kept, others []T) []T {
	for _, record := range others {
		kept = k.add(kept, record)
	}
	return kept
}

func keepBest[T any](t *flow.Task, k ranking[T], read func(func(T)), emit func(T)) {
	k.compare = flow.Resolve(t, k.compare)
	clone := flow.Codec[T]().Clone
	var kept []T
	read(func(record T) {
		if k.admits(kept, record) {
			kept = k.keep(kept, clone(record))
		}
	})
	for _, record := range k.best(kept) {
		emit(record)
	}
}

func takeBest[T any](d *flow.Driver, name string, n *flow.Node, k ranking[T]) ([]T, error) {
	if k.n < 0 {
		return nil, fmt.Errorf("%s: cannot take %d records", name, k.n)
	}
	if err := flow.CheckValue[T](); err != nil || k.n == 0 {
		return nil, named(name, err)
	}
	most := driversShare(k.compare)
	records, err := collectTree(d, name, addStep(d, name, n, k, keepBest[T]), most, k, keepBest[T])
	if most == 1 {
		return records, err
	}
	return k.best(records), err
}

// TakeOrdered returns the n least records, in order. Those that tie keep their order.
func (r RDD[T]) TakeOrdered(n int, compare func(a, b T) int) ([]T, error) {
	node, err := r.node(r.d)
	if err != nil {
		return nil, err
	}
	return takeBest(r.d, flow.At("takeOrdered"), node, ranking[T]{n, compare, false})
}

// Top returns the n greatest records, greatest first.
func (r RDD[T]) Top(n int, compare func(a, b T) int) ([]T, error) {
	node, err := r.node(r.d)
	if err != nil {
		return nil, err
	}
	return takeBest(r.d, flow.At("top"), node, ranking[T]{n, compare, true})
}

// TopByKey returns each key's n greatest values, greatest first. Those that tie keep their order.
// It shuffles as [ReduceByKey] does, which is much less than [GroupByKey] would.
func TopByKey[K, V any](r RDD[Pair[K, V]], n int, compare func(a, b V) int, partitions ...int) RDD[Pair[K, []V]] {
	if n < 1 {
		return failed[Pair[K, []V]](r.d, "topByKey", fmt.Errorf("cannot keep %d values of each key", n))
	}
	k := ranking[V]{n, compare, true}
	candidates := aggregateByKey(r, "topByKey", folding[V, []V]{
		first: func(value V) []V { return []V{value} },
		add:   mapreduce.Bind(k, func(k ranking[V]) func([]V, V) []V { return k.add }),
		merge: mapreduce.Bind(k, func(k ranking[V]) func([]V, []V) []V { return k.merge }),
	}, partitions)
	return MapValues(candidates, mapreduce.Bind(k, func(k ranking[V]) func([]V) []V { return k.best }))
}
