package clustertest_test

import (
	"errors"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/clustertest"
	"github.com/millrace-project/millrace/internal/minidfs"
	mr "github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/streaming"
	"github.com/millrace-project/millrace/rdd"
)

var (
	chaosRounds = flag.Int("chaos.rounds", 2, "rounds in TestChaos")
	chaosSeed   = flag.Uint64("chaos.seed", 1, "the seed of TestChaos's first round")
	soakJobs    = flag.Int("soak.programs", 8, "programs in TestSoak")
)

// dawdle keeps a task alive long enough for a fault to find it.
func dawdle(line string) int {
	n := must(strconv.Atoi(line))
	if n%100 == 0 {
		time.Sleep(5 * time.Millisecond)
	}
	return n
}

func parseByRemainder(t *mr.Task, line string, emit func(int, int)) error {
	return byRemainder(t, dawdle(line), emit)
}

// scatter is not deterministic. If two of its attempts were mixed, numbers would be lost or doubled.
func scatter(t *mr.Task, line string, emit func(int, int)) error {
	t.Add(mapped, 1)
	emit(rand.IntN(keys), dawdle(line))
	return nil
}

func gather(_ *mr.Task, _ int, values iter.Seq[int], emit func(int)) error {
	time.Sleep(5 * time.Millisecond)
	for n := range values {
		emit(n)
	}
	return nil
}

func parsePair(line string) mr.Pair[int, int] { n := dawdle(line); return mr.NewPair(n%keys, n) }
func first(p mr.Pair[int, int]) int           { return p.Key }

func mappedOnce(counters mr.Counters, err error) error {
	if err == nil && counters[mapped] != records {
		return fmt.Errorf("WRONG COUNTER: %d records mapped", counters[mapped])
	}
	return err
}

// chaosJobs each read /in and write a directory. Those with sums write wantedSums, and the others their input.
var chaosJobs = []struct {
	name string
	sums bool
	run  func(d *mr.Driver, out string) error
}{
	{"classic", true, func(d *mr.Driver, out string) error {
		return mappedOnce(mr.NewJob(format.Text("/in"), parseByRemainder, sum).Reducers(8).Save(d, mr.Dest{Path: out}, format.TSV))
	}},
	{"random", false, func(d *mr.Driver, out string) error {
		return mappedOnce(mr.NewJob(format.Text("/in"), scatter, gather).Reducers(12).Save(d, mr.Dest{Path: out}, format.TSV))
	}},
	{"rdd", true, func(d *mr.Driver, out string) error {
		pairs := rdd.Map(rdd.TextFile(d, "/in"), parsePair).Cache()
		if n, err := rdd.Distinct(rdd.Map(pairs, first), 5).Count(); err != nil || n != keys {
			return errors.Join(err, fmt.Errorf("counted %d keys", n))
		}
		_, err := rdd.SortByKey(rdd.ReduceByKey(pairs.Repartition(7), add, 5), 3).Save(mr.Dest{Path: out}, format.TSV)
		return err
	}},
	{"streaming", false, func(d *mr.Driver, out string) error {
		_, err := streaming.Job{Inputs: []string{"/in"}, Output: out, Mapper: "cat", Reducer: "uniq"}.Run(d)
		return err
	}},
}

// TestChaos runs four programs at once on HDFS while things break. A round's seed fixes the
// sequence of faults, though not what each one happens to hit.
func TestChaos(t *testing.T) {
	hdfs := minidfs.Start(t, minidfs.Options{Datanodes: 3})
	c := clustertest.Start(t, settings{
		conf.DefaultFS.Key: hdfs.URI, conf.TrackerExpiry.Key: "3s", conf.KillGrace.Key: "2s", conf.DriverExpiry.Key: "5m",
		conf.MaxAttempts.Key: "100", conf.MaxLosses.Key: "100", conf.ExecutorMemory.Key: "64m", conf.LocalityWait.Key: "100ms",
		conf.MaxSplitSize.Key: "6000",
	})
	var lines []string
	for n := range records {
		lines = append(lines, strconv.Itoa(n))
	}
	fsys, in, err := dfs.Resolve(t.Context(), c.Conf, "/in")
	check(t, err)
	check(t, dfs.WriteFile(t.Context(), fsys, in, []byte(strings.Join(lines, "\n"))))

	struck := map[string]int{}
	for round := range uint64(*chaosRounds) {
		seed := *chaosSeed + round
		results, outs := make(chan error, len(chaosJobs)), map[string][]string{}
		for _, job := range chaosJobs {
			out := fmt.Sprintf("/%s-%d", job.name, seed)
			if outs[out] = lines; job.sums {
				outs[out] = wantedSums()
			}
			d := must(mr.Open(t.Context(), c.Conf))
			go func() {
				err := job.run(d, out)
				if err = errors.Join(err, d.Close()); err != nil {
					err = fmt.Errorf("%s: %w", job.name, err)
				}
				results <- err
			}()
		}
		random := rand.New(rand.NewPCG(seed, 0))
		for n := 0; n < 8 && len(results) < len(chaosJobs); n++ {
			time.Sleep(time.Duration(random.IntN(250)) * time.Millisecond)
			struck[strike(t, random, c, hdfs)]++
		}
		for range chaosJobs {
			if err := <-results; err != nil {
				t.Errorf("-chaos.seed=%d: %v", seed, err)
			}
		}
		if t.Failed() {
			return
		}
		for out, want := range outs {
			check(t, sameLines(c.Conf, out, want))
			check(t, fsys.RemoveAll(t.Context(), out))
		}
	}
	t.Log(struck)
	awaitClean(t, c)
}

