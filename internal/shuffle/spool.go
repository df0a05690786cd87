package shuffle

import (
	"fmt"
	"os"
)

// A Spool is a list of byte strings too large for memory, such as one huge group. Unlike a
// Buffer it may be kept after its task has ended: the collector closes its file.
type Spool struct {
	file   *os.File
	length int64
}

// NewSpool writes frames to disk.
func NewSpool(env *Env, frames Frames) *Spool {
	spill := env.newSpillFile()
	at := spill.add(frames)
	env.check(spill.out.Flush())
	delete(env.open, spill.file)
	return &Spool{spill.file, at.length}
}

// Frames reads the Spool from its start. It panics if the disk fails, which fails the task.
func (s *Spool) Frames() Frames {
	return readFrames(extent{0, s.length}.in(s.file), s.length, func(err error) {
		panic(fmt.Errorf("read spill file %s: %w", s.file.Name(), err))
	})
}
