package flow

import "github.com/millrace-project/millrace/internal/ship"

// At names an operation after the line of the user's code that asked for it.
func At(operation string) string { return operation + " at " + ship.Site() }

// Resolve returns what a user's function stands for in this task, or fails the task.
func Resolve[F any](t *Task, f F) F {
	f, err := ship.Resolve(t, f)
	t.Check(err)
	return f
}
