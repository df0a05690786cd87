package minidfs

// The tests of this package are those of the namenode and datanodes working together.

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"os/user"
	"path/filepath"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/hdfsadmin"
	"github.com/millrace-project/millrace/internal/transport"
	"github.com/millrace-project/millrace/internal/vfs"
	"github.com/millrace-project/millrace/internal/vfs/crashfs"
)

const blockSize = 100_000

var content = func() []byte {
	data := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

// must ends the test binary with a stack trace, which keeps these scenarios short.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func me() string { return must(user.Current()).Username }

func (c *Cluster) clientAs(name string) *hdfs.Client {
	client := must(hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{c.Address}, User: name}))
	c.t.Cleanup(func() { client.Close() })
	return client
}

func (c *Cluster) client() *hdfs.Client { return c.clientAs(me()) }

func writeFile(client *hdfs.Client, path string, replication int, data []byte) error {
	w, err := client.CreateFile(path, replication, blockSize, 0o644)
	if err == nil {
		_, err = w.Write(data)
	}
	if err == nil {
		err = w.Close()
	}
	return err
}

func (c *Cluster) write(path string, replication, size int) {
	check(writeFile(c.client(), path, replication, content[:size]))
}

func readFile(client *hdfs.Client, path string) ([]byte, error) {
	r, err := client.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

func (c *Cluster) expect(path string, size int) {
	c.t.Helper()
	if data, err := readFile(c.client(), path); err != nil || !bytes.Equal(data, content[:size]) {
		c.t.Fatalf("%s: read %d bytes with error %v, want the %d written", path, len(data), err, size)
	}
}

func ask[Request, Reply any](c *Cluster, method transport.Method[Request, Reply], request Request) (Reply, error) {
	client := transport.NewClient(must(transport.LoadSecret(c.Conf)), "")
	defer client.Close()
	return method.Call(c.t.Context(), client, c.Address, request)
}

func (c *Cluster) report() hdfsadmin.Report { return must(ask(c, hdfsadmin.GetReport, struct{}{})) }

// settle waits until the cluster is well, and has this many replicas by its own account and on its disks.
func (c *Cluster) settle(replicas int) {
	c.t.Helper()
	eventually(c.t.(*testing.T), "the cluster settles", func() bool {
		r, known, stored := c.report(), 0, 0
		for _, d := range r.Datanodes {
			known += int(d.Blocks)
		}
		for _, d := range c.Datanodes {
			if d.stop != nil {
				stored += len(d.blockFiles())
			}
		}
		return r.SafeMode == "" && r.UnderReplicated+r.Corrupt+r.Missing == 0 && known == replicas && stored == replicas
	})
}

func (c *Cluster) awaitLive(count int) {
	c.t.Helper()
	eventually(c.t.(*testing.T), "the datanodes join or leave", func() bool {
		live := 0
		for _, d := range c.report().Datanodes {
			if d.Liveness == hdfsadmin.Live {
				live++
			}
		}
		return live == count
	})
}

func (d *Daemon) blockFiles() []string {
	return must(filepath.Glob(filepath.Join(d.Dir, "data/blocks/*/blk_*[0-9]")))
}

func flipByte(path string, offset int64) {
	f := must(os.OpenFile(path, os.O_RDWR, 0))
	defer f.Close()
	b := make([]byte, 1)
	must(f.ReadAt(b, offset))
	must(f.WriteAt([]byte{b[0] ^ 1}, offset))
}

// quickDeath gives a datanode up a second after it stops.
func quickDeath(datanodes int) Options {
	return Options{Datanodes: datanodes, Settings: map[string]string{conf.DFSRecheck.Key: "0"}}
}

func memoryDisk() vfs.FS { return crashfs.New() }
