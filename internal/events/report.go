package events

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

// A Summary is a program's line in a listing.
type Summary struct {
	ID, Name, User string
	Local          bool
	// State is Lost if its recording stopped before it ended.
	State   plan.State
	Error   string `json:",omitempty"`
	Started time.Time
	Seconds float64
}

// A Report is all that a program's page shows, but for the timeline and the list of attempts.
type Report struct {
	Summary
	Host     string
	Command  []string
	Settings map[string]string
	Capacity plan.Capacity
	Jobs     int
	Findings []Finding
	// Failures are the last failed attempts, newest first.
	Failures []Attempt
	Notices  []Notice
	// Stages are the last ones, oldest first. EarlierStages counts those left out.
	Stages        []StageReport
	EarlierStages int
	Counters      plan.Counters
}

// A Notice is something that the engine had to say about the program.
type Notice struct {
	Time    time.Time
	Message string
}

// A StageReport describes a stage. Its figures count each task once.
type StageReport struct {
	plan.StageInfo
	Job plan.JobID
	// State is empty if the stage has not started.
	State                 plan.State
	Seconds               float64
	Done, Running, Failed int
	// Progress, from 0 to 1, includes what running tasks have read.
	Progress float64
	// TaskSeconds is the sum of the tasks' times, and Durations and Sizes their spread.
	TaskSeconds      float64
	Durations, Sizes Quantiles
	Locality         map[plan.Locality]int
	// CachedBytes is the size of the cached partitions that it made or read.
	CachedBytes int64
	Counters    plan.Counters
}

// Quantiles describe a spread of values.
type Quantiles struct{ Min, P25, Median, P75, P95, Max float64 }

func quantiles(values []float64) Quantiles {
	if len(values) == 0 {
		return Quantiles{}
	}
	slices.Sort(values)
	at := func(percent int) float64 { return values[((len(values)-1)*percent+50)/100] }
	return Quantiles{at(0), at(25), at(50), at(75), at(95), at(100)}
}

// Summary describes the program in a line.
func (p *Program) Summary() Summary {
	s := Summary{
		ID: p.id, Name: p.start.Name, User: p.start.User, Local: p.start.Local,
		State: plan.Running, Started: p.started, Seconds: elapsed(p.started, time.Time{}, p.now()).Seconds(),
	}
	if p.end != nil {
		s.State, s.Error = p.end.State, p.end.Error
	} else if p.abandoned {
		s.State, s.Error = plan.Lost, "The record stops here: the process that kept it was killed, or its disk failed."
	}
	return s
}

// Report describes the program, with at most the given number of stages.
func (p *Program) Report(stages int) Report {
	const mostFailures = 5
	shown := p.stages[max(0, len(p.stages)-stages):]
	r := Report{
		Summary: p.Summary(), Host: p.start.Host, Command: p.start.Command, Settings: p.start.Settings, Capacity: p.start.Capacity,
		Jobs: p.jobs, Findings: p.Findings(), Failures: p.Failures(mostFailures), Notices: slices.Clone(p.notices),
		Stages: make([]StageReport, len(shown)), EarlierStages: p.forgottenStages + len(p.stages) - len(shown), Counters: maps.Clone(p.counters),
	}
	for i, s := range shown {
		r.Stages[i] = p.describeStage(s)
	}
	for _, s := range p.stages {
		if p.openJobs[s.job] {
			r.Counters.Add(s.figures().Counters)
		}
	}
	if p.end != nil && p.end.Counters != nil {
		r.Counters = p.end.Counters
	}
	return r
}

// describeStage adds what changes with the clock to a stage's figures.
func (p *Program) describeStage(s *stage) StageReport {
	r := *s.figures()
	r.State, r.Seconds = p.settled(s.state), elapsed(s.started, s.ended, p.now()).Seconds()
	parts := map[int]float64{}
	for _, a := range p.running {
		if a.Stage == s.ID && r.State == plan.Running {
			r.Running++
			parts[a.Index] = max(parts[a.Index], a.fraction())
		}
	}
	done := float64(s.done)
	for _, part := range parts {
		done += part
	}
	if r.Progress = min(1, done/float64(max(1, s.Tasks))); r.State == plan.Succeeded {
		r.Progress = 1
	}
	return r
}

func (a *attempt) fraction() float64 {
	if a.Size <= 0 {
		return 0
	}
	return min(1, float64(a.read)/float64(a.Size))
}

func (s *stage) figures() *StageReport {
	if s.report != nil {
		return s.report
	}
	winners := s.winners()
	r := &StageReport{StageInfo: s.StageInfo, Job: s.job, Done: s.done, Locality: map[plan.Locality]int{}, Counters: s.sum(winners)}
	durations, sizes := make([]float64, len(winners)), make([]float64, len(winners))
	size, cached := s.inputSize(), map[plan.BlockID]bool{}
	for i, a := range winners {
		durations[i], sizes[i] = a.took(a.ended).Seconds(), float64(size(a))
		if r.TaskSeconds += durations[i]; a.Locality != "" {
			r.Locality[a.Locality]++
		}
		for _, block := range a.Cached {
			if !cached[block.ID] {
				cached[block.ID] = true
				r.CachedBytes += block.Size
			}
		}
	}
	for _, a := range s.attempts {
		if a.state == plan.Failed {
			r.Failed++
		}
	}
	r.Durations, r.Sizes = quantiles(durations), quantiles(sizes)
	s.report = r
	return r
}

