package shuffle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/plan"
)

// An Env is one task's access to memory and scratch disk.
type Env struct {
	Context context.Context
	Store   *Store
	// Limit is the most that any one buffer holds before it spills.
	Limit    int64
	Compress bool
	// ScratchLimit, if it is positive, is the most that the task may write to disk.
	ScratchLimit int64
	// Fail unwinds the task. Records are handed to user code through iterators, where a
	// returned error could be mistaken for the end of the data.
	Fail func(error)
	// Tick reports progress, and unwinds the task if it has been killed.
	Tick     func()
	Counters plan.Counters

	open    map[io.Closer]struct{}
	written int64
}

// ErrScratchLimit ends a task that has written more than it may.
var ErrScratchLimit = errors.New("the task has written more to scratch disks than " + conf.ScratchLimit.Key + " allows")

// metered counts frames on their way to disk.
func (e *Env) metered(frames Frames) Frames {
	return func() []byte {
		e.Tick()
		frame := frames()
		if e.written += int64(len(frame)); e.ScratchLimit > 0 && e.written > e.ScratchLimit {
			e.Fail(ErrScratchLimit)
		}
		return frame
	}
}

// Close closes the files that a task has left open by ending early.
func (e *Env) Close() {
	for c := range e.open {
		e.close(c)
	}
}

func (e *Env) track(c io.Closer) {
	if e.open == nil {
		e.open = map[io.Closer]struct{}{}
	}
	e.open[c] = struct{}{}
}

func (e *Env) close(c io.Closer) {
	_ = c.Close() // Nothing that is tracked is read again.
	delete(e.open, c)
}

func (e *Env) check(err error) {
	if err != nil {
		e.Fail(err)
	}
}

// A spillFile holds segments for one task. It has no name, so not even SIGKILL leaves it behind.
type spillFile struct {
	env  *Env
	file *os.File
	out  *frameWriter
}

func (e *Env) newSpillFile() *spillFile {
	file, err := e.Store.createScratch()
	e.check(err)
	e.track(file)
	e.check(os.Remove(file.Name()))
	return &spillFile{env: e, file: file, out: newFrameWriter(file, 0, e.Compress)}
}

// add appends a segment.
func (s *spillFile) add(frames Frames) extent {
	start, frames := s.out.offset, s.env.metered(frames)
	for frame := frames(); frame != nil; frame = frames() {
		s.env.check(s.out.write(frame))
	}
	s.env.Counters[plan.SpilledBytes] += s.out.offset - start
	return extent{start, s.out.offset - start}
}

func (s *spillFile) read(at extent) Frames {
	s.env.check(s.out.Flush())
	return readFrames(at.in(s.file), at.length, func(err error) {
		s.env.Fail(fmt.Errorf("read spill file %s: %w", s.file.Name(), err))
	})
}

func (s *spillFile) close() {
	if s != nil {
		s.env.close(s.file)
	}
}
