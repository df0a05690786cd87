package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/mailbox"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/scheduler"
	"github.com/millrace-project/millrace/internal/ship"
	"github.com/millrace-project/millrace/internal/transport"
)

// ServeIfExecutor must be the first thing a program does. In a process that a tasktracker
// started as an executor, it runs tasks and does not return.
func ServeIfExecutor() {
	if os.Getenv(protocol.ExecutorVariable) != "" {
		_ = os.Unsetenv(protocol.ExecutorVariable) // A task may run another Millrace program.
		runner.Serve()
	}
}

// ErrKilled is the cause when a program is stopped by millrace job -kill, or from its web page.
var ErrKilled = errors.New("the job was killed")

// remote reaches a jobtracker. Each connection starts with a replay of the ledger, so nothing
// needs to be acknowledged or sent twice.
type remote struct {
	session  *Session
	client   *Client
	program  *protocol.Program
	policy   scheduler.Policy
	masker   *strings.Replacer
	deployed bool
	// hangUp ends the goroutine that keeps the connection, which then closes stopped.
	hangUp  context.CancelFunc
	stopped chan struct{}

	observeMu sync.Mutex
	observer  func(plan.Event)

	mu        sync.Mutex
	ledger    scheduler.Ledger
	outbox    *mailbox.Box[request] // nil between connections.
	cancelled map[plan.JobID]bool   // Jobs whose end has yet to be confirmed.
	end       *plan.ProgramEnded
	size      plan.Capacity
}

// A request waits to be sent. Its job is packed only then, on the connection's goroutine.
type request struct {
	protocol.Request
	job *plan.Job
}

type connection = transport.Stream[[]protocol.Request, protocol.News]

func openRemote(ctx context.Context, s *Session, c *conf.Conf, options Options) (err error) {
	executable, plugin, err := ship.ProgramFiles()
	if err != nil {
		return err
	}
	r := &remote{session: s, policy: scheduler.PolicyOf(c), observer: options.Observe, stopped: make(chan struct{}), cancelled: map[plan.JobID]bool{}}
	if r.client, err = NewClient(c); err != nil {
		return err
	}
	life, hangUp := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, hangUp)()
	defer func() {
		if err != nil {
			hangUp()
			r.client.Close()
		}
	}()
	if r.program, err = r.client.ship(ctx, c, executable, plugin, options, os.Args); err != nil {
		return err
	}
	r.program.ID, r.masker, r.hangUp = os.Getenv(protocol.DeployedVariable), runner.Masker(r.program.Masked), hangUp
	_ = os.Unsetenv(protocol.DeployedVariable) // Any further session is a program of its own.
	if r.deployed = r.program.ID != ""; r.deployed {
		r.program.Description.Settings = nil // References in ours have been expanded, perhaps to secrets.
	}
	stream, welcome, err := r.connect(life)
	if err != nil {
		return r.client.explain(err)
	}
	r.program.ID, r.size = welcome.ID, welcome.Capacity
	s.id, s.backend = welcome.ID, r
	r.program.Description.Command, r.program.Description.OptionsEnd = welcome.Command, welcome.OptionsEnd
	r.program.Description.Settings = welcome.Settings
	started := r.program.Description
	started.Capacity = welcome.Capacity
	r.observe(plan.Event{Time: time.Now(), ProgramStarted: &started})
	go r.stayConnected(life, stream)
	return nil
}

func (r *remote) observe(events ...plan.Event) {
	r.observeMu.Lock()
	defer r.observeMu.Unlock()
	for _, event := range events {
		event.Program = r.session.id
		r.observer(event)
	}
}

func (r *remote) notify(message string) {
	r.observe(plan.Event{Time: time.Now(), Notice: &plan.Notice{Message: message}})
}

func (r *remote) connect(ctx context.Context) (*connection, *protocol.Welcome, error) {
	stream, err := protocol.Drive.Open(ctx, r.client.transport, r.client.address)
	if err != nil {
		return nil, nil, err
	}
	outbox := mailbox.New[request]()
	r.mu.Lock()
	outbox.Put(request{Attach: &protocol.Attach{Program: *r.program, Policy: r.policy, Replay: r.ledger.Replay(), Deployed: r.deployed}})
	if r.outbox = outbox; r.end != nil {
		outbox.Put(request{End: r.end})
	}
	r.mu.Unlock()
	go func() {
		// Any other failure shows in the reader.
		if err := write(stream, outbox); errors.Is(err, transport.ErrTooLarge) {
			r.session.fail(fmt.Errorf("a job's code, bound values and tasks are too large to send: %w", err))
		}
	}()
	news, err := stream.Recv()
	if err == nil && news.Welcome == nil {
		err = fmt.Errorf("%w: the jobtracker did not start with a welcome", transport.ErrIncompatible)
	}
	if err != nil {
		r.disconnect(stream)
		return nil, nil, err
	}
	return stream, news.Welcome, nil
}

