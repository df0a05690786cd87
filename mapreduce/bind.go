package mapreduce

import (
	"github.com/millrace-project/millrace/internal/ship"
)

// Bind gives a function a value from the driver, which a closure cannot do:
//
//	func above(limit int) func(int) bool { return func(n int) bool { return n > limit } }
//
//	rdd.Filter(numbers, mapreduce.Bind(limit, above))
//
// arg is copied at the call and sent once to each executor, whose tasks share it; changing it
// there fails the task. It may hold other functions, bound or not. make is called once in each
// task, and may return any closure, with state of its own.
func Bind[A, F any](arg A, make func(A) F) F { return ship.Bind(arg, make) }

// Setup is [Bind] for a make that needs the task, or can fail. It can open a connection and
// close it with [Task.Defer].
func Setup[A, F any](arg A, make func(*Task, A) (F, error)) F { return ship.Setup(arg, make) }

// Resolve returns the function that [Bind] or [Setup] makes for this task, and any other f
// as it is. The engine resolves the functions it is given. A library that wraps a user's
// function resolves it once in each task, because calling a bound function directly is slow.
func Resolve[F any](t *Task, f F) (F, error) { return ship.Resolve(t, f) }
