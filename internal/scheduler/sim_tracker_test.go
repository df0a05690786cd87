package scheduler_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/scheduler"
)

// A simTracker models a tasktracker and its executors.
type simTracker struct {
	*world
	info     scheduler.TrackerInfo
	link     *trackerWire
	dead     bool
	life     int // Rises with each death or disconnection, which outdates plans to connect.
	slowness time.Duration
	programs map[string]*simProgram
}

type simProgram struct {
	id      string
	memory  int64 // 0 without an executor.
	crashed bool
	outputs map[plan.AttemptID]*simOutput
	cache   map[plan.BlockID]*datum
	running []*simAttempt
	queue   []*simAttempt
}

type simOutput struct {
	*datum
	stage  plan.StageID
	onDisk bool
}

type simAttempt struct {
	*plan.Assignment
	killed, deaf bool
}

func newSimTracker(w *world, i int) *simTracker {
	t := &simTracker{world: w, slowness: 1, programs: map[string]*simProgram{}, info: scheduler.TrackerInfo{
		Address: fmt.Sprintf("h%d:1", i), Host: fmt.Sprint("h", i), Rack: fmt.Sprint("r", i/2), Slots: 1 + w.IntN(3), Memory: int64(2+w.IntN(3)) << 30,
	}}
	if w.chance(0.15) {
		t.slowness = 15
	}
	t.connectSoon()
	return t
}

func (t *simTracker) sortedPrograms() []*simProgram {
	return slices.SortedFunc(maps.Values(t.programs), func(a, b *simProgram) int { return cmp.Compare(a.id, b.id) })
}

func (t *simTracker) connectSoon() {
	t.life++
	life := t.life
	delay := t.between(0, time.Second)
	if t.unlucky(0.2) {
		delay = t.between(0, 25*time.Second)
	}
	t.after(delay, func() {
		if t.life == life {
			t.connect()
		}
	})
}

func (t *simTracker) connect() {
	if t.dead = false; t.scheduler == nil {
		t.connectSoon()
		return
	}
	info := t.info
	var unknown []string
	for _, p := range t.sortedPrograms() {
		if t.drivers[p.id].finished {
			unknown = append(unknown, p.id)
		} else {
			info.Holdings = append(info.Holdings, scheduler.Holding{Program: p.id, Memory: p.memory, Crashed: p.crashed})
		}
	}
	for _, id := range unknown {
		delete(t.programs, id)
	}
	t.logf("%s joins with %v", info.Address, info.Holdings)
	delete(t.trackerLinks, info.Address)
	t.schedule(func(s *scheduler.Scheduler) { s.Leave(info.Address, "replaced") })
	t.link = &trackerWire{world: t.world}
	t.trackerLinks[info.Address] = t.link
	t.schedule(func(s *scheduler.Scheduler) { s.Join(info) })
}

// disconnect cuts the link. The jobtracker may take a while to notice.
func (t *simTracker) disconnect() {
	if link := t.link; link != nil {
		t.logf("%s is cut off", t.info.Address)
		link.cut, t.link = true, nil
		t.after(t.between(0, 8*time.Second), func() {
			if t.trackerLinks[t.info.Address] == link {
				delete(t.trackerLinks, t.info.Address)
				t.schedule(func(s *scheduler.Scheduler) { s.Leave(t.info.Address, "silent") })
			}
		})
	}
	for _, p := range t.sortedPrograms() {
		hung := slices.ContainsFunc(p.running, func(a *simAttempt) bool { return a.deaf })
		if p.running, p.queue = nil, nil; hung {
			t.crash(p.id, true)
		}
	}
	t.connectSoon()
}

func (t *simTracker) die() {
	t.logf("%s dies", t.info.Address)
	t.disconnect()
	for _, p := range t.programs {
		p.running = nil
	}
	t.dead, t.programs = true, map[string]*simProgram{}
}

func (t *simTracker) report(input func(*scheduler.Scheduler)) {
	if link := t.link; link != nil {
		link.send(&link.up, func() { t.schedule(input) })
	}
}

func (t *simTracker) reportEnd(report *scheduler.Report) {
	finish := func(s *scheduler.Scheduler) { s.Finish(t.info.Address, report) }
	t.report(finish)
	// The copy comes late, perhaps on another connection or to another jobtracker.
	if t.unlucky(0.05) {
		t.after(t.between(0, 10*time.Second), func() { t.report(finish) })
	}
}

