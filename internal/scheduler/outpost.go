package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

const (
	// When another program waits for memory, an executor is evicted if it has been idle for
	// evictIdle, or has had its turn and its program has more executors than the other.
	evictIdle = time.Second
	evictTurn = 30 * time.Second
)

// An outpost is what one program has on one tracker: files, and perhaps an executor.
type outpost struct {
	program *program
	tracker *tracker
	// outputs has an entry for each stage that has run here. It lists the tasks that won
	// here, some of which may since have moved.
	outputs map[plan.StageID][]int32
	running int
	// badFetches counts outputs that could not be fetched since all were last given up.
	badFetches int

	memory             int64 // The executor's budget, or 0 if there is none.
	admitted, lastUsed time.Time
	leaving, evicted   bool // It gets no more tasks; and it has been told to exit.
	// crashedUnseen says that the executor died while the driver was away.
	crashedUnseen bool
	// suspect says that its cache may have been filled from output that no ledger heard of, and
	// which may since have been made differently. Only the trusted datasets may stay.
	suspect bool
	trusted []plan.DatasetID
	// generation rises when the cache is lost, which outdates every copy in it at once.
	generation int
}

func (p *program) outpostOn(t *tracker) *outpost {
	o := p.outposts[t]
	if o == nil {
		o = &outpost{program: p, tracker: t, outputs: map[plan.StageID][]int32{}}
		p.outposts[t] = o
		t.outposts = append(t.outposts, o)
	}
	return o
}

// admits reports whether t has an executor for p, or room for one.
func (t *tracker) admits(p *program) bool {
	if o := p.outposts[t]; o != nil && o.memory > 0 {
		return !o.leaving
	}
	return t.reserved+p.policy.memoryOn(t) <= t.Memory
}

func (s *Scheduler) reserve(o *outpost, memory int64) {
	o.memory, o.admitted, o.lastUsed = memory, s.now, s.now
	o.tracker.reserved += memory
	o.program.executors++
}

func (s *Scheduler) unreserve(o *outpost) {
	if o.memory > 0 {
		o.tracker.reserved -= o.memory
		o.program.executors--
		o.memory = 0
		s.planOffer(o.tracker)
	}
}

// ExecutorEnded says that a program's executor has exited, and whether it first wrote its
// shuffle output to disk. Its attempts must have been reported already.
func (s *Scheduler) ExecutorEnded(address, programID string, spilled bool) {
	p := s.programs[programID]
	if p == nil {
		return
	}
	o := p.outposts[s.trackers[address]]
	if o == nil {
		return
	}
	o.leaving, o.evicted = false, false
	// Attempts that were on their way there start another executor.
	if o.running == 0 {
		s.unreserve(o)
	}
	s.loseCache(o)
	if !spilled {
		s.loseMemory(o)
	}
}

func (s *Scheduler) loseMemory(o *outpost) {
	o.crashedUnseen = !o.program.attached
	s.loseCache(o)
	s.loseOutputs(o, fmt.Sprintf("the executor on %s died", o.tracker.Address), func(st *stage) bool { return !st.Durable })
}

func (s *Scheduler) loseOutpost(o *outpost, reason string) {
	s.loseCache(o)
	s.loseOutputs(o, reason, func(*stage) bool { return true })
	s.closeOutpost(o)
}

func (s *Scheduler) closeOutpost(o *outpost) {
	s.unreserve(o)
	delete(o.program.outposts, o.tracker)
	o.tracker.outposts = remove(o.tracker.outposts, o)
}

func (s *Scheduler) loseOutputs(o *outpost, reason string, affected func(*stage) bool) {
	for _, id := range slices.Sorted(maps.Keys(o.outputs)) {
		if st := o.program.stages[id]; st != nil && affected(st) {
			s.loseTasks(st, o, o.outputs[id], reason)
			o.outputs[id] = nil
		}
	}
}

// needed reports whether a running job may yet read output that is here.
func (o *outpost) needed() bool {
	for id, tasks := range o.outputs {
		if st := o.program.stages[id]; len(tasks) > 0 && (st.wanted() || slices.ContainsFunc(st.children, (*stage).wanted)) {
			return true
		}
	}
	return false
}

// makeRoom evicts executors from trackers where p could use a slot but for lack of memory.
func (s *Scheduler) makeRoom(p *program) {
	want := p.pending
	for _, t := range s.live {
		if want <= 0 {
			return
		}
		if !t.usable() || t.admits(p) || p.policy.memoryOn(t) > t.Memory {
			continue
		}
		if slices.ContainsFunc(t.outposts, func(o *outpost) bool { return o.leaving }) {
			want -= t.Slots
		} else if o := s.victim(t, p); o != nil {
			want -= t.Slots
			o.leaving = true
			s.evictIfIdle(o)
		}
	}
}

func (s *Scheduler) victim(t *tracker, p *program) (victim *outpost) {
	for _, o := range t.outposts {
		idle := o.running == 0 && s.now.Sub(o.lastUsed) >= evictIdle
		hadTurn := s.now.Sub(o.admitted) >= evictTurn && (p.executors == 0 || o.program.executors > p.executors+1)
		if o.memory > 0 && (idle || hadTurn) && (victim == nil || o.lastUsed.Before(victim.lastUsed)) {
			victim = o
		}
	}
	return victim
}

func (s *Scheduler) evictIfIdle(o *outpost) {
	if o.leaving && !o.evicted && o.running == 0 {
		o.evicted = true
		s.order(o, Order{Action: Evict})
	}
}
