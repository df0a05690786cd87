package rdd

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"reflect"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/fields"
	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/internal/shuffle"
	"github.com/millrace-project/millrace/mapreduce"
)

// A Group is the values of one key, in the order of the input. It can be walked any number
// of times, and each walk gives new copies.
//
// A large one is on disk, so it may be larger than memory, also when the result of [GroupByKey]
// or [Cogroup] is cached. Shuffling, collecting or checkpointing it, or caching a later dataset that still
// holds it, reads it into memory.
type Group[V any] struct {
	values flow.Group
}

// Len returns the number of values.
func (g Group[V]) Len() int { return g.values.Len() }

// All walks the values.
func (g Group[V]) All() iter.Seq[V] {
	return func(yield func(V) bool) { flow.WalkGroup(g.values, flow.Codec[V]().Decode, new(codec.Decoder), yield) }
}

// Slice returns the values in a new slice, which is the caller's to change.
func (g Group[V]) Slice() []V {
	values := make([]V, 0, g.Len())
	for value := range g.All() {
		values = append(values, value)
	}
	return values
}

// String prints the values as a slice.
func (g Group[V]) String() string { return fmt.Sprint(g.Slice()) }

// MarshalJSON writes the values as an array.
func (g Group[V]) MarshalJSON() ([]byte, error) {
	if err := fields.CheckJSON(reflect.TypeFor[V]()); err != nil {
		return nil, err
	}
	return json.Marshal(g.Slice())
}

// AppendRecord lets a Group be part of a record.
func (g Group[V]) AppendRecord(dst []byte) []byte { return g.values.Append(dst) }

// SharedSize says that a Group never changes, so that the engine need not copy it, and gives the memory that it holds.
func (g Group[V]) SharedSize() int { return g.values.Size() }

// ParseRecord is the inverse of AppendRecord.
func (g *Group[V]) ParseRecord(data []byte) (err error) {
	g.values, err = flow.ParseGroup(data)
	return err
}

// GroupByKey gathers the values of each key. It shuffles every value, unless r has a known
// partitioning. To sum or count, [ReduceByKey] is much cheaper.
func GroupByKey[K, V any](r RDD[Pair[K, V]], partitions ...int) RDD[Pair[K, Group[V]]] {
	return keyedBy(r, "groupByKey", byHash(partitions), func(input flow.Emitter[K, V]) flow.Operator[Pair[K, Group[V]]] {
		return grouping[K, V]{input}
	})
}

type grouping[K, V any] struct {
	input flow.Emitter[K, V]
}

func (g grouping[K, V]) Run(t *flow.Task, _ int, emit func(Pair[K, Group[V]])) {
	flow.RunGrouper(t, g, emit)
}

func (grouping[K, V]) Inputs() int { return 1 }

func (g grouping[K, V]) Sort(t *flow.Task) []*shuffle.Buffer {
	return []*shuffle.Buffer{flow.Sort(t, nil, producer(t, g.input))}
}

func (grouping[K, V]) Group(t *flow.Task, sorted []*shuffle.Reader, emit func(Pair[K, Group[V]])) {
	groups := flow.NewGroups[K](t, sorted[0], false)
	for groups.Next() {
		emit(mapreduce.NewPair(groups.Key, Group[V]{groups.Group()}))
	}
	groups.Report()
}

// GroupBy gathers the records that have the same key. It shuffles.
func GroupBy[T, K any](r RDD[T], key func(T) K, partitions ...int) RDD[Pair[K, Group[T]]] {
	return GroupByKey(KeyBy(r, key), partitions...)
}

// Cogroup gathers each key's values in a and in b. It shuffles as [Join] does.
func Cogroup[K, V, W any](a RDD[Pair[K, V]], b RDD[Pair[K, W]], partitions ...int) RDD[Pair[K, Joined[Group[V], Group[W]]]] {
	return keyedByBoth(a, b, "cogroup", partitions, func(inputs sides[K, V, W]) flow.Operator[cogroupRow[K, V, W]] {
		return cogrouping[K, V, W](inputs)
	})
}

type (
	cogroupRow[K, V, W any] = Pair[K, Joined[Group[V], Group[W]]]
	cogrouping[K, V, W any] sides[K, V, W]
)

func (g cogrouping[K, V, W]) Run(t *flow.Task, _ int, emit func(cogroupRow[K, V, W])) {
	flow.RunGrouper(t, g, emit)
}

func (cogrouping[K, V, W]) Inputs() int { return 2 }

func (g cogrouping[K, V, W]) Sort(t *flow.Task) []*shuffle.Buffer {
	left := flow.Sort(t, nil, producer(t, g.left))
	if g.depth > 1 {
		left.Park() // Each link of a chain would otherwise hold its own.
	}
	return []*shuffle.Buffer{left, flow.Sort(t, nil, producer(t, g.right))}
}

// HoldsOneSide marks the operator for flow.Driver.Joins.
func (cogrouping[K, V, W]) HoldsOneSide() {}

func (cogrouping[K, V, W]) Group(t *flow.Task, sorted []*shuffle.Reader, emit func(cogroupRow[K, V, W])) {
	flow.Cogroup(t, sorted[0], sorted[1], func(key K, as, bs flow.Group) { emit(row(key, Group[V]{as}, Group[W]{bs})) })
}

// ReduceSorted calls reducer with each key's records, in the order of their second key: a
// secondary sort. keys returns both. The records can be walked once. It shuffles.
func ReduceSorted[T, K, S, O any](r RDD[T], keys func(T) (K, S), reducer func(t *Task, key K, records iter.Seq[T], emit func(O)) error, partitions ...int) RDD[O] {
	n, err := optional(partitions)
	if err := errors.Join(err, flow.CheckPair[S, T]()); err != nil {
		return failed[O](r.d, "reduceSorted", err)
	}
	mapper := mapreduce.Bind(keys, func(keys func(T) (K, S)) func(*Task, T, func(K, T)) error {
		return func(_ *Task, record T, emit func(K, T)) error {
			key, _ := keys(record)
			emit(key, record)
			return nil
		}
	})
	order := mapreduce.Bind(keys, func(keys func(T) (K, S)) func(T) S {
		return func(record T) S {
			_, second := keys(record)
			return second
		}
	})
	return r.Round(func(in mapreduce.Input[T]) mapreduce.Results[O] {
		return withReducers(mapreduce.NewJob(in, mapper, reducer).SortValuesBy(order), n)
	})
}
