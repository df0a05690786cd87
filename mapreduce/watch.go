package mapreduce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/console"
	"github.com/millrace-project/millrace/internal/cpuprofile"
	"github.com/millrace-project/millrace/internal/events"
	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/internal/plan"
)

// A watcher tells the person who started a program how it is doing, and keeps its history.
type watcher struct {
	screen  *console.Console
	monitor *events.Monitor
}

type killedError struct{}

func (killedError) Error() string { return "killed from its web page" }
func (killedError) Unwrap() error { return context.Canceled }

// newWatcher also returns a context that ends if the program is killed through the history.
func newWatcher(ctx context.Context, c *conf.Conf) (context.Context, *watcher) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watcher{screen: console.New(os.Stderr)}
	w.monitor = events.NewMonitor(c, func() { cancel(killedError{}) }, w.warn)
	return ctx, w
}

func (w *watcher) observe(e plan.Event) {
	w.screen.Observe(e)
	w.monitor.Observe(e)
}

func (w *watcher) warn(err error) {
	if err != nil {
		w.screen.Println("Warning: " + err.Error())
	}
}

// conclude prints the findings and then, if the program failed, the cause and the way to debug it.
func (w *watcher) conclude(name string, err error) {
	program := w.monitor.Close()
	w.screen.Close()
	lines := []string{events.FormatFindings(program.Findings())}
	if err != nil {
		lines = append(lines, fmt.Sprintf("%s: %v", name, err))
	}
	if failure, found := program.FatalFailure(); found && err != nil && !errors.Is(err, context.Canceled) {
		lines = append(lines, events.FormatRerun(failure))
	}
	for _, line := range lines {
		if line != "" {
			w.screen.Println(line)
		}
	}
}

// startProfile starts what [conf.ProfileFile] asks for, and returns the function that writes the file.
func startProfile(d *flow.Driver) (finish func() error, err error) {
	path := conf.ProfileFile.Get(d.Conf())
	if path == "" {
		return func() error { return nil }, nil
	}
	f, err := os.Create(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", conf.ProfileFile.Key, err)
	}
	var own bytes.Buffer
	if err := pprof.StartCPUProfile(&own); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return func() error {
		pprof.StopCPUProfile()
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second) // The program may have been interrupted.
		defer cancel()
		executors, fetchErr := d.Profiles(ctx)
		merged, err := cpuprofile.Merge(append(executors, own.Bytes()), "")
		if err == nil {
			_, err = f.Write(merged)
		}
		return errors.Join(fetchErr, err, f.Close())
	}, nil
}
