package csv

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/fields"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

// Read returns the rows of CSV files as structs.
func Read[T any](paths ...string) mapreduce.Input[T] { return ReadWith[T](Options{}, paths...) }

// ReadWith is [Read] with options.
func ReadWith[T any](o Options, paths ...string) mapreduce.Input[T] {
	return format.Files(decoder[T]{o}, paths...)
}

type decoder[T any] struct{ options Options }

func (d decoder[T]) Traits() (format.Traits, error) {
	_, err := newReader[T](d.options)
	return format.Traits{Splittable: !d.options.Unsplit, SkipBad: d.options.SkipBad}, err
}

func (d decoder[T]) Decode(t *mapreduce.Task, f *format.File, emit func(T)) error {
	r, err := newReader[T](d.options)
	if err != nil {
		return err
	}
	s, end, err := r.open(f)
	if s == nil {
		return err
	}
	if err = r.read(t, s, end, emit); err != nil && r.start > 0 && errors.As(err, new(*format.RecordError)) {
		return cmp.Or(r.checkStart(), err)
	}
	return err
}

// A reader parses the records of one file into one variable.
type reader[T any] struct {
	record   T
	options  Options
	charmap  *charmap.Charmap
	fields   []fields.Field
	parsers  []parsers // One for each field.
	inPath   []bool    // Whether a directory gives the field a value.
	pathErrs []error   // Why it cannot, which matters only if the field has no column.

	dialect
	file       *format.File
	start      int64 // Where the range's first record is, unless it is the file's.
	columns    []column
	names      []string // The header, without unnamed columns at its end.
	width      int      // The header's cells, named or not.
	headerText string
	trim       bool // The header is padded with spaces, so the rows are too.

	ends  []int
	cells []cell
}

type column struct {
	index int
	parsers
}

// parsers read one field's cells.
type parsers struct{ parse, parseQuoted fields.Parser }

func newReader[T any](o Options) (r *reader[T], err error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	r = &reader[T]{options: o, backslash: o.Backslash, noQuotes: o.NoQuotes, comment: o.Comment}
	r.charmap, _ = o.charmap()
	if r.fields, err = fields.Of(reflect.ValueOf(&r.record).Elem(), tagKey); err != nil {
		return nil, fmt.Errorf("cannot read CSV: %w", err)
	}
	for _, f := range r.fields {
		parse, err := fields.NewParser(f.Value, fields.Syntax{TimeLayout: o.TimeLayout, DecimalComma: o.DecimalComma, Null: o.Null})
		if err != nil {
			return nil, fmt.Errorf("cannot read CSV into the field %s of %T: %w", f.Name, r.record, err)
		}
		r.parsers = append(r.parsers, parsers{parse, quotedParser(f.Value, parse)})
	}
	return r, nil
}

// open returns the lines from the range's first record on, and where the next range's first
// record starts. The scanner is nil if the range has no record.
func (r *reader[T]) open(f *format.File) (s *format.Scanner, end int64, err error) {
	r.file = f
	from, to, ok, err := f.TextRange()
	if !ok {
		return nil, 0, err
	}
	partitions := f.PartitionValues()
	for _, field := range r.fields {
		set, err := field.FromPath(partitions)
		if err != nil && r.options.NoHeader {
			return nil, 0, mapreduce.Permanent(err)
		}
		r.inPath, r.pathErrs = append(r.inPath, set || err != nil), append(r.pathErrs, err)
	}
	header := int64(-1)
	if r.options.NoHeader {
		r.assumeHeader()
	} else if header, ok, err = r.readHeader(); !ok {
		return nil, 0, err
	}
	if to <= header {
		return nil, 0, nil
	}
	end = math.MaxInt64
	if f.End < f.Size && to < f.Size {
		if end, err = r.recordAfter(f, to); err != nil {
			return nil, 0, err
		}
	}
	if from > max(header, 0) {
		if r.start, err = r.recordAfter(f, from); err != nil || r.start >= end {
			return nil, 0, err
		}
		return f.LinesAfter(r.start - 1), end, nil
	}
	s = f.LinesAfter(0)
	for header >= 0 {
		if _, ok := s.Next(); !ok || s.Offset() == header {
			break
		}
	}
	return s, end, nil
}

