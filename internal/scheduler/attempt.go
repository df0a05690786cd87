package scheduler

import (
	"cmp"
	"fmt"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/plan"
)

// An attempt holds its slot from its launch until it is retired.
type attempt struct {
	plan.AttemptInfo
	stage             *stage
	job               *job
	outpost           *outpost
	sibling           *attempt // The task's next attempt.
	place, stagePlace int      // In Scheduler.running and stage.attempts.
	weight            int
	started, moved    time.Time
	progress          plan.Progress
	orphan            bool // Its program has been detached, so stage and job are dead.

	// verdict is set when it is killed. Whatever it reports after that, it cannot win.
	verdict plan.State
	reason  string
	killed  time.Time
}

func (s *Scheduler) attemptOn(address string, id plan.AttemptID) *attempt {
	if a := s.attempts[id]; a != nil && a.Tracker == address {
		return a
	}
	return nil
}

// Progress says how far an attempt has got.
func (s *Scheduler) Progress(address string, id plan.AttemptID, progress plan.Progress) {
	if a := s.attemptOn(address, id); a != nil && a.verdict == "" && progress != a.progress && progress.Beats >= a.progress.Beats {
		a.progress, a.moved = progress, s.now
		s.emit(a.outpost.program, plan.Event{AttemptProgress: &plan.AttemptProgress{Attempt: id, Stage: a.Stage, Index: a.Index, Progress: progress}})
	}
}

// Finish says that an attempt has ended.
func (s *Scheduler) Finish(address string, report *Report) {
	a := s.attemptOn(address, report.Attempt)
	if a == nil {
		return
	}
	outcome, failure := &report.Outcome, report.Outcome.Failure
	if !a.orphan {
		s.noteCache(a.outpost, outcome)
	}
	switch {
	case a.verdict != "":
		s.retire(a, a.verdict, a.reason, outcome)
		if failure == nil && !report.Declined {
			s.discard(a)
		}
	case report.Declined:
		a.stage.pace.recent = QueueLimit
		a.stage.tasks[a.Index].tries--
		a.job.tally.add(plan.LaunchedTasks, -1)
		s.retire(a, plan.Lost, "it was given back before it started", nil)
	case failure == nil:
		s.succeed(a, report)
	case failure.Fetch != nil:
		// If this keeps happening, it may be the reader's host that is cut off.
		if trouble := a.stage.tasks[a.Index].troubled(); trouble.losses > 0 {
			trouble.avoid(a.outpost.tracker)
		}
		s.chargeLoss(a, failure.Message)
		s.fetchFailed(a, failure)
		s.retire(a, plan.Lost, failure.Message, outcome)
	case report.Blameless:
		s.lose(a, failure.Message)
	default:
		s.chargeFailure(a, failure)
		s.retire(a, plan.Failed, failure.Message, outcome)
	}
}

func (s *Scheduler) succeed(a *attempt, report *Report) {
	st, outcome := a.stage, &report.Outcome
	p, t := st.program, &st.tasks[a.Index]
	if objection := s.vet(a, outcome); objection != "" {
		s.retire(a, plan.Lost, objection, outcome)
		s.discard(a)
		return
	}
	a.outpost.tracker.strikes = 0
	if t.trouble != nil {
		for _, other := range t.trouble.failedOn {
			if other != a.outpost.tracker {
				s.strike(p, other)
			}
		}
	}
	if st.resultOf != nil && !st.Provisional {
		s.expose(st)
	}
	t.fingerprint, t.owner = outcome.Fingerprint, cmp.Or(t.owner, st.jobs[0].id)
	st.settle(a.Index, a.Attempt, a.outpost)
	st.pace.add(report.Elapsed, a.Size)
	p.doneCount++
	won := &Won{
		Stage: st.ID, Index: a.Index, Attempt: a.Attempt, Tracker: a.Tracker, Locality: a.Locality,
		Outcome: *outcome, Jobs: st.waitingJobs(), Owner: t.owner,
	}
	p.pins.add(won, &st.Tasks[a.Index])
	if owner := p.jobs[t.owner]; owner != nil {
		owner.tally.set(st, a.Index, outcome.Counters, a.Locality)
	}
	s.update(p, Update{Won: won})
	s.retire(a, plan.Succeeded, "", outcome)
	for rival := t.attempt; rival != nil; rival = rival.sibling {
		s.kill(rival, plan.Killed, "another attempt finished first")
	}
	if st.complete() {
		s.replanAround(st)
	}
}

func (s *Scheduler) discard(a *attempt) {
	if a.stage.resultOf == nil {
		s.order(a.outpost, Order{Action: Discard, Stage: a.Stage, Attempt: a.Attempt})
	}
}

