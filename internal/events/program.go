package events

import (
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

// A program that runs for months must not grow for ever, so its oldest stages are forgotten.
const (
	maxStages   = 2000
	maxAttempts = 500_000
	maxNotices  = 50
	// maxLogBytes bounds the logs that are kept of attempts that did not fail.
	maxLogBytes = 64 << 20
)

// A Program is what its events so far say about a program.
type Program struct {
	id             string
	start          plan.ProgramStarted
	end            *plan.ProgramEnded
	started, heard time.Time // of the first and the last event
	// abandoned says that nobody is recording the program now.
	abandoned bool

	jobs      int
	openJobs  map[plan.JobID]bool
	counters  plan.Counters // of jobs that have ended
	stages    []*stage      // in the order they were defined
	stageByID map[plan.StageID]*stage
	running   map[plan.AttemptID]*attempt
	notices   []Notice

	attempts, logBytes, forgottenStages int
}

type stage struct {
	plan.StageInfo
	job            plan.JobID
	state          plan.State // empty until it starts
	started, ended time.Time
	done           int
	attempts       []*attempt
	counters       table[plan.Counter]
	report         *StageReport // nil after any change
}

type attempt struct {
	plan.AttemptInfo
	state          plan.State
	started, ended time.Time
	read           int64
	status         string
	counts         []int64 // by the stage's table
	*extra                 // never nil
}

var noExtra = &extra{}

// NewProgram returns a program of which nothing is known yet.
func NewProgram(id string) *Program {
	return &Program{
		id: id, openJobs: map[plan.JobID]bool{}, counters: plan.Counters{},
		stageByID: map[plan.StageID]*stage{}, running: map[plan.AttemptID]*attempt{},
	}
}

// Apply takes the program's next event.
func (p *Program) Apply(e plan.Event) {
	switch {
	case e.AttemptEnded != nil:
		p.endAttempt(e.Time, e.AttemptEnded)
	case e.AttemptStarted != nil:
		if a := p.addAttempt(e.AttemptStarted.AttemptInfo, e.Time); a != nil {
			p.running[a.Attempt] = a
		}
	case e.AttemptProgress != nil:
		if a := p.running[e.AttemptProgress.Attempt]; a != nil {
			a.read, a.status = e.AttemptProgress.Bytes, e.AttemptProgress.Status
		}
	case e.ProgramStarted != nil:
		if p.started.IsZero() {
			p.start, p.started = *e.ProgramStarted, e.Time
		} else {
			p.stopAttempts(p.heard, plan.Lost, "the jobtracker restarted")
			p.notice(e.Time, "The jobtracker restarted, and the program carried on.")
		}
	case e.ProgramEnded != nil:
		p.end = e.ProgramEnded
		p.stopAttempts(e.Time, plan.Killed, "the program ended")
	case e.JobStarted != nil:
		p.startJob(e.JobStarted)
	case e.JobEnded != nil:
		delete(p.openJobs, e.JobEnded.Job)
		p.counters.Add(e.JobEnded.Counters)
	case e.StageStarted != nil:
		p.startStage(e.Time, e.StageStarted)
	case e.StageEnded != nil:
		if s := p.changeStage(e.StageEnded.Stage); s != nil {
			s.state, s.ended = e.StageEnded.State, e.Time
		}
	case e.OutputLost != nil:
		if s := p.changeStage(e.OutputLost.Stage); s != nil {
			s.done = max(0, s.done-len(e.OutputLost.Indexes))
			p.notice(e.Time, "Output of "+s.Name+" was lost: "+e.OutputLost.Reason)
		}
	case e.Notice != nil:
		p.notice(e.Time, e.Notice.Message)
	}
	p.heard = e.Time
}

func (p *Program) notice(at time.Time, message string) {
	p.notices = append(p.notices[max(0, len(p.notices)-maxNotices+1):], Notice{at, message})
}

func (p *Program) changeStage(id plan.StageID) *stage {
	s := p.stageByID[id]
	if s != nil {
		s.report = nil
	}
	return s
}

func (p *Program) startJob(job *plan.JobStarted) {
	if !p.openJobs[job.Job] {
		p.openJobs[job.Job] = true
		p.jobs++
	}
	for _, info := range job.Stages {
		p.define(job.Job, info)
	}
}

func (p *Program) define(job plan.JobID, info plan.StageInfo) *stage {
	if s := p.changeStage(info.ID); s != nil {
		return s
	}
	for len(p.stages) > 1 && (len(p.stages) >= maxStages || p.attempts > maxAttempts) {
		i := slices.IndexFunc(p.stages, func(s *stage) bool { return s.state != plan.Running && !p.openJobs[s.job] })
		if i < 0 {
			break
		}
		for _, a := range p.stages[i].attempts {
			p.logBytes -= len(a.Log)
		}
		p.attempts -= len(p.stages[i].attempts)
		p.forgottenStages++
		delete(p.stageByID, p.stages[i].ID)
		p.stages = slices.Delete(p.stages, i, i+1)
	}
	s := &stage{StageInfo: info, job: job}
	p.stages, p.stageByID[info.ID] = append(p.stages, s), s
	return s
}

func (p *Program) startStage(at time.Time, e *plan.StageStarted) {
	s := p.define(e.Job, plan.StageInfo{ID: e.Stage, Name: e.Name, Tasks: e.Tasks})
	if s.state, s.done, s.ended = plan.Running, e.Done, (time.Time{}); s.started.IsZero() {
		s.started = at
	}
}

func (p *Program) addAttempt(info plan.AttemptInfo, started time.Time) *attempt {
	s := p.changeStage(info.Stage)
	if s == nil {
		return nil
	}
	a := &attempt{AttemptInfo: info, state: plan.Running, started: started, extra: noExtra}
	s.attempts = append(s.attempts, a)
	p.attempts++
	return a
}

func (p *Program) endAttempt(at time.Time, e *plan.AttemptEnded) {
	s, a := p.changeStage(e.Stage), p.running[e.Attempt]
	delete(p.running, e.Attempt)
	if s == nil {
		return
	} else if a == nil {
		a = p.addAttempt(e.AttemptInfo, e.Started)
	}
	a.state, a.ended = e.State, at
	if x := extraOf(e); x != nil {
		if a.extra = x; e.State != plan.Failed && p.logBytes > maxLogBytes {
			x.Log = ""
		}
		p.logBytes += len(x.Log)
	}
	a.counts = make([]int64, len(s.counters.values), max(len(s.counters.values), len(e.Counters)))
	for counter, n := range e.Counters {
		if i := s.counters.add(counter); i < len(a.counts) {
			a.counts[i] = n
		} else {
			a.counts = append(a.counts, n)
		}
	}
	if e.State == plan.Succeeded {
		s.done = min(s.done+1, s.Tasks)
	}
}

func (p *Program) stopAttempts(at time.Time, state plan.State, why string) {
	for _, a := range p.running {
		a.state, a.ended, a.extra = state, at, &extra{Error: why}
		p.changeStage(a.Stage)
	}
	clear(p.running)
}

// now is the time up to which running things have run.
func (p *Program) now() time.Time {
	if p.end != nil || p.abandoned {
		return p.heard
	}
	return time.Now()
}

// settled gives the state of a stage or attempt, none of which outlives its program.
func (p *Program) settled(state plan.State) plan.State {
	if state == plan.Running && (p.end != nil || p.abandoned) {
		return plan.Lost
	}
	return state
}

func elapsed(started, ended, now time.Time) time.Duration {
	if started.IsZero() {
		return 0
	} else if ended.IsZero() {
		ended = now
	}
	return max(0, ended.Sub(started))
}

func (a *attempt) took(now time.Time) time.Duration { return elapsed(a.started, a.ended, now) }

// column returns a function that reads one counter of the stage's attempts.
func (s *stage) column(counter plan.Counter) func(*attempt) int64 {
	i, known := s.counters.index[counter]
	return func(a *attempt) int64 {
		if !known || i >= len(a.counts) {
			return 0
		}
		return a.counts[i]
	}
}

// winners returns the last successful attempt of each task, so that each task counts once.
func (s *stage) winners() []*attempt {
	seen := make(map[int]bool, len(s.attempts))
	winners := make([]*attempt, 0, len(s.attempts))
	for _, a := range slices.Backward(s.attempts) {
		if a.state == plan.Succeeded && !seen[a.Index] {
			seen[a.Index] = true
			winners = append(winners, a)
		}
	}
	return winners
}

func (s *stage) sum(attempts []*attempt) plan.Counters {
	sums := make([]int64, len(s.counters.values))
	for _, a := range attempts {
		for i, n := range a.counts {
			sums[i] += n
		}
	}
	counters := plan.Counters{}
	for i, n := range sums {
		if n != 0 {
			counters[s.counters.values[i]] = n
		}
	}
	return counters
}
