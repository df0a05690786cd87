package events

import (
	"sync"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

const (
	flushInterval = 250 * time.Millisecond
	batchSize     = 2048
	// maxQueued bounds memory while a disk hangs. Past it, attempts go unrecorded.
	maxQueued = 1 << 20
)

// A queue takes events from a scheduler, which must never wait, to a goroutine of its own.
type queue struct {
	consume func([]plan.Event)
	wake    chan struct{}
	stop    chan struct{}
	stopped chan struct{}

	consuming sync.Mutex // held while consume runs
	spare     []plan.Event

	mu      sync.Mutex
	pending []plan.Event
}

// newQueue calls consume every flushInterval, even with no events, and never twice at once.
func newQueue(consume func([]plan.Event)) *queue {
	q := &queue{consume: consume, wake: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{})}
	go func() {
		defer close(q.stopped)
		ticker := time.NewTicker(flushInterval)
		defer ticker.Stop()
		for {
			select {
			case <-q.stop:
				return
			case <-q.wake:
			case <-ticker.C:
			}
			q.flush()
		}
	}()
	return q
}

func (q *queue) add(e plan.Event) {
	q.mu.Lock()
	if len(q.pending) < maxQueued || e.AttemptStarted == nil && e.AttemptProgress == nil && e.AttemptEnded == nil {
		q.pending = append(q.pending, e)
	}
	urgent := len(q.pending) == batchSize || e.ProgramStarted != nil || e.ProgramEnded != nil
	q.mu.Unlock()
	if urgent {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
}

func (q *queue) flush() {
	q.consuming.Lock()
	defer q.consuming.Unlock()
	q.mu.Lock()
	events := q.pending
	q.pending = q.spare[:0]
	q.mu.Unlock()
	q.consume(events)
	clear(events)
	q.spare = events
}

func (q *queue) close() {
	close(q.stop)
	q.flush()
	<-q.stopped
}
