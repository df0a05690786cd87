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
	out := s.find(name)
	announce := func(length int64) {
		header := binary.LittleEndian.AppendUint64(nil, uint64(length))
		_, _ = stream.Write(binary.LittleEndian.AppendUint32(header, checksum(header, nil))) // Flush reports it.
	}
	if out.partitions == nil {
		file, at, err := s.openSegment(out, partition)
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

// Serve is [Store.Serve] for a process that has only the files, in a program's directories.
func (c *Files) Serve(dirs []string, w io.Writer, r Request) error {
	return (&Store{dirs: dirs, files: c}).Serve(w, r)
}

// CanServe reports whether all of r is in files.
func (c *Files) CanServe(dirs []string, r Request) bool {
	for _, attempt := range r.Attempts {
		file, err := c.open(dirs, Name{Stage: r.Stage, Attempt: attempt})
		if err != nil {
			return false
		}
		_ = file.Close()
	}
	return true
}
