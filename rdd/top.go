package rdd

import (
	"cmp"
	"fmt"
	"maps"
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

func (k ranking[T]) order(compare func(a, b T) int) func(a, b T) int {
	if k.reverse {
		return func(a, b T) int { return compare(b, a) }
	}
	return compare
}

func best[T any](records []T, n int, order func(a, b T) int) []T {
	slices.SortStableFunc(records, order)
	return records[:min(n, len(records))]
}

// keepBest lets candidates pile up to twice n, so that most records cost one comparison.
func keepBest[T any](t *flow.Task, k ranking[T], read func(func(T)), emit func(T)) {
	order, clone := k.order(resolve(t, k.compare)), flow.Codec[T]().Clone
	var kept []T
	full := false
	read(func(record T) {
		if full && order(record, kept[k.n-1]) >= 0 {
			return
		}
		if kept = append(kept, clone(record)); len(kept)/2 >= k.n {
			kept, full = best(kept, k.n, order), true
		}
	})
	for _, record := range best(kept, k.n, order) {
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
	records, err := collectTree(d, name, addStep(d, name, n, k, keepBest[T]), k, keepBest[T])
	return best(records, k.n, k.order(k.compare)), err
}

// TakeOrdered returns the n least records, in order. Those that tie keep their order.
func (r RDD[T]) TakeOrdered(n int, compare func(a, b T) int) ([]T, error) {
	node, err := r.node(r.d)
	if err != nil {
		return nil, err
	}
	return takeBest(r.d, at("takeOrdered"), node, ranking[T]{n, compare, false})
}

// Top returns the n greatest records, greatest first.
func (r RDD[T]) Top(n int, compare func(a, b T) int) ([]T, error) {
	node, err := r.node(r.d)
	if err != nil {
		return nil, err
	}
	return takeBest(r.d, at("top"), node, ranking[T]{n, compare, true})
}

// TakeSample returns n different records chosen at random, in random order, or all if there are fewer.
func TakeSample[T any](r RDD[T], n int, seed uint64) ([]T, error) {
	drawn := narrow(r, "takeSample", seed, func(t *flow.Task, seed uint64, read func(func(T)), emit func(Pair[uint64, T])) {
		random := randomFor(seed, t.Partition())
		read(func(record T) { emit(mapreduce.NewPair(random.Uint64(), record)) })
	})
	chosen, err := drawn.TakeOrdered(n, func(a, b Pair[uint64, T]) int { return cmp.Compare(a.Key, b.Key) })
	records := make([]T, len(chosen))
	for i, p := range chosen {
		records[i] = p.Value
	}
	return records, err
}

// TakeSampleWithReplacement returns n records, each chosen at random from all of them, or
// [ErrEmpty]. It computes r up to three times.
func TakeSampleWithReplacement[T any](r RDD[T], n int, seed uint64) ([]T, error) {
	total, err := r.Count()
	switch {
	case err != nil || n == 0:
		return nil, err
	case n < 0:
		return nil, fmt.Errorf("%s: cannot take %d records", at("takeSample"), n)
	case total == 0:
		return nil, ErrEmpty
	}
	random, places := randomFor(seed, 0), map[int64][]int{}
	for i := range n {
		index := random.Int64N(total)
		places[index] = append(places[index], i)
	}
	chosen, err := ZipWithIndex(r).Filter(mapreduce.Bind(slices.Sorted(maps.Keys(places)), func(wanted []int64) func(Pair[T, int64]) bool {
		return func(p Pair[T, int64]) bool {
			_, found := slices.BinarySearch(wanted, p.Value)
			return found
		}
	})).Collect()
	if err != nil {
		return nil, err
	}
	records, own := make([]T, n), flow.Owned[T]()
	for _, p := range chosen {
		for _, i := range places[p.Value] {
			records[i] = own(p.Key)
		}
	}
	return records, nil
}
