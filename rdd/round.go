package rdd

import (
	"errors"
	"iter"

	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/mapreduce"
)

// MapReduce applies a job's mapper and reducer to r as one round, with no files between it
// and the next. It shuffles. [RDD.Round] gives access to the rest of a job's options.
func (r RDD[T]) MapReduce[K, V, O any](mapper func(*Task, T, func(K, V)) error, reducer func(*Task, K, iter.Seq[V], func(O)) error, partitions ...int) RDD[O] {
	n, err := optional(partitions)
	if err != nil {
		return failed[O](r.d, "mapReduce", err)
	}
	return r.Round(func(in mapreduce.Input[T]) mapreduce.Results[O] {
		return withReducers(mapreduce.NewJob(in, mapper, reducer), n)
	})
}

func withReducers[K, V, O any](job mapreduce.Job[K, V, O], n int) mapreduce.Results[O] {
	if n > 0 {
		job = job.Reducers(n)
	}
	return job.Results()
}

// Round returns the results of the job that define makes with r as an input. The job may have
// a combiner, a partitioner, a secondary sort and other inputs. It shuffles if the job has a reducer.
func (r RDD[T]) Round[O any](define func(in mapreduce.Input[T]) mapreduce.Results[O]) RDD[O] {
	// A dataset of its own, so that caching the result of a plain copy does not cache r.
	own := owning(r, "round", none{}, func(_ *flow.Task, _ none, read func(func(T)), emit func(T)) { read(emit) })
	return FromJob(r.Driver(), define(asInput[T]{own}))
}

// asInput is an Input that package mapreduce takes by its recipe, and so never splits or reads.
type asInput[T any] struct {
	r RDD[T]
}

var errWrapped = errors.New("the input of an RDD's Round must be given to a job as it is, not wrapped in another input")

func (in asInput[T]) Recipe() flow.Recipe[T] { return flow.NewRecipe[T](in.r.paths, in.r.node) }
func (in asInput[T]) Paths() []string        { return in.r.paths }

func (asInput[T]) Splits(*mapreduce.Driver, int) ([]mapreduce.Split, error) { return nil, errWrapped }
func (asInput[T]) Read(*Task, mapreduce.Split, func(T)) error               { return errWrapped }
