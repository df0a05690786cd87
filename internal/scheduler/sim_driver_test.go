package scheduler_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/scheduler"
)

// A datum is one version of a task's output or of a cached partition, with all that it was made from.
type datum struct {
	origin origin
	value  uint64
	inputs []*datum
}

// An origin is a task, or a cached partition if source is negative.
type origin struct{ source, index int }

func (w *world) derive(from origin, random bool, inputs []*datum) *datum {
	d := &datum{origin: from, value: mix(uint64(from.source), uint64(from.index)), inputs: inputs}
	if random {
		d.value = w.Uint64()
	}
	for _, input := range inputs {
		d.value = d.value*0x9e3779b97f4a7c15 + input.value>>1
	}
	return d
}

func tasksOf(stage plan.StageID) plan.Counter {
	return plan.Counter{Group: "tasks", Name: strconv.Itoa(int(stage))}
}

var valueCounter = plan.Counter{Group: "sum", Name: "values"}

func (d *datum) counters(stage plan.StageID) plan.Counters {
	return plan.Counters{tasksOf(stage): 1, valueCounter: int64(d.value % 1000)}
}

type simStage struct {
	*plan.Stage
	dataset *simDataset
	random  bool
	pace    time.Duration
}

type simDataset struct {
	id         plan.DatasetID
	parents    []plan.StageID
	partitions int
	random     bool
}

type simJob struct {
	*plan.Job
	cancelled bool
	wins      map[origin]*scheduler.Won
}

func (j *simJob) result() *plan.Stage { return j.Stages[len(j.Stages)-1] }

// A simDriver submits random jobs over shared stages and datasets, and checks what comes back.
type simDriver struct {
	*world
	id       string
	policy   scheduler.Policy
	ledger   scheduler.Ledger
	link     *wire
	finished bool
	// random programs may have code that is not deterministic, and so may be doomed.
	random, doomed bool

	stages          map[plan.StageID]*simStage
	shuffles        []plan.StageID // Those not yet released.
	datasets        []*simDataset
	jobs            map[plan.JobID]*simJob
	submitted, left int

	made map[plan.AttemptID]*datum
	// accepted has the version of everything that went into a result which the program has used.
	accepted map[origin]uint64
}

func newSimDriver(w *world, id string) {
	d := &simDriver{
		world: w, id: id, random: w.chance(0.4), left: 1 + w.IntN(6),
		stages: map[plan.StageID]*simStage{}, jobs: map[plan.JobID]*simJob{}, made: map[plan.AttemptID]*datum{}, accepted: map[origin]uint64{},
		// The limits are out of reach, so that no fault excuses a failure.
		policy: scheduler.Policy{
			MaxAttempts: 1000, MaxLosses: 1000, Timeout: 10 * time.Second, LocalityWait: w.between(0, time.Second),
			Speculate: w.chance(0.7), SpeculateAfter: time.Second, Memory: int64(w.IntN(3)) << 30,
		},
	}
	w.drivers[id] = d
	d.connectSoon()
	for range 1 + w.IntN(2) {
		d.after(w.between(0, 3*time.Second), d.next)
	}
}

func (d *simDriver) connectSoon() {
	d.after(d.between(0, 2*time.Second), func() {
		if d.scheduler == nil {
			d.connectSoon()
			return
		}
		link, replay := &wire{world: d.world}, d.ledger.Replay()
		if d.link = link; len(replay.Jobs) > 0 {
			d.seen["replay"]++
		}
		d.request(func(s *scheduler.Scheduler) {
			d.logf("%s attaches", d.id)
			d.flush()
			d.driverLinks[d.id] = link
			s.Attach(d.id, d.policy, replay)
		})
		d.endIfDone()
	})
}

func (d *simDriver) disconnect() {
	link := d.link
	if link == nil || d.finished {
		return
	}
	d.logf("%s is cut off", d.id)
	link.cut, d.link = true, nil
	d.after(d.between(0, 4*time.Second), func() {
		if d.driverLinks[d.id] == link {
			d.schedule(func(s *scheduler.Scheduler) { s.Detach(d.id) })
		}
	})
	for _, id := range slices.Sorted(maps.Keys(d.jobs)) {
		if d.jobs[id].cancelled {
			d.cancel(id)
		}
	}
	d.connectSoon()
}

