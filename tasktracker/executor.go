package tasktracker

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/internal/artifact"
	"github.com/millrace-project/millrace/internal/mailbox"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/scheduler"
)

// An executor is a child process that runs one program's tasks.
type executor struct {
	program *program
	memory  int64
	expiry  time.Duration
	// orders wait here while it starts. Closing the box asks it to exit.
	orders *mailbox.Box[scheduler.Order]
	output *output
	kill   context.CancelCauseFunc
	done   chan struct{}

	attempts map[plan.AttemptID]bool // Those that it has yet to report.
	errands  *net.UnixConn           // Set once it has started.
	leaving  bool                    // It has been told to spill and exit.
	spilled  bool
}

var (
	errHungAttempt = errors.New("it was killed, because one of its attempts would not stop")
	errEnded       = errors.New("its program has ended")
)

func (t *tracker) startExecutor(p *program, memory int64) *executor {
	ctx, kill := context.WithCancelCause(context.Background())
	e := &executor{
		program: p, memory: memory, expiry: t.expiry, orders: mailbox.New[scheduler.Order](), kill: kill, done: make(chan struct{}),
		output: t.newOutput(p.spec, protocol.TaskLog), attempts: map[plan.AttemptID]bool{},
	}
	t.children.Go(func() {
		defer close(e.done)
		defer kill(nil)
		err := t.runExecutor(ctx, e)
		e.orders.Close()
		e.output.close()
		t.executorEnded(e, err)
	})
	return e
}

// dismiss gives the executor a moment to end what its tasks have started, and then kills it.
func (e *executor) dismiss() {
	e.orders.Close()
	time.AfterFunc(4*runner.StopPatience, func() { e.kill(errEnded) })
}

func (t *tracker) prepareExecutor(ctx context.Context, e *executor) (protocol.Setup, error) {
	spec, dir := e.program.spec, e.program.dir
	setup := protocol.Setup{
		Program: spec.ID, Secrets: spec.Secrets, Memory: e.memory, Slots: t.info.Slots, ScratchDirs: t.space.Sub(dir, "data"),
		Address: t.info.Address, SourceHost: t.daemon.SourceHost, Heartbeat: protocol.Heartbeat(e.expiry),
	}
	err := t.download(ctx, spec)
	if err != nil {
		return setup, err
	}
	if setup.WorkDir, err = t.freshDir(dir, "work"); err != nil {
		return setup, err
	}
	for _, file := range spec.Files {
		source := artifact.Source{Path: t.artifacts.Path(file.Hash), Name: file.Name, Archive: file.Archive}
		if err := source.Place(setup.WorkDir); err != nil {
			return setup, err
		}
	}
	setup.Settings, err = t.settings(spec)
	return setup, err
}

// runExecutor returns when the process has ended, with the reason.
func (t *tracker) runExecutor(ctx context.Context, e *executor) error {
	setup, err := t.prepareExecutor(ctx, e)
	if err != nil {
		return err
	}
	control, childControl, err := connPair(streamSocket)
	if err != nil {
		return err
	}
	defer control.Close()
	defer childControl.Close()
	errands, childErrands, err := connPair(datagramSocket)
	if err != nil {
		return err
	}
	defer errands.Close()
	defer childErrands.Close()

	child, err := t.startChild(e.program.spec, childOptions{
		dir: setup.WorkDir, env: []string{protocol.ExecutorVariable + "=1"},
		stdout: e.output, stderr: e.output, files: []*os.File{childControl, childErrands},
	})
	if err != nil {
		return err
	}
	childControl.Close()
	childErrands.Close()
	t.daemon.Log.Info("executor started", "program", setup.Program, "pid", child.Process.Pid, "memory", e.memory)
	t.mu.Lock()
	e.errands = errands
	t.mu.Unlock()

	go e.sendOrders(control, setup)
	defer context.AfterFunc(ctx, func() { control.Close() })()
	answered := t.readReports(ctx, e, control)
	cause := context.Cause(ctx)
	killGroup(child)
	exit := child.Wait()
	switch {
	case cause != nil:
		return cause
	case !answered:
		return fmt.Errorf("the program ended before it called mapreduce.Main (%v). Executors run it without arguments, so main should do nothing before that call", child.ProcessState)
	case strings.Contains(child.ProcessState.String(), "killed"):
		return fmt.Errorf("%w, as happens when the machine runs out of memory", exit)
	}
	return errors.New(child.ProcessState.String())
}

