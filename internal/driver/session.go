// Package driver connects a program to a scheduler: one in its own process, or a jobtracker's.
package driver

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/mailbox"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/scheduler"
)

// Options describe a program.
type Options struct {
	// Name is used unless [conf.JobName] is set. By default it is the executable's.
	Name string
	// Observe, if set, gets the program's events, one at a time. It should be quick.
	Observe func(plan.Event)
	// Args, if not nil, are the program's own arguments, with which its command line ends.
	Args []string
	// Totals, if set, gives the counters that the program ends with.
	Totals func() plan.Counters
	// EndsAsLastJob is for a program that cannot tell Close of its error. That of its last job stands in.
	EndsAsLastJob bool
}

// ErrClosed fails the jobs of a session that has been closed.
var ErrClosed = errors.New("the program has ended")

// A Session runs one program's jobs. It is safe for concurrent use.
type Session struct {
	id      string
	backend backend
	options Options
	// ctx ends when no job can succeed any more.
	ctx   context.Context
	abort context.CancelCauseFunc

	closeOnce sync.Once

	mu       sync.Mutex
	jobs     map[plan.JobID]*Pending
	over     error // Once set, no more updates will come.
	lastErr  error // Of the job that ended last.
	capacity plan.Capacity
}

// A backend reaches a scheduler, and passes its updates to Session.deliver.
// Only the last three methods may block.
type backend interface {
	submit(*plan.Job)
	cancel(plan.JobID)
	release(plan.Release)
	capacity(context.Context) (plan.Capacity, error)
	profiles(context.Context) ([][]byte, error)
	close(plan.ProgramEnded) error
}

// Open starts a session where [conf.JobTracker] says. ctx governs only the start.
func Open(ctx context.Context, c *conf.Conf, options Options) (*Session, error) {
	s := &Session{options: options, jobs: map[plan.JobID]*Pending{}}
	s.ctx, s.abort = context.WithCancelCause(context.Background())
	if options.Observe == nil {
		options.Observe = func(plan.Event) {}
	}
	open := openRemote
	if IsLocal(c) {
		open = openLocal
	}
	if err := open(ctx, s, c, options); err != nil {
		return nil, err
	}
	return s, nil
}

// IsLocal reports whether c has jobs run in the program's own process.
func IsLocal(c *conf.Conf) bool {
	address := conf.JobTracker.Get(c)
	return address == "local" || strings.HasPrefix(address, "local[")
}

// ID names the program.
func (s *Session) ID() string { return s.id }

// Context ends, with the reason as its cause, when the program has been killed, has lost its
// jobtracker for good, or is closed. Work of the driver's own should then stop, too.
func (s *Session) Context() context.Context { return s.ctx }

// Capacity returns what the program can run on, waiting if that is nothing. It never changes its answer.
func (s *Session) Capacity(ctx context.Context) (plan.Capacity, error) {
	capacity, err := s.backend.capacity(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.capacity.Slots == 0 {
		s.capacity = capacity
		return capacity, err
	}
	return s.capacity, nil
}

// Profiles ends and returns the CPU profiles that [conf.ProfileFile] has each executor make
// from its start. In local mode there are none, since tasks run in this process.
func (s *Session) Profiles(ctx context.Context) ([][]byte, error) { return s.backend.profiles(ctx) }

// Release frees stages and datasets. It never blocks, and does nothing after Close.
func (s *Session) Release(release plan.Release) { s.backend.release(release) }

// Run is Submit and Wait.
func (s *Session) Run(ctx context.Context, job *plan.Job, won func(Win) error) (plan.Counters, error) {
	return s.Submit(job).Wait(ctx, won)
}

// Submit starts a job, which must not be changed afterwards. It never blocks.
func (s *Session) Submit(job *plan.Job) *Pending {
	p := &Pending{session: s, id: job.ID, wins: mailbox.New[*scheduler.Won]()}
	s.mu.Lock()
	over := s.over
	if over == nil {
		s.jobs[job.ID] = p
	}
	s.mu.Unlock()
	if over != nil {
		p.end(nil, over)
	} else {
		s.backend.submit(job)
	}
	return p
}

func (s *Session) deliver(update *scheduler.Update) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if won := update.Won; won != nil {
		for _, id := range won.Jobs {
			if p := s.jobs[id]; p != nil {
				p.wins.Put(won)
			}
		}
	}
	if ended := update.Ended; ended != nil && s.jobs[ended.Job] != nil {
		var err error
		if ended.State != plan.Succeeded {
			err = errors.New(ended.Error)
		}
		s.jobs[ended.Job].end(ended.Counters, err)
		delete(s.jobs, ended.Job)
	}
}

// fail ends every job, now and later, with err.
func (s *Session) fail(err error) {
	s.abort(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.over == nil {
		s.over = err
	}
	for _, p := range s.jobs {
		p.end(nil, err)
	}
	clear(s.jobs)
}

// Close ends the program, as a failure if programErr is not nil, and deletes its scratch files.
func (s *Session) Close(programErr error) (err error) {
	s.closeOnce.Do(func() {
		if programErr == nil && s.options.EndsAsLastJob {
			s.mu.Lock()
			programErr = s.lastErr
			s.mu.Unlock()
		}
		end := plan.ProgramEnded{State: plan.Succeeded}
		if programErr != nil {
			end = plan.ProgramEnded{State: plan.Failed, Error: programErr.Error()}
		}
		if errors.Is(programErr, context.Canceled) {
			end.State = plan.Killed
		}
		if s.options.Totals != nil {
			end.Counters = s.options.Totals()
		}
		err = s.backend.close(end)
		s.fail(ErrClosed)
	})
	return err
}

// A Win is the attempt whose outcome stands for a task. A later Win for the task replaces it.
type Win struct {
	Stage   plan.StageID
	Index   int
	Attempt plan.AttemptID
	Outcome plan.Outcome
}

// A Pending is a job that has been submitted.
type Pending struct {
	session *Session
	id      plan.JobID
	wins    *mailbox.Box[*scheduler.Won] // Closed once counters and err are set.

	counters plan.Counters
	err      error
}

func (p *Pending) end(counters plan.Counters, err error) {
	p.counters, p.err = counters, err
	p.wins.Close()
}

// Wait passes each Win of the job to won, which may be nil, and returns the job's counters.
// The end of ctx, or an error from won, cancels the job. Wait returns once the job's attempts
// have stopped, or have had [scheduler.StopWait] to do so. It may be called only once.
func (p *Pending) Wait(ctx context.Context, won func(Win) error) (plan.Counters, error) {
	var cause error
	interrupted := ctx.Done()
	cancel := func(err error) {
		cause, interrupted, won = err, nil, nil
		p.session.backend.cancel(p.id)
	}
	for open := true; open; {
		select {
		case <-p.wins.Ready():
		case <-interrupted:
			cancel(context.Cause(ctx))
		}
		var wins []*scheduler.Won
		wins, open = p.wins.Take()
		for _, w := range wins {
			if won != nil {
				if err := won(Win{w.Stage, w.Index, w.Attempt, w.Outcome}); err != nil {
					cancel(err)
				}
			}
		}
	}
	counters := plan.Counters{}
	counters.Add(p.counters)
	if cause == nil {
		cause = p.err
	}
	p.session.mu.Lock()
	defer p.session.mu.Unlock()
	p.session.lastErr = cause
	return counters, cause
}