func (d *simDriver) request(input func(*scheduler.Scheduler)) {
	if d.link != nil {
		d.link.send(&d.link.up, func() { d.schedule(input) })
	}
}

func (d *simDriver) endIfDone() {
	if d.left == 0 && len(d.jobs) == 0 {
		d.request(func(s *scheduler.Scheduler) {
			d.finished = true
			s.End(d.id)
		})
	}
}

func (d *simDriver) next() {
	if d.left == 0 {
		return
	}
	d.left--
	d.submitted++
	job := &simJob{Job: &plan.Job{ID: plan.JobID(d.submitted)}, wins: map[origin]*scheduler.Won{}}
	d.addStage(job, d.IntN(4), true)
	d.jobs[job.ID] = job
	d.ledger.Submit(job.Job)
	d.request(func(s *scheduler.Scheduler) { s.Submit(d.id, job.Job) })
	if d.chance(0.1) {
		d.after(d.between(0, 5*time.Second), func() { d.cancel(job.ID) })
	}
	if d.chance(0.4) && len(d.shuffles) > 0 {
		id := d.shuffles[d.IntN(len(d.shuffles))]
		d.shuffles = slices.DeleteFunc(d.shuffles, func(other plan.StageID) bool { return other == id })
		d.datasets = slices.DeleteFunc(d.datasets, func(dataset *simDataset) bool { return slices.Contains(dataset.parents, id) })
		release := plan.Release{Stages: []plan.StageID{id}}
		d.ledger.Release(release)
		d.request(func(s *scheduler.Scheduler) { s.Release(d.id, release) })
	}
}

// addStage adds a stage to a job, after up to depth levels of new ones that it reads.
func (d *simDriver) addStage(job *simJob, depth int, result bool) plan.StageID {
	st := &simStage{
		Stage:  &plan.Stage{Durable: d.chance(0.4), SideEffects: d.chance(0.15), Provisional: d.chance(0.7)},
		random: d.random && d.chance(0.3), pace: d.between(100*time.Millisecond, 2*time.Second),
	}
	tasks := 1 + d.IntN(6)
	if d.chance(0.15) {
		tasks, st.pace = 10+d.IntN(20), time.Millisecond
	} else if d.chance(0.02) {
		tasks = 0
	}
	if len(d.datasets) > 0 && d.chance(0.35) {
		st.dataset = d.datasets[d.IntN(len(d.datasets))]
		st.Parents, tasks = st.dataset.parents, st.dataset.partitions
	} else {
		if depth > 0 {
			st.Parents = append(st.Parents, d.addStage(job, depth-1, false))
		}
		if len(d.shuffles) > 0 && d.chance(0.4) {
			st.Parents = append(st.Parents, d.shuffles[d.IntN(len(d.shuffles))])
		}
		if d.chance(0.2) {
			st.dataset = &simDataset{plan.DatasetID(len(d.stages) + 1), st.Parents, tasks, d.random && d.chance(0.3)}
			d.datasets = append(d.datasets, st.dataset)
		}
	}
	st.ID = plan.StageID(len(d.stages) + 1)
	st.Name, st.Tasks = fmt.Sprint("stage ", st.ID), make([]plan.Task, tasks)
	if d.chance(0.1) {
		st.MaxRunning = 1 + d.IntN(2)
	}
	for i := range st.Tasks {
		if len(st.Parents) == 0 {
			st.Tasks[i].Hosts = []string{fmt.Sprint("h", d.IntN(6))}
		}
		if st.dataset != nil {
			st.Operators = []plan.Operator{{Dataset: st.dataset.id, Cached: true}}
			st.Tasks[i].Blocks = []plan.BlockID{{Dataset: st.dataset.id, Partition: i}}
		}
	}
	if !result {
		st.Reducers, d.shuffles = 1, append(d.shuffles, st.ID)
	}
	d.stages[st.ID], job.Stages = st, append(job.Stages, st.Stage)
	return st.ID
}

