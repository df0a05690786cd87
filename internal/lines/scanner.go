// Package lines cuts a stream of bytes into lines, or into records that end with any delimiter.
//
// A line is a substring of a buffer that is never written again. So it costs no allocation
// and is safe to keep, although keeping it keeps the whole buffer.
package lines

import (
	"fmt"
	"io"
	"math"
	"strings"
)

const (
	// Reads start small, for callers that want only a few lines, and then double.
	firstRead = 16 << 10
	// A full buffer is still in the core's own cache when it is searched.
	fullRead = 256 << 10
)

// Options say which lines a Scanner returns. The zero value gives every line.
type Options struct {
	// Delimiter ends each record. If it is empty, LF, CR and CRLF each do.
	Delimiter string
	// Limit, unless it is 0, is the length of the longest line that is not an error.
	Limit int64
	// Offset is the position in its file of the reader's first byte.
	Offset int64
	// End, unless it is 0, is the last offset at which a line may start.
	End int64
	// DropFirst leaves out whatever precedes the first delimiter.
	DropFirst bool
}

// A Scanner returns the lines of a reader. The last needs no delimiter.
type Scanner struct {
	text string // What has been read into the buffer.
	next int    // Where in text the next line starts.
	last int    // Where the line that was last returned started.
	// Any LF in text[next:plain] ends a wanted line that needs no further look.
	plain int
	// text[next:lf] is known to hold no LF, and text[next:cr] no CR.
	lf, cr int
	// No delimiter starts in text[next:searched].
	searched int

	buffer   []byte // Its length is that of text.
	readSize int
	r        io.Reader
	options  Options // Offset follows text[0].
	readErr  error
	err      error
}

// NewScanner returns a Scanner of r.
func NewScanner(r io.Reader, o Options) *Scanner {
	const none = math.MaxInt64 / 4 // Leaves room for sums.
	if o.End == 0 {
		o.End = none
	}
	if o.Limit == 0 || o.Limit > none {
		o.Limit = none
	}
	return &Scanner{r: r, options: o, readSize: firstRead}
}

// Next returns the next line without its delimiter. When ok is false, Err says why.
func (s *Scanner) Next() (line string, ok bool) {
	if s.next < s.plain {
		rest := s.text[s.next:s.plain]
		if n := strings.IndexByte(rest, '\n'); n >= 0 {
			s.last = s.next
			s.next += n + 1
			return rest[:n], true
		}
	}
	return s.scan()
}

// Offset returns where the line that Next last returned starts, or the line that it failed on.
func (s *Scanner) Offset() int64 { return s.options.Offset + int64(s.last) }

// Ending returns the delimiter that followed line, which Next has just returned.
func (s *Scanner) Ending(line string) string { return s.text[s.last+len(line) : s.next] }

// Err returns the error that ended the lines early, if any.
func (s *Scanner) Err() error { return s.err }

// A TooLongError reports a line over the limit.
type TooLongError struct{ Limit int64 }

func (e *TooLongError) Error() string {
	return fmt.Sprintf("a line is longer than the limit of %d bytes", e.Limit)
}

func (s *Scanner) scan() (string, bool) {
	o := &s.options
	for s.err == nil && o.Offset+int64(s.next) <= o.End {
		s.last = s.next
		end, after := s.findEnd()
		found := after > end
		switch {
		case o.DropFirst:
			// Letting go as we search keeps a giant line from costing each split it spans.
			s.next, o.DropFirst = after, !found
			if found {
				continue
			}
		case int64(end-s.next) > o.Limit:
			s.err = &TooLongError{o.Limit}
			return "", false
		case found:
			s.next = after
			s.markPlain()
			return s.text[s.last:end], true
		}
		if s.readErr == nil {
			s.fill()
		} else if s.readErr != io.EOF { //nolint:errorlint // Only a bare EOF is the end.
			s.err = s.readErr
		} else if o.DropFirst || s.next == len(s.text) {
			break
		} else {
			s.next = len(s.text)
			return s.text[s.last:], true
		}
	}
	return "", false
}

// findEnd returns where the next delimiter starts and ends. If more must be read to tell,
// both are the first place where it might start.
func (s *Scanner) findEnd() (end, after int) {
	more := s.readErr != io.EOF //nolint:errorlint // Only a bare EOF is the end.
	if d := s.options.Delimiter; d != "" {
		from := max(s.next, s.searched)
		if n := strings.Index(s.text[from:], d); n >= 0 {
			return from + n, from + n + len(d)
		}
		if s.searched = len(s.text); more {
			s.searched = max(from, len(s.text)-len(d)+1)
		}
		return s.searched, s.searched
	}
	s.cr = s.find('\r', s.cr)
	s.lf = s.find('\n', s.lf)
	switch end = min(s.lf, s.cr); {
	case end == len(s.text), end == s.cr && end+1 == len(s.text) && more:
		return end, end
	case end+1 == s.lf && s.lf < len(s.text):
		return end, end + 2
	}
	return end, end + 1
}

// find returns the index of the next c, or the length of text. It need not look before from.
func (s *Scanner) find(c byte, from int) int {
	from = max(from, s.next)
	if from < len(s.text) && s.text[from] == c {
		return from
	}
	if n := strings.IndexByte(s.text[from:], c); n >= 0 {
		return from + n
	}
	return len(s.text)
}

// markPlain opens the quick path of Next as far as the next CR, End and Limit allow.
func (s *Scanner) markPlain() {
	if o := &s.options; o.Delimiter == "" {
		s.plain = int(min(int64(s.cr), o.End-o.Offset+1, int64(s.next)+o.Limit))
	}
}

// fill reads more, first moving the unfinished line to a new buffer if this one is full.
func (s *Scanner) fill() {
	if len(s.buffer) == cap(s.buffer) {
		o := &s.options
		rest := s.text[s.next:]
		// Little is needed past End. Doubling keeps the copying of a long line linear.
		size := min(int64(s.readSize), max(o.End-o.Offset-int64(s.next), 0)+firstRead/4)
		if int64(len(rest)) > size/2 {
			size = min(2*int64(len(rest)), max(o.Limit, int64(len(rest)))) + firstRead/4
		}
		s.readSize = min(2*s.readSize, fullRead)
		s.buffer = append(NewBuffer(int(size)), rest...)
		o.Offset += int64(s.next)
		s.lf, s.cr, s.searched = s.lf-s.next, s.cr-s.next, s.searched-s.next
		s.next, s.last, s.plain = 0, 0, 0
	}
	var n int
	n, s.readErr = s.r.Read(s.buffer[len(s.buffer):cap(s.buffer)])
	s.buffer = s.buffer[:len(s.buffer)+n]
	s.text = Freeze(s.buffer)
}

// Splittable reports whether a reader that starts anywhere in a file finds the same
// delimiters as one that starts at the top. It does unless the delimiter can overlap itself.
func Splittable(delimiter string) bool {
	for n := 1; n < len(delimiter); n++ {
		if strings.HasSuffix(delimiter, delimiter[:n]) {
			return false
		}
	}
	return true
}
