package shuffle

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/millrace-project/millrace/internal/memory"
)

const (
	frameSize     = 128 << 10
	headerSize    = 8
	compressedBit = 1 << 31
	// MaxRecord is the most bytes that one encoded record may take.
	MaxRecord = compressedBit - 64
)

// ErrCorrupt marks bytes that are not the ones written.
var ErrCorrupt = errors.New("checksum mismatch: the data is damaged")

// Frames returns the next frame of a segment on each call, then nil.
type Frames func() []byte

func framesOf(frames [][]byte) Frames {
	return func() []byte {
		if len(frames) == 0 {
			return nil
		}
		frame := frames[0]
		frames = frames[1:]
		return frame
	}
}

// preloaded pulls each frame into the processor's cache with loads that overlap. A reader would
// wait for each line in turn, since a record's lengths say where the next one starts.
func preloaded(frames Frames) Frames {
	return func() []byte {
		frame := frames()
		if len(frame) > frameSize/2 {
			memory.Yield()
		}
		var sum byte
		for i := 0; i < len(frame); i += 64 {
			sum += frame[i]
		}
		runtime.KeepAlive(sum)
		return frame
	}
}

func concat(segments []segment) Frames {
	return func() []byte {
		for ; len(segments) > 0; segments = segments[1:] {
			if frame := segments[0].frames(); frame != nil {
				return frame
			}
			segments[0].frames = nil
		}
		return nil
	}
}

// An extent is where a segment lies in a file.
type extent struct{ offset, length int64 }

func (x extent) in(file io.ReaderAt) io.Reader { return io.NewSectionReader(file, x.offset, x.length) }

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

func checksum(head, body []byte) uint32 {
	return crc32.Update(crc32.Checksum(head, castagnoli()), castagnoli(), body)
}

type frameWriter struct {
	*bufio.Writer
	offset   int64
	compress bool
	header   [headerSize]byte
	packed   []byte
}

func newFrameWriter(w io.Writer, offset int64, compress bool) *frameWriter {
	return &frameWriter{Writer: bufio.NewWriterSize(w, 2*frameSize), offset: offset, compress: compress}
}

func (w *frameWriter) write(frame []byte) error {
	length := uint32(len(frame))
	if w.compress {
		//nolint:staticcheck // Its successor would be one more module in every job, and s2 is here for Hadoop's snappy.
		if w.packed = s2.Encode(w.packed[:cap(w.packed)], frame); len(w.packed) < len(frame)/5*4 {
			frame, length = w.packed, uint32(len(w.packed))|compressedBit
		}
	}
	binary.LittleEndian.PutUint32(w.header[:], length)
	binary.LittleEndian.PutUint32(w.header[4:], checksum(w.header[:4], frame))
	w.offset += headerSize + int64(len(frame))
	_, _ = w.Write(w.header[:]) // A bufio.Writer repeats its error.
	_, err := w.Write(frame)
	return err
}

// A frameReader reads exactly one segment from r.
type frameReader struct {
	r      io.Reader
	left   int64
	header []byte
	// small is the rest of a segment that was read at once.
	small []byte
}

// next returns nil at the end. It reads each header along with the frame before it.
func (f *frameReader) next() ([]byte, error) {
	if f.header == nil {
		if f.left == 0 {
			return nil, nil
		}
		var err error
		if f.header, err = f.read(headerSize); err != nil {
			return nil, err
		}
	}
	header := f.header
	word := binary.LittleEndian.Uint32(header)
	length := int64(word &^ compressedBit)
	ahead := int64(0)
	if f.left > length {
		ahead = headerSize
	}
	data, err := f.read(length + ahead)
	if err != nil {
		return nil, err
	}
	frame := data[:length:length]
	if f.header = nil; ahead > 0 {
		f.header = data[length:]
	}
	if length == 0 || checksum(header[:4], frame) != binary.LittleEndian.Uint32(header[4:]) {
		return nil, ErrCorrupt
	}
	if word&compressedBit != 0 {
		return s2.Decode(nil, frame)
	}
	return frame, nil
}

func (f *frameReader) read(n int64) ([]byte, error) {
	if n > f.left {
		return nil, ErrCorrupt
	}
	if f.small == nil && f.left <= frameSize {
		f.small = make([]byte, f.left)
		if err := readFull(f.r, f.small); err != nil {
			return nil, err
		}
	}
	if f.left -= n; f.small != nil {
		data := f.small[:n:n]
		f.small = f.small[n:]
		return data, nil
	}
	data := make([]byte, n)
	return data, readFull(f.r, data)
}

// readFull treats any early end as an error: a broken yamux stream ends with a plain EOF.
func readFull(r io.Reader, data []byte) error {
	_, err := io.ReadFull(r, data)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// readFrames reads a segment of the given length. fail must not return.
func readFrames(r io.Reader, length int64, fail func(error)) Frames {
	reader := frameReader{r: r, left: length}
	return func() []byte {
		frame, err := reader.next()
		if err != nil {
			fail(err)
		}
		return frame
	}
}