func (r *reader[T]) read(t *mapreduce.Task, s *format.Scanner, end int64, emit func(T)) error {
	for {
		line, ok := s.Next()
		offset := s.Offset()
		if !ok || offset >= end {
			return s.Err()
		}
		t.SetPosition(r.file.Name, offset)
		if r.parsePlain(line) {
			emit(r.record)
			continue
		}
		if r.isComment(line) {
			continue
		}
		isRecord, err := r.parse(line)
		if errors.Is(err, errOpenQuote) {
			if line, err = r.completeRecord(s, line); err != nil {
				return err
			} else if s.Offset() >= end {
				return r.file.Fail(offset, errLongSpan)
			}
			isRecord, err = r.parse(line)
		}
		if err != nil {
			if err := r.file.Reject(offset, err); err != nil {
				return err
			}
		} else if isRecord {
			emit(r.record)
		}
	}
}

// parsePlain fills the record from the commonest kind of line. It leaves anything unusual to parse.
func (r *reader[T]) parsePlain(line string) bool {
	ends, ok := r.splitPlain(r.ends[:0], line)
	if cap(ends) > cap(r.ends) {
		r.ends = ends
	}
	if !ok || len(ends) != r.width || r.width != len(r.names) || r.trim || len(line) < r.width ||
		line[0] <= ' ' || line == r.headerText || r.isComment(line) {
		return false
	}
	for _, c := range r.columns {
		start := 0
		if c.index > 0 {
			start = ends[c.index-1] + 1
		}
		if c.parse(line[start:ends[c.index]]) != nil {
			return false
		}
	}
	return true
}

// parse fills the record from any text. An empty row is no record, and no error.
func (r *reader[T]) parse(text string) (isRecord bool, err error) {
	if r.cells, err = r.split(r.cells[:0], r.decode(text)); err != nil {
		return false, err
	}
	filled := func(c cell) bool { return c.quoted || strings.TrimSpace(c.text) != "" }
	switch n := len(r.cells); {
	case !slices.ContainsFunc(r.cells, filled), text == "\x1a": // DOS ends files so.
		return false, nil
	case n < len(r.names) || slices.ContainsFunc(r.cells[len(r.names):], filled) && n != r.width:
		return false, fmt.Errorf("the row has %d fields separated by %q, where %d are expected: %.80q", n, r.separator, len(r.names), text)
	case strings.TrimPrefix(text, "\ufeff") == r.headerText:
		return false, errors.New("the row repeats the header: were files joined?")
	}
	if err := r.checkEncoding(text); err != nil {
		return false, err
	}
	// These quotes only keep a row of nulls from being passed over.
	if r.options.Null == "" && r.cells[0] == (cell{quoted: true}) && !slices.ContainsFunc(r.cells[1:], filled) {
		r.cells[0].quoted = false
	}
	for _, c := range r.columns {
		value, parse := r.cells[c.index], c.parse
		if value.quoted {
			parse = c.parseQuoted
		} else if r.trim {
			value.text = strings.TrimSpace(value.text)
		}
		if err := parse(value.text); err != nil {
			return false, fmt.Errorf("column %s: %w", r.names[c.index], err)
		}
	}
	return true, nil
}

// completeRecord adds lines to one that ends in quotes, with their endings, until the record ends.
func (r *reader[T]) completeRecord(s *format.Scanner, line string) (string, error) {
	offset, limit := s.Offset(), r.file.RecordLimit()
	var record strings.Builder
	for inQuotes := true; inQuotes; inQuotes = r.endsInQuotes(line, true) {
		record.WriteString(line)
		record.WriteString(s.Ending(line))
		var ok bool
		if line, ok = s.Next(); s.Err() != nil {
			return "", s.Err()
		} else if !ok {
			return "", r.file.Fail(offset, errOpenQuote)
		} else if int64(record.Len()+len(line)) > limit {
			return "", r.file.Fail(offset, fmt.Errorf("a quoted field is not closed within the limit of %d bytes that %s sets", limit, conf.MaxLineLength.Key))
		}
	}
	record.WriteString(line)
	return record.String(), nil
}

func (r *reader[T]) decode(text string) string {
	if r.charmap != nil {
		text, _ = r.charmap.NewDecoder().String(text) // Every byte has a meaning.
	}
	return text
}

func (r *reader[T]) checkEncoding(text string) error {
	if r.charmap == nil && !utf8.ValidString(text) {
		return errors.New("the text is not UTF-8: save the file as UTF-8, or set Encoding, for instance to windows-1252")
	}
	return nil
}
