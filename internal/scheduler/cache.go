package scheduler

import (
	"fmt"
	"iter"
	"slices"

	"github.com/millrace-project/millrace/internal/plan"
)

// A Pin is the fingerprint that a cached partition had when a winning attempt first used it.
type Pin struct {
	Block       plan.BlockID
	Fingerprint uint64
	// Stage and Index name that attempt's task. Shared says that another has used it since.
	Stage  plan.StageID
	Index  int
	Shared bool
	// Tracker is the last known to have stored it.
	Tracker string
	Stored  bool
}

type pins map[plan.DatasetID]map[int]*Pin

func (ps pins) get(block plan.BlockID) *Pin { return ps[block.Dataset][block.Partition] }

func (ps pins) put(pin *Pin) {
	if ps[pin.Block.Dataset] == nil {
		ps[pin.Block.Dataset] = map[int]*Pin{}
	}
	ps[pin.Block.Dataset][pin.Block.Partition] = pin
}

// add records what a winner used. Scheduler and ledger both keep their pins with it.
func (ps pins) add(won *Won, task *plan.Task) {
	share := func(block plan.BlockID) {
		if pin := ps.get(block); pin != nil && (pin.Stage != won.Stage || pin.Index != won.Index) {
			pin.Shared = true
		}
	}
	for _, block := range task.Blocks {
		share(block)
	}
	for _, block := range won.Outcome.Cached {
		share(block.ID)
		pin := ps.get(block.ID)
		if pin == nil || pin.Fingerprint != block.Fingerprint {
			pin = &Pin{Block: block.ID, Fingerprint: block.Fingerprint, Stage: won.Stage, Index: won.Index}
			ps.put(pin)
		}
		if block.Stored {
			pin.Tracker, pin.Stored = won.Tracker, true
		}
	}
}

// A cachedCopy is a partition in one executor's memory.
type cachedCopy struct {
	outpost     *outpost
	generation  int
	fingerprint uint64
}

// holders yields the usable trackers that have the right content for block.
func (p *program) holders(block plan.BlockID) iter.Seq[*tracker] {
	return func(yield func(*tracker) bool) {
		pin := p.pins.get(block)
		for _, c := range p.copies[block.Dataset][block.Partition] {
			o := c.outpost
			if c.generation == o.generation && o.tracker.usable() && (pin == nil || pin.Fingerprint == c.fingerprint) && !yield(o.tracker) {
				return
			}
		}
	}
}

func (p *program) dropCopy(o *outpost, block plan.BlockID) {
	if copies := p.copies[block.Dataset]; copies != nil {
		copies[block.Partition] = slices.DeleteFunc(copies[block.Partition], func(c cachedCopy) bool {
			return c.outpost == o || c.generation != c.outpost.generation
		})
	}
}

func (p *program) addCopy(o *outpost, block plan.BlockID, fingerprint uint64) {
	p.dropCopy(o, block)
	if p.copies[block.Dataset] == nil {
		p.copies[block.Dataset] = map[int][]cachedCopy{}
	}
	copies := p.copies[block.Dataset]
	copies[block.Partition] = append(copies[block.Partition], cachedCopy{o, o.generation, fingerprint})
}

func (s *Scheduler) noteCache(o *outpost, outcome *plan.Outcome) {
	p := o.program
	for _, block := range outcome.Cached {
		if block.Stored {
			p.addCopy(o, block.ID, block.Fingerprint)
		} else {
			p.dropCopy(o, block.ID)
		}
	}
	for _, block := range outcome.Evicted {
		p.dropCopy(o, block)
	}
}

// loseCache forgets o's cached partitions, and frees the tasks that were waiting to run there.
func (s *Scheduler) loseCache(o *outpost) {
	o.generation++
	for _, st := range o.program.runnable {
		if st.queues.byCache[o.tracker] != nil {
			s.fillQueues(st)
		}
	}
}

// guardCache comes before each launch. Nothing can take back what an attempt puts in a cache,
// so its input must stay as it is from now on.
func (s *Scheduler) guardCache(st *stage, task *plan.Task, o *outpost) {
	if o.suspect {
		s.order(o, Order{Action: Prune, Release: plan.Release{Datasets: o.trusted}})
		o.suspect, o.trusted = false, nil
	}
	if len(task.Blocks) > 0 || slices.ContainsFunc(st.Operators, func(op plan.Operator) bool { return op.Cached }) {
		for _, parent := range st.parents {
			s.expose(parent)
		}
	}
}

// vetCache is vet for the cached partitions that an attempt used.
func (s *Scheduler) vetCache(a *attempt, outcome *plan.Outcome) (objection string) {
	st := a.stage
	p, t := st.program, &st.tasks[a.Index]
	for _, block := range outcome.Cached {
		pin := p.pins.get(block.ID)
		if pin == nil || pin.Fingerprint == block.Fingerprint {
			continue
		}
		name := fmt.Sprintf("dataset %d", block.ID.Dataset)
		if i := slices.IndexFunc(st.Operators, func(op plan.Operator) bool { return op.Dataset == block.ID.Dataset }); i >= 0 {
			name = st.Operators[i].Name
		}
		objection = fmt.Sprintf("cached partition %d of %s was computed again, and came out differently", block.ID.Partition, name)
		if len(slices.Collect(p.holders(block.ID))) > 0 && t.troubled().mustRead == nil {
			t.trouble.mustRead = &block.ID
			return objection + ", so the task will run where the first copy is"
		}
		// If only this task used the first, then the fingerprint of its own output decides.
		if pin.Shared || pin.Stage != st.ID || pin.Index != a.Index {
			objection += ", but the first has already been used. " + determinismAdvice
			s.doom(p, plan.Failed, objection)
			return objection
		}
	}
	return ""
}
