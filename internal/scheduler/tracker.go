package scheduler

import (
	"container/list"
	"fmt"
	"slices"
	"time"
)

const (
	// rejoinWait is how long output is believed to be on a tracker that a replay named.
	rejoinWait = 15 * time.Second
	// A tracker is set aside for asideFor once maxStrikes tasks have failed there and then
	// succeeded elsewhere, with no success of its own in between.
	maxStrikes = 3
	asideFor   = 5 * time.Minute
)

type trackerState uint8

const (
	awaited trackerState = iota
	joined
	gone
)

type tracker struct {
	TrackerInfo
	state    trackerState
	deadline time.Time // For joining, while it is awaited.
	outposts []*outpost
	attempts []*attempt
	load     int   // The weight of attempts.
	reserved int64 // The budgets of its executors.

	draining, dismissed bool
	strikes             int
	aside               bool
	asideUntil          time.Time
	// accused is the tracker that was last set aside because this one could not reach it.
	accused *tracker

	free    *list.Element // Its place in Scheduler.free.
	offered bool          // It is in Scheduler.offers.
}

func (t *tracker) usable() bool { return t.state == joined && !t.draining && !t.aside }

// Join adds a tracker, in place of any other at its address.
func (s *Scheduler) Join(info TrackerInfo) {
	s.Leave(info.Address, "it has connected again")
	t := s.tracker(info.Address)
	s.expected = remove(s.expected, t)
	t.TrackerInfo, t.state = info, joined
	s.live = append(s.live, t)
	s.hosts[t.Host] = append(s.hosts[t.Host], t)
	s.slots += t.Slots

	for _, o := range slices.Clone(t.outposts) {
		if !slices.ContainsFunc(info.Holdings, func(h Holding) bool { return h.Program == o.program.id }) {
			s.loseOutpost(o, fmt.Sprintf("tasktracker %s has restarted", t.Address))
		}
	}
	for _, h := range info.Holdings {
		o := s.program(h.Program).outpostOn(t)
		if o.suspect = true; h.Crashed {
			s.loseMemory(o)
		}
		if h.Memory > 0 {
			s.reserve(o, h.Memory)
		} else {
			s.loseCache(o)
		}
	}
	t.Holdings = nil
	s.roomChanged(t)
}

// tracker returns the tracker at address, which is awaited if it was not known.
func (s *Scheduler) tracker(address string) *tracker {
	t := s.trackers[address]
	if t == nil {
		t = &tracker{Address: address, deadline: s.now.Add(rejoinWait)}
		s.trackers[address] = t
		s.expected = append(s.expected, t)
	}
	return t
}

// Leave removes a tracker. Its attempts, output and cached partitions are lost.
func (s *Scheduler) Leave(address, reason string) {
	if t := s.trackers[address]; t != nil && t.state == joined {
		s.live = remove(s.live, t)
		if s.hosts[t.Host] = remove(s.hosts[t.Host], t); len(s.hosts[t.Host]) == 0 {
			delete(s.hosts, t.Host)
		}
		s.slots -= t.Slots
		s.loseTracker(t, reason)
	}
}

func (s *Scheduler) loseTracker(t *tracker, reason string) {
	reason = fmt.Sprintf("tasktracker %s is gone: %s", t.Address, reason)
	t.state = gone
	delete(s.trackers, t.Address)
	s.expected = remove(s.expected, t)
	s.roomChanged(t)
	for len(t.attempts) > 0 {
		s.lose(t.attempts[0], reason)
	}
	for len(t.outposts) > 0 {
		s.loseOutpost(t.outposts[0], reason)
	}
}

// Drain gives a tracker no more tasks, and dismisses it once no running job needs it.
// It reports whether there is such a tracker.
func (s *Scheduler) Drain(address string) bool {
	t := s.trackers[address]
	if t == nil || t.state != joined {
		return false
	}
	t.draining = true
	s.roomChanged(t)
	return true
}

func (s *Scheduler) checkTrackers() {
	for _, t := range slices.Clone(s.expected) {
		if !s.now.Before(t.deadline) {
			s.loseTracker(t, "it did not come back after the jobtracker restarted")
		}
	}
	for _, t := range s.live {
		if t.aside && (!s.now.Before(t.asideUntil) || !slices.ContainsFunc(s.live, (*tracker).usable)) {
			s.reinstate(t)
		}
		if t.draining && !t.dismissed && len(t.attempts) == 0 && !slices.ContainsFunc(t.outposts, (*outpost).needed) {
			t.dismissed = true
			s.out.Orders = append(s.out.Orders, Order{Tracker: t.Address, Action: Dismiss})
		}
	}
}

// strike records that a task of p failed on t and succeeded elsewhere.
func (s *Scheduler) strike(p *program, t *tracker) {
	if t.strikes++; t.strikes >= maxStrikes {
		s.setAside(p, t, "tasks fail there that succeed elsewhere")
	}
}

// brokenLink sets aside one of two trackers that are both joined but cannot reach each other.
// Otherwise each would go on condemning the other's output, a network time-out at a time.
// The source is suspected first, and the reader once it has failed to reach a second one.
func (s *Scheduler) brokenLink(p *program, reader, source *tracker) {
	if reader.aside || source.aside {
		return
	}
	if first := reader.accused; first != nil && first.aside && first.state == joined {
		s.reinstate(first)
		reader.accused = nil
		s.setAside(p, reader, "it cannot reach other tasktrackers")
	} else {
		// A broken link stops jobs for certain, so it outranks an older suspicion.
		if aside := s.trackersAside(); len(aside) > 0 && source.usable() && !s.roomAside() {
			s.reinstate(slices.MinFunc(aside, func(a, b *tracker) int { return a.asideUntil.Compare(b.asideUntil) }))
		}
		reader.accused = source
		s.setAside(p, source, reader.Address+" cannot reach it")
	}
}

func (s *Scheduler) reinstate(t *tracker) {
	t.aside, t.strikes = false, 0
	s.roomChanged(t)
}

// setAside gives t no tasks for a while, unless that would leave under half of the trackers in use.
func (s *Scheduler) setAside(p *program, t *tracker, reason string) {
	if t.usable() && s.roomAside() {
		t.aside, t.asideUntil = true, s.now.Add(asideFor)
		s.roomChanged(t)
		s.notify(p, fmt.Sprintf("tasktracker %s is set aside for %v: %s", t.Address, asideFor, reason))
	}
}

func (s *Scheduler) trackersAside() []*tracker {
	return slices.DeleteFunc(slices.Clone(s.live), func(t *tracker) bool { return !t.aside })
}

func (s *Scheduler) roomAside() bool { return 2*(len(s.trackersAside())+1) <= len(s.live) }

// roomChanged keeps the free list right, and has t offered work if it has room.
func (s *Scheduler) roomChanged(t *tracker) {
	hasRoom := t.usable() && t.load < t.Slots*slotWeight
	if hasRoom && t.free == nil {
		t.free = s.free.PushBack(t)
	} else if !hasRoom && t.free != nil {
		s.free.Remove(t.free)
		t.free = nil
	}
	s.planOffer(t)
}

// remove deletes x from list, if it is there, and keeps the order.
func remove[T comparable](list []T, x T) []T {
	if i := slices.Index(list, x); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
