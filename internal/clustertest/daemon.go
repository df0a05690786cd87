package clustertest

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/daemon"
)

// A Daemon is one process of a cluster. It is not safe for concurrent use.
type Daemon struct {
	daemon.Identity
	// Address is where it listens, since it was last started.
	Address string

	settings map[string]string
	machine  *machine // nil for this one.
	process  *os.Process
	exited   chan error
}

func (c *Cluster) startDaemon(role daemon.Role, host string) (*Daemon, error) {
	d := &Daemon{settings: maps.Clone(c.Settings)}
	d.settings[conf.DaemonHost.Key] = host
	settings, err := conf.New(d.settings)
	if err != nil {
		return nil, err
	}
	if d.Identity, err = daemon.Identify(settings, role); err != nil {
		return nil, err
	}
	if c.Network != nil {
		if d.machine, err = c.Network.machine(host); err != nil {
			return nil, err
		}
		d.Dir = d.machine.path(d.Dir)
	}
	c.daemons = append(c.daemons, d)
	return d, d.Start()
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
	if d.machine != nil {
		cmd = d.machine.command(self)
	}
	cmd.Env = append(os.Environ(), roleVariable+"="+string(d.Role), settingsVariable+"="+string(settings), raceOptions)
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
