package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/daemon"
)

const (
	pollInterval = 10 * time.Millisecond
	// stopGrace is how long a daemon has between SIGTERM and SIGKILL.
	stopGrace = 30 * time.Second
)

// A Report is the state of one daemon, and what was just done to it.
type Report struct {
	Role daemon.Role
	Host string
	daemon.Status
	// State is a word or two, such as "started" or "already running".
	State string
	Log   string `json:",omitempty"`
	// Problem says why the daemon is not as it should be.
	Problem string `json:",omitempty"`
}

// A Machine starts and stops daemons where this process runs.
type Machine struct {
	Conf *conf.Conf
	// Binary is the millrace executable. ConfDir and the generic Options make it load Conf.
	Binary, ConfDir string
	Options         []string
}

// Start starts a daemon in the background unless it runs, and waits until it is ready.
func (m Machine) Start(ctx context.Context, id daemon.Identity) Report {
	report := Report{Role: id.Role, Host: id.Host, State: "already running", Log: id.LogPath()}
	fail := func(problem string) Report {
		report.State, report.Problem = "FAILED", problem
		return report
	}
	status, err := id.Status()
	if err != nil {
		return fail(err.Error())
	}
	var exited <-chan struct{}
	if !status.Running {
		report.State = "started"
		if exited, err = m.spawn(id); err != nil {
			return fail(err.Error())
		}
	}
	timeout := time.After(conf.StartTimeout.Get(m.Conf))
	for {
		if report.Status, err = id.Status(); err != nil {
			return fail(err.Error())
		} else if report.Address != "" {
			return report
		} else if exited == nil && !report.Running {
			return fail("it exited" + lastWords(id))
		}
		select {
		case <-exited:
			exited = nil // Whoever started it at the same moment may have won the lock.
		case <-timeout:
			return fail(fmt.Sprintf("it runs, but is not ready after %s (%s)%s", conf.StartTimeout.Get(m.Conf), conf.StartTimeout.Key, lastWords(id)))
		case <-ctx.Done():
			return fail("interrupted")
		case <-time.After(pollInterval):
		}
	}
}

func (m Machine) spawn(id daemon.Identity) (<-chan struct{}, error) {
	if err := os.MkdirAll(filepath.Dir(id.OutputPath()), 0o700); err != nil {
		return nil, err
	}
	_ = os.Rename(id.OutputPath(), id.OutputPath()+".1") // The last run's may hold a crash.
	output, err := os.OpenFile(id.OutputPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd := exec.Command(m.Binary, append([]string{string(id.Role)}, m.Options...)...)
	if !id.Role.IsMaster() {
		cmd.Args = append(cmd.Args, "-D", conf.DaemonHost.Key+"="+id.Host)
	}
	cmd.Env = append(os.Environ(), daemon.BackgroundVariable+"=1", "MILLRACE_CONF_DIR="+m.ConfDir)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // It outlives the terminal or ssh session.
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // Its output says why.
		close(exited)
	}()
	return exited, nil
}

// lastWords quotes the ends of a daemon's log and output.
func lastWords(id daemon.Identity) string {
	var text strings.Builder
	for _, path := range []string{id.LogPath(), id.OutputPath()} {
		if lines := tail(path, 6); len(lines) > 0 {
			fmt.Fprintf(&text, "\n%s ends:\n  %s", path, bytes.Join(lines, []byte("\n  ")))
		}
	}
	return text.String()
}

func tail(path string, lines int) [][]byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	_, _ = f.Seek(-4096, io.SeekEnd) // A shorter file is read from its start.
	data, _ := io.ReadAll(f)
	all := bytes.FieldsFunc(data, func(r rune) bool { return r == '\n' })
	return all[max(0, len(all)-lines):]
}

// Status reports on a daemon without changing it.
func (m Machine) Status(id daemon.Identity) Report {
	status, err := id.Status()
	report := Report{Role: id.Role, Host: id.Host, Status: status, State: "running", Log: id.LogPath()}
	switch {
	case err != nil:
		report.State, report.Problem = "unknown", err.Error()
	case !status.Running:
		report.State = "not running"
	case status.Address == "":
		report.State = "starting"
	}
	return report
}

// Stop stops a daemon if it runs, and waits until its process is gone.
func (m Machine) Stop(ctx context.Context, id daemon.Identity) Report {
	report := m.Status(id)
	for report.Running && report.PID == 0 && report.Problem == "" && ctx.Err() == nil {
		time.Sleep(pollInterval)
		report = m.Status(id)
	}
	if !report.Running || report.PID == 0 {
		return report
	}
	if here, _ := os.Hostname(); report.Machine != here && !daemon.IsThisMachine(id.Host) {
		report.State, report.Problem = "elsewhere", fmt.Sprintf("it runs on %s, which shares %s; stop it there", report.Machine, id.Dir)
		return report
	}
	// The lock, not the pid, says that the daemon lives, so a reused pid is never signalled.
	stopped := func() bool {
		status, err := id.Status()
		return err == nil && (!status.Running || status.PID != 0 && status.PID != report.PID)
	}
	report.State = "stopped"
	err := syscall.Kill(report.PID, syscall.SIGTERM)
	if err == nil && !waitFor(ctx, stopGrace, stopped) && ctx.Err() == nil {
		report.State = "killed"
		err = syscall.Kill(report.PID, syscall.SIGKILL)
	}
	if err != nil && !errors.Is(err, syscall.ESRCH) {
		report.State, report.Problem = "FAILED", fmt.Sprintf("cannot signal pid %d: %v", report.PID, err)
	} else if !waitFor(ctx, stopGrace, stopped) {
		report.State, report.Problem = "FAILED", fmt.Sprintf("pid %d is still running", report.PID)
	} else {
		waitFor(ctx, 2*time.Second, func() bool { return hasExited(report.PID) }) // It unlocks just before it exits.
		report.Status = daemon.Status{PID: report.PID}
	}
	return report
}

// hasExited counts a zombie too, since a container's init may never collect it.
func hasExited(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) != nil || bytes.Contains(stat, []byte(") Z "))
}

func waitFor(ctx context.Context, limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(pollInterval) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}
