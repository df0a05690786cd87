package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/millrace-project/millrace/internal/fields"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

// Write is the format of CSV files as RFC 4180 has them, but with LF line ends. Each file
// starts with a header, and a field is quoted only if it must be.
func Write[T any](w io.Writer) mapreduce.Encoder[T] { return writeWith[T](Options{})(w) }

// WriteWith is [Write] with options.
func WriteWith[T any](o Options) mapreduce.Format[T] { return mapreduce.Bind(o, writeWith[T]) }

func writeWith[T any](o Options) mapreduce.Format[T] {
	o.Separator = cmp.Or(o.Separator, ',')
	return func(out io.Writer) mapreduce.Encoder[T] {
		w := &writer[T]{options: o}
		header, err := w.prepare()
		if err != nil {
			return format.Failed[T](fmt.Errorf("cannot write CSV: %w", err))
		}
		return format.Appending(out, format.Heading{Extension: ".csv", Header: header}, w.appendRecord)
	}
}

type writer[T any] struct {
	record  T
	options Options
	fields  []fields.Field
	columns []fields.Appender
	special [256]bool // The bytes that call for quotes.
	header  []byte
	scratch []byte
}

// prepare returns the header.
func (w *writer[T]) prepare() (header []byte, err error) {
	if err := w.options.check(); err != nil {
		return nil, err
	}
	if w.fields, err = fields.Of(reflect.ValueOf(&w.record).Elem(), tagKey); err != nil {
		return nil, err
	}
	w.special[w.options.Separator], w.special['\r'], w.special['\n'] = true, true, true
	w.special['"'] = !w.options.NoQuotes
	if slices.ContainsFunc([]byte(w.options.Null), func(c byte) bool { return w.special[c] }) {
		return nil, fmt.Errorf("the Null %q would need quotes, which would make it a value", w.options.Null)
	}
	for _, f := range w.fields {
		column, err := fields.NewAppender(f.Value)
		if err != nil {
			return nil, fmt.Errorf("the field %s of %T: %w", f.Name, w.record, err)
		}
		w.columns = append(w.columns, column)
		if header, err = w.endField(append(header, f.Name...), len(header)); err != nil {
			return nil, err
		}
	}
	if w.options.NoHeader {
		return nil, nil
	}
	header[len(header)-1] = '\n'
	w.header = header
	return header, nil
}

func (w *writer[T]) appendRecord(dst []byte, record T) (_ []byte, err error) {
	w.record = record
	first := len(dst)
	for i, column := range w.columns {
		start := len(dst)
		if dst, err = column(dst); err != nil {
			return nil, err
		}
		if len(dst) == start || string(dst[start:]) == w.options.Null {
			dst, err = w.endNullLike(dst, start, w.fields[i])
		} else {
			dst, err = w.endField(dst, start)
		}
		if err != nil {
			return nil, err
		}
	}
	if !utf8.Valid(dst[first:]) {
		return nil, fmt.Errorf("the row %.200q is not UTF-8: convert its text, or encode binary data, as in base64", dst[first:len(dst)-1])
	}
	// Readers pass over an empty row, unless it starts with a pair of quotes.
	if filled := len(dst) - first - len(w.columns); filled == 0 && !w.options.NoQuotes {
		dst = slices.Insert(dst, first, '"', '"')
	} else if filled == 2 && dst[first] == '"' && w.options.Null == "" && !w.options.NoQuotes {
		return nil, fmt.Errorf("the field %s points to an empty string in an otherwise empty row, and would be read as nil: set Null", w.fields[0].Name)
	}
	dst[len(dst)-1] = '\n'
	// Readers take a second header for a sign that files were joined.
	if bytes.Equal(dst[first:], w.header) && dst[first] != '"' && !w.options.NoQuotes {
		dst = slices.Insert(slices.Insert(dst, first+len(w.fields[0].Name), '"'), first, '"')
	}
	return dst, nil
}

// endNullLike is endField for a field whose text is empty or Null, whether or not it has a value.
func (w *writer[T]) endNullLike(dst []byte, start int, f fields.Field) ([]byte, error) {
	switch isPointer := f.Value.Kind() == reflect.Pointer; {
	case isPointer && f.Value.IsNil():
		dst = append(dst, w.options.Null...)
	case !isPointer && len(dst) == start:
	case isText(f.Value) && !w.options.NoQuotes:
		dst = w.quote(dst, start)
	default:
		return nil, fmt.Errorf("the field %s is %q, which would be read as no value", f.Name, dst[start:])
	}
	return append(dst, w.options.Separator), nil
}

// endField quotes the field at dst[start:] if it needs it, and adds a separator.
func (w *writer[T]) endField(dst []byte, start int) ([]byte, error) {
	text := dst[start:]
	quote := false
	for _, c := range text {
		if w.special[c] {
			quote = true
			break
		}
	}
	if w.options.NoQuotes && quote {
		return nil, fmt.Errorf("the field %.40q cannot be written without quotes", text)
	}
	if !quote && len(text) > 0 && (text[0] <= ' ' || text[0] >= utf8.RuneSelf) && !w.options.NoQuotes { // Many readers trim fields.
		first, _ := utf8.DecodeRune(text)
		quote = unicode.IsSpace(first) || first == '\ufeff' || first < ' '
	}
	if quote {
		dst = w.quote(dst, start)
	}
	return append(dst, w.options.Separator), nil
}

func (w *writer[T]) quote(dst []byte, start int) []byte {
	w.scratch = append(w.scratch[:0], dst[start:]...)
	dst = append(dst[:start], '"')
	for _, c := range w.scratch {
		if w.options.Backslash && (c == '"' || c == '\\') {
			dst = append(dst, '\\')
		} else if c == '"' {
			dst = append(dst, '"')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}
