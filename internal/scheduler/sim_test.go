package scheduler_test

import (
	"container/heap"
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/scheduler"
)

var (
	seeds   = flag.Uint64("sim.seeds", 300, "how many seeds to simulate")
	first   = flag.Uint64("sim.first", 1, "the first of them")
	oneSeed = flag.Uint64("sim.seed", 0, "simulate only this seed, and print what happens")
)

// TestSimulation runs the real scheduler, ledger and order packing against models of trackers
// and drivers, on a virtual clock, while things break. The invariants are where they can be
// seen: in simDriver.receive and simDriver.ended, in world.observe, and at the end of simulate.
func TestSimulation(t *testing.T) {
	if *oneSeed != 0 {
		simulate(t, *oneSeed, true)
		return
	}
	total := map[string]int{}
	for seed := range *seeds {
		for what, n := range simulate(t, *first+seed, false).seen {
			total[what] += n
		}
	}
	t.Log(total)
	// A simulation that never gets into trouble proves nothing.
	for _, what := range []string{"job succeeded", "job killed", "doomed", "reset", "output lost", "speculative", "declined", "abandoned", "evicted", "dismissed", "replay"} {
		if total[what] == 0 {
			t.Errorf("no run had a case of %q", what)
		}
	}
}

func TestSimulationReplays(t *testing.T) {
	for seed := uint64(1); seed <= 30; seed++ {
		if a, b := simulate(t, seed, false).digest, simulate(t, seed, false).digest; a != b {
			t.Errorf("seed %d gave two different runs", seed)
		}
	}
}

var epoch = time.Unix(1_800_000_000, 0)

// A clock runs functions in the order of their virtual times.
type clock struct {
	now    time.Duration
	timers []timer
	set    int
}

type timer struct {
	at    time.Duration
	order int
	run   func()
}

func (c *clock) Len() int      { return len(c.timers) }
func (c *clock) Swap(i, j int) { c.timers[i], c.timers[j] = c.timers[j], c.timers[i] }
func (c *clock) Push(x any)    { c.timers = append(c.timers, x.(timer)) }
func (c *clock) Less(i, j int) bool {
	a, b := c.timers[i], c.timers[j]
	return a.at < b.at || a.at == b.at && a.order < b.order
}

func (c *clock) Pop() any {
	last := c.timers[len(c.timers)-1]
	c.timers = c.timers[:len(c.timers)-1]
	return last
}

func (c *clock) after(delay time.Duration, run func()) {
	c.set++
	heap.Push(c, timer{c.now + delay, c.set, run})
}

func (c *clock) step() {
	next := heap.Pop(c).(timer)
	c.now = next.at
	next.run()
}

// A wire is a connection: in order each way, sometimes late, and losing all in flight when it is cut.
type wire struct {
	world    *world
	cut      bool
	up, down time.Duration // When the last message each way arrives.
}

func (l *wire) send(last *time.Duration, deliver func()) {
	w := l.world
	delay := w.between(0, 2*time.Millisecond)
	if w.unlucky(0.02) {
		delay = w.between(0, 3*time.Second)
	}
	*last = max(*last, w.now+delay)
	w.after(*last-w.now, func() {
		if !l.cut {
			deliver()
		}
	})
}

// A world is one run. It plays the jobtracker's part itself.
type world struct {
	clock
	*rand.Rand
	t       *testing.T
	seed    uint64
	verbose bool
	calmAt  time.Duration // No fault starts after this.
	seen    map[string]int
	digest  uint64

	config       scheduler.Config
	scheduler    *scheduler.Scheduler // nil while the jobtracker is down.
	trackerLinks map[string]*trackerWire
	driverLinks  map[string]*wire
	trackers     []*simTracker
	drivers      map[string]*simDriver
	launched     map[plan.AttemptID]bool
	live         map[liveTask]int
}

type trackerWire struct {
	wire
	packer   protocol.Packer
	unpacker protocol.Unpacker
}

type liveTask struct {
	program string
	stage   plan.StageID
	index   int
}

func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.Int64N(int64(most-least)+1))
}

func (w *world) chance(p float64) bool  { return w.Float64() < p }
func (w *world) unlucky(p float64) bool { return w.now < w.calmAt && w.chance(p) }

func (w *world) logf(format string, args ...any) {
	if w.verbose {
		w.t.Logf("%9.3f %s", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) require(ok bool, format string, args ...any) {
	if !ok {
		w.t.Helper()
		w.t.Fatalf("at %v: %s\nreplay with -sim.seed=%d", w.now, fmt.Sprintf(format, args...), w.seed)
	}
}

func mix(values ...uint64) uint64 {
	h := fnv.New64a()
	for _, v := range values {
		h.Write([]byte{byte(v), byte(v >> 8), byte(v >> 16), byte(v >> 24), byte(v >> 32), byte(v >> 40), byte(v >> 48), byte(v >> 56)})
	}
	return h.Sum64()
}

func simulate(t *testing.T, seed uint64, verbose bool) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 0)), t: t, seed: seed, verbose: verbose,
		seen: map[string]int{}, drivers: map[string]*simDriver{}, launched: map[plan.AttemptID]bool{},
	}
	defer func() {
		if problem := recover(); problem != nil {
			t.Logf("replay with -sim.seed=%d", seed)
			panic(problem)
		}
	}()
	w.calmAt = w.between(0, time.Minute)
	w.config = scheduler.Config{KillGrace: 5 * time.Second, Pipeline: w.chance(0.7)}
	w.startJobTracker()
	for i := range 1 + w.IntN(5) {
		w.trackers = append(w.trackers, newSimTracker(w, i))
	}
	for i := range 1 + w.IntN(3) {
		newSimDriver(w, fmt.Sprint("p", i))
	}
	w.tick()
	w.plague(w.between(300*time.Millisecond, 10*time.Second))

	unfinished := func(d *simDriver) bool { return !d.finished }
	for w.now < w.calmAt || slices.ContainsFunc(slices.Collect(maps.Values(w.drivers)), unfinished) {
		w.require(w.now < time.Hour, "a job never ended")
		for range 20 {
			w.step()
		}
	}
	for end := w.now + 30*time.Second; w.now < end; {
		w.step()
	}
	w.require(w.scheduler.Remembered() == 0, "the scheduler still holds %d things", w.scheduler.Remembered())
	for _, tracker := range w.trackers {
		w.require(len(tracker.programs) == 0, "%s still has a program's files", tracker.info.Address)
	}
	return w
}

