package rdd

import (
	"errors"

	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/internal/ship"
)

// treeWidth is the most partial sums that are merged in one place.
const treeWidth = 64

// Reduce merges the records in order with f, which must be associative, and may change and
// return its first argument. It returns [ErrEmpty] if there are none.
func (r RDD[T]) Reduce(f func(a, b T) T) (T, error) {
	return only(fold(r, "reduce", folding[T, T]{first: same[T], add: f, merge: f}))
}

// Fold is [RDD.Reduce] starting from a copy of zero, which must not change a value that it is merged with.
func (r RDD[T]) Fold(zero T, f func(a, b T) T) (T, error) { return r.Aggregate(zero, f, f) }

// Aggregate adds each partition's records to a copy of zero, and merges the sums in order.
// Both functions may change and return their first argument. Over 64 partitions, the sums
// are merged by a tree of tasks, so that few reach the driver.
func (r RDD[T]) Aggregate[C any](zero C, add func(C, T) C, merge func(C, C) C) (C, error) {
	sum, err := only(fold(r, "aggregate", folding[T, C]{zero: snapshot(zero), add: add, merge: merge}))
	if errors.Is(err, ErrEmpty) {
		return zero, nil
	}
	return sum, err
}

// fold returns one sum, or none if r is empty.
func fold[T, C any](r RDD[T], operation string, f folding[T, C]) ([]C, error) {
	n, err := r.node(r.d)
	if err != nil {
		return nil, err
	}
	name := flow.At(operation)
	merging := folding[C, C]{first: same[C], add: f.merge}
	sums, err := collectTree(r.d, name, addOwningStep(r.d, name, n, f, foldPartition[T, C]), driversShare(f.merge), merging, foldPartition[C, C])
	for i := 1; i < len(sums); i++ {
		sums[0] = f.merge(sums[0], sums[i])
	}
	return sums[:min(1, len(sums))], err
}

// driversShare returns how many partial results the driver may be left to merge with f.
func driversShare[F any](f F) int {
	if ship.NeedsEnv(f) {
		return 1
	}
	return treeWidth
}

// collectTree collects n, after shrinking its neighbouring partitions together until at most so many are left.
func collectTree[C, A any](d *flow.Driver, name string, n *flow.Node, most int, arg A, shrink step[C, A, C]) (_ []C, err error) {
	for n.Partitions > most {
		if n, err = deal[C](d, name, n, (n.Partitions+treeWidth-1)/treeWidth, treeWidth); err != nil {
			return nil, err
		}
		n = addStep(d, name, n, arg, shrink)
	}
	return collect[C](d, name, n, flow.All(n))
}

func foldPartition[T, C any](t *flow.Task, f folding[T, C], read func(func(T)), emit func(C)) {
	a := f.resolve(t)
	var sum C
	started := false
	read(func(record T) {
		if started {
			sum = a.Add(sum, record)
		} else {
			sum, started = a.First(record), true
		}
	})
	if started {
		emit(sum)
	}
}
