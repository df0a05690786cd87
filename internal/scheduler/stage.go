package scheduler

import (
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/internal/plan"
)

type stage struct {
	*plan.Stage
	program           *program
	parents, children []*stage
	resultOf          *job
	tasks             []task
	done              int

	jobs      []*job       // Those that wait for it, oldest first.
	jobIDs    []plan.JobID // The same, made on demand.
	queues    *queues      // Set while it is runnable.
	attempts  []*attempt
	outposts  []*outpost // Where it has run.
	pace      pace
	announced bool // StageStarted has been emitted, and StageEnded has not.
	// started says that an attempt may have read its input, since that last changed.
	started  bool
	exposed  bool // Something made from it has reached the driver or a cache.
	released bool

	// These are made on demand, shared by assignments, and replaced rather than changed.
	outputs       []plan.MapOutput
	inputs        map[plan.StageID][]plan.MapOutput
	inputsVersion uint64
}

// A task is kept small, since there may be millions.
type task struct {
	winner      plan.AttemptID
	at          *outpost // Has the winner's shuffle output.
	fingerprint uint64
	owner       plan.JobID // The job that counts it. Set by its first win, along with fingerprint.
	attempt     *attempt   // The first of those that have not ended.
	trouble     *trouble
	tries       int32
	done        bool
	queued      bool
}

// trouble is what has gone wrong with a task since it last succeeded.
type trouble struct {
	failures, losses int
	failedOn         []*tracker
	// mustRead is a cached partition that came out differently when the task computed it anew.
	mustRead *plan.BlockID
}

func (t *task) troubled() *trouble {
	if t.trouble == nil {
		t.trouble = &trouble{}
	}
	return t.trouble
}

func (t *trouble) avoid(tracker *tracker) {
	if !slices.Contains(t.failedOn, tracker) {
		t.failedOn = append(t.failedOn, tracker)
	}
}

// picky reports whether some trackers will not do for t.
func (t *task) picky() bool {
	return t.trouble != nil && (len(t.trouble.failedOn) > 0 || t.trouble.mustRead != nil)
}

func (st *stage) complete() bool { return st.done == len(st.tasks) }
func (st *stage) wanted() bool   { return len(st.jobs) > 0 }

func (p *program) define(def *plan.Stage) (*stage, error) {
	if p.stages[def.ID] != nil {
		return nil, fmt.Errorf("stage %d (%s) is defined twice", def.ID, def.Name)
	}
	st := &stage{Stage: def, program: p, tasks: make([]task, len(def.Tasks))}
	for _, id := range def.Parents {
		parent := p.stages[id]
		if parent == nil || parent.resultOf != nil {
			return nil, fmt.Errorf("stage %d (%s) reads stage %d, which is not defined or was released", def.ID, def.Name, id)
		}
		if !slices.Contains(st.parents, parent) {
			st.parents = append(st.parents, parent)
		}
	}
	for _, parent := range st.parents {
		parent.children = append(parent.children, st)
	}
	p.stages[def.ID] = st
	return st, nil
}

// gate makes st runnable, or not, as its jobs and parents now require.
func (s *Scheduler) gate(st *stage) {
	p := st.program
	runnable := st.wanted() && !st.complete() && !slices.ContainsFunc(st.parents, func(parent *stage) bool { return !parent.complete() })
	switch {
	case runnable && st.queues == nil:
		p.runnable = append(p.runnable, st)
		s.fillQueues(st)
		if !st.announced {
			st.announced = true
			s.emit(p, plan.Event{StageStarted: &plan.StageStarted{Job: st.jobs[0].id, Stage: st.ID, Name: st.Name, Tasks: len(st.tasks), Done: st.done}})
		}
	case !runnable && st.queues != nil:
		p.runnable = remove(p.runnable, st)
		p.pending -= st.queues.pending
		st.queues, st.inputs = nil, nil
	}
}

// replanAround replans the jobs that care whether st is complete.
func (s *Scheduler) replanAround(st *stage) {
	jobs := slices.Clone(st.jobs)
	for _, child := range st.children {
		for _, j := range child.jobs {
			if !slices.Contains(jobs, j) {
				jobs = append(jobs, j)
			}
		}
	}
	for _, j := range jobs {
		s.replan(j)
	}
}

// collect forgets st, and then its ancestors, for as long as they are released and unread.
func (s *Scheduler) collect(st *stage) {
	p := st.program
	if !st.released || len(st.children) > 0 || p.stages[st.ID] != st {
		return
	}
	delete(p.stages, st.ID)
	ids := []plan.StageID{st.ID}
	// A result stage leaves the ledger with its job.
	if st.resultOf == nil {
		s.update(p, Update{Forgotten: ids})
	}
	for _, o := range st.outposts {
		delete(o.outputs, st.ID)
		s.order(o, Order{Action: Forget, Release: plan.Release{Stages: ids}})
	}
	for _, parent := range st.parents {
		parent.children = remove(parent.children, st)
		s.collect(parent)
	}
}

// visit records that st has something on o.
func (st *stage) visit(o *outpost) {
	st.started = true
	if _, ok := o.outputs[st.ID]; !ok {
		o.outputs[st.ID] = nil
		st.outposts = append(st.outposts, o)
	}
}

// settle marks a task as done, with its output at o.
func (st *stage) settle(index int, winner plan.AttemptID, o *outpost) {
	t := &st.tasks[index]
	t.done, t.winner, t.trouble = true, winner, nil
	st.done++
	if o != nil && st.resultOf == nil {
		t.at = o
		st.visit(o)
		o.outputs[st.ID] = append(o.outputs[st.ID], int32(index))
	}
}

// gatherInputs brings st.inputs up to date. Every parent is complete.
func (s *Scheduler) gatherInputs(st *stage) {
	if st.inputs != nil || len(st.parents) == 0 {
		return
	}
	st.inputs, st.inputsVersion = map[plan.StageID][]plan.MapOutput{}, s.lastSeq
	for _, parent := range st.parents {
		if parent.outputs == nil {
			parent.outputs = make([]plan.MapOutput, len(parent.tasks))
			for i := range parent.tasks {
				t := &parent.tasks[i]
				parent.outputs[i] = plan.MapOutput{Attempt: t.winner, Address: t.at.tracker.Address}
			}
		}
		st.inputs[parent.ID] = parent.outputs
	}
}

func (st *stage) waitingJobs() []plan.JobID {
	if st.jobIDs == nil {
		for _, j := range st.jobs {
			st.jobIDs = append(st.jobIDs, j.id)
		}
	}
	return st.jobIDs
}
