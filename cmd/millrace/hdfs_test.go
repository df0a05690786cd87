package main

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/minidfs"
)

func TestHDFSTools(t *testing.T) {
	cluster, dir := minidfs.Start(t, minidfs.Options{Datanodes: 2}), t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(os.WriteFile(filepath.Join(dir, "core-site.xml"), conf.Marshal(cluster.Conf.Values()), 0o600))
	t.Setenv("MILLRACE_CONF_DIR", dir)
	backup := filepath.Join(dir, "backup")
	// run waits until a command prints all that is wanted, as datanodes report in their own time.
	run := func(line string, wanted ...string) {
		t.Helper()
		for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
			var out strings.Builder
			app := newApp()
			app.Writer = &out
			err := app.RunContext(t.Context(), append([]string{"millrace"}, strings.Fields(line)...))
			got, all := fmt.Sprint(out.String(), "error: ", err), true
			for _, want := range wanted {
				all = all && strings.Contains(got, want)
			}
			if all {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%s: want %q in\n%s", line, wanted, got)
			}
		}
	}
	me, err := user.Current()
	check(err)
	client, err := hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{cluster.Address}, User: me.Username})
	check(err)
	defer client.Close()
	check(client.Mkdir("/d", 0o755))
	for path, replication := range map[string]int{"/d/one": 1, "/d/three\n": 3} {
		w, err := client.CreateFile(path, replication, 1024, 0o644)
		check(err)
		_, err = w.Write(make([]byte, 1500))
		check(errors.Join(err, w.Close()))
	}

	run("dfsadmin -report", "Live datanodes (2)", "Blocks: 4", "Under replicated blocks: 2", "Decommission Status : Normal")
	run("fsck "+cluster.URI+"/d -racks", "/d/one 1500 bytes, replication 1, 2 block(s): OK", `"/d/three\n" 1500`, "len=476 Live_repl=1 [/default-rack/127.0.0.1:", "is HEALTHY")
	run("fsck /nothing", "File does not exist")
	run("dfsadmin -safemode enter", "Safe mode is ON")
	run("balancer", "safe mode")
	run("dfsadmin -safemode leave", "Safe mode is OFF")
	run("dfsadmin -backup "+backup, "Saved 4 files")
	run("dfsadmin -restore "+backup, "already using")
	run("dfsadmin -saveNamespace", "Save namespace successful")
	check(os.WriteFile(filepath.Join(dir, "excludes"), []byte("127.0.0.2"), 0o600))
	run("dfsadmin -refreshNodes", "Excluded datanodes: 127.0.0.2 (127.0.0.2:")
	check(os.Remove(filepath.Join(dir, "excludes")))
	run("dfsadmin -refreshNodes", "Excluded datanodes: none")
	run("dfsadmin -frob", "unknown action")
	run("balancer -threshold 0", "percentage")

	check(errors.Join(cluster.Datanodes[0].Stop(), client.Chmod("/d", 0o700)))
	run("fsck", "/d/one 1500 bytes, replication 1, 2 block(s): 2 MISSING", "is CORRUPT")
	run("fsck -list-corruptfileblocks", "\t/d/one\n")
	check(cluster.Namenode.Stop())
	run("dfsadmin -restore "+backup, "never overwrites")
	check(os.RemoveAll(filepath.Join(cluster.Namenode.Dir, "name")))
	run("dfsadmin -restore "+filepath.Join(dir, "core-site.xml"), "another kind of file")
	run("dfsadmin -restore "+backup, "Restored 4 files")
	cluster.Namenode.Start()
	cluster.Datanodes[0].Start()
	run("dfsadmin -safemode forceExit", "Safe mode is OFF")
	run("fsck /", "Total files:                   2", "is HEALTHY")
	run("balancer", "is balanced")
}
