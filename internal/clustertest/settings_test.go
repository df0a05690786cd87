package clustertest_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/clustertest"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	mr "github.com/millrace-project/millrace/mapreduce"
)

func TestDeployKeepsValues(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, nil)
	for _, value := range []string{"\x01", ""} {
		id := must(driver.Deploy(t.Context(), must(c.Conf.With(settings{"my.separator": value})), driver.Deployment{Executable: must(os.Executable())}))
		var stdout strings.Builder
		must(driver.Follow(t.Context(), c.Conf, id, &stdout, io.Discard))
		if want := fmt.Sprintf("driving %s\nseparator %q\n", id, value); stdout.String() != want {
			t.Errorf("the driver printed %q, want %q", stdout.String(), want)
		}
	}
}

// The deployed program only sleeps, and the test attaches as its driver would.
func TestDeployedDriverIsDescribedAsSubmitted(t *testing.T) {
	c, sleeper := clustertest.Start(t, nil), filepath.Join(t.TempDir(), "sleeper")
	check(t, os.WriteFile(sleeper, []byte("#!/bin/sh\nexec sleep 600\n"), 0o700))
	t.Setenv("DB_LOGIN", "me:hunter2")
	id := must(driver.Deploy(t.Context(), must(c.Conf.With(settings{"db.url": "db://${env.DB_LOGIN}"})), driver.Deployment{Executable: sleeper}))
	t.Setenv(protocol.DeployedVariable, id)
	var shown string
	session := must(driver.Open(t.Context(), must(c.Conf.With(settings{"db.url": "db://me:hunter2"})), driver.Options{Observe: func(e plan.Event) {
		if e.ProgramStarted != nil {
			shown = e.ProgramStarted.Settings["db.url"]
		}
	}}))
	must(driver.Call(t.Context(), client(t, c), protocol.Kill, id))
	_ = session.Close(nil) // It may report the kill.
	awaitClean(t, c)
	if shown != "db://${env.DB_LOGIN}" {
		t.Errorf("the setting is shown as %q", shown)
	}
}

func TestLocalTaskLogIsMasked(t *testing.T) {
	t.Setenv("PASSWORD", `correct "horse\`)
	log, stderr := must(os.Create(filepath.Join(t.TempDir(), "log"))), os.Stderr
	os.Stderr = log
	defer func() { os.Stderr = stderr; log.Close() }()
	d := open(t, nil, settings{conf.StateDir.Key: t.TempDir(), conf.Secrets.Key: "PASSWORD"})
	_, _, err := mr.NewMapJob(mr.Slice([]int{0}, 1), logSecret).Collect(d)
	check(t, errors.Join(err, d.Close()))
	if got := string(must(os.ReadFile(log.Name()))); !strings.Contains(got, `plain="********" quoted="\"********\""`) {
		t.Errorf("the log is %q", got)
	}
}

func logSecret(t *mr.Task, _ int, _ func(int)) error {
	secret, err := t.Secret("PASSWORD")
	t.Log().Info("logged", "plain", secret, "quoted", fmt.Sprintf("%q", secret))
	return err
}