// chargeFailure counts a failure against a's task, and fails its jobs if that was the last.
func (s *Scheduler) chargeFailure(a *attempt, failure *plan.Failure) {
	trouble := a.stage.tasks[a.Index].troubled()
	trouble.failures++
	trouble.avoid(a.outpost.tracker)
	s.kill(a, plan.Failed, failure.Message)
	if n := trouble.failures; failure.Permanent || n >= a.stage.program.policy.MaxAttempts {
		a.stage.tasks[a.Index].trouble = nil // A later job starts afresh.
		if n == 1 {
			s.failStage(a.stage, a.Index, "failed: %s", failure.Message)
		} else {
			s.failStage(a.stage, a.Index, "failed %d times: %s", n, failure.Message)
		}
	}
}

// chargeLoss is chargeFailure for an attempt that was not at fault.
func (s *Scheduler) chargeLoss(a *attempt, reason string) {
	s.kill(a, plan.Lost, reason)
	trouble := a.stage.tasks[a.Index].troubled()
	if trouble.losses++; trouble.losses >= a.stage.program.policy.MaxLosses {
		a.stage.tasks[a.Index].trouble = nil
		s.failStage(a.stage, a.Index, "lost its input or its tasktracker %d times (%s): %s", trouble.losses, conf.MaxLosses.Key, reason)
	}
}

func (s *Scheduler) lose(a *attempt, reason string) {
	if a.verdict == "" {
		s.chargeLoss(a, reason)
	}
	s.retire(a, plan.Lost, reason, nil)
}

// kill settles a's fate. It keeps its slot until it has stopped.
func (s *Scheduler) kill(a *attempt, verdict plan.State, reason string) {
	if a.verdict == "" {
		a.verdict, a.reason, a.killed = verdict, reason, s.now
		s.kills = append(s.kills, a)
		s.requeue(a.stage, a.Index)
	}
}

// orderKills tells trackers of the kills, but for attempts that have ended meanwhile.
func (s *Scheduler) orderKills() {
	for _, a := range s.kills {
		if s.attempts[a.Attempt] == a {
			s.order(a.outpost, Order{Action: Kill, Attempt: a.Attempt})
		}
	}
	clear(s.kills)
	s.kills = s.kills[:0]
}

// retire frees a's slot and records its end. An earlier verdict overrides state and reason.
func (s *Scheduler) retire(a *attempt, state plan.State, reason string, outcome *plan.Outcome) {
	st, o := a.stage, a.outpost
	p := o.program
	delete(s.attempts, a.Attempt)
	moved := swapOut(&s.running, a.place)
	moved.place = a.place
	moved = swapOut(&st.attempts, a.stagePlace)
	moved.stagePlace = a.stagePlace
	o.tracker.attempts = remove(o.tracker.attempts, a)
	link := &st.tasks[a.Index].attempt
	for *link != a {
		link = &(*link).sibling
	}
	*link = a.sibling
	o.running--
	o.lastUsed = s.now
	p.attempts--
	s.addLoad(a, -a.weight)
	s.evictIfIdle(o)

	ended := &plan.AttemptEnded{AttemptInfo: a.AttemptInfo, Started: a.started, State: cmp.Or(a.verdict, state), Error: cmp.Or(a.reason, reason)}
	if outcome != nil {
		ended.Log, ended.Counters, ended.Cached, ended.HotKey = outcome.Log, outcome.Counters, outcome.Cached, outcome.HotKey
		if outcome.Failure != nil {
			ended.Stack = outcome.Failure.Stack
		}
	}
	s.emit(p, plan.Event{AttemptEnded: ended})

	if a.orphan {
		p.orphans--
		s.offerAll = true
		return
	}
	s.requeue(st, a.Index)
	if st.MaxRunning > 0 {
		s.offerAll = true
	}
	if ended.State == plan.Failed {
		a.job.tally.add(plan.FailedTasks, 1)
	} else if a.verdict != "" {
		a.job.tally.add(plan.KilledTasks, 1)
	}
	if a.job.running--; a.job.running == 0 && a.job.end != nil {
		s.reportJob(a.job)
	}
}

// swapOut removes the element at i by moving the last one there, which it returns.
func swapOut(list *[]*attempt, i int) *attempt {
	n := len(*list) - 1
	last := (*list)[n]
	(*list)[i] = last
	(*list)[n] = nil
	*list = (*list)[:n]
	return last
}

func (s *Scheduler) checkAttempts() {
	// Backwards, because retire moves the last attempt into the gap.
	for i := len(s.running) - 1; i >= 0; i-- {
		a := s.running[i]
		timeout := a.outpost.program.policy.Timeout
		switch {
		case a.verdict != "":
			if s.now.Sub(a.killed) >= s.config.KillGrace {
				s.order(a.outpost, Order{Action: Abandon, Attempt: a.Attempt})
				s.retire(a, a.verdict, a.reason, nil)
			}
		case timeout > 0 && s.now.Sub(a.moved) >= timeout:
			s.chargeFailure(a, &plan.Failure{Message: fmt.Sprintf("no progress for %v (%s)", timeout, conf.TaskTimeout.Key)})
		case a.weight < slotWeight && s.now.Sub(a.started) >= QueueLimit:
			s.addLoad(a, slotWeight-a.weight)
			a.weight = slotWeight
		}
	}
}
