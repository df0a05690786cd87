package minidfs

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs/namenode"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/hdfsadmin"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
	"github.com/millrace-project/millrace/internal/vfs"
)

// Each directory of testdata is a cluster as one version of the stored formats left it when
// it was killed. They are never rewritten: a new version adds a directory.
var newSample = flag.String("new-sample", "", "write a sample of today's stored formats to this new directory")

var sampleTime = time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)

// makeSample uses every kind of edit under dir.
func makeSample(c *Cluster, dir string) {
	client, nn := c.clientAs("alice"), c.ipc("alice")
	nn.calls = int32(1000 * len(dir))
	check(errors.Join(client.Mkdir(dir, 0o750), writeFile(client, dir+"/part", 1, content[:700]), writeFile(client, dir+"/rest", 1, content[700:1500])))
	must(call[pb.Empty](nn, "concat", &pb.ConcatRequest{Target: dir + "/part", Sources: []string{dir + "/rest"}}))
	file := dir + "/joined"
	check(client.Rename(dir+"/part", file))
	must(client.Truncate(file, 1400))
	w := must(client.Append(file))
	must(w.Write(content[1400:1600]))
	check(errors.Join(w.Close(), client.Chmod(file, 0o640), c.client().Chown(file, "", "staff"), client.Chtimes(file, sampleTime, sampleTime), client.SetReplication(file, 2),
		client.SetXAttr(file, "user.kept", "yes"), client.SetXAttr(file, "user.dropped", "no"), client.RemoveXAttr(file, "user.dropped"),
		client.CreateEmptyFile(dir+"/gone"), client.Remove(dir+"/gone")))

	open := dir + "/open"
	b := newBlock(nn, open, 1)
	must(call[pb.Empty](nn, "abandonBlock", &pb.AbandonBlockRequest{Path: open, Client: "c", Block: b.Block}))
	b = must(call[pb.BlockReply](nn, "addBlock", &pb.AddBlockRequest{Path: open, Client: "c"})).Block
	stream, _ := c.pipeline(b, pb.Stage_CREATE, 0, 0, 0)
	stream.send(0, 600)
	next := must(call[pb.BlockReply](nn, "updateBlockForPipeline", &pb.BlockRequest{Block: b.Block, Client: "c"})).Block.Block
	stream, _ = c.pipeline(b, pb.Stage_STREAMING_RECOVERY, next.GetStamp(), 600, 600)
	must(call[pb.Empty](nn, "updatePipeline", &pb.UpdatePipelineRequest{Client: "c", Old: b.Block, New: next, Nodes: []*pb.DatanodeID{b.Nodes[0].Id}}))
	stream.send(512, 900)
	must(call[pb.Empty](nn, "fsync", &pb.FsyncRequest{Path: open, Client: "c", LastBlockLength: 600}))
}

func writeSample(t *testing.T, to string) {
	c := Start(t, Options{})
	check(errors.Join(os.Mkdir(to, 0o755), c.client().Chmod("/", 0o777)))
	makeSample(c, "/image")
	must(ask(c, hdfsadmin.Checkpoint, struct{}{}))
	makeSample(c, "/log")
	check(errors.Join(os.CopyFS(to+"/data", os.DirFS(c.Datanodes[0].Dir+"/data")), os.CopyFS(to+"/name", os.DirFS(c.Namenode.Dir+"/name"))))
	check(errors.Join(os.Remove(to+"/data/"+vfs.LockName), os.Remove(to+"/name/"+vfs.LockName)))
	for _, path := range must(filepath.Glob(to + "/name/edits-*")) {
		data := must(os.ReadFile(path))
		check(os.Truncate(path, int64(len(bytes.TrimRight(data, "\x00"))+64))) // Most of the zeros can go.
	}
}

func checkSample(t *testing.T, c *Cluster, dir string) {
	client := c.clientAs("alice")
	file := dir + "/joined"
	info := must(client.Stat(file)).(*hdfs.FileInfo)
	got := fmt.Sprintf("%d %v %s:%s %v %d %v %d", info.Size(), info.Mode(), info.Owner(), info.OwnerGroup(), info.ModTime().Equal(sampleTime),
		info.Sys().(*hdfs.FileStatus).GetBlockReplication(), must(client.ListXAttrs(file)), len(must(client.ReadDir(dir))))
	want(t, file, got, "1600 -rw-r----- alice:staff true 2 map[user.kept:yes] 2")
	want(t, "recovery", must(client.RecoverLease(dir+"/open")), true)
	want(t, "closed data", bytes.Equal(must(readFile(client, file)), content[:1600]), true)
	want(t, "open data", bytes.Equal(must(readFile(client, dir+"/open")), content[:900]), true)
}

func TestSamplesOfEveryVersionOpen(t *testing.T) {
	t.Parallel()
	if *newSample != "" {
		writeSample(t, *newSample)
	}
	samples := must(filepath.Glob("testdata/v*"))
	want(t, "there are samples", len(samples) > 0, true)
	for _, sample := range samples {
		for _, fromBackup := range []bool{false, true} {
			c, dir := Start(t, Options{}), t.TempDir()
			check(errors.Join(c.Datanodes[0].Stop(), c.Namenode.Stop(), os.CopyFS(dir, os.DirFS(sample))))
			settings := map[string]string{conf.NameDir.Key: dir + "/name", conf.DataDirs.Key: dir + "/data"}
			if fromBackup {
				settings[conf.NameDir.Key] = dir + "/restored"
			}
			c.Namenode.Conf = must(c.Conf.With(settings))
			c.Datanodes[0].Conf = c.Namenode.Conf
			if images := must(filepath.Glob(dir + "/name/image-*")); fromBackup { // A backup is an image.
				d := must(daemon.Open(c.Namenode.Conf, daemon.NameNode, nil))
				must(namenode.Restore(d, must(os.ReadFile(images[len(images)-1]))))
				check(d.Close())
			}
			c.Namenode.Start()
			c.Datanodes[0].Start()
			want(t, "safe mode", c.report().SafeMode != "", fromBackup)
			must(ask(c, hdfsadmin.SetSafeMode, hdfsadmin.ForceExit))
			checkSample(t, c, "/image")
			if _, err := c.clientAs("alice").Stat("/log"); fromBackup {
				want(t, "later files are gone", errors.Is(err, fs.ErrNotExist), true)
			} else {
				checkSample(t, c, "/log")
			}
		}
	}
}
