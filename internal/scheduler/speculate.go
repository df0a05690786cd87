package scheduler

import "time"

// pace sums up a stage's successful attempts.
type pace struct {
	count int
	time  time.Duration
	size  int64
	// recent is a moving average of their times, quick to rise.
	recent time.Duration
}

func (p *pace) add(elapsed time.Duration, size int64) {
	if p.count == 0 {
		p.recent = elapsed
	}
	p.count++
	p.time += elapsed
	p.size += size
	p.recent += (elapsed - p.recent) / 4
}

// expected is how long a healthy attempt takes over size bytes.
func (p *pace) expected(size int64) time.Duration {
	mean := p.time / time.Duration(p.count)
	if meanSize := p.size / int64(p.count); meanSize > 0 && size > meanSize {
		return time.Duration(float64(mean) * float64(size) / float64(meanSize))
	}
	return mean
}

// speculate gives stragglers a rival on another tracker. It runs after dispatch, so it only
// takes slots that no pending task can use, and only once half of a stage shows what is normal.
func (s *Scheduler) speculate(p *program) {
	if !p.policy.Speculate {
		return
	}
	for _, st := range p.runnable {
		if st.SideEffects || st.queues.pending > 0 || st.pace.count == 0 || 2*st.done < len(st.tasks) {
			continue
		}
		allowed := max(1, len(st.tasks)/10)
		for _, a := range st.attempts {
			if a.Speculative && a.verdict == "" {
				allowed--
			}
		}
		for _, a := range st.attempts {
			if allowed <= 0 || s.free.Len() == 0 || st.MaxRunning > 0 && len(st.attempts) >= st.MaxRunning {
				break
			}
			if !s.straggles(a) {
				continue
			}
			for e := s.free.Front(); e != nil; e = e.Next() {
				if t := e.Value.(*tracker); t != a.outpost.tracker && t.admits(p) {
					s.launch(st, a.Index, t, true)
					allowed--
					break
				}
			}
		}
	}
}

func (s *Scheduler) straggles(a *attempt) bool {
	t := &a.stage.tasks[a.Index]
	if a.verdict != "" || t.attempt != a || a.sibling != nil || t.picky() {
		return false
	}
	age, expected := s.now.Sub(a.started), a.stage.pace.expected(a.Size)
	if age < max(2*expected, a.stage.program.policy.SpeculateAfter) {
		return false
	}
	// One that is moving, and will end before a rival could, is left alone.
	if read := a.progress.Bytes; read > 0 && read < a.Size && s.now.Sub(a.moved) < expected {
		return time.Duration(float64(age)*float64(a.Size-read)/float64(read)) > expected
	}
	return true
}