func strike(t *testing.T, random *rand.Rand, c *clustertest.Cluster, hdfs *minidfs.Cluster) (name string) {
	which, pause, salt := random.IntN(3), time.Duration(random.IntN(300))*time.Millisecond, random.IntN(1<<30)
	tracker := c.Trackers[which]
	signalExecutors := func(pids []int, signal syscall.Signal) {
		for _, pid := range pids {
			_ = syscall.Kill(pid, signal) // It may just have ended.
		}
	}
	switch random.IntN(8) {
	case 0:
		tracker.Kill()
		check(t, tracker.Start())
		return "tasktracker killed"
	case 1:
		c.JobTracker.Kill()
		time.Sleep(pause)
		check(t, c.JobTracker.Start())
		return "jobtracker killed"
	case 2:
		signalExecutors(tracker.Children(), syscall.SIGKILL)
		return "executors killed"
	case 3:
		frozen := []*clustertest.Daemon{tracker, c.JobTracker}[salt%2]
		frozen.Signal(syscall.SIGSTOP)
		time.Sleep(pause)
		frozen.Signal(syscall.SIGCONT)
		return "daemon frozen"
	case 4:
		pids := tracker.Children()
		signalExecutors(pids, syscall.SIGSTOP)
		time.Sleep(pause)
		signalExecutors(pids, syscall.SIGCONT)
		return "executors frozen"
	case 5:
		check(t, hdfs.Datanodes[which].Stop())
		time.Sleep(pause)
		hdfs.Datanodes[which].Start()
		return "datanode restarted"
	default:
		for _, path := range tracker.ScratchFiles() {
			corrupt(path, func(size int) int { return salt % (size + 1) })
		}
		return "shuffle files corrupted"
	}
}

// TestSoak runs many programs, up to 50 at once, and checks that the daemons are left as they were.
func TestSoak(t *testing.T) {
	c := clustertest.Start(t, settings{conf.ExecutorMemory.Key: "64m"})
	daemons := append([]*clustertest.Daemon{c.JobTracker}, c.Trackers...)
	run := func(programs, atOnce int) {
		var waits []func() error
		for i := range programs {
			if i >= atOnce {
				check(t, waits[i-atOnce]())
			}
			waits = append(waits, background(func() error {
				d, err := mr.Open(t.Context(), c.Conf)
				if err != nil {
					return err
				}
				got, counters, err := mr.NewJob(mr.Slice(upTo(records), 6), byRemainder, sum).Reducers(3).Collect(d)
				if err == nil && len(got) != keys {
					err = fmt.Errorf("got %d keys", len(got))
				}
				return errors.Join(mappedOnce(counters, err), d.Close())
			}))
		}
		for _, wait := range waits[max(programs-atOnce, 0):] {
			check(t, wait())
		}
		awaitClean(t, c)
	}
	var descriptors []int
	for _, d := range daemons {
		descriptors = append(descriptors, d.Descriptors())
	}
	run(1, 1) // Or each of the first programs would upload the executable.
	for range 4 {
		run(*soakJobs/4, 50)
		for i, d := range daemons {
			// Each tracker keeps the connection on which it downloaded the program.
			eventually(t, "descriptors are closed", func() bool { return d.Descriptors() <= descriptors[i]+6 })
			t.Logf("%s on %s: %d descriptors (%d at first), %d MiB", d.Role, d.Host, d.Descriptors(), descriptors[i], d.Resident()>>20)
		}
	}
}