// sendOrders ignores write errors: they mean that the process has ended, which its reader sees.
func (e *executor) sendOrders(control *net.UnixConn, setup protocol.Setup) {
	err := protocol.WriteMessage(control, setup)
	var packer protocol.Packer
	for batch := range e.orders.Batches {
		for _, orders := range packer.Pack(batch) {
			if err == nil {
				err = protocol.WriteMessage(control, orders)
			}
		}
	}
	_ = control.CloseWrite()
}

// readReports passes an executor's reports on until it ends, and says whether it ever spoke.
func (t *tracker) readReports(ctx context.Context, e *executor, control *net.UnixConn) (answered bool) {
	in := bufio.NewReaderSize(control, 64<<10)
	var heard func()
	for {
		reports, err := protocol.ReadMessage[[]protocol.Report](in)
		if err != nil {
			return heard != nil
		}
		// Until it speaks it is in the program's own start-up code, which only the task time-out limits.
		if heard == nil {
			heard = protocol.Watch(ctx, e.expiry, func() { e.kill(fmt.Errorf("it was killed, because it was silent for %v", e.expiry)) })
		}
		heard()
		t.mu.Lock()
		reports = slices.DeleteFunc(reports, func(r protocol.Report) bool {
			if r.Finished != nil {
				delete(e.attempts, r.Finished.Attempt)
			}
			e.spilled = e.spilled || r.ExecutorEnded != nil
			return r.Finished == nil && r.Progress == nil
		})
		t.report(reports...)
		t.mu.Unlock()
	}
}

func (t *tracker) executorEnded(e *executor, cause error) {
	tail, crash := e.output.ending()
	t.mu.Lock()
	defer t.mu.Unlock()
	p := e.program
	p.executor, p.crashed = nil, !e.spilled
	if t.programs[p.spec.ID] != p {
		return
	}
	if e.spilled {
		t.daemon.Log.Info("executor evicted", "program", p.spec.ID)
	} else {
		t.daemon.Log.Warn("executor ended", "program", p.spec.ID, "cause", cause)
	}
	failure := &plan.Failure{
		Message: fmt.Sprintf("the executor on %s ended: %v", t.info.Host, cause), Stack: crash,
		Permanent: errors.Is(cause, artifact.ErrBadArchive),
	}
	// Users see the message first, and often only the message.
	if firstLine, _, _ := strings.Cut(crash, "\n"); crash != "" {
		failure.Message += ": " + firstLine
	} else if lines := strings.Split(strings.TrimSpace(tail), "\n"); tail != "" {
		failure.Message += "\nIts last output:\n" + strings.Join(lines[max(len(lines)-5, 0):], "\n")
	}
	attempts := slices.SortedFunc(maps.Keys(e.attempts), func(a, b plan.AttemptID) int { return cmp.Compare(a.Seq, b.Seq) })
	for i, attempt := range attempts {
		t.report(protocol.Report{Finished: &scheduler.Report{
			Attempt: attempt, Outcome: plan.Outcome{Failure: failure, Log: tail},
			Declined: i >= t.info.Slots, Blameless: e.leaving || errors.Is(cause, errHungAttempt),
		}})
	}
	t.report(protocol.Report{ExecutorEnded: &protocol.ExecutorEnded{Program: p.spec.ID, Spilled: e.spilled}})
}
