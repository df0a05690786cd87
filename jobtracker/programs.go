package jobtracker

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/artifact"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/scheduler"
)

// A program ends in two steps. It is concluded when its fate is known, and finished when its
// executors have been told to go. Between them, a killed program's attempts have time to stop.
//
// A deployed program's fate is its driver's exit status, so it runs on after its driver has closed it.
type program struct {
	status    plan.ProgramStatus
	spec      *protocol.Program
	driver    *driverLink
	host      *trackerLink       // Runs its driver, if it was deployed and has not exited.
	closed    *plan.ProgramEnded // What its driver said of it, if it was deployed.
	timer     *time.Timer
	announced bool
	finished  bool
	done      chan struct{} // Closed when it is finished.
}

func (s *Server) addProgram(status plan.ProgramStatus) *program {
	p := &program{status: status, done: make(chan struct{})}
	s.programs[status.ID] = p
	return p
}

// recall takes over the programs of earlier jobtrackers.
func (s *Server) recall(known []plan.ProgramStatus) {
	slices.SortFunc(known, func(a, b plan.ProgramStatus) int { return a.Ended.Compare(b.Ended) })
	for _, status := range known {
		if p := s.addProgram(status); status.State == plan.Running {
			s.awaitDriver(p)
		} else {
			s.retire(p)
		}
	}
}

var validID = regexp.MustCompile(`^job_\d+_\d+$`)

// admit records a program and gives it an id. It has one already if a jobtracker died before its record was on disk.
func (s *Server) admit(spec *protocol.Program) (*program, error) {
	if spec.Platform != protocol.Platform {
		return nil, fmt.Errorf("the program is built for %s, but the cluster is %s: submit its package directory with --deploy-mode cluster", spec.Platform, protocol.Platform)
	}
	if spec.ID == "" {
		s.lastID++
		spec.ID = fmt.Sprintf("job_%d_%04d", s.epoch, s.lastID)
	} else if !validID.MatchString(spec.ID) || s.programs[spec.ID] != nil {
		return nil, fmt.Errorf("%q cannot be the id of a new program", spec.ID)
	}
	about := &spec.Description
	p := s.addProgram(plan.ProgramStatus{ID: spec.ID, Name: about.Name, User: about.User, State: plan.Running, Started: time.Now()})
	p.spec = spec
	s.archive.save(p.status)
	s.daemon.Log.Info("program started", "program", spec.ID, "name", about.Name, "user", about.User)
	return p, nil
}

func (s *Server) deploy(deployment *protocol.Deployment) (string, error) {
	var host *trackerLink
	for _, t := range s.trackers {
		if !t.draining && (host == nil || len(t.drivers) < len(host.drivers)) {
			host = t
		}
	}
	if host == nil {
		return "", errors.New(scheduler.NoTrackers)
	}
	p, err := s.admit(&deployment.Program)
	if err != nil {
		return "", err
	}
	p.host, host.drivers[p] = host, true
	host.send(protocol.Command{Deploy: deployment})
	return p.status.ID, nil
}

func (s *Server) driverEnded(t *trackerLink, ended *protocol.DriverEnded) {
	p := s.programs[ended.Program]
	if p == nil {
		return
	}
	if delete(t.drivers, p); t.dismissed {
		s.sendOrders([]scheduler.Order{{Tracker: t.address, Action: scheduler.Dismiss}})
	}
	p.host = nil
	switch {
	case ended.Error == "":
		s.conclude(p, plan.ProgramEnded{State: plan.Succeeded})
	case p.closed != nil && p.closed.State != plan.Succeeded:
		s.conclude(p, *p.closed) // It says more than an exit status.
	default:
		s.conclude(p, failure("its driver on %s failed: %s", t.host, ended.Error))
	}
	s.finish(p)
}

// awaitExit frees the executors of a deployed program that its driver has closed.
func (s *Server) awaitExit(p *program, end *plan.ProgramEnded) {
	p.closed = end
	s.tally(p, end.Counters)
	s.archive.save(p.status)
	s.scheduler.End(p.status.ID)
	s.flush()
	p.driver.news.Close()
	if p.driver = nil; p.host == nil {
		s.awaitDriver(p)
	}
}

func (p *program) stopTimer() {
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}

// after runs f in the loop, unless p's timer is stopped or set again first.
func (s *Server) after(p *program, delay time.Duration, f func()) {
	p.stopTimer()
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		s.loop.Do(func() {
			if p.timer == timer {
				f()
			}
		})
	})
	p.timer = timer
}

