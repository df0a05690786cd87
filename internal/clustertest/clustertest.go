// Package clustertest runs a real cluster for a test: a jobtracker and tasktrackers on
// 127.0.0.1, 127.0.0.2 and so on, each a process that can be killed or frozen.
//
// The test binary is both the daemons and the program, so its TestMain must start with [Serve].
package clustertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/jobtracker"
	"github.com/millrace-project/millrace/tasktracker"
)

const (
	roleVariable     = "CLUSTERTEST_ROLE"
	settingsVariable = "CLUSTERTEST_SETTINGS"
)

// Serve returns at once, unless this process was started as a daemon or an executor.
func Serve() {
	driver.ServeIfExecutor()
	if role := os.Getenv(roleVariable); role != "" {
		if err := errors.Join(os.Unsetenv(roleVariable), serve(daemon.Role(role))); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

// Main is a whole TestMain for tests that get their drivers from mrtest. It runs them twice:
// in local mode, and then, unless -short is given, on a cluster.
func Main(m *testing.M) {
	const variable = "MILLRACE_TEST_CONF_DIR"
	Serve()
	if code := m.Run(); code != 0 || testing.Short() || runtime.GOOS != "linux" || os.Getenv(variable) != "" {
		os.Exit(code)
	}
	fmt.Println("Again, on a cluster:")
	dir, err := os.MkdirTemp("", "cluster")
	var c *Cluster
	if err == nil {
		c, err = New(dir, nil)
	}
	code := 1
	if err == nil {
		err = os.Setenv(variable, c.ConfDir)
		code = m.Run()
		err = errors.Join(err, c.Stop())
	}
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func serve(role daemon.Role) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // It ends if the test dies.
		stop()
	}()
	var settings map[string]string
	if err := json.Unmarshal([]byte(os.Getenv(settingsVariable)), &settings); err != nil {
		return err
	}
	c, err := conf.New(settings)
	if err != nil {
		return err
	}
	d, err := daemon.Open(c, role, nil)
	if err != nil {
		return err
	}
	defer d.Close()
	if role == daemon.TaskTracker {
		return tasktracker.Run(ctx, d)
	}
	server, err := jobtracker.New(d, jobtracker.Options{})
	if err != nil {
		return err
	}
	return server.Serve(ctx)
}

// A Cluster is a jobtracker and three tasktrackers of two slots each.
type Cluster struct {
	// Settings are what a program needs to run here, and Conf holds the same.
	Settings map[string]string
	Conf     *conf.Conf
	// ConfDir is a configuration directory with those settings.
	ConfDir    string
	JobTracker *Daemon
	Trackers   []*Daemon
}

// Start starts a cluster that is stopped when the test ends. settings, which may be nil, are for daemons and programs alike.
func Start(t testing.TB, settings map[string]string) *Cluster {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has 127.0.0.2 without being asked")
	}
	c, err := New(t.TempDir(), settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Stop(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			for _, d := range append(c.Trackers, c.JobTracker) {
				log, _ := os.ReadFile(d.LogPath())
				t.Logf("%s:\n%s", d.LogPath(), log[max(len(log)-4000, 0):])
			}
		}
	})
	return c
}

// New is Start for a cluster that several tests share. Its state is in dir.
func New(dir string, settings map[string]string) (_ *Cluster, err error) {
	c := &Cluster{ConfDir: dir, Settings: map[string]string{
		conf.StateDir.Key: dir, conf.JobTracker.Key: "127.0.0.1:0",
		conf.TrackerPort.Key: "0", conf.TrackerSlots.Key: "2", conf.TrackerMemory.Key: "8g",
	}}
	maps.Copy(c.Settings, settings)
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Stop())
		}
	}()
	if c.JobTracker, err = c.newDaemon(daemon.JobTracker, "127.0.0.1"); err != nil {
		return nil, err
	}
	if err := c.JobTracker.Start(); err != nil {
		return nil, err
	}
	c.Settings[conf.JobTracker.Key], c.JobTracker.settings[conf.JobTracker.Key] = c.JobTracker.Address, c.JobTracker.Address
	for range 3 {
		if _, err := c.AddTracker(); err != nil {
			return nil, err
		}
	}
	if c.Conf, err = conf.New(c.Settings); err != nil {
		return nil, err
	}
	return c, os.WriteFile(filepath.Join(dir, "core-site.xml"), conf.Marshal(c.Settings), 0o600)
}

