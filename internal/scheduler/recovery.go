package scheduler

import (
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/internal/plan"
)

// loseTasks gives up the output that the listed tasks of st have at o.
func (s *Scheduler) loseTasks(st *stage, o *outpost, indexes []int32, reason string) {
	wasComplete := st.complete()
	lost := &plan.OutputLost{Stage: st.ID, Reason: reason}
	for _, index := range indexes {
		if t := &st.tasks[index]; t.at == o {
			s.unsettle(st, int(index))
			lost.Indexes = append(lost.Indexes, int(index))
		}
	}
	if len(lost.Indexes) == 0 {
		return
	}
	s.update(st.program, Update{Lost: lost})
	s.emit(st.program, plan.Event{OutputLost: lost})
	if wasComplete {
		s.replanAround(st)
	}
}

func (s *Scheduler) unsettle(st *stage, index int) {
	t := &st.tasks[index]
	t.done, t.at = false, nil
	st.done--
	st.outputs = nil
	s.requeue(st, index)
}

// fetchFailed gives up the output that a could not read. One such output does not condemn
// the others on its tracker, but a second does, so that they are all made again in one round.
func (s *Scheduler) fetchFailed(a *attempt, failure *plan.Failure) {
	fetch := failure.Fetch
	st := a.stage.program.stages[fetch.Stage]
	if st == nil || fetch.Index < 0 || fetch.Index >= len(st.tasks) {
		return
	}
	t := &st.tasks[fetch.Index]
	o := t.at
	if o == nil || t.winner != fetch.Output.Attempt {
		return
	}
	cutOff := o.tracker.state == awaited
	if reader := a.outpost.tracker; fetch.Unreachable && !cutOff {
		s.brokenLink(st.program, reader, o.tracker)
		if cutOff = o.tracker.aside; reader.aside && !cutOff {
			return // The trackers that are in use may well reach it.
		}
	}
	if o.badFetches++; o.badFetches > 1 || cutOff {
		o.badFetches = 0
		s.loseOutputs(o, failure.Message, func(other *stage) bool { return other == st || cutOff })
	} else {
		s.loseTasks(st, o, []int32{int32(fetch.Index)}, failure.Message)
	}
	// The rerun goes elsewhere if it can, in case the fault is with the host.
	t.troubled().avoid(o.tracker)
	if t.queued && st.queues != nil {
		st.queues.picky = append(st.queues.picky, int32(fetch.Index))
	}
}

// expose records that something made from st has reached the driver or a cache.
func (s *Scheduler) expose(st *stage) {
	if st.exposed {
		return
	}
	var ids []plan.StageID
	var visit func(*stage)
	visit = func(st *stage) {
		if !st.exposed {
			st.exposed = true
			if st.resultOf == nil {
				ids = append(ids, st.ID)
			}
			for _, parent := range st.parents {
				visit(parent)
			}
		}
	}
	visit(st)
	if len(ids) > 0 {
		s.update(st.program, Update{Exposed: ids})
	}
}

const determinismAdvice = "Its code is not deterministic: it may depend on the clock, unseeded random numbers or the order of a Go map. " +
	"Make it deterministic, or save the data and read it back"

// vet compares a successful attempt with earlier ones. It clears the way for it to win, or says why it may not.
func (s *Scheduler) vet(a *attempt, outcome *plan.Outcome) (objection string) {
	if objection = s.vetCache(a, outcome); objection != "" {
		return objection
	}
	st := a.stage
	if t := &st.tasks[a.Index]; st.resultOf != nil || t.owner == 0 || t.fingerprint == outcome.Fingerprint {
		return ""
	}
	changed := fmt.Sprintf("task %d of %s was run again after its output was lost, and gave different output", a.Index, st.Name)
	if st.exposed {
		objection = changed + ", but what was made from the first has already been used or cached. " + determinismAdvice
		s.doom(st.program, plan.Failed, objection)
	} else if readers := st.startedDescendants(); len(readers) > 0 {
		s.reset(readers, changed)
	}
	return objection
}

func (st *stage) startedDescendants() (found []*stage) {
	seen := map[*stage]bool{}
	for next := slices.Clone(st.children); len(next) > 0; next = next[1:] {
		if child := next[0]; !seen[child] {
			seen[child] = true
			next = append(next, child.children...)
			if child.started {
				found = append(found, child)
			}
		}
	}
	return found
}

// reset starts stages again from nothing.
func (s *Scheduler) reset(stages []*stage, reason string) {
	p := stages[0].program
	var ids []plan.StageID
	for _, st := range stages {
		ids = append(ids, st.ID)
		st.started = false
		for _, a := range st.attempts {
			s.kill(a, plan.Killed, "its input has changed")
		}
		lost := &plan.OutputLost{Stage: st.ID, Reason: reason}
		for i := range st.tasks {
			t := &st.tasks[i]
			if t.at != nil {
				s.order(t.at, Order{Action: Discard, Stage: st.ID, Attempt: t.winner})
			}
			if t.done {
				s.unsettle(st, i)
				lost.Indexes = append(lost.Indexes, i)
			}
			if owner := p.jobs[t.owner]; owner != nil {
				owner.tally.set(st, i, nil, "")
			}
			t.owner = 0
		}
		if len(lost.Indexes) > 0 {
			s.emit(p, plan.Event{OutputLost: lost})
		}
	}
	s.update(p, Update{Reset: ids})
	s.notify(p, reason+", so the stages that read it start again")
	for _, j := range p.sortedJobs() {
		s.replan(j)
	}
}
