package shuffle

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/millrace-project/millrace/internal/plan"
)

const indexEntrySize = 20

// writeFile writes an output. It has its final name only once it is whole.
func (s *Store) writeFile(name Name, partitions int, compress bool, frames func(partition int) Frames) (path string, size int64, err error) {
	file, err := s.createScratch()
	if err != nil {
		return "", 0, err
	}
	renamed := false
	defer func() {
		if _ = file.Close(); !renamed {
			_ = os.Remove(file.Name())
		}
	}()
	index := make([]byte, 0, partitions*indexEntrySize)
	out := newFrameWriter(io.NewOffsetWriter(file, int64(cap(index))), int64(cap(index)), compress)
	for p := range partitions {
		start, next := out.offset, frames(p)
		for frame := next(); frame != nil; frame = next() {
			if err := out.write(frame); err != nil {
				return "", 0, err
			}
		}
		index = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(index, uint64(start)), uint64(out.offset-start))
		index = binary.LittleEndian.AppendUint32(index, entryChecksum(index[len(index)-16:], p))
	}
	_, err = file.WriteAt(index, 0)
	if err := errors.Join(err, out.Flush(), file.Close()); err != nil {
		return "", 0, err
	}
	// Two tasks may cache the same partition at once, so only shuffle output, which a
	// tasktracker must find, gets a fixed name.
	path = file.Name()
	if name.Stage != 0 {
		path = filepath.Join(filepath.Dir(path), name.String())
		err = os.Rename(file.Name(), path)
	}
	renamed = err == nil
	return path, out.offset, err
}

func entryChecksum(entry []byte, partition int) uint32 {
	return checksum(entry, binary.LittleEndian.AppendUint32(nil, uint32(partition)))
}

// find returns an output of this host. If the Store does not know it, an earlier executor may have left its file.
func (s *Store) find(name Name) output {
	if out, ok := s.get(name); ok {
		return out
	}
	return output{name: name}
}

func (s *Store) open(out output) (*sharedFile, error) {
	if out.name.Stage == 0 {
		return s.files.openPath(out.path)
	}
	return s.files.open(s.dirs, out.name)
}

// openSegment opens an output's file, and finds a partition in it.
func (s *Store) openSegment(out output, partition int) (*sharedFile, extent, error) {
	file, err := s.open(out)
	if err != nil {
		return nil, extent{}, err
	}
	entry := make([]byte, indexEntrySize)
	err = readFull(extent{int64(partition) * indexEntrySize, indexEntrySize}.in(file), entry)
	if err == nil && entryChecksum(entry[:16], partition) != binary.LittleEndian.Uint32(entry[16:]) {
		err = ErrCorrupt
	}
	if err != nil {
		_ = file.Close()
		return nil, extent{}, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return file, extent{int64(binary.LittleEndian.Uint64(entry)), int64(binary.LittleEndian.Uint64(entry[8:]))}, nil
}

// segment returns a partition of an output of this host, and its size. fail must not return.
func (e *Env) segment(out output, partition int, fail func(error)) (segment, int64) {
	if out.partitions != nil {
		frames := out.partitions[partition]
		return segment{frames: preloaded(framesOf(frames)), resident: true}, encodedSize(frames)
	}
	file, at, err := e.Store.openSegment(out, partition)
	if err != nil {
		fail(err)
	}
	// It is opened again when its turn comes, since a reducer may have thousands.
	_ = file.Close()
	var frames Frames
	var use struct{ *sharedFile } // Tracked by its own address, since a task may read one file twice at once.
	return segment{frames: func() []byte {
		if at.length == 0 {
			return nil
		}
		if frames == nil {
			if file, err = e.Store.open(out); err != nil {
				fail(err)
			}
			use.sharedFile = file
			e.track(&use)
			frames = readFrames(at.in(file), at.length, func(err error) { fail(fmt.Errorf("%s: %w", file.Name(), err)) })
		}
		frame := frames()
		if frame == nil {
			e.close(&use)
			at.length = 0
		}
		return frame
	}}, at.length
}

func encodedSize(frames [][]byte) (size int64) {
	for _, frame := range frames {
		size += headerSize + int64(len(frame))
	}
	return size
}

// Cached returns the parts of a cached partition, or nil if this executor does not have it.
func (e *Env) Cached(block plan.BlockID) (parts []*Reader, note []byte, found plan.CachedBlock) {
	name := Name{Block: block}
	out, ok := e.Store.get(name)
	if !ok {
		return nil, nil, found
	}
	readers := make([]*Reader, out.parts)
	for p := range readers {
		s, _ := e.segment(out, p, func(err error) {
			e.Store.Discard(name) // The task's retry computes it again.
			e.Fail(fmt.Errorf("read cached partition: %w", err))
		})
		readers[p] = NewReader(s.frames)
	}
	return readers, out.note, plan.CachedBlock{ID: block, Fingerprint: out.fingerprint, Size: out.bytes, Stored: true}
}
