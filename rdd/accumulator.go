package rdd

import (
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/mapreduce"
)

// An Accumulator is a value that tasks add to and the driver reads. Pass it to a function
// with [mapreduce.Bind]. For whole numbers, a [mapreduce.Counter] is simpler.
//
// What is added while a partition of a dataset is computed counts once, however often that
// partition is retried, recomputed or used by another action.
type Accumulator[T any] struct {
	account *flow.Account
	zero    T
	merge   func(a, b T) T
}

// NewAccumulator returns an Accumulator that starts from a copy of zero. merge must be
// associative, and may change and return its first argument.
func NewAccumulator[T any](d *mapreduce.Driver, zero T, merge func(a, b T) T) Accumulator[T] {
	return Accumulator[T]{(*flow.Driver)(d).NewAccount(), snapshot(zero), merge}
}

type share[T any] struct {
	sum   T
	clone func(T) T
}

func (s *share[T]) Encode() []byte { return flow.Encode(s.sum) }

// Add merges a copy of value into the accumulator.
func (a Accumulator[T]) Add(t *Task, value T) {
	(*flow.Task)(t).Count(func(scope *executor.Scope) {
		if s, ok := scope.Accumulators[a.account.ID].(*share[T]); ok {
			s.sum = a.merge(s.sum, s.clone(value))
		} else {
			clone := flow.Codec[T]().Clone
			scope.Accumulators[a.account.ID] = &share[T]{clone(value), clone}
		}
	})
}

// Value returns the sum of what the actions so far have added.
func (a Accumulator[T]) Value(d *mapreduce.Driver) T {
	sum := snapshot(a.zero)
	for _, encoded := range (*flow.Driver)(d).Ledger().Shares(a.account) {
		sum = a.merge(sum, flow.Decode[T](encoded))
	}
	return sum
}
