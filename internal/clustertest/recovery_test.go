package clustertest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/clustertest"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	mr "github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/rdd"
)

// A fault strikes while tasks wait at a gate. executors has their process ids, by host.
type fault func(t *testing.T, c *clustertest.Cluster, executors map[string]int)

var faults = map[string]fault{
	"tasktracker": func(t *testing.T, c *clustertest.Cluster, executors map[string]int) {
		c.Trackers[1].Kill()
		eventually(t, "the executor dies with its tracker", func() bool { return clustertest.Parent(executors["127.0.0.2"]) == 0 })
		check(t, c.Trackers[1].Start())
	},
	"executor": func(t *testing.T, _ *clustertest.Cluster, executors map[string]int) {
		check(t, syscall.Kill(executors["127.0.0.2"], syscall.SIGKILL))
	},
	"jobtracker": func(t *testing.T, c *clustertest.Cluster, _ map[string]int) {
		c.JobTracker.Kill()
		check(t, c.JobTracker.Start())
	},
	"everything": func(t *testing.T, c *clustertest.Cluster, _ map[string]int) {
		for _, d := range append([]*clustertest.Daemon{c.JobTracker}, c.Trackers...) {
			d.Kill()
		}
		for _, d := range append([]*clustertest.Daemon{c.JobTracker}, c.Trackers...) {
			check(t, d.Start())
		}
	},
	"files": func(t *testing.T, c *clustertest.Cluster, _ map[string]int) {
		for _, path := range c.Trackers[1].ScratchFiles() {
			corrupt(path, func(size int) int { return size / 2 })
		}
	},
}

func corrupt(path string, where func(size int) int) {
	if file, err := os.OpenFile(path, os.O_RDWR, 0); err == nil {
		defer file.Close()
		b := []byte{0}
		offset := int64(where(int(must(file.Stat()).Size())))
		if _, err := file.ReadAt(b, offset); err == nil {
			must(file.WriteAt([]byte{b[0] ^ 0x10}, offset))
		}
	}
}

func TestClassicJobSurvives(t *testing.T) {
	for name, strike := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, g := clustertest.Start(t, nil), gate(t.TempDir())
			d := open(t, c.Conf, nil)
			wait := background(func() error { return sumJob(d, g, filepath.Join(t.TempDir(), "out")) })
			strike(t, c, g.await(t, 6))
			g.open(t)
			check(t, wait())
			check(t, d.Close())
			if status := must(client(t, c).Wait(t.Context(), d.ID())); status.State != plan.Succeeded || status.Counters[plan.Counter(mapped)] != records {
				t.Errorf("the jobtracker says %+v", status)
			}
			awaitClean(t, c)
		})
	}
}

// noted records each computation of a partition in a directory, which counters would count only once.
func noted(t *mr.Task, dir string) (func(int) mr.Pair[int, int], error) {
	name := fmt.Sprintf("%d %s %s", t.Partition(), conf.DaemonHost.Get(t.Conf()), t.Attempt())
	return func(n int) mr.Pair[int, int] { return mr.NewPair(n%keys, n) }, os.WriteFile(filepath.Join(dir, name), nil, 0o600)
}

func held(t *mr.Task, g gate) (func(mr.Pair[int, int]) mr.Pair[int, int], error) {
	return func(p mr.Pair[int, int]) mr.Pair[int, int] { return p }, g.pass(t)
}

func add(a, b int) int { return a + b }

// Cached partitions and shuffles in memory are made again from their lineage: those that were lost, and no others.
func TestRDDSurvives(t *testing.T) {
	for _, name := range []string{"tasktracker", "executor", "jobtracker"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, g, notes := clustertest.Start(t, nil), gate(t.TempDir()), t.TempDir()
			d := open(t, c.Conf, settings{conf.LocalityWait.Key: "1m", conf.Speculate.Key: "false"})
			pairs := rdd.Parallelize(d, upTo(records), 6).Map(mr.Setup(notes, noted)).Cache()
			must(pairs.Count())
			first := must(os.ReadDir(notes))

			// Until the driver has heard that a map is done, a restart of the jobtracker runs it again.
			sums := rdd.ReduceByKey(pairs, add, reducers)
			must(sums.Count())

			out := filepath.Join(t.TempDir(), "out")
			wait := background(func() error {
				_, err := sums.Map(mr.Setup(g, held)).Save(mr.Dest{Path: out}, format.TSV)
				return err
			})
			faults[name](t, c, g.await(t, 6))
			g.open(t)
			check(t, wait())
			check(t, sameLines(c.Conf, out, wantedSums()))

			for _, note := range first {
				partition, rest, _ := strings.Cut(note.Name(), " ")
				lost := name != "jobtracker" && strings.HasPrefix(rest, "127.0.0.2 ")
				if times := len(must(filepath.Glob(filepath.Join(notes, partition+" *")))); (times > 1) != lost {
					t.Errorf("partition %s was computed %d times", note.Name(), times)
				}
			}
		})
	}
}

