package seqfile

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strings"

	"github.com/millrace-project/millrace/internal/lines"
)

// damage is a fault in a file's bytes, as opposed to a failure to get them.
type damage struct{ error }

func (d damage) Unwrap() error { return d.error }

var errCutOff = errors.New("the file is cut off")

// A source hands out a stream's bytes as substrings of buffers that are never reused. After
// the first error it hands out nothing, so a caller checks err once for several calls.
type source struct {
	r        io.Reader
	unread   string
	end      int64 // The offset of the byte after unread.
	limit    int64 // The most that one call may take.
	readSize int64
	err      error
}

func (s *source) offset() int64 { return s.end - int64(len(s.unread)) }

func (s *source) fail(err error) {
	if s.err == nil {
		s.err = damage{err}
	}
	s.unread = ""
}

// has reports whether there are n more bytes, and reads until there are.
func (s *source) has(n int64) bool {
	for int64(len(s.unread)) < n {
		if s.err != nil || s.r == nil {
			return false
		}
		s.readSize = min(max(2*s.readSize, 8<<10), 256<<10)
		// Growing by steps keeps a damaged length from claiming more memory than the file has bytes.
		size := int64(len(s.unread)) + max(s.readSize, min(n-int64(len(s.unread)), 4*int64(len(s.unread))+1<<20))
		buffer := append(lines.NewBuffer(int(size)), s.unread...)
		got, err := io.ReadFull(s.r, buffer[len(buffer):cap(buffer)])
		s.unread, s.end = lines.Freeze(buffer[:len(buffer)+got]), s.end+int64(got)
		if err == io.EOF || err == io.ErrUnexpectedEOF { // A wrapped one is a cut-off stream.
			s.r = nil
		} else {
			s.err = err
		}
	}
	return true
}

func (s *source) take(n int64) (taken string) {
	if n < 0 || n > s.limit {
		s.fail(fmt.Errorf("a length of %d is damaged, or over the limit of %d bytes for a record", n, s.limit))
	} else if n > int64(len(s.unread)) && !s.has(n) {
		s.fail(errCutOff)
	} else {
		taken, s.unread = s.unread[:n], s.unread[n:]
	}
	return taken
}

func (s *source) int() int64 { return bigEndian(s.take(4)) }

func (s *source) vint() int64 {
	s.has(9)
	n, rest, ok := cutVInt(s.unread)
	if s.unread = rest; !ok {
		s.fail(errCutOff)
	}
	return n
}

func (s *source) text() string { return s.take(s.vint()) }

// skipTo passes over bytes until pattern is next, and reports whether it starts before end.
func (s *source) skipTo(pattern string, end int64) bool {
	for s.offset() < end && s.has(int64(len(pattern))) {
		if i := strings.Index(s.unread, pattern); i >= 0 {
			s.unread = s.unread[i:]
			return s.offset() < end
		}
		s.unread = s.unread[len(s.unread)-len(pattern)+1:]
	}
	return false
}

// bigEndian reads a signed integer of up to 8 bytes.
func bigEndian(b string) (n int64) {
	if b != "" {
		n = int64(int8(b[0]))
	}
	for i := 1; i < len(b); i++ {
		n = n<<8 | int64(b[i])
	}
	return n
}

// Hadoop's variable-length integer is one byte from -112 up. A lower first byte gives the
// sign, and how many big-endian bytes follow; a negative number's are inverted.

func cutVInt(b string) (n int64, rest string, ok bool) {
	if b == "" {
		return 0, "", false
	}
	first := int(int8(b[0]))
	if first >= -112 {
		return int64(first), b[1:], true
	}
	size, invert := -112-first, int64(0)
	if first < -120 {
		size, invert = -120-first, -1
	}
	if len(b) <= size {
		return 0, "", false
	}
	for i := range size {
		n = n<<8 | int64(b[1+i])
	}
	return n ^ invert, b[1+size:], true
}

func appendVInt(dst []byte, n int64) []byte {
	if n >= -112 && n <= 127 {
		return append(dst, byte(n))
	}
	first := -112
	if n < 0 {
		n, first = ^n, -120
	}
	size := (bits.Len64(uint64(n)) + 7) / 8
	return appendBigEndian(append(dst, byte(first-size)), n, size)
}

func appendBigEndian(dst []byte, n int64, size int) []byte {
	for i := size - 1; i >= 0; i-- {
		dst = append(dst, byte(n>>(8*i)))
	}
	return dst
}

func appendText(dst []byte, s string) []byte { return append(appendVInt(dst, int64(len(s))), s...) }

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}
