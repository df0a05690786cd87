package daemon

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

const statusFile = "daemon.json"

// A Status is what a daemon has published in its directory. It takes the place of a pid file.
type Status struct {
	// Running comes from the directory's lock, which a dead process cannot hold.
	Running bool
	// PID is 0 for an instant after the daemon starts.
	PID int
	// Machine is the system's host name, which tells whose PID it is in a shared directory.
	Machine string
	Started time.Time
	// Address is empty until the daemon is ready.
	Address string
	// Web is the HOST:PORT of its pages, health check and metrics.
	Web string
}

func (id Identity) lockPath() string { return filepath.Join(id.Dir, "daemon.lock") }

// Status reports on the daemon with this identity, from any process on its machine.
func (id Identity) Status() (Status, error) {
	lock := flock.New(id.lockPath(), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	path := filepath.Join(id.Dir, statusFile)
	if free, err := lock.TryRLock(); errors.Is(err, fs.ErrNotExist) {
		return Status{}, nil
	} else if err != nil {
		return Status{}, err
	} else if free {
		// What a killed daemon left must not be taken for its successor's.
		return Status{}, os.RemoveAll(path)
	}
	var status Status
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &status)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	status.Running = true
	return status, err
}

func (d *Daemon) updateStatus(change func(*Status)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.status)
	data, err := json.Marshal(d.status)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(d.Dir, statusFile), data, 0o600, renameio.WithTempDir(d.Dir))
}

// Ready announces that the daemon serves at address, which is what the start scripts wait
// for. A worker calls it once its master has accepted it. Only the first call counts.
func (d *Daemon) Ready(address string) {
	d.readyOnce.Do(func() {
		if err := d.updateStatus(func(s *Status) { s.Address = address }); err != nil {
			d.Log.Error("cannot record that the daemon is ready", "error", err)
		}
		d.Log.Info(string(d.Role)+" is ready", "address", address)
		close(d.ready)
	})
}

// WhenReady returns a channel that Ready closes.
func (d *Daemon) WhenReady() <-chan struct{} { return d.ready }

// SetWeb publishes the address of the daemon's pages.
func (d *Daemon) SetWeb(address string) error {
	return d.updateStatus(func(s *Status) { s.Web = address })
}

// SetHealth sets what the health check asks once the daemon is ready. The error, such as
// "no contact with the jobtracker", is shown without a token.
func (d *Daemon) SetHealth(check func() error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.health = check
}

// Health returns nil if the daemon is ready and well.
func (d *Daemon) Health() error {
	d.mu.Lock()
	ready, check := d.status.Address != "", d.health
	d.mu.Unlock()
	if !ready {
		return errors.New("starting")
	} else if check == nil {
		return nil
	}
	return check()
}

// A Metric is a figure that is read when somebody asks, on any goroutine.
type Metric struct {
	// Name is exported as millrace_ROLE_NAME.
	Name, Help string
	IsCounter  bool
	Read       func() float64
}

// Gauge adds a metric that may rise and fall.
func (d *Daemon) Gauge(name, help string, read func() float64) {
	d.addMetric(Metric{Name: name, Help: help, Read: read})
}

// Counter adds a metric that only rises. Its name should end in _total.
func (d *Daemon) Counter(name, help string, read func() float64) {
	d.addMetric(Metric{Name: name, Help: help, IsCounter: true, Read: read})
}

func (d *Daemon) addMetric(m Metric) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.metrics = append(d.metrics, m)
}

// Metrics returns the metrics added so far.
func (d *Daemon) Metrics() []Metric {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.metrics)
}
