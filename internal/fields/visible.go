package fields

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
)

// CheckJSON is [CheckVisible] for JSON.
func CheckJSON(t reflect.Type) error {
	return CheckVisible(t, "json", func(t reflect.Type, _ string) bool {
		t = reflect.PointerTo(t)
		return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
	})
}

// CheckVisible refuses a type that holds a struct with data but no exported field, which a format
// that sees only exported fields would write as nothing. It passes over fields tagged "-" under
// tagKey, and the types that whole accepts, given the tag of the field that holds them.
func CheckVisible(t reflect.Type, tagKey string, whole func(t reflect.Type, tag string) bool) error {
	seen := map[reflect.Type]bool{}
	var check func(t reflect.Type, tag string) error
	check = func(t reflect.Type, tag string) error {
		if tag == "-" || seen[t] || whole(t, tag) {
			return nil
		}
		seen[t] = true
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			return check(t.Elem(), tag)
		case reflect.Struct:
			hidden := t.Size() > 0
			for _, f := range reflect.VisibleFields(t) {
				if !f.IsExported() || f.Anonymous && f.Type.Kind() == reflect.Struct && !whole(f.Type, "") {
					continue
				}
				hidden = false
				if err := check(f.Type, f.Tag.Get(tagKey)); err != nil {
					return err
				}
			}
			if hidden {
				return fmt.Errorf("%s has no exported field: start the names of its fields with capitals, or convert it first", t)
			}
		}
		return nil
	}
	return check(t, "")
}