func (t *simTracker) crash(id string, blameless bool) {
	p := t.programs[id]
	if p == nil || p.memory == 0 {
		return
	}
	t.logf("the executor of %s on %s dies", id, t.info.Address)
	for i, a := range slices.Concat(p.running, p.queue) {
		t.reportEnd(&scheduler.Report{Attempt: a.Attempt, Outcome: plan.Outcome{Failure: &plan.Failure{Message: "crash"}}, Blameless: blameless, Declined: i >= len(p.running)})
	}
	maps.DeleteFunc(p.outputs, func(_ plan.AttemptID, out *simOutput) bool { return !out.onDisk })
	t.endExecutor(p, false)
}

func (t *simTracker) endExecutor(p *simProgram, spilled bool) {
	p.memory, p.crashed, p.running, p.queue = 0, !spilled, nil, nil
	clear(p.cache)
	t.report(func(s *scheduler.Scheduler) { s.ExecutorEnded(t.info.Address, p.id, spilled) })
}

// damage silently destroys some of a program's output.
func (t *simTracker) damage(id string) {
	if p := t.programs[id]; p != nil {
		salt := t.Uint64()
		t.logf("output of %s on %s is damaged", id, t.info.Address)
		maps.DeleteFunc(p.outputs, func(attempt plan.AttemptID, _ *simOutput) bool { return mix(salt, attempt.Seq)%3 == 0 })
	}
}

func (t *simTracker) obey(order scheduler.Order) {
	p := t.programs[order.Program]
	switch {
	case order.Action == scheduler.Dismiss:
		t.seen["dismissed"]++
		t.die()
		return
	case p == nil && order.Action != scheduler.Launch:
		return
	case p == nil:
		p = &simProgram{id: order.Program, outputs: map[plan.AttemptID]*simOutput{}, cache: map[plan.BlockID]*datum{}}
		t.programs[p.id] = p
	}
	named := func(a *simAttempt) bool { return a.Attempt == order.Attempt }
	switch order.Action {
	case scheduler.Launch:
		t.launch(p, order)
	case scheduler.Kill:
		if i := slices.IndexFunc(p.running, named); i >= 0 {
			a := p.running[i]
			if a.killed = true; !a.deaf {
				t.after(t.between(0, 300*time.Millisecond), func() { t.end(p, a, 0, &plan.Failure{Message: "killed"}, nil) })
			}
		}
		t.decline(p, named)
	case scheduler.Abandon:
		if slices.ContainsFunc(p.running, named) {
			t.seen["abandoned"]++
			t.crash(p.id, true)
		}
	case scheduler.Discard:
		delete(p.outputs, order.Attempt)
	case scheduler.Forget:
		maps.DeleteFunc(p.outputs, func(_ plan.AttemptID, out *simOutput) bool { return slices.Contains(order.Release.Stages, out.stage) })
		maps.DeleteFunc(p.cache, func(block plan.BlockID, _ *datum) bool { return slices.Contains(order.Release.Datasets, block.Dataset) })
	case scheduler.Prune:
		maps.DeleteFunc(p.cache, func(block plan.BlockID, _ *datum) bool {
			return !slices.Contains(order.Release.Datasets, block.Dataset)
		})
	case scheduler.Evict:
		t.require(len(p.running) == 0, "an executor was evicted while it ran a task")
		t.seen["evicted"]++
		for _, out := range p.outputs {
			out.onDisk = true
		}
		t.endExecutor(p, true)
	case scheduler.Drop:
		p.running, p.queue = nil, nil
		delete(t.programs, p.id)
	}
}

func (t *simTracker) launch(p *simProgram, order scheduler.Order) {
	if p.memory == 0 {
		p.memory, p.crashed = order.Memory, false
	}
	var memory int64
	attempts := 1
	for _, other := range t.programs {
		memory += other.memory
		attempts += len(other.running) + len(other.queue)
	}
	t.require(memory <= t.info.Memory, "%s has executors of %d bytes", t.info.Address, memory)
	t.require(attempts <= t.info.Slots || t.config.Pipeline, "%s has %d attempts", t.info.Address, attempts)
	a := &simAttempt{Assignment: order.Assignment}
	p.queue = append(p.queue, a)
	t.after(scheduler.QueueLimit, func() { t.decline(p, func(other *simAttempt) bool { return other == a }) })
	t.fill(p)
}