// awaitDriver ends p unless its driver attaches, or the tracker that runs it joins, in time.
func (s *Server) awaitDriver(p *program) {
	if p.status.State != plan.Running {
		s.finish(p)
		return
	}
	expiry, giveUp := conf.DriverExpiry.Get(s.daemon.Conf), time.Now().Add(conf.ReconnectWait.Get(s.daemon.Conf))
	var expire func()
	expire = func() {
		// A jobtracker that no tasktracker reaches either may itself be the one that is cut off.
		if alone := len(s.trackers) == 0 || time.Since(s.inTouchSince) < expiry; alone && time.Now().Before(giveUp) {
			s.after(p, expiry, expire)
			return
		}
		lost := failure("its driver died, or was out of reach for %v (%s)", expiry, conf.DriverExpiry.Key)
		s.conclude(p, *cmp.Or(p.closed, &lost))
		s.finish(p)
	}
	s.after(p, expiry, expire)
}

func (s *Server) kill(p *program) {
	const reason = "the job was killed"
	if p.status.State != plan.Running {
		return
	}
	s.conclude(p, plan.ProgramEnded{State: plan.Killed, Error: reason})
	if p.driver == nil {
		s.finish(p)
		return
	}
	p.driver.news.Put(&protocol.News{Killed: reason})
	s.scheduler.Kill(p.status.ID, reason)
	s.after(p, 2*scheduler.StopWait, func() { s.finish(p) })
}

func failure(format string, args ...any) plan.ProgramEnded {
	return plan.ProgramEnded{State: plan.Failed, Error: fmt.Sprintf(format, args...)}
}

// tally records the last figures of p. Its driver's totals, if it gave any, count for more than the scheduler's.
func (s *Server) tally(p *program, totals plan.Counters) {
	status := &p.status
	if s.scheduler.Describe(status); len(totals) > 0 {
		status.Counters = totals
	}
	status.Running, status.Pending, status.Waiting = 0, 0, ""
}

// conclude settles p's fate, if it is still open.
func (s *Server) conclude(p *program, end plan.ProgramEnded) {
	if p.status.State == plan.Running {
		s.tally(p, end.Counters)
		status := &p.status
		status.State, status.Error, status.Ended = end.State, end.Error, time.Now()
		s.archive.save(*status)
		s.daemon.Log.Info("program ended", "program", status.ID, "state", status.State, "error", end.Error)
	}
}

func (s *Server) finish(p *program) {
	if p.finished {
		return
	}
	id := p.status.ID
	s.scheduler.End(id)
	s.flush()
	if p.spec != nil {
		s.announce(p, plan.Capacity{})
	}
	s.observe(plan.Event{Time: time.Now(), Program: id, ProgramEnded: &plan.ProgramEnded{State: p.status.State, Error: p.status.Error, Counters: p.status.Counters}})
	if p.driver != nil {
		p.driver.news.Close()
	}
	if p.host != nil && p.status.State == plan.Killed {
		p.host.send(protocol.Command{StopDriver: id})
	}
	p.stopTimer()
	p.driver, p.spec = nil, nil
	s.retire(p)
	s.pruneArtifacts()
}

// retire adds p to the programs that have ended, and forgets the oldest of them.
func (s *Server) retire(p *program) {
	p.finished = true
	close(p.done)
	for s.ended = append(s.ended, p); len(s.ended) > conf.ProgramsKept.Get(s.daemon.Conf); s.ended = s.ended[1:] {
		delete(s.programs, s.ended[0].status.ID)
		s.archive.remove(s.ended[0].status.ID)
	}
}

func (s *Server) pruneArtifacts() {
	inUse := map[artifact.Hash]bool{}
	for _, p := range s.programs {
		if p.spec != nil {
			for _, hash := range p.spec.Artifacts() {
				inUse[hash] = true
			}
		}
	}
	s.archive.work.Put(func() { s.artifacts.Prune(conf.ArtifactCacheSize.Get(s.daemon.Conf), inUse) })
}

func (s *Server) describe(p *program) plan.ProgramStatus {
	status := p.status
	if status.State != plan.Running {
		return status
	}
	if p.closed != nil {
		status.Waiting = "its driver has yet to exit"
	} else if p.driver == nil {
		status.Running, status.Waiting = 0, "its driver is not connected"
	} else if s.scheduler.Describe(&status); len(s.trackers) == 0 {
		status.Waiting = scheduler.NoTrackers
	}
	return status
}

// list describes the programs, oldest first.
func (s *Server) list(ended bool) (all []plan.ProgramStatus) {
	for _, p := range s.programs {
		if ended || p.status.State == plan.Running {
			all = append(all, s.describe(p))
		}
	}
	slices.SortFunc(all, func(a, b plan.ProgramStatus) int {
		return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID))
	})
	return all
}
