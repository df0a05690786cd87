package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/millrace-project/millrace/internal/plan"
)

// A Replay is all that a scheduler needs to take up a program where another left off.
type Replay struct {
	// Stages are in the order of their definition, so parents come first.
	Stages []StageRecord
	Jobs   []JobRecord
	Pins   []Pin
	Doomed string
	// JobCount, DoneCount and Counters sum up the past, for status reports.
	JobCount, DoneCount int
	Counters            plan.Counters
}

// A StageRecord is a stage and what has become of it.
type StageRecord struct {
	Stage *plan.Stage
	// Tasks is empty until one has won.
	Tasks             []TaskRecord
	Exposed, Released bool

	order int
}

// A TaskRecord describes a task's last winner. Owner is 0 if there has been none.
type TaskRecord struct {
	Owner       plan.JobID
	Attempt     plan.AttemptID
	Tracker     string
	Fingerprint uint64
	Lost        bool
	// Counters and Locality are kept only while the owner runs.
	Counters plan.Counters
	Locality plan.Locality
}

// A JobRecord is a job that has not ended.
type JobRecord struct {
	ID   plan.JobID
	Name string
	// Stages are those it defined, its result stage last.
	Stages []plan.StageID

	counted map[*StageRecord]bool // The stages in which it owns tasks.
}

// A Ledger is a driver's copy of its program's state. The zero value is empty.
type Ledger struct {
	stages  map[plan.StageID]*StageRecord
	jobs    map[plan.JobID]*JobRecord
	pins    pins
	defined int
	past    Replay
}

// Submit records a job that the driver submits.
func (l *Ledger) Submit(job *plan.Job) {
	if l.stages == nil {
		l.stages, l.jobs, l.pins = map[plan.StageID]*StageRecord{}, map[plan.JobID]*JobRecord{}, pins{}
		l.past.Counters = plan.Counters{}
	}
	record := &JobRecord{ID: job.ID, Name: job.Name, counted: map[*StageRecord]bool{}}
	for _, st := range job.Stages {
		if l.stages[st.ID] == nil {
			l.defined++
			l.stages[st.ID] = &StageRecord{Stage: st, order: l.defined}
			record.Stages = append(record.Stages, st.ID)
		}
	}
	l.jobs[job.ID] = record
	l.past.JobCount++
}

// EndJob records that the driver no longer waits for a job.
func (l *Ledger) EndJob(id plan.JobID) {
	job := l.jobs[id]
	if job == nil {
		return
	}
	delete(l.jobs, id)
	if n := len(job.Stages); n > 0 {
		delete(l.stages, job.Stages[n-1])
	}
	for st := range job.counted {
		for i := range st.Tasks {
			if t := &st.Tasks[i]; t.Owner == id {
				t.Counters, t.Locality = nil, ""
			}
		}
	}
}

// Release records what the driver releases.
func (l *Ledger) Release(release plan.Release) {
	for _, id := range release.Stages {
		if st := l.stages[id]; st != nil {
			st.Released = true
		}
	}
	for _, dataset := range release.Datasets {
		delete(l.pins, dataset)
	}
}

// Apply records an update. The driver must do so before it acts on it.
func (l *Ledger) Apply(update Update) {
	each := func(ids []plan.StageID, change func(*StageRecord)) {
		for _, id := range ids {
			if st := l.stages[id]; st != nil {
				change(st)
			}
		}
	}
	each(update.Reset, func(st *StageRecord) { st.Tasks = nil })
	each(update.Exposed, func(st *StageRecord) { st.Exposed = true })
	each(update.Forgotten, func(st *StageRecord) { delete(l.stages, st.Stage.ID) })
	l.past.Doomed = cmp.Or(l.past.Doomed, update.Doomed)
	if won := update.Won; won != nil {
		each([]plan.StageID{won.Stage}, func(st *StageRecord) { l.recordWin(st, won) })
	}
	if lost := update.Lost; lost != nil {
		each([]plan.StageID{lost.Stage}, func(st *StageRecord) {
			for _, index := range lost.Indexes {
				st.Tasks[index].Lost = true
			}
		})
	}
	if ended := update.Ended; ended != nil {
		l.past.Counters.Add(ended.Counters)
		l.EndJob(ended.Job)
	}
}

func (l *Ledger) recordWin(st *StageRecord, won *Won) {
	if st.Tasks == nil {
		st.Tasks = make([]TaskRecord, len(st.Stage.Tasks))
	}
	t := TaskRecord{Owner: won.Owner, Attempt: won.Attempt, Tracker: won.Tracker, Fingerprint: won.Outcome.Fingerprint}
	if owner := l.jobs[won.Owner]; owner != nil {
		owner.counted[st] = true
		t.Counters, t.Locality = won.Outcome.Counters, won.Locality
	}
	st.Tasks[won.Index] = t
	l.pins.add(won, &st.Stage.Tasks[won.Index])
	l.past.DoneCount++
}

// Replay returns a copy of the ledger's content.
func (l *Ledger) Replay() Replay {
	replay := l.past
	replay.Counters = maps.Clone(replay.Counters)
	for _, st := range l.stages {
		record := *st
		record.Tasks = slices.Clone(st.Tasks)
		replay.Stages = append(replay.Stages, record)
	}
	slices.SortFunc(replay.Stages, func(a, b StageRecord) int { return a.order - b.order })
	for _, id := range slices.Sorted(maps.Keys(l.jobs)) {
		replay.Jobs = append(replay.Jobs, *l.jobs[id])
	}
	for _, dataset := range slices.Sorted(maps.Keys(l.pins)) {
		for _, partition := range slices.Sorted(maps.Keys(l.pins[dataset])) {
			replay.Pins = append(replay.Pins, *l.pins[dataset][partition])
		}
	}
	return replay
}