func (d *simDriver) cancel(id plan.JobID) {
	if job := d.jobs[id]; job != nil {
		if job.cancelled = true; d.link == nil {
			d.receive(scheduler.Update{Ended: &plan.JobEnded{Job: id, State: plan.Killed}})
		}
		d.request(func(s *scheduler.Scheduler) { s.Cancel(d.id, id) })
	}
}

func (d *simDriver) receive(update scheduler.Update) {
	d.ledger.Apply(update)
	if update.Doomed != "" {
		d.require(d.random, "a deterministic program was doomed: %s", update.Doomed)
		d.seen["doomed"]++
		d.doomed = true
	}
	for _, stage := range update.Reset {
		d.require(d.random, "a deterministic stage was reset")
		d.seen["reset"]++
		for _, job := range d.jobs {
			maps.DeleteFunc(job.wins, func(task origin, _ *scheduler.Won) bool { return task.source == int(stage) })
			d.require(stage != job.result().ID || job.result().Provisional || !d.usedAny(job), "results were taken back")
		}
	}
	if won := update.Won; won != nil {
		task := origin{int(won.Stage), won.Index}
		if owner := d.jobs[won.Owner]; owner != nil {
			d.require(owner.wins[task] == nil || won.Stage != owner.result().ID, "task %v of %s won twice", task, d.id)
			owner.wins[task] = won
			if won.Stage == owner.result().ID && !owner.result().Provisional {
				d.accept(d.made[won.Attempt])
			}
		}
	}
	if ended := update.Ended; ended != nil && d.jobs[ended.Job] != nil {
		d.ended(d.jobs[ended.Job], ended)
	}
}

func (d *simDriver) usedAny(job *simJob) bool {
	for i := range job.result().Tasks {
		if _, ok := d.accepted[origin{int(job.result().ID), i}]; ok {
			return true
		}
	}
	return false
}

// accept checks that attempts are not mixed: all results rest on one version of each task and partition.
func (d *simDriver) accept(result *datum) {
	if value, ok := d.accepted[result.origin]; ok {
		d.require(value == result.value, "%s has used two versions of %v", d.id, result.origin)
		return
	}
	d.accepted[result.origin] = result.value
	for _, input := range result.inputs {
		d.accept(input)
	}
}

func (d *simDriver) ended(job *simJob, ended *plan.JobEnded) {
	d.seen["job "+string(ended.State)]++
	d.require(ended.State == plan.Succeeded || job.cancelled || d.doomed, "job %d of %s %s: %s", job.ID, d.id, ended.State, ended.Error)
	if ended.State == plan.Succeeded {
		result := job.result()
		for i := range result.Tasks {
			won := job.wins[origin{int(result.ID), i}]
			d.require(won != nil, "job %d of %s succeeded without task %d", job.ID, d.id, i)
			d.accept(d.made[won.Attempt])
		}
		// Counters are exact: each of the job's own tasks once, with the values of the version that was used.
		var sum int64
		for task, won := range job.wins {
			sum += won.Outcome.Counters[valueCounter]
			value, used := d.accepted[task]
			d.require(!used || value == won.Outcome.Fingerprint, "job %d of %s counted another version of %v than it used", job.ID, d.id, task)
		}
		d.require(ended.Counters[valueCounter] == sum, "job %d of %s counted %d, not %d", job.ID, d.id, ended.Counters[valueCounter], sum)
		if !slices.ContainsFunc(job.Stages, func(st *plan.Stage) bool { return len(st.Tasks) == 0 }) {
			for _, st := range job.Stages {
				n := ended.Counters[tasksOf(st.ID)]
				d.require(n == int64(len(st.Tasks)), "job %d of %s counted %d tasks of stage %d", job.ID, d.id, n, st.ID)
			}
		}
	}
	delete(d.jobs, job.ID)
	d.after(d.between(0, 2*time.Second), d.next)
	d.endIfDone()
}