// AddTracker starts a tasktracker on the next loopback address.
func (c *Cluster) AddTracker() (*Daemon, error) {
	d, err := c.newDaemon(daemon.TaskTracker, fmt.Sprintf("127.0.0.%d", len(c.Trackers)+1))
	if err != nil {
		return nil, err
	}
	c.Trackers = append(c.Trackers, d)
	return d, d.Start()
}

// Stop stops every daemon, and reports those that did not end cleanly.
func (c *Cluster) Stop() (err error) {
	for _, d := range append(c.Trackers, c.JobTracker) {
		if d != nil {
			err = errors.Join(err, d.Stop())
		}
	}
	return err
}

// A Daemon is one process of a cluster. It is not safe for concurrent use.
type Daemon struct {
	daemon.Identity
	// Address is where it listens, since it was last started.
	Address string

	settings map[string]string
	process  *os.Process
	exited   chan error
}

func (c *Cluster) newDaemon(role daemon.Role, host string) (*Daemon, error) {
	d := &Daemon{settings: maps.Clone(c.Settings)}
	d.settings[conf.DaemonHost.Key] = host
	settings, err := conf.New(d.settings)
	if err != nil {
		return nil, err
	}
	d.Identity, err = daemon.Identify(settings, role)
	return d, err
}

// Start starts the daemon, which must not be running, and waits until it is ready.
func (d *Daemon) Start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	settings, err := json.Marshal(d.settings)
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	// A process under the race detector otherwise sleeps for a second as it exits.
	cmd.Env = append(os.Environ(), roleVariable+"="+string(d.Role), settingsVariable+"="+string(settings), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	cmd.Stderr = os.Stderr
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	d.process, d.exited = cmd.Process, exited
	go func() { exited <- cmd.Wait() }()
	for timeout := time.After(2 * time.Minute); ; {
		if status, _ := d.Status(); status.PID == cmd.Process.Pid && status.Address != "" {
			d.Address = status.Address
			return nil
		}
		select {
		case err := <-exited:
			d.process = nil
			return fmt.Errorf("the %s ended as it started: %w", d.Role, err)
		case <-timeout:
			return fmt.Errorf("the %s is not ready; see %s", d.Role, d.LogPath())
		case <-time.After(3 * time.Millisecond):
		}
	}
}

// Signal sends a signal, such as SIGSTOP, to the daemon if it is running.
func (d *Daemon) Signal(signal syscall.Signal) {
	if d.process != nil {
		_ = d.process.Signal(signal) // Wait tells if it has ended.
	}
}

// Wait waits for the daemon to exit.
func (d *Daemon) Wait() error {
	if d.process == nil {
		return nil
	}
	defer func() { d.process = nil }()
	select {
	case err := <-d.exited:
		if err != nil {
			return fmt.Errorf("the %s on %s: %w", d.Role, d.Host, err)
		}
		return nil
	case <-time.After(time.Minute):
		d.Signal(syscall.SIGQUIT)
		return fmt.Errorf("the %s on %s would not exit: %w", d.Role, d.Host, <-d.exited)
	}
}

// Kill is kill -9.
func (d *Daemon) Kill() {
	d.Signal(syscall.SIGKILL)
	_ = d.Wait() // The error is the signal.
}

// Stop ends the daemon as stop-all.sh would.
func (d *Daemon) Stop() error {
	d.Signal(syscall.SIGTERM)
	d.Signal(syscall.SIGCONT)
	return d.Wait()
}
