package jsonl

import (
	"bytes"
	standard "encoding/json"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/millrace-project/millrace/internal/fields"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

// Write is the format of JSON Lines files. The keys of maps are sorted.
func Write[T any](w io.Writer) mapreduce.Encoder[T] {
	if err := fields.CheckJSON(reflect.TypeFor[T]()); err != nil {
		return format.Failed[T](fmt.Errorf("cannot write JSON Lines: %w", err))
	}
	appendLine := lineAppender(reflect.TypeFor[T]())
	variable := new(T) // Passing its address saves an allocation for each record.
	return format.Appending(w, format.Heading{Extension: ".jsonl"}, func(dst []byte, record T) ([]byte, error) {
		*variable = record
		return appendLine(dst, variable)
	})
}

// lineAppender uses the quick encoder unless t can hold a duration, which that writes as "1m30s".
func lineAppender(t reflect.Type) func(dst []byte, v any) ([]byte, error) {
	quick := true
	walkTypes(t, reflect.TypeFor[standard.Marshaler](), func(t reflect.Type) {
		quick = quick && t != reflect.TypeFor[time.Duration]() && t.Kind() != reflect.Interface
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
