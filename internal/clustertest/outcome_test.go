package clustertest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/clustertest"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	mr "github.com/millrace-project/millrace/mapreduce"
)

func failIfBad(t *mr.Task, job string, _ func(int)) error {
	if t.Add(mapped, 1); job == "bad" {
		return errors.New("a bad job")
	}
	return nil
}

// runJobs runs a job for each word, and returns the error of the last.
func runJobs(d *mr.Driver, jobs string) (err error) {
	for job := range strings.FieldsSeq(jobs) {
		_, _, err = mr.NewMapJob(mr.Slice([]string{job}, 1), failIfBad).Collect(d)
	}
	return err
}

// ownMain is a program without mapreduce.Main. It waits at g before Close, and at g/closed after it.
func ownMain(jobs string, g gate, exitCode string) {
	c, _, err := conf.FromArgs(nil)
	d := must(mr.Open(context.Background(), must(c, err)))
	wait := func(g gate) {
		must(0, os.WriteFile(filepath.Join(string(g), fmt.Sprintf("at %s %d", conf.DaemonHost.Get(c), os.Getpid())), nil, 0o600))
		for _, err := os.Stat(filepath.Join(string(g), "open")); err != nil; _, err = os.Stat(filepath.Join(string(g), "open")) {
			time.Sleep(5 * time.Millisecond)
		}
	}
	fmt.Fprintf(os.Stderr, "%q\n", fmt.Sprint(runJobs(d, jobs)))
	wait(g)
	must(0, d.Close())
	wait(g + "/closed")
	os.Exit(must(strconv.Atoi(exitCode)))
}

// An ownProgram is a deployed ownMain.
type ownProgram struct {
	id               string
	closing, exiting gate
	tracker          *clustertest.Daemon
}

// deployOwn returns when the program is about to call Close.
func deployOwn(t *testing.T, c *clustertest.Cluster, jobs, exitCode string) ownProgram {
	dir := t.TempDir()
	p := ownProgram{closing: gate(dir), exiting: gate(dir + "/closed")}
	check(t, os.Mkdir(string(p.exiting), 0o700))
	p.id = must(driver.Deploy(t.Context(), c.Conf, driver.Deployment{Executable: must(os.Executable()), Args: []string{"own-main", jobs, dir, exitCode}}))
	for _, pid := range p.closing.await(t, 1) {
		p.tracker = c.Trackers[slices.IndexFunc(c.Trackers, func(d *clustertest.Daemon) bool { return slices.Contains(d.Children(), pid) })]
	}
	return p
}

func (p ownProgram) close(t *testing.T) {
	p.closing.open(t)
	p.exiting.await(t, 1)
}

func wantOutcome(t *testing.T, c *clustertest.Cluster, id string, state plan.State, why string) plan.ProgramStatus {
	t.Helper()
	status := must(client(t, c).Wait(t.Context(), id))
	if status.State != state || !strings.Contains(status.Error, why) {
		t.Errorf("want %s with %q, got %+v", state, why, status)
	}
	return status
}

func TestAnOpenedProgramEndsAsItsLastJob(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, settings{conf.MaxAttempts.Key: "1"})
	for jobs, want := range map[string]plan.State{"": plan.Succeeded, "bad good": plan.Succeeded, "good bad": plan.Failed} {
		d := open(t, c.Conf, nil)
		_ = runJobs(d, jobs)
		check(t, d.Close())
		wantOutcome(t, c, d.ID(), want, "")
	}
}

func TestADeployedProgramEndsAsItsDriverExits(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, settings{conf.MaxAttempts.Key: "1", conf.DriverExpiry.Key: "1h"})
	for _, test := range []struct {
		jobs, exitCode string
		state          plan.State
		why            string
	}{{"good bad", "1", plan.Failed, "a bad job"}, {"good", "3", plan.Failed, "exit status 3"}, {"good bad", "0", plan.Succeeded, ""}} {
		p := deployOwn(t, c, test.jobs, test.exitCode)
		p.close(t)
		p.exiting.open(t)
		if status := wantOutcome(t, c, p.id, test.state, test.why); len(status.Counters) == 0 {
			t.Errorf("%+v has no counters", status)
		}
	}

	p := deployOwn(t, c, "good", "0")
	p.close(t)
	eventually(t, "only the driver is left", func() bool {
		return len(slices.Concat(c.Trackers[0].Children(), c.Trackers[1].Children(), c.Trackers[2].Children())) == 1
	})
	must(driver.Call(t.Context(), client(t, c), protocol.Kill, p.id))
	wantOutcome(t, c, p.id, plan.Killed, "")
	awaitClean(t, c)

	// The driver reaches a new jobtracker before its tracker does.
	p = deployOwn(t, c, "good", "3")
	p.tracker.Signal(syscall.SIGSTOP)
	check(t, c.JobTracker.Stop())
	check(t, c.JobTracker.Start())
	p.close(t)
	p.tracker.Signal(syscall.SIGCONT)
	p.exiting.open(t)
	wantOutcome(t, c, p.id, plan.Failed, "exit status 3")
}

func TestAClosedProgramKeepsItsOutcomeIfItsTrackerIsLost(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, settings{conf.DriverExpiry.Key: "100ms"})
	p := deployOwn(t, c, "good", "3")
	p.close(t)
	p.tracker.Kill()
	wantOutcome(t, c, p.id, plan.Succeeded, "")
}
