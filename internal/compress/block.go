package compress

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// Hadoop frames snappy and lz4 in its own way. Lengths are 4 bytes, big-endian:
//
//	file  = block*
//	block = plain-length chunk+     (no chunk if the length is 0)
//	chunk = packed-length packed-bytes
const (
	// Hadoop reads a chunk into a 256 KiB buffer, so it must fit there even if it grew.
	writtenChunk = 192 << 10
	// largestChunk bounds what a damaged length can make us allocate.
	largestChunk = 64 << 20
	// bestRatio is more than either codec can shrink anything by.
	bestRatio = 256

	// The snappy and lz4 tools give their files the same extensions, and start them thus.
	snappyToolMagic = "\xff\x06\x00\x00"
	lz4ToolMagic    = "\x04\x22\x4d\x18"
)

func startsWith(r *bufio.Reader, magic string) bool {
	start, _ := r.Peek(len(magic)) // A later read meets the error again.
	return string(start) == magic
}

func newSnappyReader(source *bufio.Reader, old io.Reader) (io.Reader, error) {
	if startsWith(source, snappyToolMagic) {
		return s2.NewReader(source), nil
	}
	return newBlockReader(source, old, func(packed, plain []byte) (int, error) {
		if n, err := s2.DecodedLen(packed); err != nil || n > len(plain) {
			return 0, s2.ErrCorrupt
		}
		plain, err := s2.Decode(plain, packed)
		return len(plain), err
	}), nil
}

func newLZ4Reader(source *bufio.Reader, old io.Reader) (io.Reader, error) {
	if startsWith(source, lz4ToolMagic) {
		return lz4.NewReader(source), nil
	}
	return newBlockReader(source, old, lz4.UncompressBlock), nil
}

func newBlockReader(source io.Reader, old io.Reader, unpack func(packed, plain []byte) (int, error)) *blockReader {
	r, ok := old.(*blockReader)
	if !ok {
		r = new(blockReader)
	}
	r.source, r.unpack, r.owed, r.unread = source, unpack, 0, nil
	return r
}

type blockReader struct {
	source        io.Reader
	unpack        func(packed, plain []byte) (int, error)
	owed          int // Plain bytes of this block that are in chunks not yet read.
	packed        bytes.Buffer
	plain, unread []byte
}

func (r *blockReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		var err error
		if r.owed == 0 {
			if r.owed, err = r.length(); err != nil {
				return 0, err
			}
		} else if err = r.nextChunk(); err != nil {
			return 0, noEOF(err)
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *blockReader) length() (int, error) {
	var word [4]byte
	_, err := io.ReadFull(r.source, word[:])
	return int(binary.BigEndian.Uint32(word[:])), err
}

func (r *blockReader) nextChunk() error {
	size, err := r.length()
	if err != nil {
		return err
	}
	if size > largestChunk {
		return fmt.Errorf("a chunk claims %d bytes", size)
	}
	r.packed.Reset()
	if _, err := io.CopyN(&r.packed, r.source, int64(size)); err != nil {
		return err
	}
	room := min(r.owed, largestChunk, bestRatio*size)
	r.plain = slices.Grow(r.plain[:0], room)[:room]
	n, err := r.unpack(r.packed.Bytes(), r.plain)
	if err != nil {
		return err
	}
	if n > room {
		return errors.New("a chunk is longer than its block")
	}
	r.owed -= n
	r.unread = r.plain[:n]
	return nil
}

func newSnappyWriter(w io.Writer) Writer {
	return &blockWriter{w: w, pack: func(packed, plain []byte) (int, error) {
		return len(s2.EncodeSnappy(packed, plain)), nil
	}}
}

func newLZ4Writer(w io.Writer) Writer {
	var c lz4.Compressor
	return &blockWriter{w: w, pack: func(packed, plain []byte) (int, error) { return c.CompressBlock(plain, packed) }}
}

// A blockWriter writes blocks of one chunk.
type blockWriter struct {
	w            io.Writer
	pack         func(packed, plain []byte) (int, error)
	plain, block []byte
	err          error
}

func (w *blockWriter) Write(p []byte) (written int, err error) {
	for len(p) > 0 && w.err == nil {
		n := min(len(p), writtenChunk-len(w.plain))
		w.plain = append(w.plain, p[:n]...)
		p, written = p[n:], written+n
		if len(w.plain) == writtenChunk {
			w.flush()
		}
	}
	return written, w.err
}

func (w *blockWriter) flush() {
	const header = 8
	room := header + 32 + len(w.plain) + len(w.plain)/6 // Snappy's worst case, which is above lz4's.
	w.block = slices.Grow(w.block[:0], room)[:room]
	var n int
	if n, w.err = w.pack(w.block[header:], w.plain); w.err != nil {
		return
	}
	binary.BigEndian.PutUint32(w.block, uint32(len(w.plain)))
	binary.BigEndian.PutUint32(w.block[4:], uint32(n))
	_, w.err = w.w.Write(w.block[:header+n])
	w.plain = w.plain[:0]
}

func (w *blockWriter) Close() error {
	switch {
	case w.err != nil:
	case len(w.plain) > 0:
		w.flush()
	case len(w.block) == 0: // An empty stream is one empty block, as from Hadoop.
		w.block = append(w.block, 0, 0, 0, 0)
		_, w.err = w.w.Write(w.block)
	}
	return w.err
}

func (w *blockWriter) Reset(to io.Writer) {
	w.w, w.plain, w.block, w.err = to, w.plain[:0], w.block[:0], nil
}
