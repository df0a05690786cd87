// Package scheduler decides which attempt of which task runs where, and which attempt wins.
//
// It is a pure state machine: no goroutine, clock or I/O. A shell (the jobtracker, or the
// driver in local mode) sets the time with Advance, reports what happened through the other
// methods, and carries out what Flush returns. The same calls always give the same output.
//
// # Failures
//
// A failed attempt is retried, on another tracker if there is one. An attempt that is lost
// with its tracker, or cannot fetch its input, is not at fault and is counted apart. Lost
// shuffle output is made again when a job needs it, and only then. Late and repeated reports
// are ignored. Finding out that a tracker or a driver has gone is the shell's work.
//
// # Attempts are never mixed
//
// Each shuffle output and cached partition keeps its first fingerprint. If a rerun differs,
// every stage made from it starts again. Where that cannot be done, because results have
// reached the driver or a cache, the program fails.
//
// # Restarts
//
// Nothing here is durable. A driver applies each [Update] to its [Ledger], and gives the
// ledger's [Replay] to Attach whenever it connects.
//
// # Cost
//
// State is linear in tasks plus trackers: reducers share one list of map outputs. The work
// for a job does not depend on how many came before it.
package scheduler

import (
	"container/list"
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

// TickInterval is how often a shell should call Advance while [Scheduler.Busy].
const TickInterval = 100 * time.Millisecond

// Config holds what is the same for all programs.
type Config struct {
	// Epoch is the first half of every attempt id.
	Epoch uint64
	// KillGrace is how long a killed attempt may take to stop before it is abandoned.
	KillGrace time.Duration
	// Pipeline lets several very short tasks queue for one slot, to hide a network's round trips.
	Pipeline bool
}

// A Scheduler is not safe for concurrent use.
type Scheduler struct {
	config   Config
	now      time.Time
	nextTick time.Time
	lastSeq  uint64

	trackers  map[string]*tracker
	live      []*tracker // Those that have joined, in order.
	expected  []*tracker // Those that a replay named, and that have yet to join.
	hosts     map[string][]*tracker
	slots     int
	free      list.List  // Of *tracker with room, the one that has waited longest first.
	offers    []*tracker // To be offered work at the next Flush.
	offerAll  bool
	takers    []*program // Scratch space for offer.
	programs  map[string]*program
	attached  []*program
	attempts  map[plan.AttemptID]*attempt
	running   []*attempt
	kills     []*attempt // Killed since the last Flush.
	finishing []*job     // Jobs that wait for their attempts to stop.

	out, spare Output
}

// New returns a scheduler with no trackers and no programs.
func New(config Config, now time.Time) *Scheduler {
	return &Scheduler{
		config:   config,
		now:      now,
		trackers: map[string]*tracker{},
		hosts:    map[string][]*tracker{},
		programs: map[string]*program{},
		attempts: map[plan.AttemptID]*attempt{},
	}
}

// Advance sets the time, and acts on the deadlines that have passed.
func (s *Scheduler) Advance(now time.Time) {
	s.now = now
	s.checkFinishing()
	if now.Before(s.nextTick) {
		return
	}
	// What follows looks at every attempt and tracker, so a large cluster does it less often.
	s.nextTick = now.Add(max(TickInterval/2, time.Duration(len(s.running)+len(s.live))*10*time.Microsecond))
	s.checkAttempts()
	s.checkTrackers()
	s.offerAll = true
	s.dispatch()
	for _, p := range s.attached {
		s.makeRoom(p)
		s.speculate(p)
		s.explainWait(p)
	}
}

// Busy reports whether anything may happen through the mere passing of time.
func (s *Scheduler) Busy() bool {
	for _, p := range s.attached {
		if len(p.jobs) > 0 {
			return true
		}
	}
	return len(s.running) > 0 || len(s.expected) > 0 || slices.ContainsFunc(s.live, func(t *tracker) bool { return !t.usable() })
}

// Flush fills the free slots, and returns all that has been decided since the last call.
// The slices are valid until the next call.
func (s *Scheduler) Flush() Output {
	s.orderKills()
	s.dispatch()
	out := s.out
	clear(s.spare.Orders)
	clear(s.spare.Updates)
	clear(s.spare.Events)
	s.out = Output{s.spare.Orders[:0], s.spare.Updates[:0], s.spare.Events[:0]}
	s.spare = out
	return out
}

func (s *Scheduler) order(o *outpost, order Order) {
	if o.tracker.state == joined {
		order.Tracker, order.Program = o.tracker.Address, o.program.id
		s.out.Orders = append(s.out.Orders, order)
	}
}

func (s *Scheduler) update(p *program, update Update) {
	if p.attached {
		update.Program = p.id
		s.out.Updates = append(s.out.Updates, update)
	}
}

func (s *Scheduler) emit(p *program, event plan.Event) {
	event.Time, event.Program = s.now, p.id
	s.out.Events = append(s.out.Events, event)
}

func (s *Scheduler) notify(p *program, message string) {
	s.emit(p, plan.Event{Notice: &plan.Notice{Message: message}})
}