func (w *world) tick() {
	if w.scheduler != nil && w.scheduler.Busy() {
		w.schedule(func(*scheduler.Scheduler) {})
	}
	w.after(4*scheduler.TickInterval, w.tick)
}

// plague breaks something now and then.
func (w *world) plague(interval time.Duration) {
	w.after(w.between(0, 2*interval), func() {
		if w.now >= w.calmAt {
			return
		}
		tracker, driver := w.trackers[w.IntN(len(w.trackers))], w.drivers[fmt.Sprint("p", w.IntN(len(w.drivers)))]
		switch w.IntN(9) {
		case 0, 1:
			tracker.die()
		case 2:
			tracker.disconnect()
		case 3, 4:
			tracker.crash(driver.id, false)
		case 5:
			tracker.damage(driver.id)
		case 6:
			driver.disconnect()
		case 7:
			w.killJobTracker()
		case 8:
			// With every tracker draining, a job would rightly wait for ever.
			if tracker != w.trackers[0] {
				w.schedule(func(s *scheduler.Scheduler) { s.Drain(tracker.info.Address) })
			}
		}
		w.plague(interval)
	})
}

func (w *world) startJobTracker() {
	w.config.Epoch++
	w.scheduler = scheduler.New(w.config, epoch.Add(w.now))
	w.trackerLinks, w.driverLinks, w.live = map[string]*trackerWire{}, map[string]*wire{}, map[liveTask]int{}
}

func (w *world) killJobTracker() {
	if w.scheduler == nil {
		return
	}
	w.logf("the jobtracker dies")
	w.scheduler = nil
	for _, tracker := range w.trackers {
		tracker.disconnect()
	}
	for _, id := range slices.Sorted(maps.Keys(w.drivers)) {
		w.drivers[id].disconnect()
	}
	w.after(w.between(0, 5*time.Second), w.startJobTracker)
}

// schedule gives the scheduler an input, and sends out what follows from it.
func (w *world) schedule(input func(*scheduler.Scheduler)) {
	s := w.scheduler
	if s == nil {
		return
	}
	s.Advance(epoch.Add(w.now))
	input(s)
	w.flush()
}

func (w *world) flush() {
	out := w.scheduler.Flush()
	err := w.scheduler.Audit()
	w.require(err == nil, "%v", err)
	for _, event := range out.Events {
		w.observe(event)
	}
	for _, order := range out.Orders {
		w.digest = mix(w.digest, uint64(w.now), uint64(order.Action), order.Attempt.Seq)
		w.sendOrder(order)
	}
	for _, update := range out.Updates {
		link := w.driverLinks[update.Program]
		w.require(link != nil, "an update for %s, which is not attached", update.Program)
		link.send(&link.down, func() { w.drivers[update.Program].receive(update) })
	}
}

func (w *world) sendOrder(order scheduler.Order) {
	link := w.trackerLinks[order.Tracker]
	if link == nil {
		return
	}
	packed := link.packer.Pack([]scheduler.Order{order})[0][0]
	link.send(&link.down, func() {
		unpacked, err := link.unpacker.Unpack(&packed)
		w.require(err == nil, "%v", err)
		if order.Action == scheduler.Launch {
			w.require(maps.EqualFunc(order.Assignment.Inputs, unpacked.Assignment.Inputs, slices.Equal), "packing changed the inputs of %v", order.Attempt)
		}
		w.tracker(order.Tracker).obey(unpacked)
	})
}

func (w *world) tracker(address string) *simTracker {
	return w.trackers[slices.IndexFunc(w.trackers, func(t *simTracker) bool { return t.info.Address == address })]
}

func (w *world) observe(event plan.Event) {
	if w.verbose && describeEvent(event) != "" {
		w.logf("%s", describeEvent(event))
	}
	switch {
	case event.AttemptStarted != nil:
		a := event.AttemptStarted
		w.require(!w.launched[a.Attempt], "%v was used twice", a.Attempt)
		w.launched[a.Attempt] = true
		task := liveTask{event.Program, a.Stage, a.Index}
		w.live[task]++
		w.require(w.live[task] == 1 || !w.drivers[event.Program].stages[a.Stage].SideEffects, "two attempts at once of a task with side effects")
		if a.Speculative {
			w.seen["speculative"]++
		}
	case event.AttemptEnded != nil:
		w.live[liveTask{event.Program, event.AttemptEnded.Stage, event.AttemptEnded.Index}]--
	case event.OutputLost != nil:
		w.seen["output lost"]++
	}
}
