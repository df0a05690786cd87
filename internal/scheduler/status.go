package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/plan"
)

// explainAfter is how long a program waits with nothing running before it is told why.
const explainAfter = 3 * time.Second

// NoTrackers is why a program waits on a cluster that has none.
const NoTrackers = "no tasktracker is connected to the jobtracker; start them with start-mapred.sh"

// Capacity returns what a program could run on. It has no slots while there is no tracker,
// and it is an error if there are some and all are too small.
func (s *Scheduler) Capacity(policy Policy) (plan.Capacity, error) {
	var capacity plan.Capacity
	var most int64
	for _, t := range s.live {
		if t.draining {
			continue
		}
		most = max(most, t.Memory)
		if memory := policy.memoryOn(t); memory <= t.Memory {
			if each := memory / int64(t.Slots); capacity.Slots == 0 || each < capacity.MemoryPerSlot {
				capacity.MemoryPerSlot = each
			}
			capacity.Slots += t.Slots
		}
	}
	if capacity.Slots == 0 && most > 0 {
		return capacity, fmt.Errorf("%s asks for %d MiB, but the largest tasktracker has %d MiB for executors", conf.ExecutorMemory.Key, policy.Memory>>20, most>>20)
	}
	return capacity, nil
}

func (s *Scheduler) explainWait(p *program) {
	if p.pending == 0 || p.attempts > 0 {
		p.stalledSince, p.waiting = time.Time{}, ""
		return
	}
	if p.stalledSince.IsZero() {
		p.stalledSince = s.now
	}
	if s.now.Sub(p.stalledSince) < explainAfter {
		return
	}
	reason := "the slots that it could use are busy"
	if capacity, err := s.Capacity(p.policy); err != nil {
		reason = err.Error()
	} else if len(s.live) == 0 {
		reason = NoTrackers
	} else if capacity.Slots == 0 {
		reason = "every tasktracker is being drained"
	} else if !slices.ContainsFunc(s.live, func(t *tracker) bool { return t.usable() && t.admits(p) }) {
		reason = "other programs' executors have all the memory"
	}
	if reason != p.waiting {
		p.waiting = reason
		s.notify(p, "waiting: "+reason)
	}
}

// Trackers describes the trackers, in the order they joined.
func (s *Scheduler) Trackers() []plan.TrackerStatus {
	all := make([]plan.TrackerStatus, len(s.live))
	for i, t := range s.live {
		all[i] = plan.TrackerStatus{
			Address: t.Address, Host: t.Host, Rack: t.Rack, Slots: t.Slots, Running: min(len(t.attempts), t.Slots),
			Memory: t.Memory, Reserved: t.reserved, Draining: t.draining, SetAside: t.aside,
		}
		for _, o := range t.outposts {
			if o.memory > 0 {
				all[i].Executors++
			}
		}
	}
	return all
}

// Describe fills in what the scheduler knows of the program that status names.
func (s *Scheduler) Describe(status *plan.ProgramStatus) {
	p := s.programs[status.ID]
	if p == nil {
		return
	}
	status.Jobs, status.Running, status.Pending, status.Done, status.Waiting = p.jobCount, p.attempts, p.pending, p.doneCount, p.waiting
	status.Counters = plan.Counters{}
	status.Counters.Add(p.counters)
	for _, j := range p.jobs {
		status.Counters.Add(j.tally.totals())
	}
}
