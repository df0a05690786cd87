package shuffle

import (
	"container/list"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/millrace-project/millrace/internal/plan"
)

// A Name identifies an output: an attempt's shuffle output, or else a cached partition.
type Name struct {
	Stage   plan.StageID
	Attempt plan.AttemptID
	Block   plan.BlockID
}

func (n Name) String() string {
	if n.Stage != 0 {
		return fmt.Sprintf("stage_%d_%s", n.Stage, n.Attempt)
	}
	return fmt.Sprintf("dataset_%d_%d", n.Block.Dataset, n.Block.Partition)
}

// An owner is the stage or dataset that outputs belong to, and are released with.
type owner struct {
	stage   plan.StageID
	dataset plan.DatasetID
}

func (n Name) owner() owner { return owner{n.Stage, n.Block.Dataset} }

// An output is in memory or in a file. Its frames are never changed.
type output struct {
	name  Name
	level Level
	parts int
	note  []byte
	// fingerprint and bytes describe the records.
	fingerprint uint64
	bytes       int64

	partitions [][][]byte
	size       int64
	path       string
	// recent is its place in the Store's order of use, while it may be evicted.
	recent *list.Element
}

// A Store keeps one executor's shuffle outputs and cached partitions. When its memory is
// full, the least recently used go to disk or, if they are for memory only, are dropped.
type Store struct {
	// Address and Fetch reach the outputs of other hosts. They are unset in local mode.
	Address string
	Fetch   Fetcher

	dirs    []string
	nextDir atomic.Uint32
	files   *Files

	mu      sync.Mutex
	free    int64
	outputs map[owner]map[Name]*output
	recent  list.List // of *output, least recently used first
	evicted []plan.BlockID
}

// NewStore returns a Store that holds up to memory bytes, and writes the rest under dirs.
func NewStore(memory int64, dirs []string) *Store {
	return &Store{free: memory, dirs: dirs, files: new(Files), outputs: map[owner]map[Name]*output{}}
}

func (s *Store) put(out *output) {
	s.mu.Lock()
	defer s.mu.Unlock()
	owner := out.name.owner()
	if old := s.outputs[owner][out.name]; old != nil {
		s.remove(old)
	}
	if s.outputs[owner] == nil {
		s.outputs[owner] = map[Name]*output{}
	}
	s.outputs[owner][out.name] = out
	if out.path == "" {
		s.free -= out.size
		out.recent = s.recent.PushBack(out)
	}
}

// get returns a snapshot of an output, and marks it as used.
func (s *Store) get(name Name) (output, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	out := s.outputs[name.owner()][name]
	if out == nil {
		return output{}, false
	}
	if out.recent != nil {
		s.recent.MoveToBack(out.recent)
	}
	return *out, true
}

// remove forgets an output. The caller holds the lock.
func (s *Store) remove(out *output) {
	s.leaveMemory(out)
	if out.path != "" {
		_ = os.Remove(out.path) // The directory goes when the program ends.
	}
	owner := out.name.owner()
	if delete(s.outputs[owner], out.name); len(s.outputs[owner]) == 0 {
		delete(s.outputs, owner)
	}
}

func (s *Store) leaveMemory(out *output) {
	if out.recent != nil {
		s.recent.Remove(out.recent)
	}
	s.free += out.size
	out.recent, out.partitions, out.size = nil, nil, 0
}

// reserve claims n bytes for the named output, and reports whether there was room. It never
// evicts that output's siblings: a scan larger than memory would then find none of them.
func (s *Store) reserve(env *Env, name Name, n int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.free < n {
		var victim *output
		room := s.free
		for e := s.recent.Front(); e != nil && room < n; e = e.Next() {
			if out := e.Value.(*output); out.name.owner() != name.owner() {
				if room += out.size; victim == nil {
					victim = out
				}
			}
		}
		if room < n {
			return false
		}
		written, err := s.evict(victim, env.Compress)
		env.check(err)
		env.countWritten(victim.name, written)
	}
	s.free -= n
	return true
}

func (s *Store) unreserve(n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free += n
}

// evict frees an output's memory. The caller holds the lock, which is let go while writing.
func (s *Store) evict(out *output, compress bool) (written int64, err error) {
	if out.level == Memory {
		s.remove(out)
		s.evicted = append(s.evicted, out.name.Block)
		return 0, nil
	}
	s.recent.Remove(out.recent)
	out.recent = nil
	partitions := out.partitions
	s.mu.Unlock()
	path, written, err := s.writeFile(out.name, len(partitions), compress, func(p int) Frames { return framesOf(partitions[p]) })
	s.mu.Lock()
	switch {
	case s.outputs[out.name.owner()][out.name] != out: // Released meanwhile.
		_ = os.Remove(path)
	case err != nil:
		out.recent = s.recent.PushBack(out)
	default:
		s.leaveMemory(out)
		out.path = path
	}
	return written, err
}

// SpillAll empties the Store's memory, so that its shuffle outputs outlive the executor.
func (s *Store) SpillAll() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.recent.Len() > 0 {
		if _, err := s.evict(s.recent.Front().Value.(*output), false); err != nil {
			return err
		}
	}
	return nil
}

// Evicted returns the cached partitions dropped since the last call.
func (s *Store) Evicted() []plan.BlockID {
	s.mu.Lock()
	defer s.mu.Unlock()
	evicted := s.evicted
	s.evicted = nil
	return evicted
}

// Discard frees one output.
func (s *Store) Discard(name Name) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if out := s.outputs[name.owner()][name]; out != nil {
		s.remove(out)
	}
}

// Release frees every output of the given stages and datasets.
func (s *Store) Release(r plan.Release) {
	s.mu.Lock()
	defer s.mu.Unlock()
	release := func(o owner) {
		for _, out := range s.outputs[o] {
			s.remove(out)
		}
	}
	for _, stage := range r.Stages {
		release(owner{stage: stage})
	}
	for _, dataset := range r.Datasets {
		release(owner{dataset: dataset})
	}
}

// createScratch makes a file in the next directory that works, so that a retry avoids a bad disk.
func (s *Store) createScratch() (*os.File, error) {
	var failures []error
	first := int(s.nextDir.Add(1))
	for i := range s.dirs {
		dir := s.dirs[(first+i)%len(s.dirs)]
		err := os.MkdirAll(dir, 0o700)
		if err == nil {
			var file *os.File
			if file, err = os.CreateTemp(dir, "partial-"); err == nil {
				return file, nil
			}
		}
		failures = append(failures, err)
	}
	return nil, fmt.Errorf("no scratch directory can be written: %w", errors.Join(failures...))
}