func write(stream *connection, outbox *mailbox.Box[request]) error {
	var packer protocol.StagePacker
	for batch := range outbox.Batches {
		for _, next := range batch {
			if attach := next.Attach; attach != nil {
				for i := range attach.Replay.Stages {
					record := &attach.Replay.Stages[i]
					attach.Stages, record.Stage = append(attach.Stages, packer.Pack(record.Stage)), nil
				}
			} else if job := next.job; job != nil {
				next.Submit = &protocol.Job{ID: job.ID, Name: job.Name}
				for _, st := range job.Stages {
					next.Submit.Stages = append(next.Submit.Stages, packer.Pack(st))
				}
			}
			if err := stream.Send([]protocol.Request{next.Request}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *remote) disconnect(stream *connection) {
	stream.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outbox.Close()
	r.outbox = nil
	for id := range r.cancelled {
		r.abandon(id)
	}
}

func (r *remote) stayConnected(ctx context.Context, stream *connection) {
	defer close(r.stopped)
	for {
		err := r.read(stream)
		r.disconnect(stream)
		r.mu.Lock()
		ended := r.end != nil && errors.Is(err, io.EOF)
		r.mu.Unlock()
		if ended || ctx.Err() != nil {
			return
		}
		if cause := context.Cause(r.session.ctx); cause != nil {
			err = cause
		} else if passing(err) {
			r.notify(fmt.Sprintf("lost the jobtracker at %s; trying to reconnect", r.client.address))
			err = r.client.retry(ctx, func() (err error) {
				stream, _, err = r.connect(ctx)
				return err
			})
		}
		if err != nil {
			r.session.fail(err)
			return
		}
		r.notify("reconnected to the jobtracker")
	}
}

func (r *remote) read(stream *connection) error {
	for {
		news, err := stream.Recv()
		if err != nil {
			return err
		}
		if news.Killed != "" {
			r.session.abort(ErrKilled)
		}
		r.observe(news.Events...)
		r.mu.Lock()
		for i := range news.Updates {
			r.apply(&news.Updates[i])
		}
		r.mu.Unlock()
	}
}

func (r *remote) apply(update *scheduler.Update) {
	if update.Ended != nil {
		delete(r.cancelled, update.Ended.Job)
	}
	r.ledger.Apply(*update)
	r.session.deliver(update)
}

// abandon ends a cancelled job without waiting for the jobtracker to confirm it.
func (r *remote) abandon(id plan.JobID) {
	r.apply(&scheduler.Update{Ended: &plan.JobEnded{Job: id, State: plan.Killed, Error: "the job was cancelled"}})
}

// send is for requests that the ledger has recorded, so they are not lost without a connection.
func (r *remote) send(next request) {
	if r.outbox != nil {
		r.outbox.Put(next)
	}
}

func (r *remote) submit(job *plan.Job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ledger.Submit(job)
	r.send(request{job: job})
}

func (r *remote) release(release plan.Release) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ledger.Release(release)
	r.send(request{Release: &release})
}

func (r *remote) cancel(id plan.JobID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.outbox == nil {
		r.abandon(id)
		return
	}
	r.cancelled[id] = true
	r.send(request{Cancel: id})
	time.AfterFunc(2*scheduler.StopWait, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.cancelled[id] {
			r.abandon(id)
		}
	})
}

func (r *remote) capacity(ctx context.Context) (plan.Capacity, error) {
	const poll = 100 * time.Millisecond
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.session.ctx, func() { cancel(context.Cause(r.session.ctx)) })()
	capacity := r.size
	for polls := 0; capacity.Slots == 0; polls++ {
		if polls == 10 {
			r.notify("waiting: " + scheduler.NoTrackers)
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			return capacity, context.Cause(ctx)
		}
		var err error
		if capacity, err = Call(ctx, r.client, protocol.Capacity, r.policy); err != nil && !passing(err) {
			return capacity, err
		}
	}
	return capacity, nil
}

func (r *remote) profiles(ctx context.Context) ([][]byte, error) {
	return Call(ctx, r.client, protocol.Profiles, r.session.id)
}

// close waits a while for a jobtracker that is restarting, which would otherwise record the program as failed.
func (r *remote) close(end plan.ProgramEnded) error {
	patience := time.Second
	if end.State == plan.Succeeded {
		patience = min(30*time.Second, r.client.patience+time.Second)
	} else if errors.Is(context.Cause(r.session.ctx), ErrKilled) {
		end.State = plan.Killed
	}
	end.Error = r.masker.Replace(end.Error)
	r.mu.Lock()
	r.end = &end
	r.send(request{End: &end})
	r.mu.Unlock()
	defer time.AfterFunc(patience, r.hangUp).Stop()
	<-r.stopped
	r.hangUp()
	r.observe(plan.Event{Time: time.Now(), ProgramEnded: &end})
	return r.client.Close()
}
