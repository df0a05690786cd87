package executor

import (
	"context"
	"errors"
	"runtime/pprof"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/shuffle"
)

// An Attempt is one run of a task.
type Attempt struct {
	// asked is set by whoever wants a sign of life, or the attempt's end. The task polls it
	// on every record, which costs a plain load, where counting each record would cost a fence.
	asked atomic.Bool
	// file and offset are where the task is reading. Only its own goroutine uses them.
	file   string
	offset int64

	executor   *Executor
	assignment plan.Assignment
	ctx        context.Context
	cancel     context.CancelFunc
	env        shuffle.Env
	code       Code
	// subject, if set, says what the task is working on, for an error message.
	subject func() string
	// deferring lists the steps that have deferred something.
	deferring   []*Task
	scopesBegun int
	repeated    []Update
	undo        []func()
	state       map[any]any

	beats     atomic.Uint64
	bytesRead atomic.Int64
	log       taskLog

	mu      sync.Mutex
	status  string
	scopes  []*Scope
	failure *plan.Failure

	outcome plan.Outcome
	done    chan struct{}
}

func newAttempt(ctx context.Context, e *Executor, assignment plan.Assignment) *Attempt {
	a := &Attempt{executor: e, assignment: assignment, done: make(chan struct{})}
	a.ctx, a.cancel = context.WithCancel(ctx)
	a.log.out = e.config.Log
	a.env = shuffle.Env{
		Context: a.ctx, Store: e.store, Compress: conf.CompressShuffle.Get(e.config.Conf),
		ScratchLimit: conf.ScratchLimit.Get(e.config.Conf), Fail: a.fail, Tick: a.tick, Counters: plan.Counters{},
	}
	return a
}

// Done is closed when the attempt has ended.
func (a *Attempt) Done() <-chan struct{} { return a.done }

// Outcome waits for the attempt to end, and returns how it did.
func (a *Attempt) Outcome() plan.Outcome {
	<-a.done
	return a.outcome
}

// Progress reports how far the attempt has got. If it is at work, the next call shows more beats.
func (a *Attempt) Progress() plan.Progress {
	a.asked.Store(true)
	a.mu.Lock()
	defer a.mu.Unlock()
	return plan.Progress{Beats: a.beats.Load(), Bytes: a.bytesRead.Load(), Status: a.status}
}

func (a *Attempt) tick() {
	if a.asked.Load() {
		a.answer()
	}
}

func (a *Attempt) answer() {
	a.asked.Store(false)
	a.beats.Add(1)
	if a.ctx.Err() != nil {
		a.asked.Store(true)
		a.fail(context.Cause(a.ctx))
	}
}

func (a *Attempt) run() {
	defer close(a.done)
	defer a.finish()
	stop := context.AfterFunc(a.ctx, func() { a.asked.Store(true) })
	defer stop()
	labels := pprof.Labels("stage", strconv.Itoa(int(a.assignment.Stage.ID)), "attempt", a.assignment.Attempt.String())
	pprof.SetGoroutineLabels(pprof.WithLabels(a.ctx, labels))
	defer a.cleanUp()
	a.guard(func() {
		program, err := a.executor.program(a.assignment.Stage)
		if err != nil {
			a.fail(Permanent(err))
		}
		a.code = program.Value.(Code)
		a.outcome.Result = a.code.Run(&Task{a: a})
		if err := program.Verify(); err != nil {
			a.fail(Permanent(err))
		}
	})
}

// cleanUp runs what abandoned steps had deferred, each even if another fails.
func (a *Attempt) cleanUp() {
	for _, step := range slices.Backward(a.deferring) {
		for len(step.deferred) > 0 {
			a.guard(step.runDeferred)
		}
	}
}

func (a *Attempt) finish() {
	if a.ctx.Err() != nil {
		// User code that saw the cancellation may have returned early without an error.
		a.record(&plan.Failure{Message: context.Cause(a.ctx).Error()})
	}
	a.mu.Lock()
	out := &a.outcome
	out.Failure, out.Counters = a.failure, a.env.Counters
	for _, scope := range a.scopes {
		out.Counters.Add(scope.counters())
	}
	a.mu.Unlock()
	if out.Failure != nil {
		out.Result = nil
		a.executor.Discard(a.assignment.Stage.ID, a.assignment.Attempt)
		for _, undo := range slices.Backward(a.undo) {
			undo()
		}
	}
	if n := a.bytesRead.Load(); n > 0 {
		out.Counters[plan.BytesRead] += n
	}
	out.Evicted, out.Log = a.executor.store.Evicted(), a.log.tail()
	a.env.Close()
	a.cancel()
}

// guard runs f, and records a panic or a call of runtime.Goexit as the attempt's failure.
func (a *Attempt) guard(f func()) {
	returned := false
	defer func() {
		cause := recover()
		_, stopped := cause.(*stop)
		switch {
		case returned || stopped || cause == any(unwinding{}):
		case cause == nil:
			a.record(a.explain(errors.New("the task called runtime.Goexit")))
		default:
			a.record(a.explainPanic(cause))
		}
	}()
	f()
	returned = true
}
