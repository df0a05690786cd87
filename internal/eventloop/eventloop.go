// Package eventloop gives a scheduler its clock and its one goroutine.
package eventloop

import (
	"time"

	"github.com/millrace-project/millrace/internal/mailbox"
	"github.com/millrace-project/millrace/internal/scheduler"
)

// A Loop runs functions that use a scheduler, one at a time and in order.
type Loop struct {
	work    *mailbox.Box[func()]
	stopped chan struct{}
}

// Start starts a loop for s. After each batch of functions it passes the output to perform, which must not block.
func Start(s *scheduler.Scheduler, perform func(scheduler.Output)) *Loop {
	l := &Loop{work: mailbox.New[func()](), stopped: make(chan struct{})}
	go l.run(s, perform)
	return l
}

func (l *Loop) run(s *scheduler.Scheduler, perform func(scheduler.Output)) {
	defer close(l.stopped)
	timer := time.NewTimer(scheduler.TickInterval)
	defer timer.Stop()
	for open, armed := true, true; open; {
		select {
		case <-l.work.Ready():
		case <-timer.C:
			armed = false
		}
		var batch []func()
		batch, open = l.work.Take()
		s.Advance(time.Now())
		for _, f := range batch {
			f()
		}
		perform(s.Flush())
		if !armed && s.Busy() {
			timer.Reset(scheduler.TickInterval)
			armed = true
		}
	}
}

// Do has f run soon, unless the loop has been stopped.
func (l *Loop) Do(f func()) bool { return l.work.Put(f) }

// Call is Do, but waits for f.
func (l *Loop) Call(f func()) bool {
	done := make(chan struct{})
	if !l.Do(func() { f(); close(done) }) {
		return false
	}
	<-done
	return true
}

// Stop waits for the functions already given to the loop, and ends it.
func (l *Loop) Stop() {
	l.work.Close()
	<-l.stopped
}
