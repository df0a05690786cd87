package streaming

import (
	"iter"

	"github.com/millrace-project/millrace/mapreduce"
)

// A step is a mapper, combiner or reducer. It is given all the records of a task, and those of a
// combiner or reducer come in the order of their keys.
type step func(t *mapreduce.Task, records iter.Seq2[string, string], emit func(key, value string)) error

type groups = iter.Seq2[string, iter.Seq[string]]

// The functions below make the engine's functions for one task.

func mapTask(t *mapreduce.Task, j Job) (func(*mapreduce.Task, iter.Seq[pair], func(string, string)) error, error) {
	p, err := j.compile(t.Conf())
	return func(t *mapreduce.Task, records iter.Seq[pair], emit func(string, string)) error {
		return p.mapper(t, func(yield func(string, string) bool) {
			records(func(r pair) bool { return yield(r.Key, r.Value) })
		}, p.order.shuffling(emit))
	}, err
}

func mapOnlyTask(t *mapreduce.Task, j Job) (func(*mapreduce.Task, iter.Seq[pair], func(pair)) error, error) {
	mapper, err := mapTask(t, j)
	return func(t *mapreduce.Task, records iter.Seq[pair], emit func(pair)) error {
		return mapper(t, records, asPairs(emit))
	}, err
}

func combineTask(t *mapreduce.Task, j Job) (func(*mapreduce.Task, groups, func(string, string)) error, error) {
	p, err := j.compile(t.Conf())
	return func(t *mapreduce.Task, sorted groups, emit func(string, string)) error {
		return p.combiner(t, p.order.shuffled(sorted), p.order.shuffling(emit))
	}, err
}

func reduceTask(t *mapreduce.Task, j Job) (func(*mapreduce.Task, groups, func(pair)) error, error) {
	p, err := j.compile(t.Conf())
	return func(t *mapreduce.Task, sorted groups, emit func(pair)) error {
		return p.reducer(t, p.order.shuffled(sorted), asPairs(emit))
	}, err
}

func partitionTask(t *mapreduce.Task, j Job) (func(string, int) int, error) {
	p, err := j.compile(t.Conf())
	return func(key string, _ int) int { return p.order.partition(key) }, err
}

func asPairs(emit func(pair)) func(key, value string) {
	return func(key, value string) { emit(pair{Key: key, Value: value}) }
}

func identity(_ *mapreduce.Task, records iter.Seq2[string, string], emit func(key, value string)) error {
	for key, value := range records {
		emit(key, value)
	}
	return nil
}
