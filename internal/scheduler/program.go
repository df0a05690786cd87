package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

// A program is known from when a driver attaches it, or a tracker holds its files, until End.
type program struct {
	id       string
	attached bool
	policy   Policy

	stages   map[plan.StageID]*stage
	jobs     map[plan.JobID]*job
	runnable []*stage // Wanted, with every parent complete. Oldest first.
	pins     pins
	copies   map[plan.DatasetID]map[int][]cachedCopy
	doomed   string

	outposts  map[*tracker]*outpost
	executors int
	attempts  int
	// orphans counts attempts from before the last Attach. Nothing starts until they have
	// stopped, because their tasks may have side effects.
	orphans    int
	load       int    // The weight of its attempts.
	lastLaunch uint64 // Breaks ties between equal loads.
	pending    int    // Queued tasks in runnable stages.

	jobCount, doneCount int
	counters            plan.Counters // Of the jobs that have ended.
	stalledSince        time.Time
	waiting             string
}

func (s *Scheduler) program(id string) *program {
	p := s.programs[id]
	if p == nil {
		p = &program{id: id, outposts: map[*tracker]*outpost{}, counters: plan.Counters{}}
		s.programs[id] = p
	}
	return p
}

// Attach starts to serve a driver, from the state in replay, in place of any earlier driver of the program.
func (s *Scheduler) Attach(id string, policy Policy, replay Replay) {
	s.Detach(id)
	p := s.program(id)
	p.attached, p.policy = true, policy
	p.stages, p.jobs = map[plan.StageID]*stage{}, map[plan.JobID]*job{}
	p.pins, p.copies = pins{}, map[plan.DatasetID]map[int][]cachedCopy{}
	s.attached = append(s.attached, p)
	for _, o := range p.outposts {
		o.suspect, o.trusted = true, nil
		o.generation++
	}
	s.restore(p, replay)
	for _, o := range p.outposts {
		o.crashedUnseen = false
	}
}

// Detach stops a program whose driver is out of reach, and forgets all that the driver can
// replay. Its executors and files stay.
func (s *Scheduler) Detach(id string) {
	p := s.programs[id]
	if p == nil || !p.attached {
		return
	}
	p.attached = false
	s.attached = remove(s.attached, p)
	s.finishing = slices.DeleteFunc(s.finishing, func(j *job) bool { return j.program == p })
	for _, a := range s.running {
		if a.outpost.program == p && !a.orphan {
			s.kill(a, plan.Killed, "its driver has gone")
			a.orphan = true
			p.orphans++
		}
	}
	for _, o := range p.outposts {
		clear(o.outputs)
	}
	p.stages, p.jobs, p.runnable, p.pins, p.copies, p.pending = nil, nil, nil, nil, nil, 0
}

// End forgets a program, and has its executors and files removed.
func (s *Scheduler) End(id string) {
	p := s.programs[id]
	if p == nil {
		return
	}
	for _, j := range p.sortedJobs() {
		s.endJob(j, plan.Killed, "the program has ended")
		s.reportJob(j)
	}
	s.Detach(id)
	for _, o := range p.sortedOutposts() {
		s.order(o, Order{Action: Drop})
		for _, a := range slices.Clone(o.tracker.attempts) {
			if a.outpost == o {
				s.retire(a, plan.Killed, "", nil)
			}
		}
		s.closeOutpost(o)
	}
	delete(s.programs, id)
}

// Release forgets cached datasets, and each named stage once no other stage reads it.
func (s *Scheduler) Release(id string, release plan.Release) {
	p := s.programs[id]
	if p == nil || !p.attached {
		return
	}
	for _, id := range release.Stages {
		if st := p.stages[id]; st != nil && st.resultOf == nil {
			st.released = true
			s.collect(st)
		}
	}
	if len(release.Datasets) == 0 {
		return
	}
	for _, dataset := range release.Datasets {
		delete(p.pins, dataset)
		delete(p.copies, dataset)
	}
	for _, o := range p.sortedOutposts() {
		s.order(o, Order{Action: Forget, Release: plan.Release{Datasets: release.Datasets}})
	}
}

// Kill ends every job of a program, now and later.
func (s *Scheduler) Kill(id, reason string) {
	if p := s.programs[id]; p != nil && p.attached {
		s.doom(p, plan.Killed, reason)
	}
}

func (s *Scheduler) doom(p *program, state plan.State, reason string) {
	p.doomed = reason
	s.update(p, Update{Doomed: reason})
	for _, j := range p.sortedJobs() {
		s.endJob(j, state, reason)
	}
}

func (p *program) sortedJobs() []*job {
	return slices.SortedFunc(maps.Values(p.jobs), byID)
}

func (p *program) sortedOutposts() []*outpost {
	return slices.SortedFunc(maps.Values(p.outposts), func(a, b *outpost) int { return cmp.Compare(a.tracker.Address, b.tracker.Address) })
}
