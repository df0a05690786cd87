package storetest

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/examples/sort"
	"github.com/millrace-project/millrace/examples/wordcount"
	"github.com/millrace-project/millrace/internal/clustertest"
	"github.com/millrace-project/millrace/internal/distcp"
	"github.com/millrace-project/millrace/internal/hdfstest"
	"github.com/millrace-project/millrace/internal/minidfs"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

func TestMain(m *testing.M) {
	clustertest.Serve()
	m.Run()
}

func runJob(t *testing.T, run func(*mapreduce.Driver, []string) error, settings []*conf.Conf, args ...string) mapreduce.Counters {
	t.Helper()
	values := map[string]string{conf.StateDir.Key: t.TempDir()}
	for _, c := range settings {
		maps.Copy(values, c.Values())
	}
	c, err := conf.New(values)
	Check(t, err)
	d, err := mapreduce.Open(t.Context(), c)
	Check(t, err)
	defer d.Close()
	Check(t, run(d, args))
	return d.Counters()
}

// A corpus is text, with what the examples should make of it.
type corpus struct{ text, sorted, counted string }

func newCorpus(lines int) corpus {
	random, counts := rand.New(rand.NewPCG(1, 2)), map[string]int{}
	var text, counted []string
	for range lines {
		a, b := fmt.Sprintf("w%x", random.IntN(5000)), fmt.Sprintf("v%x", random.IntN(50))
		text = append(text, a+" "+b+"\n")
		counts[a]++
		counts[b]++
	}
	for word, n := range counts {
		counted = append(counted, fmt.Sprintf("%s\t%d\n", word, n))
	}
	return corpus{strings.Join(text, ""), sortLines(strings.Join(text, "")), sortLines(strings.Join(counted, ""))}
}

func sortLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

// output joins the files of a finished job in name order.
func output(d Dir, name string) (text string) {
	d.Name = d.Join(name)
	files := d.Read()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text += files[name]
	}
	if _, done := files["_SUCCESS"]; !done {
		d.T.Errorf("%s has no _SUCCESS", name)
	}
	return text
}

// TestJobsOnApache runs each job with all datanodes, and again with one that the namenode
// does not yet know to be dead.
func TestJobsOnApache(t *testing.T) {
	t.Parallel()
	hdfs := hdfstest.Start(t, hdfstest.Options{Datanodes: 3})
	cluster := clustertest.Start(t, nil)
	d, c := Open(t, hdfs.Conf, "/test").With(conf.BlockSize.Key, "64k"), newCorpus(40_000)
	d.Write(Tree{"in/text": c.text})
	for _, killed := range []bool{false, true} {
		if killed {
			hdfs.Datanodes[0].Kill()
		}
		for _, settings := range [][]*conf.Conf{{d.Conf}, {d.Conf, cluster.Conf}} {
			out := d.Fresh(t)
			runJob(t, wordcount.Run, settings, d.URI("in"), out.URI("counts"))
			runJob(t, sort.Run, settings, d.URI("in"), out.URI("sorted"))
			if sortLines(output(out, "counts")) != c.counted || output(out, "sorted") != c.sorted {
				t.Errorf("wrong output (datanode killed: %v, on the cluster: %v)", killed, len(settings) > 1)
			}
		}
	}
}

func TestJobsOnCluster(t *testing.T) {
	cluster := clustertest.Start(t, map[string]string{conf.LocalityWait.Key: "1h"}) // So that load cannot matter.
	hdfs := minidfs.Start(t, minidfs.Options{Datanodes: 3})
	ctx, c := t.Context(), newCorpus(30_000)
	storage, err := conf.New(map[string]string{conf.DefaultFS.Key: hdfs.URI, conf.Replication.Key: "1", conf.BlockSize.Key: "32k"})
	Check(t, err)
	d := Open(t, storage, "/test")
	Check(t, d.FS.(dfs.Editor).Chmod(ctx, d.Name, 0o777))
	lines := slices.Collect(strings.Lines(c.text))
	for i := range 3 { // A block's only replica stays on its writer's host.
		host := fmt.Sprint("127.0.0.", i+1)
		d.With(conf.DaemonHost.Key, host).Write(Tree{"in/" + host: strings.Join(lines[i*10_000:][:10_000], "")})
	}

	// The trackers started before the submitter had a name or keys.
	s3 := S3(t)
	values := s3.Conf.Values()
	delete(values, conf.S3AccessKey.Key)
	delete(values, conf.S3SecretKey.Key)
	keyless, err := conf.New(values)
	Check(t, err)
	t.Setenv("HADOOP_USER_NAME", "carol")
	t.Setenv("AWS_ACCESS_KEY_ID", "test")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
	settings := []*conf.Conf{storage, keyless, cluster.Conf}

	counters := runJob(t, wordcount.Run, settings, d.URI("in"), s3.URI("counts"))
	if sortLines(output(s3, "counts")) != c.counted || s3.S3.PendingUploads() > 0 {
		t.Error("wrong output in S3")
	}
	if maps := counters[mapreduce.LaunchedTasks] - int64(len(s3.Read())-1); counters[mapreduce.DataLocalTasks] != maps || maps < 3 {
		t.Errorf("%d of %d maps were local", counters[mapreduce.DataLocalTasks], maps)
	}
	runJob(t, sort.Run, settings, s3.URI("counts"), d.URI("sorted"))
	runJob(t, distcp.Run, settings, d.URI("sorted"), d.URI("copy"))
	for _, name := range []string{"sorted", "copy"} {
		parts, err := dfs.Glob(ctx, d.FS, d.Join(name+"/part-*"))
		if Check(t, err); output(d, name) != c.counted || parts[0].Owner != "carol" {
			t.Errorf("%s is wrong, or its owner %s", name, parts[0].Owner)
		}
	}
}

// replaced overwrites an object between the planning of a job and its tasks.
type replaced struct {
	mapreduce.Input[string]
	uri, text string
}

func (in replaced) Splits(d *mapreduce.Driver, want int) ([]mapreduce.Split, error) {
	splits, err := in.Input.Splits(d, want)
	if err != nil {
		return nil, err
	}
	fsys, name, err := dfs.Resolve(d.Context(), d.Conf(), in.uri)
	if err == nil {
		err = fsys.Remove(d.Context(), name)
	}
	if err != nil {
		return nil, err
	}
	w, err := fsys.Create(d.Context(), name, dfs.CreateOptions{})
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(w, in.text)
	return splits, errors.Join(err, w.Close())
}

func TestAnObjectHasChangedIfItsETagHas(t *testing.T) {
	s3 := S3(t)
	s3.Write(Tree{"in": "old\n"})
	s3.S3.Intercept(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		reply := httptest.NewRecorder()
		store.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.Header().Set("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT") // Not what listings say.
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
	runJob(t, func(d *mapreduce.Driver, _ []string) error {
		lines, _, err := mapreduce.Copy(format.Text(s3.URI(""))).Collect(d)
		if !slices.Equal(lines, []string{"old"}) {
			t.Errorf("read %q with error %v", lines, err)
		}
		_, _, err = mapreduce.Copy(replaced{format.Text(s3.URI("")), s3.URI("in"), "new\n"}).Collect(d)
		Fails(t, err, nil, "changed after the job was planned")
		return nil
	}, []*conf.Conf{s3.Conf})
}
