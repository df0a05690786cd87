package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/millrace-project/millrace/internal/vfs"
)

const (
	segmentSize = 8 << 20
	// A segment is filled with zeros this far ahead, so that most syncs change no file metadata.
	preallocation = 512 << 10
)

// A logStore is raft's LogStore. It never appends to a segment of an earlier run, so a torn
// frame is never written over.
type logStore struct {
	series
	images *imageStore
	fail   context.CancelCauseFunc

	mu       sync.Mutex
	segments []uint64 // The first index of each.
	last     uint64   // 0 if the log has nothing after the image.
	broken   error    // After a failed write, what is on the disk is unknown.

	file            vfs.File
	size, allocated int64
	frame           []byte

	// One segment's entries. A sole voter reads its log only at the start, and in order.
	cached []raft.Log
}

// openLog checks that the log is whole from the newest good image on.
func openLog(disk vfs.FS, dir string, images *imageStore, fail context.CancelCauseFunc) (*logStore, error) {
	s := &logStore{series: series{disk, dir, "edits-"}, images: images, fail: fail}
	var err error
	if s.segments, err = s.list(); err != nil {
		return nil, err
	}
	next := images.newest.Index + 1
	for _, first := range s.segments[max(s.segmentOf(next), 0):] {
		if first > next || first < next && s.last != 0 {
			return nil, fmt.Errorf("the log is damaged: entry %d should follow, but %s comes next; restore a backup", next, s.path(first))
		}
		if err := s.read(first); err != nil {
			return nil, fmt.Errorf("%w; restore a backup", err)
		}
		if end := first + uint64(len(s.cached)); end > next {
			next, s.last = end, end-1
		}
	}
	if next <= images.reached {
		return nil, fmt.Errorf("%s is damaged, and the log that could replace it ends at entry %d; restore a backup", images.path(images.reached), next-1)
	}
	if len(s.segments) == 0 {
		return s, nil
	}
	// A killed process can leave a frame that is readable but not yet durable. It is history now.
	f, err := disk.OpenFile(s.path(s.segments[len(s.segments)-1]), os.O_RDWR)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return s, f.Sync()
}

// segmentOf returns the position of the last segment that starts at or before index, or -1.
func (s *logStore) segmentOf(index uint64) int {
	after, _ := slices.BinarySearch(s.segments, index+1)
	return after - 1
}

func (s *logStore) read(first uint64) error {
	data, err := vfs.ReadFile(s.disk, s.path(first))
	if err != nil {
		return err
	}
	if s.cached, err = parseSegment(s.cached[:0], data, first); err != nil {
		return fmt.Errorf("%s is %w", s.path(first), err)
	}
	return nil
}

func (s *logStore) FirstIndex() (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == 0 {
		return 0, nil
	}
	return s.segments[0], nil
}

func (s *logStore) LastIndex() (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last, nil
}

func (s *logStore) GetLog(index uint64, entry *raft.Log) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	isCached := func() bool { return len(s.cached) > 0 && index-s.cached[0].Index < uint64(len(s.cached)) }
	if i := s.segmentOf(index); !isCached() && i >= 0 && index <= s.last {
		if err := s.read(s.segments[i]); err != nil {
			// raft panics on an error here. The machine takes no entry after the failure.
			s.fail(err)
			*entry = raft.Log{Index: index, Type: raft.LogNoop}
			return nil
		}
	}
	if !isCached() {
		return raft.ErrLogNotFound
	}
	*entry = s.cached[index-s.cached[0].Index]
	return nil
}

func (s *logStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *logStore) StoreLogs(entries []*raft.Log) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken == nil {
		if err := s.write(entries); err != nil {
			s.broken = fmt.Errorf("cannot write the edit log: %w", err)
			s.fail(s.broken)
		}
	}
	return s.broken
}

func (s *logStore) write(entries []*raft.Log) error {
	s.cached = nil
	if s.file == nil || s.size >= segmentSize {
		if err := s.roll(entries[0].Index); err != nil {
			return err
		}
	}
	s.frame = appendFrame(s.frame, entries)
	end := s.size + int64(len(s.frame))
	if end > s.allocated {
		if _, err := s.file.WriteAt(make([]byte, preallocation), end); err != nil {
			return err
		}
		s.allocated = end + preallocation
	}
	if _, err := s.file.WriteAt(s.frame, s.size); err != nil {
		return err
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	s.size, s.last = end, entries[len(entries)-1].Index
	return nil
}

// roll starts a segment. If one has that name already, it holds no whole frame.
func (s *logStore) roll(first uint64) error {
	s.closeFile()
	if err := vfs.WriteFile(s.disk, s.path(first), preamble(logMagic)); err != nil {
		return err
	}
	f, err := s.disk.OpenFile(s.path(first), os.O_RDWR)
	if err != nil {
		return err
	}
	s.file, s.size, s.allocated = f, preambleSize, preambleSize
	s.segments = slices.Compact(append(s.segments, first))
	return nil
}

// DeleteRange drops the segments that even the older image has no need of.
func (s *logStore) DeleteRange(from, through uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.segments) > 0 && from > s.segments[0] {
		return errors.New("a sole voter never takes entries back")
	}
	through = min(through, s.images.oldest())
	for len(s.segments) > 1 && s.segments[1] <= through+1 {
		if err := s.disk.Remove(s.path(s.segments[0])); err != nil {
			return err
		}
		s.segments = s.segments[1:]
	}
	return nil
}

func (s *logStore) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeFile()
}

func (s *logStore) closeFile() {
	if s.file != nil {
		s.file.Close() // Everything in it is synced.
		s.file = nil
	}
}
