package jsonl

import (
	"bytes"
	"encoding"
	standard "encoding/json"
	"fmt"
	"io"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"

	"github.com/millrace-project/millrace/internal/fields"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

// Write is the format of JSON Lines files. The keys of maps are sorted. A string that is not
// UTF-8 fails the job.
func Write[T any](w io.Writer) mapreduce.Encoder[T] {
	if err := fields.CheckJSON(reflect.TypeFor[T]()); err != nil {
		return format.Failed[T](fmt.Errorf("cannot write JSON Lines: %w", err))
	}
	appendLine := lineAppender(reflect.TypeFor[T]())
	variable := new(T) // Passing its address saves an allocation for each record.
	return format.Appending(w, format.Heading{Extension: ".jsonl"}, func(dst []byte, record T) ([]byte, error) {
		*variable = record
		out, err := appendLine(dst, variable)
		if err != nil {
			return nil, err
		}
		// The encoders put this escape for a bad byte, but raw JSON may hold it too.
		if line := out[len(dst):]; !utf8.Valid(line) || bytes.Contains(line, []byte(`\ufffd`)) && holdsBadText(reflect.ValueOf(variable)) {
			return nil, fmt.Errorf("a string in %.200q is not UTF-8, as JSON must be: convert it, or write it as []byte", bytes.TrimSpace(line))
		}
		return out, nil
	})
}

// holdsBadText reports whether any string that is written for v is not UTF-8.
func holdsBadText(v reflect.Value) (bad bool) {
	if !v.IsValid() || v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		return v.IsValid() && holdsBadText(v.Elem())
	}
	self := v
	if v.CanAddr() {
		self = v.Addr()
	}
	if self.CanInterface() {
		switch self := self.Interface().(type) {
		case standard.Marshaler:
			return false
		case encoding.TextMarshaler:
			text, _ := self.MarshalText() // It has just succeeded.
			return !utf8.Valid(text)
		}
	}
	switch v.Kind() {
	case reflect.String:
		return !utf8.ValidString(v.String())
	case reflect.Slice, reflect.Array, reflect.Map:
		for key, item := range v.Seq2() {
			bad = bad || holdsBadText(key) || holdsBadText(item)
		}
	case reflect.Struct:
		for f, item := range v.Fields() {
			bad = bad || (f.IsExported() || f.Anonymous) && f.Tag.Get("json") != "-" && holdsBadText(item)
		}
	}
	return bad
}

// lineAppender uses the quick encoder unless t has a duration, which that writes as "1m30s".
// Interfaces do not count, as the standard encoder takes three times as long over them.
func lineAppender(t reflect.Type) func(dst []byte, v any) ([]byte, error) {
	quick := true
	walkTypes(t, reflect.TypeFor[standard.Marshaler](), func(t reflect.Type) {
		quick = quick && t != reflect.TypeFor[time.Duration]()
	})
	if quick {
		return func(dst []byte, v any) ([]byte, error) {
			dst, err := json.Append(dst, v, json.SortMapKeys)
			return append(dst, '\n'), err
		}
	}
	var line bytes.Buffer
	encoder := standard.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	return func(dst []byte, v any) ([]byte, error) {
		line.Reset()
		err := encoder.Encode(v)
		return append(dst, line.Bytes()...), err
	}
}
