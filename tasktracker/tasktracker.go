// Package tasktracker is a cluster's worker. It starts an executor for each program that has
// tasks here, passes orders and reports between them and the jobtracker, and serves their
// shuffle output. It runs no user code itself.
//
// When the jobtracker is lost, attempts are killed, but executors and files stay, so that
// programs go on from where they were once it is back.
//
// Run it as "millrace tasktracker". Its Go API is for that command, and may change.
package tasktracker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/artifact"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/mailbox"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/scheduler"
	"github.com/millrace-project/millrace/internal/scratch"
	"github.com/millrace-project/millrace/internal/shuffle"
	"github.com/millrace-project/millrace/internal/transport"
)

type tracker struct {
	daemon    *daemon.Daemon
	info      scheduler.TrackerInfo
	client    *transport.Client
	space     *scratch.Space
	artifacts *artifact.Store
	outputs   shuffle.Files
	// children counts the goroutines that look after processes and delete files.
	children sync.WaitGroup

	// mu guards the rest, and the fields of programs, executors and drivers that change.
	mu       sync.Mutex
	uplink   *mailbox.Box[protocol.Report] // nil without a jobtracker.
	unsent   []protocol.Report             // What must reach the next jobtracker.
	expiry   time.Duration
	programs map[string]*program
	drivers  map[string]*deployedDriver
	draining bool
	lastDir  int
}

const (
	maxRetryDelay = time.Second
	// abandonAfter is how long programs are kept without a jobtracker, well past their drivers' patience.
	abandonAfter = time.Hour
)

var errDismissed = errors.New("drained")

// Run runs a tasktracker until ctx ends, it has been drained, or the jobtracker refuses it.
// It leaves no process and no scratch file behind.
func Run(ctx context.Context, d *daemon.Daemon) error {
	t := &tracker{daemon: d, programs: map[string]*program{}, drivers: map[string]*deployedDriver{}}
	var err error
	if t.info, err = describe(d); err != nil {
		return err
	}
	if t.artifacts, err = artifact.OpenStore(filepath.Join(d.Dir, "artifacts")); err != nil {
		return err
	}
	if t.space, err = scratch.Claim(d.Conf, filepath.Join(d.Dir, "scratch")); err != nil {
		return err
	}
	defer t.space.Remove()
	listener, err := d.ListenPreferring(conf.TrackerPort)
	if err != nil {
		return err
	}
	t.info.Address = d.Address(listener)
	t.client = d.NewClient()
	t.publishMetrics()

	ctx, cancel := context.WithCancel(ctx)
	server := d.NewServer()
	protocol.Fetch.Handle(server, t.serveFetch)
	protocol.Profile.Handle(server, t.serveProfile)
	t.children.Go(func() { _ = server.Serve(ctx, listener) })

	err = t.stayConnected(ctx)
	cancel()
	t.mu.Lock()
	t.dropAll()
	for _, driver := range t.drivers {
		driver.stop()
	}
	t.mu.Unlock()
	t.client.Close()
	t.children.Wait()
	return err
}

func describe(d *daemon.Daemon) (scheduler.TrackerInfo, error) {
	info := scheduler.TrackerInfo{
		Host: d.Host, Rack: conf.TrackerRack.Get(d.Conf), Slots: conf.TrackerSlots.Get(d.Conf), Memory: conf.TrackerMemory.Get(d.Conf),
	}
	if info.Slots == 0 {
		info.Slots = runtime.GOMAXPROCS(0)
	}
	if info.Memory == 0 {
		total, err := runner.MachineMemory()
		info.Memory = total / 10 * 6
		return info, err
	}
	return info, nil
}

func (t *tracker) stayConnected(ctx context.Context) error {
	log, lastContact := t.daemon.Log, time.Now()
	for delay, complained := time.Duration(0), false; ; delay = min(2*delay+20*time.Millisecond, maxRetryDelay) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(delay):
		}
		joined, err := t.serveJobTracker(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errDismissed):
			log.Info("drained: no job needs this tasktracker any more")
			return nil
		case errors.Is(err, protocol.ErrRefused), errors.Is(err, transport.ErrWrongSecret), errors.Is(err, transport.ErrUnknownMethod),
			!joined && errors.Is(err, transport.ErrIncompatible):
			return fmt.Errorf("joining the jobtracker at %s: %w", t.daemon.Master, err)
		case joined:
			log.Warn("lost the jobtracker", "error", err)
			delay, complained, lastContact = 0, false, time.Now()
		case !complained:
			log.Warn("cannot reach the jobtracker; will keep trying", "address", t.daemon.Master, "error", err)
			complained = true
		}
		t.stopAttempts(ctx)
		if time.Since(lastContact) > abandonAfter {
			t.mu.Lock()
			t.dropAll()
			t.mu.Unlock()
		}
	}
}

