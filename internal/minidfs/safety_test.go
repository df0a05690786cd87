package minidfs

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/hdfsadmin"
	"github.com/millrace-project/millrace/internal/vfs/crashfs"
)

func TestADatanodeOfAnotherClusterKeepsItsBlocks(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{})
	c.write("/f", 1, 1000)
	name := filepath.Join(c.Namenode.Dir, "name")
	check(errors.Join(c.Datanodes[0].Stop(), c.Namenode.Stop(), os.Rename(name, name+".lost")))
	c.Namenode.Start()
	if err := c.Datanodes[0].TryStart(); !strings.Contains(fmt.Sprint(err), "belong to cluster") {
		t.Fatalf("joining a new namespace: %v", err)
	}
	check(errors.Join(c.Namenode.Stop(), os.RemoveAll(name), os.Rename(name+".lost", name)))
	c.Namenode.Start()
	c.Datanodes[0].Start()
	c.expect("/f", 1000)
}

func TestANamenodeThatIsBehindDeletesNothing(t *testing.T) {
	t.Parallel()
	// With so slow a heartbeat, only the new block's id gives the namenode away.
	c := Start(t, Options{})
	dn := c.Datanodes[0]
	check(dn.Stop())
	dn.Conf = must(dn.Conf.With(map[string]string{conf.DFSHeartbeat.Key: "8s"}))
	dn.Start()
	c.write("/old", 1, 1000)
	name := filepath.Join(c.Namenode.Dir, "name")
	check(os.CopyFS(name+".copy", os.DirFS(name)))
	c.write("/new", 1, 2000)
	check(errors.Join(dn.Stop(), c.Namenode.Stop(), os.RemoveAll(name), os.Rename(name+".copy", name)))
	dn.Conf = c.Conf

	// Neither new edits nor restarts make it look up to date.
	c.Namenode.Start()
	must(ask(c, hdfsadmin.SetSafeMode, hdfsadmin.Leave))
	for i, client := 0, c.client(); i < 20; i++ {
		check(client.Mkdir(fmt.Sprint("/", i), 0o755))
	}
	for range 2 {
		check(errors.Join(dn.Stop(), c.Namenode.Stop()))
		c.Namenode.Start()
		dn.Start()
		c.expect("/old", 1000)
		if _, err := ask(c, hdfsadmin.SetSafeMode, hdfsadmin.Leave); !strings.Contains(fmt.Sprint(err), "forceExit") {
			t.Fatalf("leaving safe mode: %v", err)
		}
		time.Sleep(400 * time.Millisecond) // Long enough for several rounds of deletions.
		if c.client().Remove("/old") == nil || len(dn.blockFiles()) != 2 {
			t.Fatalf("something was deleted, leaving %v", dn.blockFiles())
		}
	}
	must(ask(c, hdfsadmin.SetSafeMode, hdfsadmin.ForceExit))
	c.settle(1)
	eventually(t, "the datanode accepts the new history", func() bool {
		check(dn.Stop())
		dn.Start()
		return c.report().SafeMode == ""
	})
	c.write("/newer", 1, 3000)
}

func TestSafeModeLastsUntilBlocksAreReported(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{})
	c.write("/f", 1, 1000)
	check(errors.Join(c.Datanodes[0].Stop(), c.Namenode.Stop()))
	c.Namenode.Start()
	var refusal hdfs.Error
	if err := c.client().Remove("/f"); !errors.As(err, &refusal) || !strings.Contains(refusal.Message(), "reported 0 of 1 blocks") {
		t.Fatalf("deleting in safe mode: %v", err)
	}
	c.Datanodes[0].Start()
	check(c.client().Remove("/f"))
}

var everyStep = flag.Bool("every-step", false, "cut the cluster's power at every step, and not at a sample of them")

