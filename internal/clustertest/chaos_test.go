package clustertest_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/clustertest"
)

var (
	chaosRounds = flag.Int("chaos.rounds", 2, "rounds in TestChaos")
	chaosSeed   = flag.Uint64("chaos.seed", 1, "the seed of TestChaos's first round")
)

// TestChaos runs five programs at once on HDFS while things break. A round's seed fixes the
// sequence of faults, though not what each one happens to hit.
func TestChaos(t *testing.T) {
	obstacle := clustertest.CanIsolate()
	if obstacle != nil {
		t.Log("no disk will fill:", obstacle)
	} else if !clustertest.Isolate(t) {
		return
	}
	b := newBench(t, clustertest.Options{Settings: settings{
		conf.TrackerExpiry.Key: "3s", conf.KillGrace.Key: "2s", conf.DriverExpiry.Key: "5m", conf.MaxAttempts.Key: "100", conf.MaxLosses.Key: "100",
	}})
	c := &chaos{t: t, Cluster: b.cluster}
	if obstacle == nil {
		for _, tracker := range c.Trackers {
			c.disks = append(c.disks, tracker.SmallDisk(t, tracker.ScratchDir()))
		}
	}
	b.run(allLoads, undisturbed)

	struck, felt := map[string]int{}, map[string]int{}
	for round := range uint64(*chaosRounds) {
		seed := *chaosSeed + round
		started := time.Now()
		ids := b.run(allLoads, func(finished func() bool) {
			t.Logf("-chaos.seed=%d", seed)
			random := rand.New(rand.NewPCG(seed, 0))
			for n := 0; n < 10 && !finished(); n++ {
				time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
				struck[c.strike(random)]++
			}
		})
		for _, id := range ids {
			for _, symptom := range []string{"no space left", "read spill file"} {
				felt[symptom] += strings.Count(logs(t, c.Cluster, id), symptom)
			}
		}
		t.Logf("right after %v", time.Since(started).Round(time.Second/10))
	}
	t.Logf("faults: %v\nin failures: %v", struck, felt)
	awaitClean(t, c.Cluster)
}

type chaos struct {
	*clustertest.Cluster
	t     *testing.T
	disks []clustertest.Disk
}

func (c *chaos) strike(random *rand.Rand) (name string) {
	which, pause, salt := random.IntN(3), time.Duration(random.IntN(300))*time.Millisecond, random.IntN(1<<30)
	tracker := c.Trackers[which]
	victim := []*clustertest.Daemon{tracker, c.JobTracker, c.DataNodes[which], c.NameNode}[random.IntN(4)]
	signalExecutors := func(pids []int, signal syscall.Signal) {
		for _, pid := range pids {
			_ = syscall.Kill(pid, signal) // It may just have ended.
		}
	}
	damage := func(kind string, paths []string) string {
		if len(paths) == 0 {
			return "nothing to hit"
		}
		for _, path := range paths {
			corrupt(path, func(size int) int { return salt % max(size, 1) })
		}
		return kind + " files corrupted"
	}
	switch random.IntN(12) {
	case 0, 1, 2, 3:
		victim.Kill()
		time.Sleep(pause)
		check(c.t, victim.Start())
		return string(victim.Role) + " killed"
	case 4, 5:
		victim.Signal(syscall.SIGSTOP)
		time.Sleep(pause)
		victim.Signal(syscall.SIGCONT)
		return string(victim.Role) + " frozen"
	case 6:
		signalExecutors(tracker.Children(), syscall.SIGKILL)
		return "executors killed"
	case 7:
		pids := tracker.Children()
		signalExecutors(pids, syscall.SIGSTOP)
		time.Sleep(pause)
		signalExecutors(pids, syscall.SIGCONT)
		return "executors frozen"
	case 8:
		return damage("shuffle", tracker.ScratchFiles())
	case 9:
		return damage("spill", c.awaitSpills())
	case 10:
		return damage("block", c.spareReplicas())
	default:
		if c.disks == nil {
			return "nothing to hit"
		}
		free := must(c.disks[which].Fill())
		time.Sleep(pause)
		check(c.t, free())
		return "scratch disk filled"
	}
}

// awaitSpills waits a little for spill files, which exist for only a part of a round.
func (c *chaos) awaitSpills() (paths []string) {
	for deadline := time.Now().Add(time.Second); paths == nil && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		for _, tracker := range c.Trackers {
			paths = append(paths, slices.DeleteFunc(tracker.SpillFiles(), func(path string) bool {
				info, err := os.Stat(path)
				return err != nil || info.Size() == 0
			})...)
		}
	}
	return paths
}

// spareReplicas returns the first datanode's files of those blocks that another has too.
// That datanode has the only bad disk, since nothing survives damage to every copy.
func (c *chaos) spareReplicas() (paths []string) {
	elsewhere := map[string]bool{}
	for _, path := range append(c.DataNodes[1].BlockFiles(), c.DataNodes[2].BlockFiles()...) {
		elsewhere[filepath.Base(path)] = true
	}
	for _, path := range c.DataNodes[0].BlockFiles() {
		// A finished replica is blk_ID and blk_ID_STAMP.meta.
		if strings.HasSuffix(path, ".meta") && elsewhere[filepath.Base(path)] {
			paths = append(paths, []string{path[:strings.LastIndexByte(path, '_')], path}[len(paths)%2])
		}
	}
	return paths
}
