package jsonl

import (
	standard "encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/internal/fields"
)

// structFields returns nothing unless T is a struct that leaves its parsing to us.
func structFields[T any](record *T) []fields.Field {
	if _, custom := any(record).(standard.Unmarshaler); custom {
		return nil
	}
	all, _ := fields.Of(reflect.ValueOf(record).Elem(), "json")
	return all
}

func objectOf(line string) (object map[string]standard.RawMessage) {
	_ = standard.Unmarshal([]byte(line), &object) // Anything else has no keys.
	return object
}

func hasKey[V any](object map[string]V, name string) bool {
	for key := range object {
		if strings.EqualFold(key, name) {
			return true
		}
	}
	return false
}

var wholeWithPoint = regexp.MustCompile(`^(-?\d+)\.0+$`)

// tidy rewrites two things that other programs write for a struct's own fields and encoding/json
// refuses: 12.0 for an integer, and forms of ISO 8601 other than RFC 3339's. It is slow, and so
// is only for a line that has failed.
func tidy(line string, all []fields.Field) (_ string, changed bool) {
	object := objectOf(line)
	for key, raw := range object {
		i := slices.IndexFunc(all, func(f fields.Field) bool { return strings.EqualFold(key, f.Name) })
		if i < 0 {
			continue
		}
		t := all[i].Value.Type()
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		var text string
		if m := wholeWithPoint.FindSubmatch(raw); m != nil && t.Kind() >= reflect.Int && t.Kind() <= reflect.Uint64 {
			object[key], changed = m[1], true
		} else if t == reflect.TypeFor[time.Time]() && standard.Unmarshal(raw, &text) == nil {
			if at, err := (fields.Syntax{}).ParseTime(text); err == nil {
				object[key], _ = at.MarshalJSON()
				changed = true
			}
		}
	}
	if !changed {
		return line, false
	}
	tidied, err := standard.Marshal(object)
	return string(tidied), err == nil
}
