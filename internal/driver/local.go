package driver

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/artifact"
	"github.com/millrace-project/millrace/internal/eventloop"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/scheduler"
	"github.com/millrace-project/millrace/internal/scratch"
)

// local is a cluster of one tracker, whose address is empty, within the program's process.
type local struct {
	session   *Session
	observe   func(plan.Event)
	masker    *strings.Replacer
	size      plan.Capacity
	space     *scratch.Space
	scheduler *scheduler.Scheduler
	loop      *eventloop.Loop
	runner    *runner.Runner
}

func openLocal(ctx context.Context, s *Session, c *conf.Conf, options Options) error {
	config, err := localConfig(c)
	if err != nil {
		return err
	}
	space, err := scratch.Claim(c, filepath.Join(conf.StateDir.Get(c), "local"))
	if err != nil {
		return err
	}
	config.ScratchDirs, config.WorkDir = space.Sub("data"), space.Sub("work")[0]
	if err := stageFiles(ctx, c, space.Dirs[0], config.WorkDir); err != nil {
		space.Remove()
		return err
	}

	now := time.Now()
	l := &local{
		session: s, observe: options.Observe, masker: runner.Masker(runner.SecretValues(c, config.Secrets)), space: space,
		size:      plan.Capacity{Slots: config.Slots, MemoryPerSlot: config.Memory / int64(config.Slots)},
		scheduler: scheduler.New(scheduler.Config{Epoch: uint64(now.Unix()), KillGrace: min(conf.KillGrace.Get(c), scheduler.StopWait)}, now),
	}
	s.id, s.backend = fmt.Sprintf("job_local%d_%08x", now.Unix(), rand.Uint32()), l
	config.Log = runner.MaskedLog{Out: os.Stderr, Masker: l.masker}
	l.runner = runner.New(config, l)
	started := describe(c, options, os.Args, l.masker)
	started.Local, started.Capacity = true, l.size
	l.observe(plan.Event{Time: now, Program: s.id, ProgramStarted: &started})

	policy := scheduler.PolicyOf(c)
	policy.Memory = config.Memory
	l.scheduler.Join(scheduler.TrackerInfo{Host: "localhost", Slots: config.Slots, Memory: config.Memory})
	l.scheduler.Attach(s.id, policy, scheduler.Replay{})
	l.loop = eventloop.Start(l.scheduler, l.perform)
	return nil
}

func localConfig(c *conf.Conf) (config executor.Config, err error) {
	config = executor.Config{Conf: c, Slots: runtime.GOMAXPROCS(0), Memory: conf.ExecutorMemory.Get(c)}
	if address := conf.JobTracker.Get(c); address != "local" && address != "local[*]" {
		count, closed := strings.CutSuffix(strings.TrimPrefix(address, "local["), "]")
		if config.Slots, err = strconv.Atoi(count); err != nil || !closed || config.Slots < 1 {
			return config, fmt.Errorf("%s is %q: want local, or local[N] for N slots", conf.JobTracker.Key, address)
		}
	}
	if config.Memory == 0 {
		if config.Memory, err = runner.MachineMemory(); err != nil {
			return config, err
		}
		config.Memory /= 2
	}
	config.Secrets, err = readSecrets(c)
	return config, err
}

func stageFiles(ctx context.Context, c *conf.Conf, tempDir, workDir string) error {
	if err := os.Mkdir(workDir, 0o700); err != nil {
		return err
	}
	sources, err := artifact.Sources(ctx, c, tempDir)
	if err != nil {
		return err
	}
	for _, source := range sources {
		if err := source.Place(workDir); err != nil {
			return err
		}
	}
	return nil
}

func (l *local) perform(out scheduler.Output) {
	for i := range out.Orders {
		l.runner.Carry(&out.Orders[i])
	}
	// Events come first, so that a job's progress bar is gone when its caller goes on.
	for _, event := range out.Events {
		l.observe(event)
	}
	for i := range out.Updates {
		l.session.deliver(&out.Updates[i])
	}
}

func (l *local) Progress(id plan.AttemptID, progress plan.Progress) {
	l.loop.Do(func() { l.scheduler.Progress("", id, progress) })
}

func (l *local) Finish(report *scheduler.Report, _ int) {
	l.loop.Do(func() { l.scheduler.Finish("", report) })
}

func (l *local) Flush() {}

func (l *local) submit(job *plan.Job) { l.loop.Do(func() { l.scheduler.Submit(l.session.id, job) }) }
func (l *local) cancel(id plan.JobID) { l.loop.Do(func() { l.scheduler.Cancel(l.session.id, id) }) }

func (l *local) release(release plan.Release) {
	l.loop.Do(func() { l.scheduler.Release(l.session.id, release) })
}

func (l *local) capacity(context.Context) (plan.Capacity, error) { return l.size, nil }

func (l *local) profiles(context.Context) ([][]byte, error) { return nil, nil }

func (l *local) close(end plan.ProgramEnded) error {
	l.loop.Do(func() { l.scheduler.End(l.session.id) })
	l.loop.Stop()
	l.runner.Stop(runner.StopPatience)
	l.space.Remove()
	end.Error = l.masker.Replace(end.Error)
	l.observe(plan.Event{Time: time.Now(), Program: l.session.id, ProgramEnded: &end})
	return nil
}
