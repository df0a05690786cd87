package scheduler

import (
	"cmp"
	"slices"

	"github.com/millrace-project/millrace/internal/plan"
)

// restore rebuilds a program from its driver's ledger. Output is believed to be where the
// ledger says until a tracker or a fetch shows otherwise.
func (s *Scheduler) restore(p *program, replay Replay) {
	p.doomed, p.jobCount, p.doneCount = replay.Doomed, replay.JobCount, replay.DoneCount
	p.counters = plan.Counters{}
	p.counters.Add(replay.Counters)
	problems := map[plan.StageID]string{}
	for _, record := range replay.Stages {
		if _, err := p.define(record.Stage); err != nil {
			problems[record.Stage.ID] = err.Error()
		}
	}
	for _, record := range replay.Jobs {
		started := &plan.JobStarted{Job: record.ID, Name: record.Name}
		for _, id := range record.Stages {
			if started.Result = id; p.stages[id] != nil {
				started.Stages = append(started.Stages, p.stages[id].Info())
			}
		}
		j := p.newJob(record.ID, p.stages[started.Result])
		s.emit(p, plan.Event{JobStarted: started})
		if j.result == nil {
			s.endJob(j, plan.Failed, cmp.Or(problems[started.Result], "the job has no stages"))
		}
	}
	for _, record := range replay.Stages {
		if st := p.stages[record.Stage.ID]; st != nil {
			s.restoreStage(st, record)
		}
	}
	for _, pin := range replay.Pins {
		p.pins.put(&pin)
		if !pin.Stored {
			continue
		}
		if o := s.believedOutpost(p, pin.Tracker); o != nil && (o.memory > 0 || o.tracker.state == awaited) {
			p.addCopy(o, pin.Block, pin.Fingerprint)
			if !slices.Contains(o.trusted, pin.Block.Dataset) {
				o.trusted = append(o.trusted, pin.Block.Dataset)
			}
		}
	}
	for _, record := range replay.Stages {
		if st := p.stages[record.Stage.ID]; st != nil {
			s.collect(st)
		}
	}
	for _, j := range p.sortedJobs() {
		s.startJob(j)
	}
}

func (s *Scheduler) restoreStage(st *stage, record StageRecord) {
	p := st.program
	st.exposed, st.released, st.started = record.Exposed, record.Released && st.resultOf == nil, len(record.Tasks) > 0
	for i, r := range record.Tasks[:min(len(record.Tasks), len(st.tasks))] {
		if r.Owner == 0 {
			continue
		}
		t := &st.tasks[i]
		t.owner, t.fingerprint, t.tries = r.Owner, r.Fingerprint, 1
		if owner := p.jobs[r.Owner]; owner != nil {
			owner.tally.set(st, i, r.Counters, r.Locality)
			owner.tally.add(plan.LaunchedTasks, 1)
		}
		if st.resultOf != nil {
			st.settle(i, r.Attempt, nil)
		} else if !r.Lost {
			if o := s.believedOutpost(p, r.Tracker); o != nil && (st.Durable || !o.crashedUnseen) {
				st.settle(i, r.Attempt, o)
			}
		}
	}
}

// believedOutpost returns p's outpost at address, or nil if the tracker there is known to have none.
func (s *Scheduler) believedOutpost(p *program, address string) *outpost {
	t := s.tracker(address)
	if t.state == awaited {
		return p.outpostOn(t)
	}
	return p.outposts[t]
}
