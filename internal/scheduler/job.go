package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

// StopWait bounds how long the end of a job is held back for its killed attempts to stop.
const StopWait = 2 * time.Second

type job struct {
	id      plan.JobID
	program *program
	result  *stage
	wants   []*stage // The incomplete stages between it and complete ones.
	running int
	tally   tally

	// end is set when its fate is known, and reported once its attempts have stopped.
	end      *plan.JobEnded
	deadline time.Time
}

func byID(a, b *job) int { return cmp.Compare(a.id, b.id) }

// Submit defines a job's stages and starts it.
func (s *Scheduler) Submit(programID string, spec *plan.Job) {
	p := s.programs[programID]
	if p == nil || !p.attached || p.jobs[spec.ID] != nil {
		return
	}
	p.jobCount++
	started := &plan.JobStarted{Job: spec.ID, Name: spec.Name}
	problem := ""
	if len(spec.Stages) == 0 {
		problem = "the job has no stages"
	}
	var last *stage
	for _, def := range spec.Stages {
		var err error
		if last, err = p.define(def); err != nil {
			problem = err.Error()
			break
		}
		started.Result, started.Stages = def.ID, append(started.Stages, def.Info())
	}
	j := p.newJob(spec.ID, last)
	s.emit(p, plan.Event{JobStarted: started})
	if problem != "" {
		s.endJob(j, plan.Failed, problem)
		return
	}
	s.startJob(j)
}

func (p *program) newJob(id plan.JobID, result *stage) *job {
	j := &job{id: id, program: p, result: result}
	p.jobs[id] = j
	if result != nil {
		result.resultOf = j
	}
	return j
}

func (s *Scheduler) startJob(j *job) {
	if doomed := j.program.doomed; doomed != "" {
		s.endJob(j, plan.Failed, doomed)
		return
	}
	s.replan(j)
}

// Cancel kills a job. The stages it defined stay, with what they have finished.
func (s *Scheduler) Cancel(programID string, id plan.JobID) {
	if p := s.programs[programID]; p != nil && p.jobs[id] != nil {
		s.endJob(p.jobs[id], plan.Killed, "the job was cancelled")
	}
}

// replan works out which stages j waits for. It looks no further back than complete stages,
// so a long lineage costs nothing.
func (s *Scheduler) replan(j *job) {
	if j.end != nil {
		return
	}
	if j.result.complete() {
		s.expose(j.result)
		s.endJob(j, plan.Succeeded, "")
		return
	}
	var wants []*stage
	seen := map[*stage]bool{}
	var visit func(*stage)
	visit = func(st *stage) {
		if !st.complete() && !seen[st] {
			seen[st] = true
			for _, parent := range st.parents {
				visit(parent)
			}
			wants = append(wants, st)
		}
	}
	visit(j.result)

	for _, st := range j.wants {
		if !seen[st] {
			s.leaveStage(j, st)
		}
	}
	j.wants = wants
	for _, st := range wants {
		if i, found := slices.BinarySearchFunc(st.jobs, j, byID); !found {
			st.jobs, st.jobIDs = slices.Insert(st.jobs, i, j), nil
		}
		s.gate(st)
	}
}

// leaveStage says that j no longer waits for st. Its attempts there pass to another job, or are killed.
func (s *Scheduler) leaveStage(j *job, st *stage) {
	st.jobs, st.jobIDs = remove(st.jobs, j), nil
	for _, a := range st.attempts {
		if !st.wanted() {
			s.kill(a, plan.Killed, "no job needs it any more")
		} else if a.job == j && a.verdict == "" {
			j.running--
			a.job = st.jobs[0]
			a.job.running++
		}
	}
	if !st.wanted() && st.announced {
		state := plan.Killed
		if st.complete() {
			state = plan.Succeeded
		} else if j.end != nil && j.end.State == plan.Failed {
			state = plan.Failed
		}
		st.announced = false
		s.emit(j.program, plan.Event{StageEnded: &plan.StageEnded{Job: j.id, Stage: st.ID, State: state}})
	}
	s.gate(st)
}

// failStage fails every job that waits for st.
func (s *Scheduler) failStage(st *stage, index int, format string, args ...any) {
	task := fmt.Sprintf("task %d of %s", index, st.Name)
	if input := st.Tasks[index].Input; input != "" {
		task += " (" + input + ")"
	}
	for _, j := range slices.Clone(st.jobs) {
		s.endJob(j, plan.Failed, task+" "+fmt.Sprintf(format, args...))
	}
}

func (s *Scheduler) endJob(j *job, state plan.State, reason string) {
	if j.end != nil {
		return
	}
	j.end = &plan.JobEnded{Job: j.id, State: state, Error: reason}
	for _, st := range j.wants {
		s.leaveStage(j, st)
	}
	j.wants = nil
	if j.running == 0 {
		s.reportJob(j)
		return
	}
	j.deadline = s.now.Add(StopWait)
	s.finishing = append(s.finishing, j)
}

func (s *Scheduler) reportJob(j *job) {
	p := j.program
	if p.jobs[j.id] != j {
		return
	}
	delete(p.jobs, j.id)
	s.finishing = remove(s.finishing, j)
	j.end.Counters = j.tally.totals()
	p.counters.Add(j.end.Counters)
	s.emit(p, plan.Event{JobEnded: j.end})
	s.update(p, Update{Ended: j.end})
	// Only now, or a ledger could hold the job without the stages that it reads.
	if j.result != nil {
		j.result.released = true
		s.collect(j.result)
	}
}

func (s *Scheduler) checkFinishing() {
	for len(s.finishing) > 0 && !s.now.Before(s.finishing[0].deadline) {
		s.reportJob(s.finishing[0])
	}
}