func TestFrozenTracker(t *testing.T) {
	t.Parallel()
	c, g := clustertest.Start(t, settings{conf.TrackerExpiry.Key: "2s", conf.MaxLosses.Key: "100", conf.MaxAttempts.Key: "100"}), gate(t.TempDir())
	d := open(t, c.Conf, nil)
	wait := background(func() error { return sumJob(d, g, filepath.Join(t.TempDir(), "out")) })
	g.await(t, 6)
	jobs := client(t, c)
	present := func() bool {
		trackers := must(driver.Call(t.Context(), jobs, protocol.Cluster, struct{}{})).Trackers
		return slices.ContainsFunc(trackers, func(s plan.TrackerStatus) bool { return s.Host == "127.0.0.3" })
	}
	c.Trackers[2].Signal(syscall.SIGSTOP)
	eventually(t, "the tracker is given up", func() bool { return !present() })
	g.open(t)
	// Its attempts finish meanwhile, and must not count when it wakes.
	c.Trackers[2].Signal(syscall.SIGCONT)
	eventually(t, "the tracker is back", present)
	check(t, wait())
}

func TestDrainAndJoin(t *testing.T) {
	t.Parallel()
	c, g := clustertest.Start(t, nil), gate(t.TempDir())
	d := open(t, c.Conf, settings{conf.Speculate.Key: "false"})
	wait := background(func() error { return sumJob(d, g, filepath.Join(t.TempDir(), "out")) })
	g.await(t, 6)
	must(driver.Call(t.Context(), client(t, c), protocol.Drain, "127.0.0.1"))
	must(c.AddTracker())
	if g.await(t, 8)["127.0.0.4"] == 0 {
		t.Error("the new tracker got no task")
	}
	g.open(t)
	check(t, wait())
	check(t, c.Trackers[0].Wait())
	if n := d.Counters()[mr.Counter(plan.KilledTasks)]; n != 0 {
		t.Errorf("draining cost %d attempts", n)
	}
}

func hangOnce(t *mr.Task, n int, emit func(int)) error {
	for t.Try() == 0 {
		time.Sleep(time.Hour)
	}
	emit(n)
	return nil
}

func TestHungTask(t *testing.T) {
	t.Parallel()
	limits := settings{conf.TaskTimeout.Key: "1500", conf.KillGrace.Key: "100ms", conf.MaxAttempts.Key: "100"}
	c := clustertest.Start(t, limits)
	for _, where := range []string{"local[1]", c.JobTracker.Address} {
		d := open(t, c.Conf, settings{conf.JobTracker.Key: where})
		got, _, err := mr.NewMapJob(mr.Slice([]int{7}, 1), hangOnce).Collect(d)
		if err != nil || !slices.Equal(got, []int{7}) {
			t.Errorf("%s: got %v, %v", where, got, err)
		}
		if where != "local[1]" {
			eventually(t, "the hung executor is killed", func() bool {
				return slices.ContainsFunc(c.Trackers, func(d *clustertest.Daemon) bool {
					return strings.Contains(string(must(os.ReadFile(d.LogPath()))), "would not stop")
				})
			})
			eventually(t, "the time-out is logged", func() bool { return strings.Contains(logs(t, c, d.ID()), conf.TaskTimeout.Key) })
		}
	}
}

// With room for one executor a host, two programs take turns, and neither has to map again.
func TestEviction(t *testing.T) {
	t.Parallel()
	c, notes := clustertest.Start(t, settings{conf.TrackerMemory.Key: "256m", conf.ExecutorMemory.Key: "256m", conf.Speculate.Key: "false"}), t.TempDir()
	first, second := open(t, c.Conf, nil), open(t, c.Conf, nil)
	sums := rdd.ReduceByKey(rdd.Parallelize(first, upTo(records), 6).Map(mr.Setup(notes, noted)), add, 6)
	before := must(rdd.CollectMap(sums))
	if n := must(rdd.Parallelize(second, upTo(60), 60).Count()); n != 60 {
		t.Errorf("the second program counted %d", n)
	}
	if after := must(rdd.CollectMap(sums)); len(after) != keys || after[5] != before[5] || len(must(os.ReadDir(notes))) != 6 {
		t.Errorf("after eviction: %d keys, %d maps", len(after), len(must(os.ReadDir(notes))))
	}
	_, err := mr.Open(t.Context(), must(c.Conf.With(settings{conf.ExecutorMemory.Key: "1g"})))
	wantError(t, err, conf.ExecutorMemory.Key, "256 MiB")
}

// Without the wait, tasks would use up their attempts within seconds.
func TestJobsWaitForDatanodes(t *testing.T) {
	for name, restartNameNode := range map[string]bool{"lost": false, "late_after_a_restart": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, g := newBench(t, clustertest.Options{Settings: settings{conf.MaxAttempts.Key: "1"}}), gate(t.TempDir())
			c := b.cluster
			b.run([]workload{gatedLoad(g)}, func(func() bool) {
				g.await(t, 6)
				for _, d := range c.DataNodes {
					d.Kill()
				}
				if restartNameNode {
					c.NameNode.Kill()
					check(t, c.NameNode.Start())
				}
				g.open(t)
				time.Sleep(4 * time.Second) // Longer than the namenode holds a call.
				for _, d := range c.DataNodes {
					check(t, d.Start())
				}
			})
		})
	}
}
