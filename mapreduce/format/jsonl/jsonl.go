// Package jsonl reads and writes JSON Lines: one JSON value on each line.
//
// Values map to Go types as in encoding/json, with the same tags and methods. Besides, a struct's
// own integers may be written as 12.0, and its times in any common form of ISO 8601. Empty lines
// are passed over. A struct field that a line leaves out keeps its zero value, or takes that of a
// KEY=VALUE directory above the file.
package jsonl

import (
	"cmp"
	standard "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"

	"github.com/millrace-project/millrace/internal/fields"
	"github.com/millrace-project/millrace/internal/lines"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

// Options adjust reading.
type Options struct {
	// Strict makes a key that no field reads an error.
	Strict bool
	// SkipBad counts the lines that cannot be parsed in format.BadRecords, instead of failing the job.
	SkipBad bool
}

// Read returns the values in JSON Lines files.
func Read[T any](paths ...string) mapreduce.Input[T] { return ReadWith[T](Options{}, paths...) }

// ReadWith is [Read] with options.
func ReadWith[T any](o Options, paths ...string) mapreduce.Input[T] {
	return format.Files(decoder[T]{o}, paths...)
}

type decoder[T any] struct{ options Options }

func (d decoder[T]) Traits() (format.Traits, error) {
	return format.Traits{Splittable: true, SkipBad: d.options.SkipBad}, nil
}

func (d decoder[T]) Decode(t *mapreduce.Task, f *format.File, emit func(T)) error {
	record := new(T)
	all := structFields(record)
	reset, unfilled := resetter(record, all, f.PartitionValues())
	// Strings may point into the line, which never changes. Byte slices may not: they can be written to.
	flags := json.DontCopyString
	if d.options.Strict {
		flags |= json.DisallowUnknownFields
	}
	// Keys need no check while each has a field, and the parser tells that for nothing.
	keys, filled, checking := newKeyChecker(reflect.TypeFor[T]()), allFilled(all), false
	var probe json.ParseFlags
	if len(keys.untagged) > 0 {
		probe = json.DisallowUnknownFields
	}
	s := f.Lines("")
	for line, ok := s.Next(); ok; line, ok = s.Next() {
		if line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")); line == "" { // Joined files keep their marks.
			continue
		}
		t.SetPosition(f.Name, s.Offset())
		reset()
		err := parse(line, record, flags|probe)
		if err != nil && probe != 0 {
			probe, checking = 0, true
			reset()
			err = parse(line, record, flags)
		}
		if checking && !filled() {
			if err := keys.check(line); err != nil {
				return f.Fail(s.Offset(), err)
			}
		}
		if err != nil && utf8.ValidString(line) {
			if tidied, changed := tidy(line, all); changed {
				reset()
				line, err = tidied, parse(tidied, record, flags)
			}
		}
		if err != nil {
			if err := f.Reject(s.Offset(), explain[T](line, err)); err != nil {
				return err
			}
			continue
		}
		for _, u := range unfilled {
			if u.Value.IsZero() && !hasKey(objectOf(line), u.Name) {
				return f.Fail(s.Offset(), u.err)
			}
		}
		emit(*record)
	}
	return s.Err()
}

// An unfilledField cannot hold what its directory says, so every line must have its key.
type unfilledField struct {
	fields.Field
	err error
}

// resetter returns a function that empties the record, apart from the fields that its file's path gives.
func resetter[T any](record *T, all []fields.Field, partitions map[string]string) (reset func(), unfilled []unfilledField) {
	var fromPath []fields.Field
	for _, f := range all {
		if set, err := f.FromPath(partitions); err != nil {
			f.Value.SetZero()
			unfilled = append(unfilled, unfilledField{f, err})
		} else if set && (f.Value.Kind() == reflect.Pointer || f.Value.Kind() == reflect.Slice) {
			fromPath = append(fromPath, f)
		}
	}
	blank := *record
	return func() {
		*record = blank
		for _, f := range fromPath { // Parsing would write through a pointer that records shared.
			_, _ = f.FromPath(partitions)
		}
	}, unfilled
}

func parse[T any](line string, record *T, flags json.ParseFlags) error {
	if !utf8.ValidString(line) {
		return errors.New("the line is not UTF-8, as JSON must be")
	}
	if line == "null" && reflect.TypeFor[T]().Kind() == reflect.Struct {
		return errors.New("the line is null, where an object is expected")
	}
	rest, err := json.Parse(lines.Bytes(line), record, flags)
	if err == nil && len(rest) > 0 {
		return errors.New("more follows the line's value")
	}
	// The quick parser lets some integers wrap around.
	if err == nil && hasLongInteger(line) {
		if tooLarge, ok := errors.AsType[*standard.UnmarshalTypeError](recheck[T](line)); ok {
			return tooLarge
		}
	}
	return err
}

var stringOrKey = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:\s*:)?`)

// recheck returns what the standard parser finds wrong with a line, other than durations such as
// "1m30s", which only the quick one reads.
func recheck[T any](line string) error {
	err := standard.Unmarshal([]byte(line), new(T))
	if e, ok := errors.AsType[*standard.UnmarshalTypeError](err); !ok || e.Type != reflect.TypeFor[time.Duration]() {
		return err
	}
	return standard.Unmarshal([]byte(stringOrKey.ReplaceAllStringFunc(line, func(s string) string {
		if _, err := time.ParseDuration(strings.Trim(s, `"`)); err == nil {
			return "null"
		}
		return s
	})), new(T))
}

// hasLongInteger reports whether a line has as many digits in a row as 2^64, other than after a
// point. It looks at few of the bytes of most lines.
func hasLongInteger(line string) bool {
	const digits = 20
	for end := digits; end <= len(line); {
		start := end
		for start > end-digits && line[start-1]-'0' <= 9 {
			start--
		}
		if start > end-digits {
			end = start + digits
		} else if start == 0 || line[start-1] != '.' && line[start-1]-'0' > 9 {
			return true
		} else {
			end += digits
		}
	}
	return false
}

// explain takes its wording from the standard parser, which names the field at fault.
func explain[T any](line string, cause error) error {
	err := recheck[T](line)
	var syntax *standard.SyntaxError
	switch {
	case strings.Contains(line, "\x00"):
		return errors.New("the line holds NUL bytes: the file is not text, or is UTF-16 without a byte order mark; save it as UTF-8")
	case errors.As(err, &syntax):
		return fmt.Errorf("%w in %.60q: each line must hold one whole JSON value", err, line)
	case err != nil && line[0] == '[':
		return fmt.Errorf("%w: put each element of the array on a line of its own, as `jq -c '.[]'` does", err)
	}
	return cmp.Or(err, cause)
}
