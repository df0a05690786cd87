// Package clustertest runs a real cluster for a test: a jobtracker, tasktrackers and perhaps
// HDFS, each a process that can be killed or frozen. They are on 127.0.0.1, 127.0.0.2 and so
// on, or on the separate hosts of a [Network].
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
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs/datanode"
	"github.com/millrace-project/millrace/dfs/namenode"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/jobtracker"
	"github.com/millrace-project/millrace/tasktracker"
)

const (
	roleVariable     = "CLUSTERTEST_ROLE"
	settingsVariable = "CLUSTERTEST_SETTINGS"
	// A process under the race detector otherwise sleeps for a second as it exits.
	raceOptions = "GORACE=halt_on_error=1 atexit_sleep_ms=0"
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
		c, err = newCluster(dir, Options{})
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
	switch role {
	case daemon.TaskTracker:
		return tasktracker.Run(ctx, d)
	case daemon.NameNode:
		return namenode.Run(ctx, d)
	case daemon.DataNode:
		return datanode.Run(ctx, d)
	}
	server, err := jobtracker.New(d, jobtracker.Options{})
	if err != nil {
		return err
	}
	return server.Serve(ctx)
}

// Options describe a cluster.
type Options struct {
	// Settings are for daemons and programs alike.
	Settings map[string]string
	// HDFS adds a namenode and three datanodes, and makes them the default file system.
	HDFS bool
	// Separate puts the daemons on the hosts of a [Network]. The test must have called [Isolate].
	Separate bool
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
	NameNode   *Daemon
	// DataNodes are on the hosts of the first two Trackers, and on one of their own.
	DataNodes []*Daemon
	Network   *Network

	daemons []*Daemon // In the order of their first start.
	ports   []int     // Sockets that keep the masters' ports for them.
}

// Start starts a cluster that is stopped when the test ends. settings may be nil.
func Start(t testing.TB, settings map[string]string) *Cluster {
	t.Helper()
	return StartWith(t, Options{Settings: settings})
}

// StartWith is Start with more choices.
func StartWith(t testing.TB, options Options) *Cluster {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has 127.0.0.2 without being asked")
	}
	c, err := newCluster(t.TempDir(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			for _, d := range c.daemons {
				log, _ := os.ReadFile(d.LogPath())
				t.Logf("%s:\n%s", d.LogPath(), log[max(len(log)-4000, 0):])
			}
		}
		if err := c.Stop(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func newCluster(dir string, options Options) (*Cluster, error) {
	c := &Cluster{ConfDir: dir, Settings: map[string]string{
		conf.StateDir.Key: dir, conf.TrackerPort.Key: "0", conf.TrackerSlots.Key: "2", conf.TrackerMemory.Key: "8g",
		conf.DataNodePort.Key: "0", conf.DFSHeartbeat.Key: "100ms", conf.ReservedSpace.Key: "0", conf.NameReservedSpace.Key: "0",
	}}
	if err := c.start(options); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(options Options) (err error) {
	jobTracker, nameNode := "192.0.2.101:8021", "192.0.2.102:8020"
	if options.Separate {
		c.Settings[conf.SuperuserHosts.Key] = ClientHost
		c.Settings[conf.ClientHosts.Key] = subnet
		c.Network, err = newNetwork(c.ConfDir)
	} else if jobTracker, err = c.reservePort(); err == nil {
		nameNode, err = c.reservePort()
	}
	if err != nil {
		return err
	}
	if c.Settings[conf.JobTracker.Key] = jobTracker; options.HDFS {
		c.Settings[conf.DefaultFS.Key] = "hdfs://" + nameNode
	}
	maps.Copy(c.Settings, options.Settings)
	if c.Conf, err = conf.New(c.Settings); err != nil {
		return err
	}
	if c.JobTracker, err = c.startMaster(daemon.JobTracker); err != nil {
		return err
	}
	for range 3 {
		if _, err := c.AddTracker(); err != nil {
			return err
		}
	}
	if options.HDFS {
		if err := c.startHDFS(); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(c.ConfDir, "core-site.xml"), conf.Marshal(c.Settings), 0o600)
}

// reservePort binds a loopback port without listening on it. A master may then listen there,
// but while that master is down the system gives the port to nobody else.
func (c *Cluster) reservePort() (address string, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return "", err
	}
	syscall.CloseOnExec(fd)
	c.ports = append(c.ports, fd)
	err = errors.Join(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1), syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, nameErr := syscall.Getsockname(fd)
	if err := errors.Join(err, nameErr); err != nil {
		return "", err
	}
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port), nil
}

func (c *Cluster) startMaster(role daemon.Role) (*Daemon, error) {
	id, err := daemon.Identify(c.Conf, role)
	if err != nil {
		return nil, err
	}
	return c.startDaemon(role, id.Host)
}

func (c *Cluster) startHDFS() (err error) {
	if c.NameNode, err = c.startMaster(daemon.NameNode); err != nil {
		return err
	}
	for _, n := range []int{1, 2, 9} {
		d, err := c.startDaemon(daemon.DataNode, c.worker(n))
		if err != nil {
			return err
		}
		c.DataNodes = append(c.DataNodes, d)
	}
	return nil
}

func (c *Cluster) worker(n int) string {
	if c.Network != nil {
		return fmt.Sprintf("192.0.2.%d", n)
	}
	return fmt.Sprintf("127.0.0.%d", n)
}

// AddTracker starts a tasktracker on the next address.
func (c *Cluster) AddTracker() (*Daemon, error) {
	d, err := c.startDaemon(daemon.TaskTracker, c.worker(len(c.Trackers)+1))
	if err == nil {
		c.Trackers = append(c.Trackers, d)
	}
	return d, err
}

// Stop stops every daemon, and reports those that did not end cleanly.
func (c *Cluster) Stop() (err error) {
	for _, d := range slices.Backward(c.daemons) {
		err = errors.Join(err, d.Stop())
	}
	for _, fd := range c.ports {
		err = errors.Join(err, syscall.Close(fd))
	}
	if c.ports = nil; c.Network != nil {
		err = errors.Join(err, c.Network.close())
	}
	return err
}
