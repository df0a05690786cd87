package minidfs

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/hdfstest"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

func TestJavaClients(t *testing.T) {
	t.Parallel()
	const size = 300_000
	dir := t.TempDir()
	local, small := filepath.Join(dir, "local"), filepath.Join(dir, "small")
	check(errors.Join(os.WriteFile(local, content[:size], 0o600), os.WriteFile(small, []byte("bar\n"), 0o600)))
	c := Start(t, Options{Datanodes: 3})
	java := hdfstest.Java(t, "testdata/Clients.java", c.URI, local)
	var complaints bytes.Buffer
	java.Stderr = &complaints
	in, out := must(java.StdinPipe()), bufio.NewReader(must(java.StdoutPipe()))
	check(java.Start())
	defer func() {
		_, _ = java.Process.Kill(), java.Wait()
		if t.Failed() {
			t.Log(complaints.String())
		}
	}()
	run := func(line, wanted string) {
		t.Helper()
		fmt.Fprintln(in, line)
		printed, err := out.ReadString(0)
		if printed = strings.Join(strings.Fields(printed), " "); err != nil || !strings.HasSuffix(printed, "status 0\x00") || !strings.Contains(printed, wanted) {
			t.Fatalf("%s: printed %q, want %q: %v", line, printed, wanted, err)
		}
	}

	// The writer outlives each daemon in turn, and one block never gets a full pipeline back.
	run("write 1000", "")
	check(c.Datanodes[0].Stop())
	run("write 150000", "")
	c.Datanodes[0].Start()
	check(errors.Join(c.Namenode.Stop(), c.Datanodes[1].Stop()))
	c.Namenode.Start()
	c.awaitLive(2)
	run("write 100000", "")
	c.expect("/stream", 251_000)
	run("close", "")
	c.Datanodes[1].Start()
	c.settle(9)
	c.expect("/stream", 251_000)

	for _, step := range [][2]string{
		{"-mkdir -p /a/b"}, {"-put " + local + " /a/f"}, {"-cp /a/f /a/g"}, {"-mv /a/g /a/b"}, {"-get /a/b/g " + dir + "/got"},
		{"-touchz /a/z"}, {"-appendToFile " + small + " /a/z"},
		{"-checksum /a/z", "27c076e4987344253650d3335a5d08ce"}, // What Apache HDFS gives for these bytes.
		{"-Ddfs.checksum.combine.mode=COMPOSITE_CRC -checksum /a/f", fmt.Sprintf("%08x", crc32.Checksum(content[:size], hdfswire.DefaultChecksum.Table()))},
		{"-appendToFile " + small + " /a/z"}, {"-truncate -w 6 /a/z"}, {"-cat /a/z", "bar bastatus"},
		{"-chmod 640 /a/z"}, {"-chown ann:staff /a/z"}, {"-setrep -w 3 /a/z"}, {"-stat %a,%u,%g,%r,%b /a/z", "640,ann,staff,3,6"},
		{"-ls /a", "Found 3 items"}, {"-du -s /a", "600006 1800018 /a"}, {"-count /a", "2 3 600006 /a"}, {"-df /", c.URI},
		{"-rm -r /a", "Deleted /a"},
	} {
		run(step[0], step[1])
	}
	want(t, "the copy", bytes.Equal(must(os.ReadFile(dir+"/got")), content[:size]), true)
	c.settle(9)
}
