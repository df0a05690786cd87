package shuffle

import (
	"context"
	"encoding/binary"
	"io"

	"github.com/millrace-project/millrace/internal/plan"
)

// A Request asks a host for one partition of several outputs of a stage.
type Request struct {
	Stage     plan.StageID
	Partition int
	Attempts  []plan.AttemptID
}

// A Fetcher opens the stream that [Store.Serve] writes at another address.
// A task has one open at a time, and reads it to its end without pause.
type Fetcher func(ctx context.Context, address string, r Request) (io.ReadCloser, error)

const segmentHeaderSize = 12

// Serve writes the segments that r asks for. If one is missing or damaged the stream ends
// there, which tells the reader which it was.
func (s *Store) Serve(w io.Writer, r Request) error {
	stream := newFrameWriter(w, 0, false)
	for _, attempt := range r.Attempts {
		if err := s.serveSegment(stream, Name{Stage: r.Stage, Attempt: attempt}, r.Partition); err != nil {
			_ = stream.Flush()
			return err
		}
	}
	return stream.Flush()
}

func (s *Store) serveSegment(stream *frameWriter, name Name, partition int) error {
	out, err := s.find(name)
	if err != nil {
		return err
	}
	announce := func(length int64) {
		header := binary.LittleEndian.AppendUint64(nil, uint64(length))
		_, _ = stream.Write(binary.LittleEndian.AppendUint32(header, checksum(header, nil))) // Flush reports it.
	}
	if out.path != "" {
		file, at, err := openSegment(out.path, partition)
		if err != nil {
			return err
		}
		defer file.Close()
		announce(at.length)
		_, err = io.CopyN(stream, at.in(file), at.length)
		return err
	}
	if partition < 0 || partition >= len(out.partitions) {
		return ErrCorrupt
	}
	announce(encodedSize(out.partitions[partition]))
	for _, frame := range out.partitions[partition] {
		if err := stream.write(frame); err != nil {
			return err
		}
	}
	return nil
}

// ServeDirs is [Store.Serve] for a process that has only the files.
func ServeDirs(dirs []string, w io.Writer, r Request) error { return NewStore(0, dirs).Serve(w, r) }

// OnDisk reports whether [ServeDirs] can serve all of r.
func OnDisk(dirs []string, r Request) bool {
	s := NewStore(0, dirs)
	for _, attempt := range r.Attempts {
		if _, err := s.find(Name{Stage: r.Stage, Attempt: attempt}); err != nil {
			return false
		}
	}
	return true
}
