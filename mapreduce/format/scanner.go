package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/lines"
	"github.com/millrace-project/millrace/mapreduce"
)

// A textForm is what the first bytes of a file say about the rest.
type textForm struct {
	start int64             // Where the text begins, after any byte order mark.
	wide  encoding.Encoding // Set for UTF-16 and UTF-32.
	// unread is the whole file again, from the reader that saw those bytes. Using it spares a
	// remote store a request, and a decompressor a second start.
	unread io.Reader
}

// packed lists the signatures of files that would otherwise be read as lines of noise.
var packed = []struct {
	at            int
	magic, advice string
}{
	{0, "\x1f\x8b\x08", "is gzip data: its name must end with .gz, once for each time it was compressed"},
	{0, "\x28\xb5\x2f\xfd", "is zstd data: its name must end with .zst"},
	{0, "\x04\x22\x4d\x18", "is lz4 data: its name must end with .lz4"},
	{0, "\xff\x06\x00\x00sNaPpY", "is snappy data: its name must end with .snappy"},
	{4, "1AY&SY", "is bzip2 data: its name must end with .bz2"},
	{4, "\x17rE8P\x90", "is bzip2 data: its name must end with .bz2"}, // An empty stream.
	{257, "ustar\x0000", "is a tar archive: unpack it first"},
	{257, "ustar  \x00", "is a tar archive: unpack it first"}, // GNU's.
	{0, "7z\xbc\xaf\x27\x1c", "is a 7z archive: unpack it first"},
	{0, "\xfd7zXZ\x00", "is xz data, which is not supported: unpack it first"},
	{0, "\x89LZO\x00", "is LZO data, which is not supported: unpack it first"},
	{0, "PK\x03\x04", "is a zip archive or a spreadsheet: unpack or export it first"},
	{0, "PAR1\x15", "is a Parquet file, not text"},
	{0, "SEQ\x06", "is a SequenceFile, not text"},
	{0, "Obj\x01", "is an Avro file, not text"},
}

func (f *File) sniff() error {
	if f.text != nil {
		return nil
	}
	var first [265]byte // To the end of the farthest signature.
	r := f.Reader(0)
	n, err := io.ReadFull(r, first[:])
	if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF { // A wrapped one is a cut-off stream.
		return err
	}
	switch head := string(first[:n]); {
	case strings.HasPrefix(head, "\xef\xbb\xbf"):
		f.text = &textForm{start: 3}
	case strings.HasPrefix(head, "\xff\xfe\x00\x00"), strings.HasPrefix(head, "\x00\x00\xfe\xff"):
		f.text = &textForm{wide: utf32.UTF32(utf32.LittleEndian, utf32.ExpectBOM)}
	case strings.HasPrefix(head, "\xff\xfe"), strings.HasPrefix(head, "\xfe\xff"):
		f.text = &textForm{wide: unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM)}
	default:
		for _, p := range packed {
			if strings.HasPrefix(head[min(p.at, n):], p.magic) {
				return mapreduce.Permanent(errors.New("the file " + p.advice))
			}
		}
		f.text = &textForm{}
	}
	f.text.unread = io.MultiReader(bytes.NewReader(first[f.text.start:n]), r)
	return nil
}

// textFrom returns the file as UTF-8, from an offset in that form.
func (f *File) textFrom(offset int64) io.Reader {
	if r := f.text.unread; r != nil && f.text.wide == nil && offset == f.text.start {
		f.text.unread = nil
		return r
	} else if f.text.wide == nil {
		return f.Reader(offset)
	}
	return &skipping{f.text.wide.NewDecoder().Reader(bufio.NewReaderSize(f.Reader(0), 64<<10)), offset}
}

// TextRange returns the range in terms of the file's text: it owns the lines that start after
// start and no later than end, and also the first line if start is 0. A file that is
// compressed, UTF-16 or UTF-32 belongs wholly to its first range, so the others get ok false.
func (f *File) TextRange() (start, end int64, ok bool, err error) {
	if err := f.sniff(); err != nil {
		return 0, 0, false, err
	}
	if f.text.wide != nil || f.codec != nil {
		return 0, math.MaxInt64 / 4, f.Start == 0, nil
	}
	if f.Start == 0 {
		return 0, max(f.End, f.text.start), true, nil
	}
	return f.Start, f.End, true, nil
}

// Lines returns the lines that belong to the range, so that the ranges of a file give each
// line once. LF, CR and CRLF end a line, unless a delimiter is given. A byte order mark is
// dropped, and UTF-16 and UTF-32 become UTF-8.
//
// A delimiter that can overlap itself, such as "\n\n", cannot be found from mid-file, so the
// first range gets all the lines.
func (f *File) Lines(delimiter string) *Scanner {
	start, end, ok, err := f.TextRange()
	if ok && !lines.Splittable(delimiter) {
		end, ok = 0, start == 0
	}
	if !ok {
		return &Scanner{s: lines.NewScanner(strings.NewReader(""), lines.Options{}), file: f, err: err}
	}
	return f.scan(delimiter, start, end)
}

// LinesAfter returns every line of the file that starts after an offset, or all if it is 0,
// whatever the range. It serves to read a header, or records of several lines.
func (f *File) LinesAfter(offset int64) *Scanner {
	if err := f.sniff(); err != nil {
		return f.Lines("")
	}
	return f.scan("", offset, 0)
}

func (f *File) scan(delimiter string, start, end int64) *Scanner {
	// Backing up finds a delimiter that the cut fell within.
	from := max(start-int64(max(len(delimiter)-1, 0)), f.text.start)
	return &Scanner{file: f, s: lines.NewScanner(f.textFrom(from), lines.Options{
		Delimiter: delimiter, Limit: f.RecordLimit(), Offset: from, End: end, DropFirst: start > 0,
	})}
}

// A Scanner returns lines of a [File].
type Scanner struct {
	s    *lines.Scanner
	file *File
	err  error
}

// Next returns the next line, without its ending. When ok is false, check Err.
func (s *Scanner) Next() (line string, ok bool) { return s.s.Next() }

// Offset returns where the line that Next last returned starts.
func (s *Scanner) Offset() int64 { return s.s.Offset() }

// Ending returns the bytes that ended line, which Next has just returned.
func (s *Scanner) Ending(line string) string { return s.s.Ending(line) }

// Err returns the error that ended the lines early, if any.
func (s *Scanner) Err() error {
	err := s.s.Err()
	if tooLong := new(lines.TooLongError); errors.As(err, &tooLong) {
		return s.file.Fail(s.Offset(), fmt.Errorf("%w: check the file's line endings, or raise %s", err, conf.MaxLineLength.Key))
	} else if err != nil {
		return permanentIfCertain(&RecordError{File: s.file.Name, Offset: s.Offset(), Err: err})
	}
	return s.err
}
