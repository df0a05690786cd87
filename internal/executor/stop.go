package executor

import (
	"errors"
	"iter"
)

// A stop is the panic that ends a pipeline whose consumer has had enough. Operators push
// records without looking at a result, so that the common case pays nothing for it.
type stop struct{ raised bool }

func (*stop) Error() string { return "no more records are wanted" }

// Until runs produce, which ends early if it calls the function it is given.
func Until(produce func(enough func())) {
	s := new(stop)
	defer func() {
		if !s.raised {
			return // Any other panic passes with its stack intact.
		}
		if cause := recover(); cause != nil && cause != any(s) {
			panic(cause)
		}
	}()
	produce(func() {
		s.raised = true
		panic(s)
	})
}

// Seq turns a producer that pushes into an iterator, which can be walked once.
func Seq[T any](t *Task, produce func(emit func(T))) iter.Seq[T] {
	walked := false
	return func(yield func(T) bool) {
		if walked {
			t.Fail(Permanent(errors.New("a partition's records can be walked only once: collect them with slices.Collect to use them again")))
		}
		walked = true
		Until(func(enough func()) {
			more := true
			produce(func(record T) {
				if more = more && yield(record); !more {
					enough()
				}
			})
		})
	}
}