// stopAttempts returns once nothing is running, which is what the next jobtracker will assume.
func (t *tracker) stopAttempts(ctx context.Context) {
	deadline := time.Now().Add(conf.KillGrace.Get(t.daemon.Conf))
	for first, busy := true, true; busy && ctx.Err() == nil; first = false {
		if !first {
			time.Sleep(5 * time.Millisecond)
		}
		busy = false
		t.mu.Lock()
		for id, p := range t.programs {
			e := p.executor
			if e == nil || len(e.attempts) == 0 && !e.leaving {
				continue
			}
			if busy = true; first {
				for attempt := range e.attempts {
					e.orders.Put(scheduler.Order{Program: id, Action: scheduler.Kill, Attempt: attempt})
				}
			} else if time.Now().After(deadline) {
				e.kill(errHungAttempt)
			}
		}
		t.mu.Unlock()
	}
}

// serveJobTracker runs one connection, and reports whether the tracker was accepted on it.
func (t *tracker) serveJobTracker(ctx context.Context) (joined bool, err error) {
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	stream, err := protocol.Track.Open(ctx, t.client, t.daemon.Master)
	if err != nil {
		return false, err
	}
	defer stream.Close()
	uplink := mailbox.New[protocol.Report]()
	defer t.disconnect()
	if err := stream.Send([]protocol.Report{{Join: t.connect(uplink)}}); err != nil {
		return false, err
	}
	var unpacker protocol.Unpacker
	for {
		command, err := stream.Recv()
		if err != nil {
			return joined, err
		}
		if accepted := command.Joined; accepted != nil {
			joined = true
			t.accepted(accepted)
			go func() { hangUp(protocol.SendReports(ctx, uplink, protocol.Heartbeat(accepted.Expiry), stream.Send)) }()
		} else if err := t.obey(&command, &unpacker); err != nil {
			return joined, err
		}
	}
}

// connect has reports go to uplink from now on, and returns the state that they follow.
func (t *tracker) connect(uplink *mailbox.Box[protocol.Report]) *protocol.Join {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.uplink = uplink
	uplink.Put(t.unsent...)
	t.unsent = nil
	join := &protocol.Join{Info: t.info, Platform: protocol.Platform, Draining: t.draining, Drivers: slices.Collect(maps.Keys(t.drivers))}
	for id, p := range t.programs {
		holding := scheduler.Holding{Program: id, Crashed: p.crashed}
		if p.executor != nil {
			holding.Memory = p.executor.memory
		}
		join.Info.Holdings = append(join.Info.Holdings, holding)
	}
	return join
}

func (t *tracker) accepted(joined *protocol.Joined) {
	t.mu.Lock()
	t.expiry = joined.Expiry
	t.mu.Unlock()
	t.daemon.Log.Info("joined the jobtracker", "address", t.daemon.Master, "slots", t.info.Slots, "memory", t.info.Memory)
	t.daemon.Ready(t.info.Address)
}

func (t *tracker) disconnect() {
	t.mu.Lock()
	defer t.mu.Unlock()
	left, _ := t.uplink.Take()
	t.uplink = nil
	t.report(left...)
}

// report sends reports to the jobtracker. Without one, only what is still news after a Join is kept.
func (t *tracker) report(reports ...protocol.Report) {
	const mostUnsent = 256
	if t.uplink != nil {
		t.uplink.Put(reports...)
		return
	}
	for _, r := range reports {
		if r.DriverEnded != nil || r.Log != nil && len(t.unsent) < mostUnsent {
			t.unsent = append(t.unsent, r)
		}
	}
}

func (t *tracker) obey(command *protocol.Command, unpacker *protocol.Unpacker) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case command.Introduce != nil:
		t.introduce(command.Introduce)
	case command.Deploy != nil:
		t.deploy(command.Deploy)
	case command.Drain:
		t.draining = true
	case t.drivers[command.StopDriver] != nil:
		t.drivers[command.StopDriver].stop()
	}
	for i := range command.Orders {
		order, err := unpacker.Unpack(&command.Orders[i])
		if err != nil {
			return err
		}
		if order.Action == scheduler.Dismiss {
			return errDismissed
		}
		if err := t.carry(order); err != nil {
			return err
		}
	}
	return nil
}

func (t *tracker) publishMetrics() {
	sum := func(f func(*executor) int64) func() float64 {
		return func() (total float64) {
			t.mu.Lock()
			defer t.mu.Unlock()
			for _, p := range t.programs {
				if p.executor != nil {
					total += float64(f(p.executor))
				}
			}
			return total
		}
	}
	d := t.daemon
	d.Gauge("slots", "Tasks that can run at once.", func() float64 { return float64(t.info.Slots) })
	d.Gauge("attempts_running", "Attempts that are running or queued.", sum(func(e *executor) int64 { return int64(len(e.attempts)) }))
	d.Gauge("executors", "Executors that are alive.", sum(func(*executor) int64 { return 1 }))
	d.Gauge("executor_budget_bytes", "The sum of their memory budgets.", sum(func(e *executor) int64 { return e.memory }))
	d.SetHealth(func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.uplink == nil {
			return errors.New("no contact with the jobtracker")
		}
		return nil
	})
}