// A session is a client's work, and what each step promises once it is acknowledged: that a
// file has at least that many bytes, or with -1, that it is gone.
func session(client *hdfs.Client, promise func(path string, size int)) error {
	var w *hdfs.FileWriter
	add := func(from, to int, finish func() error) error {
		if _, err := w.Write(content[from:to]); err != nil {
			return err
		}
		return finish()
	}
	const doubt = -2 // The step that is under way may or may not take effect.
	for _, step := range []struct {
		path          string
		before, after int
		do            func() error
	}{
		{"/a", doubt, blockSize + 700, func() error { return writeFile(client, "/a", 2, content[:blockSize+700]) }},
		{"/a", blockSize + 700, blockSize + 700, func() (err error) { w, err = client.Append("/a"); return err }},
		{"/a", blockSize + 700, blockSize + 900, func() error { return add(blockSize+700, blockSize+900, w.Sync) }},
		{"/a", blockSize + 900, blockSize + 3000, func() error { return add(blockSize+900, blockSize+3000, w.Close) }},
		{"/a", 600, 600, func() (err error) { _, err = client.Truncate("/a", 600); return err }},
		{"/b", doubt, 0, func() (err error) { w, err = client.CreateFile("/b", 2, blockSize, 0o644); return err }},
		{"/b", 0, 800, func() error { return add(0, 800, w.Hsync) }},
		{"/b", doubt, -1, func() error { return client.Rename("/b", "/c") }},
		{"/c", 800, 2000, func() error { return add(800, 2000, w.Close) }},
		{"/a", doubt, -1, func() error { return client.Remove("/a") }},
	} {
		promise(step.path, step.before)
		if err := step.do(); err != nil {
			return err
		}
		promise(step.path, step.after)
	}
	return nil
}

// The power fails in all the daemons at once, and each disk forgets what was not synced.
func TestPowerCutLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	stride := 13
	if *everyStep {
		stride = 1
	}
	for steps, finished := 0, false; !finished && !t.Failed(); steps += stride {
		t.Run(fmt.Sprint(steps), func(t *testing.T) { finished = cutPower(t, steps) })
	}
}

func cutPower(t *testing.T, steps int) (finished bool) {
	c := Start(t, Options{Datanodes: 2, NewDisk: memoryDisk})
	daemons, fuse := append([]*Daemon{c.Namenode}, c.Datanodes...), crashfs.NewFuse(steps)
	for _, d := range daemons {
		d.Disk.(*crashfs.FS).SetFuse(fuse)
	}
	promised := map[string]int{}
	client := must(hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{c.Address}, User: me()}))
	err := session(client, func(path string, size int) { promised[path] = size })
	if err != nil && !fuse.Blown() {
		t.Fatal(err)
	}
	halt := crashfs.NewFuse(0)
	for _, d := range daemons {
		d.Disk.(*crashfs.FS).SetFuse(halt)
	}
	for i, d := range daemons {
		_ = d.Stop()
		var luck *rand.Rand
		if steps%2 == 1 {
			luck = rand.New(rand.NewPCG(uint64(steps), uint64(i)))
		}
		d.Disk = d.Disk.(*crashfs.FS).AfterPowerCut(luck)
	}
	for _, d := range daemons {
		d.Start()
	}
	client.Close()

	after := c.client()
	if reason := c.report().SafeMode; reason != "" {
		t.Fatalf("still in safe mode: %s", reason)
	}
	for path, size := range promised {
		if _, err := after.Stat(path); errors.Is(err, fs.ErrNotExist) && size < 0 {
			continue
		} else if err != nil || size == -1 {
			t.Fatalf("%s was promised as %d, but: %v", path, size, err)
		}
		eventually(t, path+" is closed", func() bool { return must(after.RecoverLease(path)) })
		if data, err := readFile(after, path); err != nil || len(data) < size || !bytes.HasPrefix(content, data) {
			t.Errorf("%s has %d bytes with error %v, but %d were acknowledged", path, len(data), err, size)
		}
	}
	return err == nil
}

func TestTrashIsEmptiedWhenDue(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Settings: map[string]string{conf.TrashInterval.Key: "200ms"}})
	client := c.client()
	future := time.Now().AddDate(1, 0, 0).Format("060102150405")
	for _, dir := range []string{"Current/old", future, "notes"} {
		check(client.MkdirAll("/user/ann/.Trash/"+dir, 0o700))
	}
	want(t, "the interval that clients get", must(client.ServerDefaults()).TrashInterval, 1)
	eventually(t, "only what is due is deleted", func() bool {
		left := must(client.ReadDir("/user/ann/.Trash"))
		return len(left) == 2 && left[0].Name() == future && left[1].Name() == "notes"
	})
}
