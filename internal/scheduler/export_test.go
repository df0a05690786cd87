package scheduler

import (
	"fmt"
	"slices"
)

// Audit recomputes the sums that s keeps as it goes, and reports the first that is wrong.
func (s *Scheduler) Audit() error {
	for _, t := range s.live {
		load, reserved := 0, int64(0)
		for _, a := range t.attempts {
			load += a.weight
		}
		for _, o := range t.outposts {
			reserved += o.memory
		}
		if load != t.load || reserved != t.reserved || reserved > t.Memory {
			return fmt.Errorf("%s has load %d and memory %d of %d, but counts %d and %d", t.Address, load, reserved, t.Memory, t.load, t.reserved)
		}
	}
	for _, p := range s.attached {
		pending := 0
		for _, st := range p.stages {
			done, queued := 0, 0
			for i := range st.tasks {
				t := &st.tasks[i]
				if t.done {
					done++
				}
				if t.queued && st.queues != nil {
					queued++
				}
				if t.at != nil && (t.at.tracker.state == gone || p.outposts[t.at.tracker] != t.at) {
					return fmt.Errorf("task %d of stage %d has its output on a tracker that has gone", i, st.ID)
				}
			}
			if done != st.done || st.queues != nil && queued != st.queues.pending {
				return fmt.Errorf("stage %d miscounts its %d done and %d queued tasks", st.ID, done, queued)
			}
			if st.queues != nil && slices.ContainsFunc(st.parents, func(parent *stage) bool { return !parent.complete() }) {
				return fmt.Errorf("stage %d is runnable without its input", st.ID)
			}
			pending += queued
		}
		if pending != p.pending {
			return fmt.Errorf("%s has %d pending tasks, but counts %d", p.id, pending, p.pending)
		}
	}
	return nil
}

// Remembered counts the programs, stages, jobs, attempts and outposts that s holds.
func (s *Scheduler) Remembered() int {
	n := len(s.programs) + len(s.attempts) + len(s.running) + len(s.finishing)
	for _, p := range s.programs {
		n += len(p.stages) + len(p.jobs) + len(p.runnable)
	}
	for _, t := range s.trackers {
		for _, o := range t.outposts {
			n += 1 + len(o.outputs)
		}
	}
	return n
}
