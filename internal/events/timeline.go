package events

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

// A timeline's size is bounded whatever the job's: about this many bars, in this many lanes.
const (
	timelineBars  = 4000
	timelineLanes = 128
)

// A Timeline says when each host ran what. Times are seconds since the program started.
type Timeline struct {
	From, To float64
	Hosts    []HostTimeline
}

// A HostTimeline has a lane for each attempt that ran there at once, or fewer in a large cluster.
type HostTimeline struct {
	Host  string
	Lanes int
	Bars  []Bar
}

// A Bar is an attempt, or Count neighbours that are too short to draw apart. It is named after the first.
type Bar struct {
	Lane       int
	Start, End float64
	Stage      plan.StageID
	Index      int
	Attempt    string
	State      plan.State
	Count      int
}

// Timeline lays out the attempts of one stage, or with 0 of all.
func (p *Program) Timeline(only plan.StageID) Timeline {
	t := Timeline{Hosts: []HostTimeline{}}
	attempts, now := p.selectAttempts(Query{Stage: only}), p.now()
	if len(attempts) == 0 {
		return t
	}
	type span struct {
		start, end time.Duration
		*attempt
	}
	byHost := map[string][]span{}
	from, to := attempts[0].started.Sub(p.started), time.Duration(0)
	for _, a := range attempts {
		start := a.started.Sub(p.started)
		s := span{start, start + a.took(now), a}
		byHost[a.Host], from, to = append(byHost[a.Host], s), min(from, s.start), max(to, s.end)
	}
	t.From, t.To = from.Seconds(), to.Seconds()
	mostLanes := max(1, timelineLanes/len(byHost))
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		spans := byHost[host]
		slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
		var busyUntil []time.Duration
		lanes := make([]int, len(spans))
		for i, s := range spans {
			lane := slices.IndexFunc(busyUntil, func(t time.Duration) bool { return t <= s.start })
			if lane < 0 {
				lane, busyUntil = len(busyUntil), append(busyUntil, 0)
			}
			busyUntil[lane], lanes[i] = s.end, lane%mostLanes
		}
		h := HostTimeline{Host: host, Lanes: min(len(busyUntil), mostLanes)}
		var grain float64
		if len(attempts) > timelineBars {
			grain = (t.To - t.From) / float64(max(1, timelineBars/len(byHost)/h.Lanes))
		}
		// Failures get bars of their own, so that they show however short they were.
		last := make([]int, 2*h.Lanes)
		for i, s := range spans {
			slot, state := &last[2*lanes[i]], p.settled(s.state)
			if state == plan.Failed {
				slot = &last[2*lanes[i]+1]
			}
			indistinct := (s.end-s.start).Seconds() < grain || len(busyUntil) > h.Lanes
			if *slot > 0 && indistinct && s.start.Seconds() < h.Bars[*slot-1].Start+grain {
				bar := &h.Bars[*slot-1]
				bar.End, bar.Count = max(bar.End, s.end.Seconds()), bar.Count+1
				continue
			}
			h.Bars = append(h.Bars, Bar{lanes[i], s.start.Seconds(), s.end.Seconds(), s.Stage, s.Index, s.Attempt.String(), state, 1})
			*slot = len(h.Bars)
		}
		t.Hosts = append(t.Hosts, h)
	}
	return t
}
