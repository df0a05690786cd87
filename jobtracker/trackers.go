package jobtracker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/mailbox"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/scheduler"
	"github.com/millrace-project/millrace/internal/transport"
)

// A trackerLink is one connection of a tasktracker.
type trackerLink struct {
	address, host string
	outbox        *mailbox.Box[dispatch]
	hangUp        context.CancelCauseFunc

	draft      []scheduler.Order
	introduced map[string]bool
	drivers    map[*program]bool
	draining   bool
	dismissed  bool // It has been drained, and may go when its drivers have ended.
}

// A dispatch is either orders, which the connection's own goroutine packs, or a command.
type dispatch struct {
	orders  []scheduler.Order
	command *protocol.Command
}

func (t *trackerLink) send(command protocol.Command) { t.outbox.Put(dispatch{command: &command}) }

func (s *Server) serveTracker(ctx context.Context, stream *transport.Stream[protocol.Command, []protocol.Report]) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	join, err := vetJoin(ctx, first)
	if err != nil {
		s.daemon.Log.Warn("refused a tasktracker", "error", err)
		return fmt.Errorf("%w: %w", protocol.ErrRefused, err)
	}
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	context.AfterFunc(ctx, func() { stream.Close() })
	t := &trackerLink{
		address: join.Info.Address, host: join.Info.Host, outbox: mailbox.New[dispatch](), hangUp: hangUp,
		introduced: map[string]bool{}, drivers: map[*program]bool{},
	}
	defer t.outbox.Close()
	expiry := conf.TrackerExpiry.Get(s.daemon.Conf)
	t.send(protocol.Command{Joined: &protocol.Joined{Expiry: expiry}})
	s.loop.Do(func() { s.join(t, join) })
	go func() { hangUp(t.write(stream)) }()

	heard := protocol.Watch(ctx, expiry, func() { hangUp(fmt.Errorf("nothing was heard from it for %v", expiry)) })
	for {
		reports, err := stream.Recv()
		if err != nil {
			hangUp(err)
			s.loop.Do(func() { s.leave(t, context.Cause(ctx)) })
			return nil
		}
		if heard(); len(reports) > 0 {
			s.loop.Do(func() { s.hear(t, reports) })
		}
	}
}

func vetJoin(ctx context.Context, first []protocol.Report) (*protocol.Join, error) {
	if len(first) != 1 || first[0].Join == nil || first[0].Join.Info.Slots < 1 {
		return nil, errors.New("a tasktracker must first join, with at least one slot")
	}
	join := first[0].Join
	if join.Platform != protocol.Platform {
		return nil, fmt.Errorf("%s is %s, but the cluster is %s, and one program must run on every host", join.Info.Address, join.Platform, protocol.Platform)
	}
	return join, daemon.CheckAdvertised(ctx, join.Info.Address)
}

func (t *trackerLink) write(stream *transport.Stream[protocol.Command, []protocol.Report]) error {
	var packer protocol.Packer
	for batch := range t.outbox.Batches {
		for _, d := range batch {
			if d.command != nil {
				if err := stream.Send(*d.command); err != nil {
					return err
				}
			}
			for _, orders := range packer.Pack(d.orders) {
				if err := stream.Send(protocol.Command{Orders: orders}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *Server) join(t *trackerLink, join *protocol.Join) {
	if len(s.trackers) == 0 {
		s.inTouchSince = time.Now()
	}
	if old := s.trackers[t.address]; old != nil {
		s.leave(old, errors.New("it has connected again"))
	}
	s.flush() // Orders for an earlier connection must not reach this one.
	s.trackers[t.address] = t
	info := join.Info
	info.Holdings = nil
	for _, holding := range join.Info.Holdings {
		if p := s.programs[holding.Program]; p != nil && !p.finished {
			info.Holdings = append(info.Holdings, holding)
		} else {
			t.outbox.Put(dispatch{orders: []scheduler.Order{{Program: holding.Program, Action: scheduler.Drop}}})
		}
	}
	for _, id := range join.Drivers {
		p := s.programs[id]
		if p != nil {
			if p.host, t.drivers[p] = t, true; p.status.State == plan.Running {
				p.stopTimer() // Its driver may have closed it, and the tracker will report the exit.
			}
		}
		if p == nil || p.status.State == plan.Killed {
			t.send(protocol.Command{StopDriver: id})
		}
	}
	s.scheduler.Join(info)
	if t.draining = join.Draining; t.draining {
		s.scheduler.Drain(t.address)
	}
	s.daemon.Log.Info("tasktracker joined", "address", t.address, "rack", info.Rack, "slots", info.Slots, "memory", info.Memory)
}

func (s *Server) leave(t *trackerLink, cause error) {
	if s.trackers[t.address] != t {
		return
	}
	t.hangUp(cause)
	delete(s.trackers, t.address)
	s.daemon.Log.Warn("tasktracker left", "address", t.address, "cause", cause)
	// Connections end in no order when the jobtracker stops. Were a driver told of this loss,
	// it would have output made again that the next jobtracker will find in place.
	if s.stopping() {
		return
	}
	s.scheduler.Leave(t.address, cause.Error())
	for p := range t.drivers {
		if p.host = nil; p.driver == nil {
			s.awaitDriver(p)
		}
	}
}

func (s *Server) hear(t *trackerLink, reports []protocol.Report) {
	if s.trackers[t.address] != t {
		return
	}
	for _, r := range reports {
		switch {
		case r.Finished != nil:
			s.scheduler.Finish(t.address, r.Finished)
		case r.Progress != nil:
			s.scheduler.Progress(t.address, r.Progress.Attempt, r.Progress.Progress)
		case r.ExecutorEnded != nil:
			s.scheduler.ExecutorEnded(t.address, r.ExecutorEnded.Program, r.ExecutorEnded.Spilled)
		case r.DriverEnded != nil:
			s.driverEnded(t, r.DriverEnded)
		case r.Log != nil && s.programs[r.Log.Program] != nil:
			s.archive.log(r.Log.Program, r.Log.Log, r.Log.Data)
		}
	}
}

func (s *Server) sendOrders(orders []scheduler.Order) {
	var told []*trackerLink
	for _, order := range orders {
		t := s.trackers[order.Tracker]
		if t == nil {
			continue
		}
		if order.Action == scheduler.Dismiss && len(t.drivers) > 0 {
			t.dismissed = true
			continue
		}
		if order.Action == scheduler.Launch && !t.introduced[order.Program] {
			t.introduced[order.Program] = true
			t.send(protocol.Command{Introduce: s.programs[order.Program].spec})
		} else if order.Action == scheduler.Drop {
			delete(t.introduced, order.Program)
		}
		if t.draft == nil {
			told = append(told, t)
		}
		t.draft = append(t.draft, order)
	}
	for _, t := range told {
		t.outbox.Put(dispatch{orders: t.draft})
		t.draft = nil
	}
}
