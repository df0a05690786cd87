package rdd

import (
	"errors"
	"fmt"
	"iter"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/mapreduce"
)

// ErrEmpty is the error of an action that needs at least one record.
var ErrEmpty = errors.New("the dataset is empty")

func collect[T any](d *flow.Driver, name string, n *flow.Node, partitions []int) ([]T, error) {
	records, _, err := flow.Collect[T](d, flow.Action{Name: name, Node: n, Partitions: partitions})
	return records, err
}

// Collect returns every record, in order. It fails if they take more than
// millrace.driver.max.result.size; [RDD.All] needs room for only a partition.
func (r RDD[T]) Collect() ([]T, error) {
	n, err := r.node(r.d)
	if err != nil {
		return nil, err
	}
	return collect[T](r.d, flow.At("collect"), n, flow.All(n))
}

// All walks the records in order, computing one partition at a time. An error ends the walk.
func (r RDD[T]) All() iter.Seq2[T, error] {
	name := flow.At("all")
	return func(yield func(T, error) bool) {
		n, err := r.node(r.d)
		for p := 0; err == nil && p < n.Partitions; p++ {
			var records []T
			records, err = collect[T](r.d, name, n, []int{p})
			for _, record := range records {
				if !yield(record, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(*new(T), err)
		}
	}
}

func countPartitions[T any](d *flow.Driver, name string, n *flow.Node, partitions []int) ([]int64, error) {
	return collect[int64](d, name, addStep(d, name, n, none{}, func(_ *flow.Task, _ none, read func(func(T)), emit func(int64)) {
		var count int64
		read(func(T) { count++ })
		emit(count)
	}), partitions)
}

// Count returns the number of records.
func (r RDD[T]) Count() (total int64, err error) {
	n, err := r.node(r.d)
	if err != nil {
		return 0, err
	}
	counts, err := countPartitions[T](r.d, flow.At("count"), n, flow.All(n))
	for _, count := range counts {
		total += count
	}
	return total, err
}

// Take returns the first n records, or all if there are fewer. It starts with one partition,
// and stops reading each as soon as it has enough.
func (r RDD[T]) Take(n int) ([]T, error) {
	name := flow.At("take")
	if n < 0 {
		return nil, fmt.Errorf("%s: cannot take %d records", name, n)
	}
	node, err := r.node(r.d)
	if err != nil {
		return nil, err
	}
	var records []T
	for left, batch := flow.All(node), 1; len(left) > 0 && len(records) < n; batch *= 4 {
		batch = min(batch, len(left))
		more, err := collect[T](r.d, name, addStep(r.d, name, node, n-len(records), limit[T]), left[:batch])
		if err != nil {
			return nil, err
		}
		records, left = append(records, more...), left[batch:]
	}
	return records[:min(n, len(records))], nil
}

func limit[T any](_ *flow.Task, n int, read func(func(T)), emit func(T)) {
	executor.Until(func(enough func()) {
		read(func(record T) {
			if n--; n >= 0 {
				emit(record)
			}
			if n <= 0 {
				enough()
			}
		})
	})
}

// First returns the first record, or [ErrEmpty].
func (r RDD[T]) First() (T, error) { return only(r.Take(1)) }

func only[T any](records []T, err error) (record T, _ error) {
	if err == nil && len(records) == 0 {
		err = ErrEmpty
	}
	if err != nil {
		return record, err
	}
	return records[0], nil
}

// CountByKey returns the number of pairs with each key. It shuffles the counts.
func CountByKey[K comparable, V any](r RDD[Pair[K, V]]) (map[K]int64, error) {
	ones := MapValues(r, func(V) int64 { return 1 })
	return CollectMap(ReduceByKey(ones, func(a, b int64) int64 { return a + b }))
}

// CountByValue returns the number of times that each record occurs. It shuffles the counts.
func CountByValue[T comparable](r RDD[T]) (map[T]int64, error) { return CountByKey(asKeys(r)) }

// CollectMap returns the pairs as a map. Of those with the same key, the last wins.
func CollectMap[K comparable, V any](r RDD[Pair[K, V]]) (map[K]V, error) {
	pairs, err := r.Collect()
	if err != nil {
		return nil, err
	}
	values := make(map[K]V, len(pairs))
	for _, p := range pairs {
		values[p.Key] = p.Value
	}
	return values, nil
}

// Lookup returns the values of one key. If r has a known partitioning, it reads one partition.
func Lookup[K, V any](r RDD[Pair[K, V]], key K) ([]V, error) {
	name := flow.At("lookup")
	if err := flow.CheckPair[K, V](); err != nil {
		return nil, named(name, err)
	}
	n, err := r.node(r.d)
	if err != nil {
		return nil, err
	}
	encoded, partitions := flow.KeyEncoder[K]()(key), flow.All(n)
	if p := n.Partitioning; p != nil && p.Scheme != flow.Custom {
		partitions = []int{p.Router()(encoded)}
	}
	return collect[V](r.d, name, addStep(r.d, name, n, encoded, func(_ *flow.Task, wanted string, read func(func(Pair[K, V])), emit func(V)) {
		encode := flow.KeyEncoder[K]()
		read(func(p Pair[K, V]) {
			if encode(p.Key) == wanted {
				emit(p.Value)
			}
		})
	}), partitions)
}

// Foreach calls f with each record, for its side effects. A task that fails is run again, so
// f must be safe to repeat, but two attempts never run at once. maxTasks, if given, caps the
// tasks running at a time, as for a database that takes few connections.
func (r RDD[T]) Foreach(f func(t *Task, record T) error, maxTasks ...int) error {
	return forEffect(r, "foreach", maxTasks, f, func(t *flow.Task, f func(*Task, T) error, read func(func(T)), _ func(none)) {
		f = flow.Resolve(t, f)
		read(func(record T) { t.Check(f((*Task)(t), record)) })
	})
}

// ForeachPartition is [RDD.Foreach] with one call for each partition, whose records can be walked once.
func (r RDD[T]) ForeachPartition(f func(t *Task, records iter.Seq[T]) error, maxTasks ...int) error {
	return forEffect(r, "foreachPartition", maxTasks, f, func(t *flow.Task, f func(*Task, iter.Seq[T]) error, read func(func(T)), _ func(none)) {
		t.Check(flow.Resolve(t, f)((*Task)(t), executor.Seq(t, read)))
	})
}

func forEffect[T, F any](r RDD[T], operation string, maxTasks []int, f F, s step[T, F, none]) error {
	name := flow.At(operation)
	most, err := optional(maxTasks)
	if err != nil {
		return named(name, err)
	}
	n, err := r.node(r.d)
	if err != nil {
		return err
	}
	n = addOwningStep(r.d, name, n, f, s)
	_, err = r.d.Run(flow.Action{Name: name, Node: n, Partitions: flow.All(n), Sink: flow.Discard[none](n), SideEffects: true, MaxRunning: most})
	return err
}

// Save writes a file for each partition, part-00000 and so on, as [mapreduce.Results.Save] does.
func (r RDD[T]) Save(dest mapreduce.Dest, format mapreduce.Format[T]) (mapreduce.Counters, error) {
	return r.results().Save(r.Driver(), withPrefix(dest), format)
}

// SaveBy is [RDD.Save] into directories chosen by the data, as [mapreduce.Results.SaveBy] does.
func (r RDD[T]) SaveBy(dest mapreduce.Dest, dir func(T) string, format mapreduce.Format[T]) (mapreduce.Counters, error) {
	return r.results().SaveBy(r.Driver(), withPrefix(dest), dir, format)
}

func (r RDD[T]) results() mapreduce.Results[T] { return mapreduce.Results[T](asInput[T]{r}.Recipe()) }

func withPrefix(dest mapreduce.Dest) mapreduce.Dest {
	if dest.Prefix == "" {
		dest.Prefix = "part-"
	}
	return dest
}