// inputSize returns a function that gives the bytes of a task's split and shuffle input.
func (s *stage) inputSize() func(*attempt) int64 {
	shuffled := s.column(plan.ReduceShuffleBytes)
	return func(a *attempt) int64 { return a.Size + shuffled(a) }
}

// An Attempt describes one run of a task.
type Attempt struct {
	plan.AttemptInfo
	ID, StageName string
	State         plan.State
	Started       time.Time
	Seconds       float64
	// Bytes is the size of its input, and Progress the share of it that a running attempt has read.
	Bytes    int64
	Progress float64
	Status   string `json:",omitempty"`
	Error    string `json:",omitempty"`
	// The rest is left out of lists. Log is a tail, and Rerun a shell command.
	Stack, Log, Rerun string        `json:",omitempty"`
	Counters          plan.Counters `json:",omitempty"`
}

func (p *Program) describeAttempt(a *attempt, inFull bool) Attempt {
	s := p.stageByID[a.Stage]
	d := Attempt{
		AttemptInfo: a.AttemptInfo, ID: a.Attempt.String(), StageName: s.Name, State: p.settled(a.state), Started: a.started,
		Seconds: a.took(p.now()).Seconds(), Bytes: s.inputSize()(a), Progress: a.fraction(), Status: a.status, Error: a.Error,
	}
	if inFull {
		d.Stack, d.Log, d.Counters = a.Stack, a.Log, s.sum([]*attempt{a})
		if a.state == plan.Failed {
			d.Rerun = rerunCommand(p.start, a.Stage, a.Index)
		}
	}
	return d
}

// Attempt describes the attempt with this id in full.
func (p *Program) Attempt(id plan.AttemptID) (Attempt, bool) {
	for _, s := range p.stages {
		if i := slices.IndexFunc(s.attempts, func(a *attempt) bool { return a.Attempt == id }); i >= 0 {
			return p.describeAttempt(s.attempts[i], true), true
		}
	}
	return Attempt{}, false
}

// Failures describes in full the last failed attempt of each of the last tasks that had one.
func (p *Program) Failures(most int) []Attempt {
	failed := p.selectAttempts(Query{State: plan.Failed})
	slices.SortStableFunc(failed, func(a, b *attempt) int { return b.ended.Compare(a.ended) })
	var last []Attempt
	for _, a := range failed {
		if len(last) < most && !slices.ContainsFunc(last, func(b Attempt) bool { return b.Stage == a.Stage && b.Index == a.Index }) {
			last = append(last, p.describeAttempt(a, true))
		}
	}
	return last
}

// A Query selects attempts. Zero fields select all.
type Query struct {
	Stage plan.StageID
	State plan.State
	// Order is "slowest", "largest", or empty for the order of tasks.
	Order         string
	Offset, Limit int
}

func (p *Program) selectAttempts(q Query) (selected []*attempt) {
	for _, s := range p.stages {
		if q.Stage != 0 && q.Stage != s.ID {
			continue
		}
		for _, a := range s.attempts {
			if q.State == "" || q.State == p.settled(a.state) {
				selected = append(selected, a)
			}
		}
	}
	return selected
}

// Attempts returns one page of the attempts that q selects, and how many there are in all.
func (p *Program) Attempts(q Query) (page []Attempt, total int) {
	type ranked struct {
		rank int64
		*attempt
	}
	now, sizes := p.now(), map[plan.StageID]func(*attempt) int64{}
	for _, s := range p.stages {
		sizes[s.ID] = s.inputSize()
	}
	selected := p.selectAttempts(q)
	all := make([]ranked, len(selected))
	for i, a := range selected {
		switch all[i].attempt = a; q.Order {
		case "slowest":
			all[i].rank = -int64(a.took(now))
		case "largest":
			all[i].rank = -sizes[a.Stage](a)
		}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Index, b.Index), cmp.Compare(a.Try, b.Try))
	})
	page, all = []Attempt{}, all[min(max(q.Offset, 0), len(all)):]
	for _, a := range all[:min(max(q.Limit, 0), len(all))] {
		page = append(page, p.describeAttempt(a.attempt, false))
	}
	return page, len(selected)
}

// FatalFailure returns the failed attempt that ended the program's last failed stage.
func (p *Program) FatalFailure() (Attempt, bool) {
	for _, s := range slices.Backward(p.stages) {
		if s.state == plan.Succeeded {
			continue
		}
		if failed := p.selectAttempts(Query{Stage: s.ID, State: plan.Failed}); len(failed) > 0 {
			return p.describeAttempt(slices.MaxFunc(failed, func(a, b *attempt) int { return a.ended.Compare(b.ended) }), true), true
		}
	}
	return Attempt{}, false
}
