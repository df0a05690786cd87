package jobtracker

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace-project/millrace/internal/mailbox"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/scheduler"
	"github.com/millrace-project/millrace/internal/transport"
)

// A driverLink is one connection of a driver. Closing news ends it.
type driverLink struct {
	news  *mailbox.Box[*protocol.News]
	draft *protocol.News
	// deployed is the driver's own word, as after a restart it may be back before its tracker.
	deployed bool
}

type driverStream = transport.Stream[protocol.News, []protocol.Request]

func (s *Server) serveDriver(_ context.Context, stream *driverStream) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if len(first) != 1 || first[0].Attach == nil || len(first[0].Attach.Stages) != len(first[0].Attach.Replay.Stages) {
		return fmt.Errorf("%w: a driver must first attach", protocol.ErrRefused)
	}
	attach := first[0].Attach
	unpacker := &protocol.StageUnpacker{}
	for i, packed := range attach.Stages {
		if attach.Replay.Stages[i].Stage, err = unpacker.Unpack(packed); err != nil {
			return fmt.Errorf("%w: %w", protocol.ErrRefused, err)
		}
	}
	link := &driverLink{news: mailbox.New[*protocol.News](), deployed: attach.Deployed}
	p, err := call(s, func() (*program, error) { return s.attach(link, attach) })
	if err != nil {
		return err
	}
	defer s.loop.Do(func() { s.detach(p, link) })
	broken := make(chan error, 1)
	go func() {
		broken <- s.readRequests(stream, unpacker, p, link)
		link.news.Close()
	}()
	if err := link.write(stream); err != nil {
		return err
	}
	select {
	case err := <-broken:
		return err
	default:
		return nil
	}
}

func (link *driverLink) write(stream *driverStream) error {
	resultSize := func(u *scheduler.Update) int {
		if u.Won == nil {
			return 0
		}
		return len(u.Won.Outcome.Result)
	}
	for batch := range link.news.Batches {
		for _, news := range batch {
			pieces := protocol.Pieces(news.Updates, resultSize)
			for first := true; first || len(pieces) > 0; first = false {
				if len(pieces) > 0 {
					news.Updates, pieces = pieces[0], pieces[1:]
				}
				if err := stream.Send(*news); err != nil {
					return err
				}
				*news = protocol.News{}
			}
		}
	}
	return nil
}

func (s *Server) readRequests(stream *driverStream, unpacker *protocol.StageUnpacker, p *program, link *driverLink) error {
	for {
		requests, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, request := range requests {
			var job *plan.Job
			if packed := request.Submit; packed != nil {
				job = &plan.Job{ID: packed.ID, Name: packed.Name, Stages: make([]*plan.Stage, len(packed.Stages))}
				for i := range packed.Stages {
					if job.Stages[i], err = unpacker.Unpack(packed.Stages[i]); err != nil {
						return fmt.Errorf("%w: %w", protocol.ErrRefused, err)
					}
				}
			}
			s.loop.Do(func() {
				if p.driver == link {
					s.serveRequest(p, request, job)
				}
			})
		}
	}
}

func (s *Server) serveRequest(p *program, request protocol.Request, job *plan.Job) {
	switch id := p.status.ID; {
	case job != nil:
		s.scheduler.Submit(id, job)
	case request.Cancel != 0:
		s.scheduler.Cancel(id, request.Cancel)
	case request.Release != nil:
		s.scheduler.Release(id, *request.Release)
	case request.End != nil && (p.host != nil || p.driver.deployed) && p.status.State == plan.Running:
		s.awaitExit(p, request.End)
	case request.End != nil:
		s.conclude(p, *request.End)
		s.finish(p)
	}
}

func (s *Server) attach(link *driverLink, attach *protocol.Attach) (*program, error) {
	spec := &attach.Program
	capacity, tooBig := s.scheduler.Capacity(attach.Policy)
	p := s.programs[spec.ID]
	var err error
	switch {
	case spec.ID == "" && tooBig != nil:
		err = tooBig
	case p == nil:
		p, err = s.admit(spec)
	case p.status.State != plan.Running:
		err = fmt.Errorf("%s has ended as %s: %s", spec.ID, p.status.State, p.status.Error)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", protocol.ErrRefused, err)
	}
	if p.driver != nil {
		s.detach(p, p.driver)
	}
	s.flush()          // Updates for an earlier connection must not reach this one.
	if p.spec != nil { // A deployed driver does not know how its user started it.
		spec.Description.Command, spec.Description.OptionsEnd = p.spec.Description.Command, p.spec.Description.OptionsEnd
		spec.Description.Settings = p.spec.Description.Settings
	}
	p.spec, p.driver = spec, link
	p.stopTimer()
	about := &spec.Description
	link.news.Put(&protocol.News{Welcome: &protocol.Welcome{ID: spec.ID, Capacity: capacity, Command: about.Command, OptionsEnd: about.OptionsEnd, Settings: about.Settings}})
	s.announce(p, capacity)
	s.scheduler.Attach(spec.ID, attach.Policy, attach.Replay)
	return p, nil
}

// announce emits ProgramStarted, once in the life of this jobtracker.
func (s *Server) announce(p *program, capacity plan.Capacity) {
	if !p.announced {
		p.announced = true
		started := p.spec.Description
		started.Capacity = capacity
		s.observe(plan.Event{Time: time.Now(), Program: p.status.ID, ProgramStarted: &started})
	}
}

func (s *Server) detach(p *program, link *driverLink) {
	if p.driver == link {
		s.daemon.Log.Warn("driver disconnected", "program", p.status.ID)
		link.news.Close()
		p.driver = nil
		s.scheduler.Describe(&p.status)
		s.scheduler.Detach(p.status.ID)
		s.awaitDriver(p)
	}
}
