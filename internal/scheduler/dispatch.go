package scheduler

import (
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

const (
	// slotWeight is the weight of an attempt that has a slot to itself. Very short ones weigh
	// less, so that about pipelineTime of them queue at each slot.
	slotWeight   = 128
	pipelineTime = 10 * time.Millisecond
	// QueueLimit is how long an executor lets an attempt queue before it declines it.
	QueueLimit = 200 * time.Millisecond
)

func (s *Scheduler) planOffer(t *tracker) {
	if t.free != nil && !t.offered {
		t.offered = true
		s.offers = append(s.offers, t)
	}
}

// dispatch offers work to the trackers whose room has changed or that new tasks prefer, and
// then, if there are new tasks, to all with room. Each takes one task a round, to spread them.
func (s *Scheduler) dispatch() {
	s.makeOffers()
	if s.offerAll {
		s.offerAll = false
		for e, n := s.free.Front(), s.free.Len(); n > 0 && slices.ContainsFunc(s.attached, (*program).hungry); n-- {
			t := e.Value.(*tracker)
			e = e.Next()
			s.offer(t)
		}
		s.makeOffers()
	}
}

func (s *Scheduler) makeOffers() {
	// A tracker that takes a task and still has room joins the end of the list again.
	for i := 0; i < len(s.offers); i++ {
		t := s.offers[i]
		t.offered = false
		s.offer(t)
	}
	clear(s.offers)
	s.offers = s.offers[:0]
}

func (p *program) hungry() bool { return p.pending > 0 && p.orphans == 0 }

// offer gives t one task, from the program that has the least running and can use it.
func (s *Scheduler) offer(t *tracker) {
	if t.free == nil {
		return
	}
	takers := s.takers[:0]
	for _, p := range s.attached {
		if p.hungry() {
			takers = append(takers, p)
		}
	}
	s.takers = takers
	defer clear(takers)
	for len(takers) > 0 {
		first := 0
		for i, p := range takers {
			if q := takers[first]; p.load < q.load || p.load == q.load && p.lastLaunch < q.lastLaunch {
				first = i
			}
		}
		if p := takers[first]; t.admits(p) {
			for _, st := range p.runnable {
				if index, ok := s.pick(st, t); ok {
					s.launch(st, index, t, false)
					return
				}
			}
		}
		takers = slices.Delete(takers, first, first+1)
	}
}

// weight is the share of a slot that the next attempt of st gets.
func (s *Scheduler) weight(st *stage) int {
	if !s.config.Pipeline || st.MaxRunning > 0 || st.pace.count < s.slots || st.pace.recent >= pipelineTime/2 {
		return slotWeight
	}
	return 1 + int(st.pace.recent*slotWeight/pipelineTime)
}

func (s *Scheduler) launch(st *stage, index int, t *tracker, speculative bool) {
	p, task, spec := st.program, &st.tasks[index], &st.Tasks[index]
	o := p.outpostOn(t)
	if o.memory == 0 {
		s.reserve(o, p.policy.memoryOn(t))
	}
	s.lastSeq++
	a := &attempt{
		stage: st, job: st.jobs[0], outpost: o, sibling: task.attempt,
		weight: s.weight(st), started: s.now, moved: s.now, place: len(s.running), stagePlace: len(st.attempts),
	}
	a.AttemptInfo = plan.AttemptInfo{
		Attempt: plan.AttemptID{Epoch: s.config.Epoch, Seq: s.lastSeq},
		Job:     a.job.id, Stage: st.ID, Index: index, Try: int(task.tries),
		Host: t.Host, Tracker: t.Address, Locality: s.locality(st, index, t), Speculative: speculative,
		Input: spec.Input, Size: spec.Size,
	}
	task.attempt = a
	task.tries++
	s.requeue(st, index)
	s.attempts[a.Attempt] = a
	s.running = append(s.running, a)
	st.attempts = append(st.attempts, a)
	t.attempts = append(t.attempts, a)
	st.visit(o)
	o.running++
	a.job.running++
	a.job.tally.add(plan.LaunchedTasks, 1)
	p.attempts++
	p.lastLaunch = s.lastSeq
	s.addLoad(a, a.weight)
	if t.free != nil {
		s.free.MoveToBack(t.free)
	}

	s.guardCache(st, spec, o)
	s.gatherInputs(st)
	s.order(o, Order{
		Action: Launch, Attempt: a.Attempt, Stage: st.ID, InputsVersion: st.inputsVersion, Memory: o.memory,
		Assignment: &plan.Assignment{Attempt: a.Attempt, Job: a.Job, Stage: st.Stage, Index: index, Task: *spec, Try: a.Try, Inputs: st.inputs},
	})
	s.emit(p, plan.Event{AttemptStarted: &plan.AttemptStarted{AttemptInfo: a.AttemptInfo}})
}

func (s *Scheduler) addLoad(a *attempt, weight int) {
	a.outpost.program.load += weight
	a.outpost.tracker.load += weight
	s.roomChanged(a.outpost.tracker)
}
