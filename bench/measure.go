package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-project/millrace/bench/internal/digest"
	"github.com/millrace-project/millrace/bench/internal/inputs"
	"github.com/millrace-project/millrace/dfs"
)

// A bench is one run of the benchmark.
type bench struct {
	options
	scratch  string
	millrace millrace
	rivals   rivals
}

// A trial is one system's way of doing one workload.
type trial struct {
	system string
	// run does the job once, into out, and returns the time that counts.
	run   func() (time.Duration, error)
	store dfs.FS
	out   string
	// Of the runs, those in warmUps are discarded. The rest stop early once they have taken
	// patience in all, if that is set.
	warmUps, runs int
	patience      time.Duration
	trimTab       bool
}

func makeInputs(ctx context.Context, o options) error {
	names := map[string]bool{}
	for _, w := range o.workloads {
		for _, name := range w.inputs {
			names[name] = true
		}
	}
	log.Printf("making any missing inputs in %s", o.inputDir())
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for name := range names {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return inputs.Make(o.inputDir(), name, o.scale)
		})
	}
	defer syscall.Sync() // So that no timed run competes with their write-back.
	return group.Wait()
}

func (b *bench) setUp(ctx context.Context) (err error) {
	if err := os.MkdirAll(b.dir, 0o755); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp(b.dir, "run-"); err != nil {
		return err
	}
	b.rivals = rivals{options: b.options, Home: b.peersHome, Scratch: b.scratch}
	if err := b.rivals.install(ctx); err != nil {
		return err
	}
	b.millrace = millrace{options: b.options, scratch: b.scratch}
	return b.millrace.setUp(ctx)
}

func (b *bench) close() error {
	if err := errors.Join(b.rivals.stopSpark(), b.millrace.stopCluster()); err != nil {
		return fmt.Errorf("%w\nThe logs are in %s", err, b.scratch)
	}
	return os.RemoveAll(b.scratch)
}

// measure times a workload on every chosen system. The first output, which is a peer's if any
// runs, is the one that the others must agree with.
func (b *bench) measure(ctx context.Context, w workload) row {
	r := b.against.peersRow(w.name)
	r.StartUp = w.startUp
	out := filepath.Join(b.scratch, "out")
	if earlier, ok := b.rivals.timed[w.peerKey()]; ok {
		r.adoptPeers(earlier, w.hadoop)
	} else {
		for _, t := range b.rivals.trials(ctx, w, out) {
			r.try(ctx, w, t)
		}
		if !b.shareJVM {
			r.note("spark", b.rivals.stopSpark())
		}
		b.rivals.timed[w.peerKey()] = r
	}
	for _, way := range allWays {
		if slices.Contains(b.ways, way.name) && way.suits(w) {
			t, err := b.millrace.trial(ctx, way, w, out)
			if r.note(way.name, err); err == nil {
				r.try(ctx, w, t)
			}
		}
	}
	r.note("hdfs", b.millrace.clearHDFS(ctx))
	return r
}

// try records a trial's time if its output is right, and a problem if not.
func (r *row) try(ctx context.Context, w workload, t trial) {
	if ctx.Err() != nil {
		return
	}
	times, err := t.repeat(ctx)
	if err == nil {
		err = r.check(ctx, w, t)
	}
	if r.note(t.system, cmp.Or(err, t.store.RemoveAll(ctx, t.out))); err == nil {
		r.Seconds[t.system] = median(times[t.warmUps:])
		log.Printf("%-20s %-16s %7.3f s   all runs: %.3f", w.name, t.system, r.Seconds[t.system], times)
	}
}

func (r *row) check(ctx context.Context, w workload, t trial) error {
	got, err := t.digest(ctx, w.agreement)
	switch {
	case err != nil:
		return err
	case r.OutputOf == "":
		r.Output, r.OutputOf = got, t.system
		return nil
	}
	if err := got.Compare(r.Output); err != nil {
		return fmt.Errorf("the output differs from that of %s: %w", r.OutputOf, err)
	}
	return nil
}

func (r *row) note(system string, err error) {
	if err != nil {
		log.Printf("%s on %s: %v", r.Workload, system, err)
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		r.Problems = append(r.Problems, system+": "+firstLine)
	}
}

// repeat returns the seconds of each run, warm-ups included, and leaves the last one's output.
func (t trial) repeat(ctx context.Context) (times []float64, _ error) {
	var spent time.Duration
	for len(times) < t.warmUps+t.runs && (t.patience == 0 || spent < t.patience) {
		if err := t.store.RemoveAll(ctx, t.out); err != nil {
			return nil, err
		}
		elapsed, err := t.run()
		if err != nil {
			return nil, err
		}
		if times = append(times, elapsed.Seconds()); len(times) > t.warmUps {
			spent += elapsed
		}
	}
	return times, nil
}

func (t trial) digest(ctx context.Context, mode digest.Mode) (digest.Digest, error) {
	builder := digest.Builder{Mode: mode, TrimTab: t.trimTab}
	files, err := t.store.List(ctx, t.out)
	if err != nil {
		return digest.Digest{}, err
	}
	for _, file := range files {
		if !strings.HasPrefix(file.Base(), "part-") {
			continue
		}
		f, err := t.store.Open(ctx, file.Name)
		if err == nil {
			err = cmp.Or(builder.Add(f), f.Close())
		}
		if err != nil {
			return digest.Digest{}, fmt.Errorf("%s: %w", file.Base(), err)
		}
	}
	return builder.Digest(), nil
}

func median(xs []float64) float64 {
	xs = slices.Sorted(slices.Values(xs))
	return (xs[(len(xs)-1)/2] + xs[len(xs)/2]) / 2
}
