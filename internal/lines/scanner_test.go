package lines

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func all(s *Scanner) (lines []string) {
	for line, ok := s.Next(); ok; line, ok = s.Next() {
		lines = append(lines, line)
	}
	return lines
}

var lineEnd = regexp.MustCompile("\r\n|\r|\n")

func naive(text, delimiter string) []string {
	lines := strings.Split(lineEnd.ReplaceAllString(text, "\n"), "\n")
	if delimiter != "" {
		lines = strings.Split(text, delimiter)
	}
	if lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	return lines
}

func TestAgreesWithNaiveSplitting(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "b", "aa", "\n", "\r", "\r\n", "<", ">", strings.Repeat("x", firstRead/2-1)})
	readers := []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader, func(r io.Reader) io.Reader { return r }}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 40).Draw(t, "text"), "")
		delimiter := rapid.SampledFrom([]string{"", "", "", "<>", "aa", "aab", "\n"}).Draw(t, "delimiter")
		s := NewScanner(rapid.SampledFrom(readers).Draw(t, "reader")(strings.NewReader(text)), Options{Delimiter: delimiter})
		var got []string
		var rebuilt strings.Builder
		for line, ok := s.Next(); ok; line, ok = s.Next() {
			if s.Offset() != int64(rebuilt.Len()) {
				t.Fatalf("offset %d, want %d", s.Offset(), rebuilt.Len())
			}
			got = append(got, line)
			rebuilt.WriteString(line + s.Ending(line))
		}
		if want := naive(text, delimiter); !slices.Equal(got, want) || rebuilt.String() != text || s.Err() != nil {
			t.Fatalf("got %q, %v; want %q", got, s.Err(), want)
		}
	})
}

func TestLimit(t *testing.T) {
	for _, limit := range []int{1, 5, firstRead, 3 * fullRead} {
		for _, ending := range []string{"\n", "\r\n", "\r", "<->"} {
			o := Options{Limit: int64(limit)}
			if ending == "<->" {
				o.Delimiter = ending
			}
			fits := strings.Repeat("x", limit)
			for _, tail := range []string{"", ending + "z" + ending} {
				s := NewScanner(strings.NewReader("a"+ending+fits+ending+fits+"x"+tail), o)
				var tooLong *TooLongError
				if got := all(s); !slices.Equal(got, []string{"a", fits}) || !errors.As(s.Err(), &tooLong) || s.Offset() != int64(1+limit+2*len(ending)) {
					t.Errorf("limit %d, ending %q: %d lines, then %v at %d", limit, ending, len(got), s.Err(), s.Offset())
				}
			}
		}
	}
}

func TestFailedReadDoesNotEndALine(t *testing.T) {
	failure := errors.New("disk on fire")
	s := NewScanner(io.MultiReader(strings.NewReader("a\nb"), iotest.ErrReader(failure)), Options{})
	if got := all(s); !slices.Equal(got, []string{"a"}) || !errors.Is(s.Err(), failure) {
		t.Errorf("got %q, %v", got, s.Err())
	}
}

func TestDroppedLineIsNotFollowedPastTheEnd(t *testing.T) {
	r := strings.NewReader(strings.Repeat("x", 1<<20) + "\ny\n")
	if got := all(NewScanner(r, Options{DropFirst: true, End: 100, Limit: 10})); got != nil || r.Len() < 1<<19 {
		t.Errorf("got %q, leaving %d bytes", got, r.Len())
	}
}

func BenchmarkNext(b *testing.B) {
	for name, ending := range map[string]string{"LF": "\n", "CRLF": "\r\n"} {
		var text strings.Builder
		for i := 0; text.Len() < 32<<20; i++ {
			text.WriteString(strings.Repeat("x", 10+i*i%131) + ending)
		}
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				s := NewScanner(strings.NewReader(text.String()), Options{})
				for _, ok := s.Next(); ok; _, ok = s.Next() {
				}
			}
		})
	}
}
