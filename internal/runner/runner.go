// Package runner carries out a scheduler's orders on an executor, and reports back: within
// the driver in local mode, and as a tasktracker's child process on a cluster.
package runner

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/scheduler"
)

// A Listener hears what becomes of attempts. Its methods must not block, or call the Runner.
type Listener interface {
	Progress(plan.AttemptID, plan.Progress)
	// Finish is also told how many attempts are still queued.
	Finish(report *scheduler.Report, queued int)
	// Flush is called now and then, and ends any holding back of reports.
	Flush()
}

// A Runner runs as many attempts at once as its executor has slots, and queues the rest.
type Runner struct {
	executor *executor.Executor
	slots    int
	listener Listener
	masker   *strings.Replacer
	interval time.Duration
	deleting sync.WaitGroup

	mu       sync.Mutex
	running  map[plan.AttemptID]*run
	queue    []queued
	datasets map[plan.DatasetID]bool // Those that may be in the cache.
	timer    *time.Timer             // Set while there is anything to watch.
	closed   bool
}

type run struct {
	*executor.Attempt
	cancel   context.CancelCauseFunc
	progress plan.Progress
}

type queued struct {
	assignment *plan.Assignment
	since      time.Time
}

var errKilled = errors.New("the attempt was killed")

// New returns a Runner with an executor of its own.
func New(config executor.Config, listener Listener) *Runner {
	interval := scheduler.QueueLimit
	if timeout := conf.TaskTimeout.Get(config.Conf); timeout > 0 {
		interval = max(min(interval, timeout/8), time.Millisecond)
	}
	return &Runner{
		executor: executor.New(config), slots: config.Slots, listener: listener,
		masker: Masker(SecretValues(config.Conf, config.Secrets)), interval: interval,
		running: map[plan.AttemptID]*run{}, datasets: map[plan.DatasetID]bool{},
	}
}

// Carry carries out an order that concerns attempts or their output, without waiting for it.
func (r *Runner) Carry(order *scheduler.Order) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	switch order.Action {
	case scheduler.Launch:
		r.queue = append(r.queue, queued{order.Assignment, time.Now()})
		for _, op := range order.Assignment.Stage.Operators {
			if op.Cached {
				r.datasets[op.Dataset] = true
			}
		}
	case scheduler.Prune:
		for dataset := range r.datasets {
			if !slices.Contains(order.Release.Datasets, dataset) {
				r.forget(dataset)
			}
		}
	case scheduler.Kill:
		if running := r.running[order.Attempt]; running != nil {
			running.cancel(errKilled)
		} else {
			r.decline(func(q queued) bool { return q.assignment.Attempt == order.Attempt })
		}
	case scheduler.Abandon:
		delete(r.running, order.Attempt)
	case scheduler.Discard:
		stage, attempt := order.Stage, order.Attempt
		r.deleting.Go(func() { r.executor.Discard(stage, attempt) })
	case scheduler.Forget:
		// A dataset may be cached again by the very next attempt. A stage never comes back,
		// so its files, which may be large, can go in the background.
		r.forget(order.Release.Datasets...)
		if stages := order.Release.Stages; len(stages) > 0 {
			r.deleting.Go(func() { r.executor.Release(plan.Release{Stages: stages}) })
		}
	}
	r.fill()
}

func (r *Runner) forget(datasets ...plan.DatasetID) {
	for _, dataset := range datasets {
		delete(r.datasets, dataset)
		r.executor.Release(plan.Release{Datasets: []plan.DatasetID{dataset}})
	}
}

func (r *Runner) decline(which func(queued) bool) {
	r.queue = slices.DeleteFunc(r.queue, func(q queued) bool {
		if !which(q) {
			return false
		}
		r.listener.Finish(&scheduler.Report{Attempt: q.assignment.Attempt, Declined: true}, 0)
		return true
	})
}

func (r *Runner) fill() {
	for len(r.queue) > 0 && len(r.running) < r.slots {
		assignment := r.queue[0].assignment
		r.queue[0], r.queue = queued{}, r.queue[1:]
		ctx, cancel := context.WithCancelCause(context.Background())
		started := time.Now()
		running := &run{Attempt: r.executor.Start(ctx, *assignment), cancel: cancel}
		r.running[assignment.Attempt] = running
		go r.await(assignment, running, started)
	}
	if r.timer == nil && len(r.running) > 0 {
		r.timer = time.AfterFunc(r.interval, r.watch)
	}
}

func (r *Runner) await(assignment *plan.Assignment, running *run, started time.Time) {
	report := &scheduler.Report{Attempt: assignment.Attempt, Outcome: running.Outcome()}
	report.Elapsed = time.Since(started)
	running.cancel(nil)
	report.Outcome.Log = r.masker.Replace(report.Outcome.Log)
	if failure := report.Outcome.Failure; failure != nil {
		failure.Message = r.masker.Replace(failure.Message)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.running, assignment.Attempt)
	r.listener.Finish(report, len(r.queue))
	r.fill()
}

// watch reports progress, and gives back attempts that are stuck behind slow ones.
func (r *Runner) watch() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = nil
	for id, running := range r.running {
		if progress := running.Progress(); progress != running.progress {
			running.progress = progress
			progress.Status = r.masker.Replace(progress.Status)
			r.listener.Progress(id, progress)
		}
	}
	r.decline(func(q queued) bool { return time.Since(q.since) >= scheduler.QueueLimit })
	r.listener.Flush()
	if !r.closed {
		r.fill()
	}
}

// Stop kills every attempt, and gives them up to patience to clean up.
func (r *Runner) Stop(patience time.Duration) {
	r.mu.Lock()
	r.closed, r.queue = true, nil
	var stopping []*run
	for _, running := range r.running {
		running.cancel(errKilled)
		stopping = append(stopping, running)
	}
	r.mu.Unlock()
	r.deleting.Wait()
	timeout := time.After(patience)
	for _, running := range stopping {
		select {
		case <-running.Done():
		case <-timeout:
			return
		}
	}
}

// StopPatience is enough for attempts that heed a kill to end their child processes.
const StopPatience = 250 * time.Millisecond
