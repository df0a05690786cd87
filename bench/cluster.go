package main

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"log"
	"net"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/bench/internal/process"
	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
)

const (
	hdfsRoot   = "/bench"
	hdfsInputs = hdfsRoot + "/in"
	hdfsOutput = hdfsRoot + "/out"
)

var workers = []string{"127.0.0.1", "127.0.0.2", "127.0.0.3"}

// A cluster is a jobtracker, a namenode, and three workers on this machine.
type cluster struct {
	hdfs dfs.FS
}

func (m *millrace) startCluster(ctx context.Context) error {
	log.Print("starting a cluster")
	addresses, err := freeAddresses(2)
	if err != nil {
		return err
	}
	settings := map[string]string{
		conf.StateDir.Key:   m.path("cluster-state"),
		conf.JobTracker.Key: addresses[0],
		conf.DefaultFS.Key:  "hdfs://" + addresses[1],
		conf.ManagedDFS.Key: "true",
		// The workers share one disk and one set of cores.
		conf.Replication.Key:  "1",
		conf.TrackerSlots.Key: strconv.Itoa((runtime.NumCPU() + len(workers) - 1) / len(workers)),
		// Any free port, since this machine may be running a cluster already.
		conf.DataNodePort.Key: "0",
	}
	if err := writeSite(m.path("cluster"), settings); err != nil {
		return err
	}
	if err := os.WriteFile(m.path("cluster/workers"), []byte(strings.Join(workers, "\n")+"\n"), 0o644); err != nil {
		return err
	}
	m.cluster = &cluster{} // Even a start that fails may leave daemons to stop.
	if err := m.script(ctx, "start-all.sh"); err != nil {
		return err
	}
	c, err := conf.Load(m.path("cluster"))
	if err == nil {
		m.cluster.hdfs, _, err = dfs.Resolve(ctx, c, "/")
	}
	return err
}

func (m *millrace) stopCluster() error {
	if m.cluster == nil {
		return nil
	}
	return m.script(context.Background(), "stop-all.sh")
}

func (m *millrace) script(ctx context.Context, name string) error {
	return process.Run(m.command(ctx, "cluster", filepath.Join(m.root, "scripts", name)))
}

// upload puts a workload's inputs into HDFS, unless they are there.
func (m *millrace) upload(ctx context.Context, w workload) error {
	if there, err := dfs.Exists(ctx, m.cluster.hdfs, hdfsInputs); there || err != nil {
		return err
	}
	err := m.cluster.hdfs.MkdirAll(ctx, hdfsInputs)
	for _, name := range w.inputs {
		err = cmp.Or(err, m.cluster.copyIn(ctx, os.DirFS(m.options.inputDir()), name))
	}
	return err
}

func (c *cluster) copyIn(ctx context.Context, local fs.FS, root string) error {
	return fs.WalkDir(local, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return c.hdfs.MkdirAll(ctx, path.Join(hdfsInputs, name))
		}
		from, err := local.Open(name)
		if err != nil {
			return err
		}
		defer from.Close()
		to, err := c.hdfs.Create(ctx, path.Join(hdfsInputs, name), dfs.CreateOptions{})
		if err != nil {
			return err
		}
		_, err = io.Copy(to, from)
		return cmp.Or(err, to.Close())
	})
}

// clearHDFS removes what a workload has left there.
func (m *millrace) clearHDFS(ctx context.Context) error {
	if m.cluster == nil {
		return nil
	}
	return m.cluster.hdfs.RemoveAll(ctx, hdfsRoot)
}

func freeAddresses(n int) (addresses []string, _ error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}
