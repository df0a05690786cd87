// Package jobtracker is a cluster's master. It connects drivers and tasktrackers to a
// scheduler, and runs no user code.
//
// One event loop owns all state. Each connection has a goroutine that feeds the loop, and
// another that empties the connection's mailbox, so that a slow peer delays nobody.
//
// Little is durable: the epoch, each program's status and logs, and the files that programs
// bring. After a restart, drivers replay the rest.
//
// Run it as "millrace jobtracker". Its Go API is for that command, and may change.
package jobtracker

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/artifact"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/eventloop"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/scheduler"
	"github.com/millrace-project/millrace/internal/transport"
)

// A Server is a jobtracker.
type Server struct {
	daemon    *daemon.Daemon
	observe   func(plan.Event)
	register  func(*transport.Server)
	started   time.Time
	epoch     uint64
	archive   *archive
	artifacts *artifact.Store
	client    *transport.Client
	loop      *eventloop.Loop
	stopping  func() bool // Set by Serve.

	// The loop owns the rest.
	scheduler *scheduler.Scheduler
	trackers  map[string]*trackerLink
	programs  map[string]*program
	ended     []*program // Oldest first.
	lastID    int
	// inTouchSince is when a tracker last joined while there was no other.
	inTouchSince time.Time
	attempts     map[plan.State]int // How attempts have ended.
}

var errStopping = errors.New("the jobtracker is stopping")

// Options attach monitoring to a jobtracker. Both may be nil.
type Options struct {
	// Observe gets the events of all programs, one at a time. It must not block, or call the Server.
	Observe func(plan.Event)
	// Register adds endpoints to the jobtracker's port.
	Register func(*transport.Server)
}

// New loads a jobtracker's state. Serve must be called next.
func New(d *daemon.Daemon, options Options) (*Server, error) {
	if options.Observe == nil {
		options.Observe = func(plan.Event) {}
	}
	s := &Server{
		daemon: d, observe: options.Observe, register: options.Register, started: time.Now(),
		trackers: map[string]*trackerLink{}, programs: map[string]*program{}, attempts: map[plan.State]int{},
	}
	var err error
	if s.epoch, err = nextEpoch(d.Dir); err != nil {
		return nil, err
	}
	if s.artifacts, err = artifact.OpenStore(filepath.Join(d.Dir, "artifacts")); err != nil {
		return nil, err
	}
	var known []plan.ProgramStatus
	if s.archive, known, err = openArchive(filepath.Join(d.Dir, "programs"), d.Log); err != nil {
		return nil, err
	}
	s.client = d.NewClient()
	s.scheduler = scheduler.New(scheduler.Config{Epoch: s.epoch, KillGrace: conf.KillGrace.Get(d.Conf), Pipeline: true}, s.started)
	s.loop = eventloop.Start(s.scheduler, s.perform)
	s.loop.Do(func() { s.recall(known) })
	s.publishMetrics()
	return s, nil
}

// Serve runs until ctx ends. Programs that are running then wait for the next jobtracker.
func (s *Server) Serve(ctx context.Context) error {
	defer s.archive.close()
	defer s.loop.Stop()
	defer s.client.Close()
	d := s.daemon
	s.stopping = func() bool { return ctx.Err() != nil }
	listener, err := d.Listen(d.Port)
	if err != nil {
		return err
	}
	server := d.NewServer()
	protocol.Track.Handle(server, s.serveTracker)
	protocol.Drive.Handle(server, s.serveDriver)
	s.handleArtifacts(server)
	s.handleClients(server)
	if s.register != nil {
		s.register(server)
	}
	d.Ready(d.Address(listener))
	return server.Serve(ctx, listener)
}

// call runs f in the loop.
func call[T any](s *Server, f func() (T, error)) (result T, err error) {
	if !s.loop.Call(func() { result, err = f() }) {
		err = errStopping
	}
	return result, err
}

// perform passes the scheduler's decisions to the connections that they are for.
func (s *Server) perform(out scheduler.Output) {
	var told []*driverLink
	newsFor := func(id string) *protocol.News {
		p := s.programs[id]
		if p == nil || p.driver == nil {
			return &protocol.News{}
		}
		if p.driver.draft == nil {
			p.driver.draft, told = &protocol.News{}, append(told, p.driver)
		}
		return p.driver.draft
	}
	s.sendOrders(out.Orders)
	for _, event := range out.Events {
		s.record(event)
		news := newsFor(event.Program)
		event.Program = ""
		news.Events = append(news.Events, event)
	}
	for _, update := range out.Updates {
		news := newsFor(update.Program)
		update.Program = ""
		news.Updates = append(news.Updates, update)
	}
	for _, link := range told {
		link.news.Put(link.draft)
		link.draft = nil
	}
}

// flush performs what has been decided so far, ahead of something that must follow it.
func (s *Server) flush() { s.perform(s.scheduler.Flush()) }

func (s *Server) record(event plan.Event) {
	if ended := event.AttemptEnded; ended != nil {
		s.attempts[ended.State]++
		if ended.State == plan.Failed {
			s.archive.logFailure(event.Program, event.Time, ended)
		}
	}
	s.observe(event)
}

func (s *Server) publishMetrics() {
	read := func(f func() int) func() float64 {
		return func() float64 {
			n, _ := call(s, func() (int, error) { return f(), nil })
			return float64(n)
		}
	}
	overTrackers := func(f func(plan.TrackerStatus) int) func() float64 {
		return read(func() (sum int) {
			for _, t := range s.scheduler.Trackers() {
				sum += f(t)
			}
			return sum
		})
	}
	d := s.daemon
	d.Gauge("trackers", "Tasktrackers that are connected.", read(func() int { return len(s.trackers) }))
	d.Gauge("slots", "Slots on those tasktrackers.", overTrackers(func(t plan.TrackerStatus) int { return t.Slots }))
	d.Gauge("slots_busy", "Slots that are running a task.", overTrackers(func(t plan.TrackerStatus) int { return t.Running }))
	d.Gauge("programs_running", "Programs that have not ended.", read(func() int { return len(s.programs) - len(s.ended) }))
	for _, state := range []plan.State{plan.Succeeded, plan.Failed, plan.Killed, plan.Lost} {
		d.Counter("attempts_"+string(state)+"_total", "Attempts that have ended as "+string(state)+".", read(func() int { return s.attempts[state] }))
	}
}
