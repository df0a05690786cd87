package events

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

// findStragglers looks for a host whose tasks take three times as long as the same stage's
// do elsewhere. One slow task proves nothing about its host, unless a copy elsewhere beat it.
func (p *Program) findStragglers() (findings []Finding) {
	if p.start.Local {
		return nil
	}
	type evidence struct {
		tasks, slow      int
		overtaken        bool
		took, shouldTake time.Duration
		stage            plan.StageID
	}
	byHost, now := map[string]*evidence{}, p.now()
	for _, s := range p.stages {
		usual := s.usualTimes()
		if usual == nil {
			continue
		}
		copies := map[int]time.Duration{}
		for _, a := range s.attempts {
			if a.Speculative && a.state == plan.Succeeded {
				copies[a.Index] = a.took(now)
			}
		}
		for _, a := range s.attempts {
			shouldTake, known := usual(a)
			copyTook, copied := copies[a.Index]
			overtaken := copied && a.state != plan.Succeeded && a.state != plan.Failed
			if overtaken {
				shouldTake, known = copyTook, true
			}
			took := a.took(now)
			slow := took >= 3*shouldTake && took-shouldTake >= 200*time.Millisecond
			// An attempt that was cut short, or is too short to be slow, says nothing for its host.
			if !known || a.state == plan.Failed || !slow && (a.state != plan.Succeeded || shouldTake < 5*time.Millisecond) {
				continue
			}
			if byHost[a.Host] == nil {
				byHost[a.Host] = &evidence{}
			}
			e := byHost[a.Host]
			if e.tasks++; slow {
				e.slow, e.took, e.shouldTake, e.stage = e.slow+1, e.took+took, e.shouldTake+shouldTake, s.ID
				e.overtaken = e.overtaken || overtaken
			}
		}
	}
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		if e := byHost[host]; 2*e.slow >= e.tasks && (e.slow >= 2 || e.overtaken) && e.took-e.shouldTake >= time.Second {
			findings = append(findings, Finding{
				Kind: "straggler", Stage: e.stage, significance: (e.took - e.shouldTake).Seconds(),
				Problem: fmt.Sprintf("Host %s is straggling: its slow tasks (%d of %d) took %s each, against %s on other hosts.", host, e.slow, e.tasks,
					FormatSeconds(e.took.Seconds()/float64(e.slow)), FormatSeconds(e.shouldTake.Seconds()/float64(e.slow))),
				Remedy: "Check its load, disks and network, or drain it.",
			})
		}
	}
	return findings
}

// usualTimes returns a function that says how long other hosts would take over an attempt,
// allowing for its size. It returns nil if the stage ran on one host.
func (s *stage) usualTimes() func(*attempt) (time.Duration, bool) {
	if !slices.ContainsFunc(s.attempts, func(a *attempt) bool { return a.Host != s.attempts[0].Host }) {
		return nil
	}
	size, typicalSize := s.inputSize(), max(1, s.figures().Sizes.Median)
	weight := func(a *attempt) float64 { return max(1, float64(size(a))/typicalSize) }
	times := map[string][]float64{}
	for _, a := range s.attempts {
		if a.state == plan.Succeeded {
			times[a.Host] = append(times[a.Host], float64(a.took(a.ended))/weight(a))
		}
	}
	var medians []float64
	own := map[string]float64{}
	for host, values := range times {
		own[host] = quantiles(values).Median
		medians = append(medians, own[host])
	}
	slices.Sort(medians)
	return func(a *attempt) (time.Duration, bool) {
		others, mine := len(medians), len(medians)
		if median, measured := own[a.Host]; measured {
			others--
			mine, _ = slices.BinarySearch(medians, median)
		}
		// A reducer's size is unknown until it has succeeded, and it may just be large.
		if others == 0 || a.state != plan.Succeeded && len(s.Parents) > 0 {
			return 0, false
		}
		middle := others / 2
		if middle >= mine {
			middle++
		}
		return time.Duration(medians[middle] * weight(a)), true
	}
}
