package executor

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/ship"
	"github.com/millrace-project/millrace/internal/shuffle"
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that another attempt would meet too. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// unwinding is the panic that ends a failed task. The failure is recorded before it starts,
// so user code that recovers from it cannot turn the task into a success.
type unwinding struct{}

func (unwinding) Error() string { return "the task has failed and is being unwound" }

func (a *Attempt) fail(err error) {
	a.record(a.explain(err))
	panic(unwinding{})
}

// record keeps the first failure, which is the cause of any others.
func (a *Attempt) record(failure *plan.Failure) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.failure == nil {
		a.failure = failure
	}
}

func (a *Attempt) explain(err error) *plan.Failure {
	failure := &plan.Failure{Message: err.Error(), Permanent: errors.As(err, new(permanentError)) || errors.Is(err, shuffle.ErrScratchLimit)}
	var fetch *shuffle.FetchError
	switch {
	case errors.As(err, &fetch):
		failure.Fetch = &fetch.FetchFailure
	case a.ctx.Err() != nil:
	case a.file != "":
		failure.Message += fmt.Sprintf(" (reading %s at offset %d)", a.file, a.offset)
	case a.subject != nil:
		failure.Message += " (" + a.subject() + ")"
	}
	return failure
}

// explainPanic must be called while the panicking frames are still on the stack.
func (a *Attempt) explainPanic(cause any) *plan.Failure {
	err, ok := cause.(error)
	if !ok {
		err = fmt.Errorf("%v", cause)
	}
	failure := a.explain(fmt.Errorf("panic at %s: %w", ship.Site(), err))
	failure.Stack = string(debug.Stack())
	return failure
}
