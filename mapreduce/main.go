package mapreduce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/internal/memory"
)

// Main is the whole main function of a job program. It reads the settings and Hadoop's
// generic options (see [conf.FromArgs]), calls run with the remaining arguments, shows
// progress and counters on standard error, and exits as [Execute] describes. A program with flags of
// its own parses them in run, with flag.CommandLine.Parse(args).
func Main(run func(d *Driver, args []string) error) {
	ServeTasks()
	os.Exit(Execute("", os.Args[1:], run))
}

// Main calls the function [Main]. It is how the plugin loader, which shares no package with
// a plugin, finds the plugin's own copy of this one.
func (*Driver) Main(run func(d *Driver, args []string) error) { Main(run) }

// ServeTasks, in a process that a tasktracker has started, runs tasks and then exits.
// In any other process it returns at once. [Main] calls it.
func ServeTasks() { driver.ServeIfExecutor() }

// Execute does the work of [Main] for a program that holds several commands, and returns the
// exit code: 0 for success, 1 for failure, 2 for bad options or a [Usage] error, and 130 or
// 143 after SIGINT or SIGTERM.
func Execute(name string, args []string, run func(d *Driver, args []string) error) int {
	ctx, stop := cancelOnSignal()
	defer stop()
	c, args, err := conf.FromArgs(args)
	name = programName(c, name)
	ctx, w := newWatcher(ctx, c)
	if err != nil {
		err = usageError{err}
	} else {
		err = execute(ctx, name, c, args, w, run)
	}
	if i := slices.IndexFunc(args, conf.IsOption); i >= 0 && errors.As(err, new(usageError)) {
		err = fmt.Errorf("%w; %s must come before the other arguments", err, args[i])
	}
	var caught signalError
	if err != nil && errors.As(context.Cause(ctx), &caught) {
		err = caught
	}
	w.conclude(name, err)
	switch {
	case caught != 0:
		return 128 + int(caught)
	case err == nil || errors.Is(err, flow.ErrRerunDone):
		return 0
	case errors.As(err, new(usageError)):
		return 2
	}
	return 1
}

func execute(ctx context.Context, name string, c *conf.Conf, args []string, w *watcher, run func(*Driver, []string) error) (err error) {
	d, err := flow.Open(ctx, c, driver.Options{Name: name, Args: append([]string{}, args...), Observe: w.observe})
	if err != nil {
		return err
	}
	if driver.IsLocal(c) {
		memory.Tune(d.Memory())
	}
	finishProfile, err := startProfile(d)
	if err != nil {
		return cmp.Or(err, d.Close(err))
	}
	err = errors.New("the driver panicked") // Unless run returns.
	defer func() {
		w.warn(finishProfile())
		if err = cmp.Or(err, d.Close(err)); err == nil {
			w.screen.Summary(d.Ledger().Counters())
		}
	}()
	return run((*Driver)(d), args)
}

func programName(c *conf.Conf, name string) string {
	return cmp.Or(conf.JobName.Get(c), name, filepath.Base(os.Args[0]))
}

type usageError struct{ error }

// Usage returns the error for wrong arguments, such as Usage("IN OUT").
func Usage(synopsis string) error {
	return usageError{fmt.Errorf("the arguments are [-D key=value]... %s", synopsis)}
}

type signalError syscall.Signal

func (s signalError) Error() string { return "stopped by signal: " + syscall.Signal(s).String() }

func (signalError) Unwrap() error { return context.Canceled }

// cancelOnSignal handles one signal, so that a second ends the process at once.
func cancelOnSignal() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer signal.Stop(signals)
		select {
		case s := <-signals:
			cancel(signalError(s.(syscall.Signal)))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
