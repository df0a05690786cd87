package format

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"

	"github.com/millrace-project/millrace/internal/fields"
	"github.com/millrace-project/millrace/mapreduce"
)

// TSV writes a line for each record: the fields of a Pair or any other struct, joined by
// tabs. Nested structs add their own fields, and the items of a slice are joined by commas.
// A field with a MarshalText or String method is written with it. Strings are not escaped,
// so a tab in one starts another field, and a line end fails the job. Package csv can write both.
func TSV[T any](w io.Writer) mapreduce.Encoder[T] {
	e := newTextEncoder[T](w, "\t", "\n", true)
	e.(interface{ demandLines() }).demandLines()
	return e
}

// Lines writes each record and a line feed. A record that has a MarshalText or String method
// is written with it, and any other as by [TSV].
func Lines[T any](w io.Writer) mapreduce.Encoder[T] { return newTextEncoder[T](w, "\t", "\n", false) }

// Separated is [TSV] with another separator between fields, and another delimiter after records.
func Separated[T any](separator, delimiter string) mapreduce.Format[T] {
	return mapreduce.Bind([2]string{separator, delimiter}, separated[T])
}

func separated[T any](marks [2]string) mapreduce.Format[T] {
	return func(w io.Writer) mapreduce.Encoder[T] { return newTextEncoder[T](w, marks[0], marks[1], true) }
}

func newTextEncoder[T any](w io.Writer, separator, delimiter string, byField bool) mapreduce.Encoder[T] {
	if delimiter == "\n" {
		if e, ok := mapreduce.Encoder[string](&lineEncoder{outBuffer{w: w}}).(mapreduce.Encoder[T]); ok {
			return e
		}
	}
	e := &textEncoder[T]{w: w}
	e.columns = fields.Columns(reflect.ValueOf(&e.record).Elem(), byField)
	e.separator, e.delimiter = separator, delimiter
	return e
}

type lineEncoder struct{ outBuffer }

func (e *lineEncoder) Encode(line string) error {
	e.data = append(e.data, line...)
	e.data = append(e.data, '\n')
	return e.flushIfFull()
}

// A textEncoder copies each record to one place, from which its columns read.
type textEncoder[T any] struct {
	outBuffer
	record               T
	columns              []fields.Appender
	separator, delimiter string
}

func (e *textEncoder[T]) Encode(record T) (err error) {
	e.record = record
	data := e.data
	for i, column := range e.columns {
		if i > 0 {
			data = appendMark(data, e.separator)
		}
		if data, err = column(data); err != nil {
			return mapreduce.Permanent(err)
		}
	}
	e.data = appendMark(data, e.delimiter)
	return e.flushIfFull()
}

// appendMark spares the usual one-byte mark a call to memmove.
func appendMark(dst []byte, mark string) []byte {
	if len(mark) == 1 {
		return append(dst, mark[0])
	}
	return append(dst, mark...)
}

// A Heading is how the files of a format begin. Both parts may be empty.
type Heading struct {
	// Extension ends their names, and includes the dot.
	Extension string
	// Header goes before their first record.
	Header []byte
}

// Appending returns a buffered encoder that writes what appendRecord makes of each record.
// An error from appendRecord fails the task without retries.
func Appending[T any](w io.Writer, h Heading, appendRecord func(dst []byte, record T) ([]byte, error)) mapreduce.Encoder[T] {
	return &appending[T]{outBuffer{w: w, data: slices.Clone(h.Header)}, h.Extension, appendRecord}
}

// Failed returns an encoder that fails its task, for a format that cannot write T.
func Failed[T any](err error) mapreduce.Encoder[T] { return failed[T]{mapreduce.Permanent(err)} }

type failed[T any] struct{ err error }

func (f failed[T]) Encode(T) error { return f.err }
func (f failed[T]) Close() error   { return f.err }

type appending[T any] struct {
	outBuffer
	extension    string
	appendRecord func([]byte, T) ([]byte, error)
}

func (e *appending[T]) Extension() string { return e.extension }

func (e *appending[T]) Encode(record T) error {
	data, err := e.appendRecord(e.data, record)
	if err != nil {
		return mapreduce.Permanent(err)
	}
	e.data = data
	return e.flushIfFull()
}

// An outBuffer grows with what it is given, so that a small file needs little memory.
type outBuffer struct {
	w    io.Writer
	data []byte
	// If each record must be one line, that is checked for a whole buffer at once, which is almost free.
	lineEach bool
	records  int
}

func (b *outBuffer) demandLines() { b.lineEach = true }

var errLineEnd = errors.New("a record holds a line end, which would make it two rows of TSV: remove it, write CSV, or use format.Separated to write it as it is")

// flushAt keeps the buffer in the core's own cache until the kernel has copied it.
const flushAt = 512 << 10

// flushIfFull is called after each record.
func (b *outBuffer) flushIfFull() error {
	if b.records++; len(b.data) < flushAt {
		return nil
	}
	return b.Close()
}

// Close writes what is buffered.
func (b *outBuffer) Close() error {
	if len(b.data) == 0 {
		return nil
	}
	if b.lineEach && (bytes.Count(b.data, []byte{'\n'}) != b.records || bytes.IndexByte(b.data, '\r') >= 0) {
		return mapreduce.Permanent(errLineEnd)
	}
	_, err := b.w.Write(b.data)
	b.data, b.records = b.data[:0], 0
	return err
}
