package scheduler_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/scheduler"
)

var (
	scaleTrackers = flag.Int("scale.trackers", 200, "trackers in TestScale")
	scaleMaps     = flag.Int("scale.maps", 20_000, "map tasks in TestScale")
)

func heapBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// TestScale runs one large job on the simulation's clock. Trackers have 8 slots and stand in
// racks of 40, each block has 3 replicas, and one tracker in a hundred dies on the way.
func TestScale(t *testing.T) {
	trackers, random := *scaleTrackers, rand.New(rand.NewPCG(1, 0))
	hosts := make([]string, trackers)
	for i := range hosts {
		hosts[i] = fmt.Sprint("h", i)
	}
	maps := &plan.Stage{ID: 1, Durable: true, Tasks: make([]plan.Task, *scaleMaps)}
	for i := range maps.Tasks {
		maps.Tasks[i].Hosts = []string{hosts[random.IntN(trackers)], hosts[random.IntN(trackers)], hosts[random.IntN(trackers)]}
	}
	reduces := &plan.Stage{ID: 2, Parents: []plan.StageID{1}, Provisional: true, Tasks: make([]plan.Task, 8*trackers)}

	before, started := heapBytes(), time.Now()
	var c clock
	s := scheduler.New(scheduler.Config{Epoch: 1, KillGrace: time.Minute, Pipeline: true}, epoch)
	for i, host := range hosts {
		s.Join(scheduler.TrackerInfo{Address: host, Host: host, Rack: fmt.Sprint("r", i/40), Slots: 8, Memory: 64 << 30})
	}
	for range trackers / 100 {
		c.after(time.Duration(random.Int64N(int64(5*time.Minute))), func() { s.Leave(hosts[random.IntN(trackers)], "it died") })
	}
	s.Attach("p", scheduler.PolicyOf(nil), scheduler.Replay{})
	s.Submit("p", &plan.Job{ID: 1, Stages: []*plan.Stage{maps, reduces}})

	counters := plan.Counters{plan.MapInputRecords: 1, plan.MapOutputRecords: 5_000_000, plan.BytesRead: 128 << 20}
	var ended *plan.JobEnded
	var decisions int
	var memory int64
	for ended == nil {
		out := s.Flush()
		for _, order := range out.Orders {
			if order.Action == scheduler.Launch {
				decisions++
				took := 20*time.Second + time.Duration(random.Int64N(int64(20*time.Second)))
				tracker, report := order.Tracker, &scheduler.Report{Attempt: order.Attempt, Elapsed: took, Outcome: plan.Outcome{Counters: counters}}
				c.after(took, func() { s.Finish(tracker, report) })
				// With every reducer running, anything kept for each pair of map and reducer would show.
				if order.Stage == 2 && memory == 0 {
					memory = heapBytes() - before
				}
			}
		}
		for _, update := range out.Updates {
			if update.Ended != nil {
				ended = update.Ended
			}
		}
		if next := c.now + scheduler.TickInterval; c.Len() == 0 || c.timers[0].at > next {
			c.now = next
		} else {
			c.step()
		}
		s.Advance(epoch.Add(c.now))
	}

	tasks, seconds := len(maps.Tasks)+len(reduces.Tasks), time.Since(started).Seconds()
	share := func(counter plan.Counter) float64 {
		return 100 * float64(ended.Counters[counter]) / float64(len(maps.Tasks))
	}
	t.Logf("%d trackers, %d tasks: %d launches in %.1f s (%.0f a second), %d MiB (%d bytes a task), %.2f%% node-local, %.2f%% rack-local, job of %v",
		trackers, tasks, decisions, seconds, float64(decisions)/seconds, memory>>20, memory/int64(tasks), share(plan.DataLocalTasks), share(plan.RackLocalTasks), c.now.Round(time.Second))
	if ended.State != plan.Succeeded || ended.Counters[plan.MapInputRecords] != int64(tasks) {
		t.Errorf("the job ended as %+v", ended)
	}
	if share(plan.DataLocalTasks) < 95 || memory > int64(tasks)*500 || decisions > tasks+tasks/10 {
		t.Error("want 95% node-local, under 500 bytes a task, and under a tenth of tasks run twice")
	}
}

// TestLongLineage chains rounds, as an iterative program does, and counts allocations in place of time.
func TestLongLineage(t *testing.T) {
	s := scheduler.New(scheduler.Config{Epoch: 1}, epoch)
	s.Join(scheduler.TrackerInfo{Address: "a", Slots: 2, Memory: 1 << 30})
	s.Attach("p", scheduler.PolicyOf(nil), scheduler.Replay{})
	rounds, ended := 0, 0
	round := func() {
		rounds++
		shuffle := &plan.Stage{ID: plan.StageID(2 * rounds), Tasks: make([]plan.Task, 2)}
		if rounds > 1 {
			shuffle.Parents = []plan.StageID{shuffle.ID - 2}
		}
		result := &plan.Stage{ID: shuffle.ID + 1, Parents: []plan.StageID{shuffle.ID}, Tasks: make([]plan.Task, 2)}
		s.Submit("p", &plan.Job{ID: plan.JobID(rounds), Stages: []*plan.Stage{shuffle, result}})
		for ended < rounds {
			out := s.Flush()
			for _, order := range out.Orders {
				if order.Action == scheduler.Launch {
					s.Finish("a", &scheduler.Report{Attempt: order.Attempt})
				}
			}
			for _, update := range out.Updates {
				if update.Ended != nil {
					ended++
				}
			}
		}
	}
	early := testing.AllocsPerRun(100, round)
	for range 5000 {
		round()
	}
	if late := testing.AllocsPerRun(100, round); late > early*1.1 {
		t.Errorf("a round made %v allocations at first, and %v after 5,000 others", early, late)
	}
	var release plan.Release
	for i := range rounds {
		release.Stages = append(release.Stages, plan.StageID(2*(i+1)))
	}
	if s.Release("p", release); s.Remembered() != 2 {
		t.Errorf("after releasing every stage, the scheduler holds %d things besides the program and its outpost", s.Remembered()-2)
	}
}
