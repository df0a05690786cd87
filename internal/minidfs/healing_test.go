package minidfs

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/hdfsadmin"
	"github.com/millrace-project/millrace/internal/vfs/crashfs"
)

func TestLostReplicasAreReplacedAndExtraOnesRemoved(t *testing.T) {
	t.Parallel()
	c := Start(t, quickDeath(3))
	c.write("/f", 2, 10*blockSize)
	c.settle(20)
	check(c.Datanodes[0].Stop()) // The writer's own host has every block.
	c.expect("/f", 10*blockSize)
	c.settle(20)
	c.Datanodes[0].Start()
	c.settle(20)
	check(c.client().SetReplication("/f", 3))
	c.settle(30)
	check(c.client().SetReplication("/f", 1))
	c.settle(10)
	c.expect("/f", 10*blockSize)
	check(c.client().Remove("/f"))
	c.settle(0)
}

func TestStaleReplicasAreReplaced(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Datanodes: 2})
	client := c.client()
	for _, path := range []string{"/appended", "/truncated", "/deleted"} {
		c.write(path, 2, 1000)
	}
	check(c.Datanodes[0].Stop())
	c.awaitLive(1)
	w := must(client.Append("/appended")) // The Go client keeps the stamp, so only the length tells.
	must(w.Write(content[1000:3000]))
	check(errors.Join(w.Close(), client.Remove("/deleted")))
	must(client.Truncate("/truncated", 700))
	c.Datanodes[0].Start()
	c.expect("/appended", 3000)
	c.settle(4)
	check(c.Datanodes[1].Stop())
	c.expect("/appended", 3000)
	c.expect("/truncated", 700)
}

func TestAFlippedByteIsNeverReturnedAndIsRepaired(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Datanodes: 3, Settings: map[string]string{conf.ScanRate.Key: "0"}})
	c.write("/f", 3, blockSize)
	c.settle(3)
	repaired := func(d *Daemon) func() bool {
		return func() bool {
			data, _ := os.ReadFile(append(d.blockFiles(), "")[0])
			return bytes.Equal(data, content[:blockSize])
		}
	}
	flipByte(c.Datanodes[0].blockFiles()[0], 70_000) // The reader's nearest.
	c.expect("/f", blockSize)
	eventually(t, "a read leads to a repair", repaired(c.Datanodes[0]))

	unread := c.Datanodes[2]
	check(unread.Stop())
	unread.Conf = must(unread.Conf.With(map[string]string{conf.ScanRate.Key: "100m"}))
	flipByte(unread.blockFiles()[0], 5)
	unread.Start()
	eventually(t, "the scanner leads to a repair", repaired(unread))
	c.settle(3)

	c.write("/only", 1, 5000)
	for _, path := range c.Datanodes[0].blockFiles() {
		if must(os.Stat(path)).Size() == 5000 {
			flipByte(path, 3000)
		}
	}
	if data, err := readFile(c.client(), "/only"); err == nil || !bytes.HasPrefix(content, data) {
		t.Errorf("read %d bytes of a corrupt file, with error %v", len(data), err)
	}
	eventually(t, "the block is called missing", func() bool { return c.report().Missing == 1 })
}

func TestDecommissioningAndBalancing(t *testing.T) {
	t.Parallel()
	excludes := filepath.Join(t.TempDir(), "excludes")
	check(os.WriteFile(excludes, nil, 0o600))
	c := Start(t, Options{Settings: map[string]string{conf.ExcludedHostsFile.Key: excludes}})
	c.write("/f", 1, 18*blockSize)
	c.AddDatanode(nil).Start()
	c.AddDatanode(nil).Start()
	for must(ask(c, hdfsadmin.Balance, 0)).Planned > 0 {
	}
	c.settle(18)
	for _, d := range c.Datanodes {
		if len(d.blockFiles()) != 6 {
			t.Errorf("%s has %d of 18 blocks", d.Host, len(d.blockFiles()))
		}
	}

	check(os.WriteFile(excludes, []byte("\ufeff# leaving\r\n127.0.0.1 \r\n"), 0o600))
	must(ask(c, hdfsadmin.RefreshNodes, struct{}{}))
	c.write("/later", 1, 10)
	eventually(t, "the datanode is decommissioned", func() bool { return c.report().Datanodes[0].Service == hdfsadmin.Decommissioned })
	check(c.Datanodes[0].Stop())
	c.expect("/f", 18*blockSize)
	c.expect("/later", 10)
}

func TestFullDisks(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{NewDisk: memoryDisk, Settings: map[string]string{conf.NameReservedSpace.Key: "1m"}})
	c.Datanodes[0].Disk.(*crashfs.FS).SetCapacity(7 * blockSize / 2)
	c.write("/fits", 1, 3*blockSize)
	client := c.client()
	var refusal interface{ Message() string }
	if err := writeFile(client, "/more", 1, content[:10]); !errors.As(err, &refusal) || !strings.Contains(refusal.Message(), "no space left") {
		t.Fatalf("writing to a full cluster: %v", err)
	}
	c.expect("/fits", 3*blockSize)
	check(client.Remove("/fits"))
	tries := 0
	eventually(t, "deleting makes room", func() bool {
		tries++
		return writeFile(client, fmt.Sprint("/try", tries), 1, content[:10]) == nil
	})

	c.Namenode.Disk.(*crashfs.FS).SetCapacity(1 << 20)
	eventually(t, "the namenode stops taking edits", func() bool { return strings.Contains(c.report().SafeMode, "Make room") })
	c.Namenode.Disk.(*crashfs.FS).SetCapacity(1 << 30)
	eventually(t, "it takes them again", func() bool { return client.Mkdir("/d", 0o755) == nil })
}

func TestAFileIsRecoveredFromASilentWriter(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{conf.LeaseSoftLimit.Key, conf.LeaseHardLimit.Key} {
		c := Start(t, Options{Datanodes: 3})
		w := must(c.client().CreateFile("/f", 3, blockSize, 0o644))
		must(w.Write(content[:blockSize+777]))
		check(w.Sync())
		c.expect("/f", blockSize+777)
		if _, err := c.client().Append("/f"); err == nil {
			t.Fatal("a second writer took a live lease")
		}
		// The writer renews once a second, which this limit takes for silence.
		check(errors.Join(c.Namenode.Stop(), c.Datanodes[1].Stop()))
		c.Namenode.Conf = must(c.Conf.With(map[string]string{limit: "1ms"}))
		c.Namenode.Start()
		c.awaitLive(2)
		if client := c.client(); limit == conf.LeaseSoftLimit.Key {
			eventually(t, "another writer takes over", func() bool {
				next, err := client.Append("/f")
				return err == nil && next.Close() == nil
			})
		}
		eventually(t, "the file is closed", func() bool { return c.report().OpenFiles == 0 })
		if _, err := w.Write(content[:10]); errors.Join(err, w.Close()) == nil {
			t.Error("the old writer carried on")
		}
		c.Datanodes[1].Start()
		c.settle(6)
		c.expect("/f", blockSize+777)
	}
}
