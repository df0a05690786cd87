// Package minidfs runs Millrace's namenode and datanodes inside a test's own process.
//
//	cluster := minidfs.Start(t, minidfs.Options{Datanodes: 3})
//	path := cluster.URI + "/input"
package minidfs

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs/datanode"
	"github.com/millrace-project/millrace/dfs/namenode"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/vfs"
)

// Options describe a cluster. The zero value has one datanode.
type Options struct {
	// Datanodes are on 127.0.0.1, 127.0.0.2 and so on.
	Datanodes int
	// Settings go over the cluster's own, which make its heartbeats quick.
	Settings map[string]string
	// NewDisk makes each daemon's disk. By default they use the real one.
	NewDisk func() vfs.FS
}

// A Cluster is a running HDFS, which stops when its test ends.
type Cluster struct {
	// Address is the namenode's HOST:PORT, and URI is hdfs://HOST:PORT.
	Address, URI string
	// Conf has fs.defaultFS and the cluster's state directory.
	Conf      *conf.Conf
	Namenode  *Daemon
	Datanodes []*Daemon

	t       testing.TB
	newDisk func() vfs.FS
	// port outlives each run of the namenode, so that nothing else can take its address.
	port *net.TCPListener
}

// A Daemon is one of a cluster's daemons, running or not. Its fields may be changed between runs.
type Daemon struct {
	daemon.Identity
	Conf *conf.Conf
	Disk vfs.FS

	cluster *Cluster
	stop    func() error
}

// Start starts a cluster, and returns once it can be written to.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the namenode needs Linux")
	}
	port, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	c := &Cluster{Address: port.Addr().String(), URI: "hdfs://" + port.Addr().String(), t: t, newDisk: options.NewDisk, port: port}
	settings := map[string]string{
		conf.DefaultFS.Key: c.URI, conf.StateDir.Key: t.TempDir(), conf.DFSHeartbeat.Key: "100ms",
		conf.ReservedSpace.Key: "0", conf.NameReservedSpace.Key: "0",
	}
	maps.Copy(settings, options.Settings)
	if c.Conf, err = conf.New(settings); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.close)
	c.Namenode = c.newDaemon(daemon.NameNode, nil)
	c.Namenode.Start()
	for range max(options.Datanodes, 1) {
		c.AddDatanode(nil).Start()
	}
	return c
}

func (c *Cluster) close() {
	for _, d := range append([]*Daemon{c.Namenode}, c.Datanodes...) {
		if err := d.Stop(); err != nil {
			c.t.Errorf("the %s on %s: %v", d.Role, d.Host, err)
		}
		if c.t.Failed() {
			log, _ := os.ReadFile(d.LogPath())
			c.t.Logf("the end of %s:\n%s", d.LogPath(), log[max(0, len(log)-3000):])
		}
	}
	c.port.Close()
}

// AddDatanode adds a datanode on the next loopback address, without starting it.
func (c *Cluster) AddDatanode(settings map[string]string) *Daemon {
	own := map[string]string{conf.DaemonHost.Key: fmt.Sprintf("127.0.0.%d", len(c.Datanodes)+1)}
	maps.Copy(own, settings)
	d := c.newDaemon(daemon.DataNode, own)
	c.Datanodes = append(c.Datanodes, d)
	return d
}

func (c *Cluster) newDaemon(role daemon.Role, settings map[string]string) *Daemon {
	d := &Daemon{Disk: vfs.OS, cluster: c}
	if c.newDisk != nil {
		d.Disk = c.newDisk()
	}
	var err error
	if d.Conf, err = c.Conf.With(settings); err == nil {
		d.Identity, err = daemon.Identify(d.Conf, role)
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return d
}

// Start is TryStart for a daemon that must start.
func (d *Daemon) Start() {
	d.cluster.t.Helper()
	if err := d.TryStart(); err != nil {
		d.cluster.t.Fatalf("starting the %s on %s: %v", d.Role, d.Host, err)
	}
}

// TryStart starts a stopped daemon, and waits until it is ready or has failed.
func (d *Daemon) TryStart() error {
	surroundings, err := daemon.Open(d.Conf, d.Role, nil)
	if err != nil {
		return err
	}
	serve, listen := datanode.Serve, func() (net.Listener, error) { return surroundings.Listen(0) }
	if d.Role == daemon.NameNode {
		serve, listen = namenode.Serve, d.cluster.sharePort
	}
	listener, err := listen()
	if err != nil {
		surroundings.Close()
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer surroundings.Close()
		err = serve(ctx, surroundings, listener, d.Disk)
	}()
	d.stop = func() error {
		cancel()
		<-ended
		return err
	}
	select {
	case <-surroundings.WhenReady():
		return nil
	case <-ended:
		return d.Stop()
	case <-time.After(time.Minute):
		return fmt.Errorf("not ready after a minute: %w", d.Stop())
	}
}

func (c *Cluster) sharePort() (net.Listener, error) {
	f, err := c.port.File()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return net.FileListener(f)
}

// Stop stops the daemon if it runs, and returns the error with which it ended.
func (d *Daemon) Stop() error {
	if d == nil || d.stop == nil {
		return nil
	}
	defer func() { d.stop = nil }()
	return d.stop()
}
