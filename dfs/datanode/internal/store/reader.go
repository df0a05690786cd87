package store

import (
	"fmt"
	"io"
	"iter"
	"os"
	"sync"
	"time"

	"github.com/millrace-project/millrace/internal/hdfswire"
)

// pieceSize is the data in one packet. Each packet costs a client several system calls, and
// a piece of this size is still in the processor's cache from its read, through its check, to its send.
const pieceSize = 1 << 20

var pieces = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// A Reader reads a replica as it was when it was opened. It never returns a byte that fails
// its checksum, and marks the replica corrupt when it meets one.
type Reader struct {
	hdfswire.Replica
	Checksum hdfswire.Checksum

	store    *Store
	replica  *replica
	rewrites uint32
	files    *filePair
}

// Read opens a replica whose stamp is at least the given one. The good parts of a corrupt
// replica can be read.
func (s *Store) Read(id, stamp uint64) (*Reader, error) {
	r := s.lock(id)
	defer s.unlock(r)
	if err := r.checkStamp(stamp); err != nil {
		return nil, err
	}
	files, err := s.open(r, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return &Reader{r.describe(), files.checksum, s, r, r.rewrites, files}, nil
}

// Close closes the replica's files.
func (r *Reader) Close() { r.files.close() }

// Packets returns the verified chunks that cover a range, numbered from 0. A packet is valid
// until the next. The sequence ends at the first error.
func (r *Reader) Packets(offset, length int64) iter.Seq2[*hdfswire.Packet, error] {
	return func(yield func(*hdfswire.Packet, error) bool) {
		if offset < 0 || length < 0 || length > r.Length-offset {
			yield(nil, fmt.Errorf("block %d has %d bytes here, so %d cannot be read at offset %d", r.ID, r.Length, length, offset))
			return
		}
		piece := pieces.Get().(*[pieceSize]byte)
		defer pieces.Put(piece)
		buffer := piece[:r.Checksum.Align(pieceSize)]
		if len(buffer) == 0 {
			buffer = make([]byte, r.Checksum.ChunkSize)
		}
		end := min(r.Length, r.Checksum.Chunks(offset+length)*int64(r.Checksum.ChunkSize))
		for p := (&hdfswire.Packet{Offset: r.Checksum.Align(offset)}); p.Offset < end; p.Seqno++ {
			var err error
			p.Data = buffer[:min(int64(len(buffer)), end-p.Offset)]
			if p.Sums, err = r.files.read(p.Offset, p.Data); err != nil {
				yield(nil, r.failed(err))
				return
			}
			good := r.Checksum.Matching(p.Sums, p.Data)
			if good < len(p.Data) {
				err = r.failed(fmt.Errorf("%w at offset %d", hdfswire.ErrChecksum, p.Offset+int64(good)))
				p.Data, p.Sums = p.Data[:good], p.Sums[:r.Checksum.Chunks(int64(good))*hdfswire.SumSize]
			}
			if good > 0 && !yield(p, nil) {
				return
			} else if err != nil {
				yield(nil, err)
				return
			}
			p.Offset += int64(good)
		}
	}
}

// update changes the replica, unless its bytes were cut or replaced under the reader.
func (r *Reader) update(change func(*replica)) {
	current := r.store.lock(r.ID)
	defer r.store.unlock(current)
	if current == r.replica && current.rewrites == r.rewrites {
		change(current)
	}
}

func (r *Reader) failed(err error) error {
	r.update(func(current *replica) { r.store.suspect(current, err) })
	// The cause is kept as text, as io.EOF here is a file cut short, and no clean end.
	return fmt.Errorf("block %d: %s", r.ID, err.Error())
}

// WriteSums writes the CRCs of the first length bytes, as if the block ended there.
func (r *Reader) WriteSums(w io.Writer, length int64) error {
	whole := r.Checksum.Align(length)
	size := r.Checksum.Chunks(whole) * hdfswire.SumSize
	if length < 0 || length > r.Length || r.State == hdfswire.Corrupt {
		return fmt.Errorf("block %d is corrupt or has only %d bytes here", r.ID, r.Length)
	} else if _, err := io.CopyN(w, io.NewSectionReader(r.files.sums, headerSize, size), size); err != nil {
		return r.failed(err)
	}
	for p, err := range r.Packets(whole, length-whole) {
		if err == nil {
			_, err = w.Write(r.Checksum.Append(nil, p.Data[:length-whole]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Verify reads all of a replica, and calls pace after each piece with its size.
func (s *Store) Verify(id uint64, pace func(bytes int) error) error {
	r, err := s.Read(id, 0)
	if err != nil {
		return err
	}
	defer r.Close()
	for p, err := range r.Packets(0, r.Length) {
		if err == nil {
			err = pace(len(p.Data))
		}
		if err != nil {
			return err
		}
	}
	r.update(func(current *replica) { current.verified = time.Now().Unix() })
	return nil
}