func (t *simTracker) decline(p *simProgram, which func(*simAttempt) bool) {
	if i := slices.IndexFunc(p.queue, which); i >= 0 {
		t.seen["declined"]++
		t.reportEnd(&scheduler.Report{Attempt: p.queue[i].Attempt, Declined: true})
		p.queue = slices.Delete(p.queue, i, i+1)
	}
}

func (t *simTracker) fill(p *simProgram) {
	for len(p.queue) > 0 && len(p.running) < t.info.Slots {
		a := p.queue[0]
		p.queue, p.running = p.queue[1:], append(p.running, a)
		spec := t.drivers[p.id].stages[a.Stage.ID]
		elapsed := t.between(spec.pace/2, spec.pace) * t.slowness
		if t.chance(0.03) {
			elapsed += t.between(0, 12*time.Second)
		}
		if t.unlucky(0.01) {
			a.deaf = t.chance(0.5)
			continue // It hangs.
		}
		t.beat(p, a, 1)
		// It reads its input at some point, and may be slow to use it.
		t.after(t.between(0, elapsed), func() {
			if !slices.Contains(p.running, a) {
				return
			}
			result, cached, failure := t.compute(p, a, spec)
			t.after(t.between(0, elapsed), func() {
				if failure == nil && slices.Contains(p.running, a) && a.Stage.Reducers > 0 {
					p.outputs[a.Attempt] = &simOutput{result, a.Stage.ID, a.Stage.Durable}
				}
				t.end(p, a, elapsed, failure, func(out *plan.Outcome) {
					if out.Cached = cached; failure == nil {
						t.drivers[p.id].made[a.Attempt] = result
						out.Fingerprint, out.Counters = result.value, result.counters(a.Stage.ID)
					}
				})
			})
		})
	}
}

func (t *simTracker) beat(p *simProgram, a *simAttempt, beats uint64) {
	t.after(3*time.Second, func() {
		if slices.Contains(p.running, a) {
			t.report(func(s *scheduler.Scheduler) { s.Progress(t.info.Address, a.Attempt, plan.Progress{Beats: beats}) })
			t.beat(p, a, beats+1)
		}
	})
}

func (t *simTracker) end(p *simProgram, a *simAttempt, elapsed time.Duration, failure *plan.Failure, fill func(*plan.Outcome)) {
	i := slices.Index(p.running, a)
	if i < 0 {
		return
	}
	p.running = slices.Delete(p.running, i, i+1)
	report := &scheduler.Report{Attempt: a.Attempt, Elapsed: elapsed, Outcome: plan.Outcome{Failure: failure}}
	if fill != nil {
		fill(&report.Outcome)
	}
	t.reportEnd(report)
	t.fill(p)
}

// compute does a task's work from the data that is really there, whatever the scheduler believes.
func (t *simTracker) compute(p *simProgram, a *simAttempt, spec *simStage) (result *datum, cached []plan.CachedBlock, failure *plan.Failure) {
	var inputs []*datum
	var block plan.BlockID
	if spec.dataset != nil {
		block = a.Task.Blocks[0]
	}
	if p.cache[block] == nil {
		for _, parent := range a.Stage.Parents {
			for i, output := range a.Inputs[parent] {
				var found *simOutput
				if there := t.tracker(output.Address).programs[p.id]; there != nil {
					found = there.outputs[output.Attempt]
				}
				if found == nil {
					return nil, nil, &plan.Failure{Message: "fetch", Fetch: &plan.FetchFailure{Stage: parent, Index: i, Output: output, Unreachable: t.chance(0.3)}}
				}
				inputs = append(inputs, found.datum)
			}
		}
	}
	if spec.dataset != nil {
		partition := p.cache[block]
		if partition == nil {
			partition = t.derive(origin{-int(block.Dataset), a.Index}, spec.dataset.random, inputs)
			if t.chance(0.9) {
				p.cache[block] = partition
			}
		}
		inputs, cached = []*datum{partition}, []plan.CachedBlock{{ID: block, Fingerprint: partition.value, Stored: p.cache[block] != nil}}
	}
	if t.unlucky(0.04) {
		return nil, cached, &plan.Failure{Message: "flake"}
	}
	return t.derive(origin{int(a.Stage.ID), a.Index}, spec.random, inputs), cached, nil
}
