// Package child passes lines through another program.
//
// The caller's goroutine both writes the program's input and takes its output, so a task's
// emit function and iterators stay on the task's goroutine, and may panic. Other goroutines
// only move blocks through the pipes. Nothing that the program started outlives [Run].
package child

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/millrace-project/millrace/internal/lines"
)

const (
	blockSize = 256 << 10
	// blocks is how many can be on their way in each direction.
	blocks = 3
	// tailLines of standard error are kept for an [ExitError].
	tailLines = 10
)

// A Command is a program to run, without a shell.
type Command struct {
	// Args starts with the program, which is looked for in Dir and then in the PATH of Env.
	Args []string
	Dir  string
	// Env is added to this process's environment.
	Env []string
	// LineLimit, unless it is 0, is the length of the longest line of output that is not an error.
	LineLimit int64
	// Stderr, if set, is given each line of standard error, on another goroutine. It returns
	// false for one that is not worth showing if the program fails.
	Stderr func(line string) (show bool)
	// Progress, if set, is called from any goroutine when the program has printed something.
	Progress func()
	// IgnoreStatus makes any exit status a success.
	IgnoreStatus bool

	linger time.Duration // Replaces the default in tests.
}

// An ExitError reports a program that failed.
type ExitError struct {
	Args  []string
	State *os.ProcessState
	// Stderr holds the last lines that it printed there.
	Stderr []string
}

func (e *ExitError) Error() string {
	message := fmt.Sprintf("%s ended with %s", strings.Join(e.Args, " "), e.State)
	if len(e.Stderr) == 0 {
		return message
	}
	return message + "; its last lines on standard error:\n\t" + strings.Join(e.Stderr, "\n\t")
}

// Run starts the program and calls feed to write its input. It calls each with the lines that
// the program prints, which are safe to keep; LF, CR and CRLF end them. It returns once the
// program has ended and all its output has been passed on.
//
// A program may end without reading all its input, and is then judged by its exit status alone.
func (c Command) Run(ctx context.Context, feed func(*Input), each func(line string)) error {
	p, err := start(c)
	if err != nil {
		return err
	}
	in := &Input{
		each: each, data: make([]byte, 0, 4<<10),
		full: make(chan []byte, blocks), free: make(chan []byte, blocks),
		printed: make(chan []string, blocks), taken: make(chan []string, blocks+2), stopped: make(chan struct{}),
	}
	var helpers sync.WaitGroup
	var readErr error
	var tail []string
	stop := sync.OnceFunc(func() {
		close(in.stopped)
		p.kill()
	})
	finish := sync.OnceFunc(func() {
		stop()
		helpers.Wait()
		p.release()
	})
	defer finish()
	defer context.AfterFunc(ctx, stop)()
	helpers.Go(func() { in.copyTo(p.stdin) })
	helpers.Go(func() { tail = c.readStderr(p.stderr) })
	helpers.Go(func() {
		defer close(in.printed)
		if readErr = in.collect(lines.NewScanner(p.stdout, lines.Options{Limit: c.LineLimit})); readErr != nil {
			stop()
		}
	})
	helpers.Go(func() {
		if p.wait(); !p.cmd.ProcessState.Success() && !c.IgnoreStatus {
			stop()
		}
	})

	for range blocks - 1 {
		in.free <- nil
	}
	feed(in)
	in.flush()
	close(in.full)
	for batch := range in.printed {
		in.deliver(batch)
	}
	<-p.exited
	finish()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case readErr != nil:
		return fmt.Errorf("the output of %s: %w", c.Args[0], readErr)
	case !p.cmd.ProcessState.Success() && !c.IgnoreStatus:
		return &ExitError{c.Args, p.cmd.ProcessState, tail}
	}
	return nil
}

// An Input is a running program's standard input.
type Input struct {
	data    []byte
	each    func(string)
	failed  bool
	stopped chan struct{} // Closed when the run has failed or is over.

	full, free     chan []byte   // To and from the goroutine that writes.
	printed, taken chan []string // From and to the goroutine that reads.
}

// Line writes a line. It returns false once the run has failed, when there is no use in more.
func (in *Input) Line(line string) bool {
	in.data = append(in.data, line...)
	in.data = append(in.data, '\n')
	return len(in.data) < blockSize || in.flush()
}

// Pair is Line for a line of three parts.
func (in *Input) Pair(key, separator, value string) bool {
	in.data = append(in.data, key...)
	in.data = append(in.data, separator...)
	return in.Line(value)
}

// flush swaps the block for an empty one. It takes output while it waits, since the program
// may not read until it has been able to write.
func (in *Input) flush() bool {
	if in.failed {
		in.data = in.data[:0]
		return false
	}
	in.full <- in.data
	for printed := in.printed; ; {
		select {
		case in.data = <-in.free:
			return true
		case batch, open := <-printed:
			if open {
				in.deliver(batch)
			} else {
				printed = nil
			}
		case <-in.stopped:
			in.data, in.failed = nil, true
			return false
		}
	}
}

func (in *Input) deliver(batch []string) {
	for _, line := range batch {
		in.each(line)
	}
	in.taken <- batch[:0]
}

func (in *Input) copyTo(stdin io.WriteCloser) {
	defer stdin.Close()
	var err error
	for {
		select {
		case <-in.stopped:
			return
		case data, open := <-in.full:
			if !open {
				return
			}
			if err == nil { // Otherwise the program has stopped reading.
				_, err = stdin.Write(data)
			}
			in.free <- data[:0]
		}
	}
}

func (in *Input) collect(s *lines.Scanner) error {
	var batch []string
	for size, more := 0, true; more; {
		var line string
		if line, more = s.Next(); more {
			batch, size = append(batch, line), size+len(line)+16
		}
		if size < blockSize && more {
			continue
		}
		select {
		case in.printed <- batch:
		case <-in.stopped:
			return nil
		}
		select {
		case batch = <-in.taken:
		default:
			batch = nil
		}
		size = 0
	}
	return s.Err()
}

// readStderr returns the last lines. A line without end is passed on in pieces.
func (c Command) readStderr(stderr io.Reader) (tail []string) {
	r := bufio.NewReaderSize(stderr, 32<<10)
	for {
		piece, _, err := r.ReadLine()
		if err != nil {
			return tail
		}
		for line := range strings.SplitSeq(string(piece), "\r") {
			if show := c.Stderr == nil || c.Stderr(line); show && line != "" {
				tail = append(tail[max(len(tail)-tailLines+1, 0):], line[:min(len(line), 500)])
			}
		}
	}
}
