package rdd

import (
	"iter"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/mapreduce"
)

// Map returns f of each record. It does not shuffle, and forgets a known partitioning; [MapValues] keeps it.
func (r RDD[T]) Map[U any](f func(T) U) RDD[U] {
	return narrow(r, "map", f, func(t *flow.Task, f func(T) U, read func(func(T)), emit func(U)) {
		f = flow.Resolve(t, f)
		read(func(record T) { emit(f(record)) })
	})
}

// FlatMap returns whatever f emits for each record. It does not shuffle.
func (r RDD[T]) FlatMap[U any](f func(record T, emit func(U))) RDD[U] {
	return narrow(r, "flatMap", f, func(t *flow.Task, f func(T, func(U)), read func(func(T)), emit func(U)) {
		f = flow.Resolve(t, f)
		read(func(record T) { f(record, emit) })
	})
}

// Process is [RDD.FlatMap] for a function that counts, logs or can fail. It does not shuffle.
func (r RDD[T]) Process[U any](f func(t *Task, record T, emit func(U)) error) RDD[U] {
	return owning(r, "process", f, func(t *flow.Task, f func(*Task, T, func(U)) error, read func(func(T)), emit func(U)) {
		f = flow.Resolve(t, f)
		read(func(record T) {
			if err := f((*Task)(t), record, emit); err != nil {
				t.Fail(err)
			}
		})
	})
}

// MapPartitions calls f once for each partition, whose index is t.Partition(). The records
// can be walked once. It does not shuffle.
func (r RDD[T]) MapPartitions[U any](f func(t *Task, records iter.Seq[T], emit func(U)) error) RDD[U] {
	return owning(r, "mapPartitions", f, wholePartition[T, U])
}

func wholePartition[T, U any](t *flow.Task, f func(*Task, iter.Seq[T], func(U)) error, read func(func(T)), emit func(U)) {
	t.Check(flow.Resolve(t, f)((*Task)(t), executor.Seq(t, read), emit))
}

// Filter returns the records for which keep is true. It does not shuffle, and keeps a known partitioning.
func (r RDD[T]) Filter(keep func(T) bool) RDD[T] {
	return inPlace(r, "filter", keep, func(t *flow.Task, keep func(T) bool, read func(func(T)), emit func(T)) {
		keep = flow.Resolve(t, keep)
		read(func(record T) {
			if keep(record) {
				emit(record)
			}
		})
	})
}

// KeyBy pairs each record with its key. It does not shuffle.
func KeyBy[T, K any](r RDD[T], key func(T) K) RDD[Pair[K, T]] {
	return narrow(r, "keyBy", key, func(t *flow.Task, key func(T) K, read func(func(T)), emit func(Pair[K, T])) {
		key = flow.Resolve(t, key)
		read(func(record T) { emit(mapreduce.NewPair(key(record), record)) })
	})
}

type none = struct{}

// Keys returns the key of each pair. It does not shuffle.
func Keys[K, V any](r RDD[Pair[K, V]]) RDD[K] {
	return narrow(r, "keys", none{}, func(_ *flow.Task, _ none, read func(func(Pair[K, V])), emit func(K)) {
		read(func(p Pair[K, V]) { emit(p.Key) })
	})
}

// Values returns the value of each pair. It does not shuffle.
func Values[K, V any](r RDD[Pair[K, V]]) RDD[V] {
	return narrow(r, "values", none{}, func(_ *flow.Task, _ none, read func(func(Pair[K, V])), emit func(V)) {
		read(func(p Pair[K, V]) { emit(p.Value) })
	})
}

// MapValues replaces each value by f of it. It does not shuffle, and keeps a known partitioning.
func MapValues[K, V, W any](r RDD[Pair[K, V]], f func(V) W) RDD[Pair[K, W]] {
	return inPlace(r, "mapValues", f, func(t *flow.Task, f func(V) W, read func(func(Pair[K, V])), emit func(Pair[K, W])) {
		f = flow.Resolve(t, f)
		read(func(p Pair[K, V]) { emit(mapreduce.NewPair(p.Key, f(p.Value))) })
	})
}

// FlatMapValues pairs each key with whatever f emits for its value. It does not shuffle, and
// keeps a known partitioning.
func FlatMapValues[K, V, W any](r RDD[Pair[K, V]], f func(value V, emit func(W))) RDD[Pair[K, W]] {
	return inPlace(r, "flatMapValues", f, func(t *flow.Task, f func(V, func(W)), read func(func(Pair[K, V])), emit func(Pair[K, W])) {
		f = flow.Resolve(t, f)
		var key K
		own := flow.Owned[K]()
		withKey := func(value W) { emit(mapreduce.NewPair(own(key), value)) }
		read(func(p Pair[K, V]) {
			key = p.Key
			f(p.Value, withKey)
		})
	})
}

// ProcessValues is [FlatMapValues] for a function that needs the key, or that counts, logs or
// can fail. It does not shuffle, and keeps a known partitioning.
func ProcessValues[K, V, W any](r RDD[Pair[K, V]], f func(t *Task, key K, value V, emit func(W)) error) RDD[Pair[K, W]] {
	return inPlace(r, "processValues", f, func(t *flow.Task, f func(*Task, K, V, func(W)) error, read func(func(Pair[K, V])), emit func(Pair[K, W])) {
		f = flow.Resolve(t, f)
		var key K
		ownKey, ownValue := flow.Owned[K](), flow.Owned[V]()
		withKey := func(value W) { emit(mapreduce.NewPair(ownKey(key), value)) }
		read(func(p Pair[K, V]) {
			key = p.Key
			t.Check(f((*Task)(t), ownKey(key), ownValue(p.Value), withKey))
		})
	})
}
