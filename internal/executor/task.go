package executor

import (
	"context"
	"log/slog"

	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/shuffle"
)

// A Task is a running attempt as its code sees it. Its fields are unexported because the
// public task type is defined as this one.
type Task struct {
	a        *Attempt
	scope    *Scope
	deferred []func() error
}

// Context is cancelled when the attempt is killed or has ended.
func (t *Task) Context() context.Context { return t.a.ctx }

// Config describes the executor.
func (t *Task) Config() *Config { return &t.a.executor.config }

// Assignment says which task this is.
func (t *Task) Assignment() *plan.Assignment { return &t.a.assignment }

// Outcome is the report being drawn up, for the stage's code to add to.
func (t *Task) Outcome() *plan.Outcome { return &t.a.outcome }

// Code is the stage that is running.
func (t *Task) Code() Code { return t.a.code }

// Env gives access to memory and scratch disk. Its counters are the built-in ones.
func (t *Task) Env() *shuffle.Env { return &t.a.env }

// Partition is the partition being computed, of the dataset being computed.
func (t *Task) Partition() int { return t.scope.Partition }

// Dataset is the dataset being computed.
func (t *Task) Dataset() plan.DatasetID { return t.scope.Dataset }

// Fail ends the task with err. It does not return.
func (t *Task) Fail(err error) { t.a.fail(err) }

// Check fails the task unless err is nil.
func (t *Task) Check(err error) {
	if err != nil {
		t.a.fail(err)
	}
}

// Tick shows that the task is at work, and unwinds it if it has been killed.
// It is cheap enough for every record.
func (t *Task) Tick() { t.a.tick() }

// Beat shows that the task is at work. Any goroutine may call it.
func (t *Task) Beat() { t.a.beats.Add(1) }

// SetPosition notes where the task is reading, and ticks.
func (t *Task) SetPosition(file string, offset int64) {
	a := t.a
	a.file, a.offset = file, offset
	a.tick()
}

// Position returns what SetPosition was last given.
func (t *Task) Position() (file string, offset int64) { return t.a.file, t.a.offset }

// SetSubject says how to describe what the task is working on, should it fail. nil clears it.
func (t *Task) SetSubject(describe func() string) { t.a.subject = describe }

// AddBytesRead counts input. Any goroutine may call it.
func (t *Task) AddBytesRead(n int64) {
	t.a.bytesRead.Add(n)
	t.Beat()
}

// SetStatus sets the line shown beside the task. Any goroutine may call it.
func (t *Task) SetStatus(status string) {
	t.Beat()
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	t.a.status = status[:min(len(status), 1024)]
}

// Log returns a logger whose lines name the attempt.
func (t *Task) Log() *slog.Logger {
	return slog.New(slog.NewTextHandler(&t.a.log, nil)).With("attempt", t.a.assignment.Attempt.String())
}

// CleanUp runs what is still deferred, and unwinds the task if it has failed in any way.
func (t *Task) CleanUp() {
	t.a.cleanUp()
	if t.Failed() {
		panic(unwinding{})
	}
}

// Failed reports whether the task has failed or been killed.
func (t *Task) Failed() bool {
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	return t.a.failure != nil || t.a.ctx.Err() != nil
}

// OnFailure has undo run last of all, if the attempt does not succeed.
func (t *Task) OnFailure(undo func()) { t.a.undo = append(t.a.undo, undo) }

// State returns the task's value for key, which create makes on first use.
func State[K comparable, V any](t *Task, key K, create func() V) V {
	value, ok := t.a.state[key]
	if !ok {
		if value = create(); t.a.state == nil {
			t.a.state = map[any]any{}
		}
		t.a.state[key] = value
	}
	return value.(V)
}
