package jsonl

import (
	"cmp"
	standard "encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/fields"
)

// A keyChecker catches a key that was surely meant for a field, which would silently stay zero:
// unit_price for UnitPrice. The parser cannot be taught to match them.
type keyChecker struct {
	root     reflect.Type
	structs  map[reflect.Type][]member
	untagged map[string][]string // The names of such fields at any depth, by how they fold.
	verdicts map[string]bool     // Whether a key, as it is written, is like one of those.
}

// A member is a field that a key can fill.
type member struct {
	name   string
	tagged bool
	t      reflect.Type
}

func newKeyChecker(root reflect.Type) *keyChecker {
	c := &keyChecker{root, map[reflect.Type][]member{}, map[string][]string{}, map[string]bool{}}
	walkTypes(root, reflect.TypeFor[standard.Unmarshaler](), func(t reflect.Type) {
		c.structs[t] = members(t)
		for _, m := range c.structs[t] {
			if folded := fields.Fold(m.name); !m.tagged {
				c.untagged[folded] = append(c.untagged[folded], m.name)
			}
		}
	})
	return c
}

// members returns nothing unless t is a struct.
func members(t reflect.Type) (all []member) {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for _, f := range reflect.VisibleFields(t) {
		tag := f.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		flattened := f.Anonymous && name == "" && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer)
		if f.IsExported() && tag != "-" && !flattened {
			all = append(all, member{cmp.Or(name, f.Name), name != "", f.Type})
		}
	}
	return all
}

// walkTypes visits t and the types within it, apart from those that implement custom.
func walkTypes(t, custom reflect.Type, visit func(reflect.Type)) {
	seen := map[reflect.Type]bool{}
	for todo := []reflect.Type{t}; len(todo) > 0; todo = todo[1:] {
		if t = todo[0]; seen[t] || reflect.PointerTo(t).Implements(custom) {
			continue
		}
		seen[t] = true
		visit(t)
		switch t.Kind() {
		case reflect.Map:
			todo = append(todo, t.Key(), t.Elem())
		case reflect.Pointer, reflect.Slice, reflect.Array:
			todo = append(todo, t.Elem())
		}
		for _, m := range members(t) {
			todo = append(todo, m.t)
		}
	}
}

// allFilled returns a test of whether parsing has filled every untagged field, so that no key can
// have missed one. It is given the fields of an empty record.
func allFilled(all []fields.Field) func() bool {
	var untagged []reflect.Value
	for _, f := range all {
		if !f.Value.IsZero() || len(newKeyChecker(f.Value.Type()).untagged) > 0 { // Its value would not tell.
			return func() bool { return false }
		} else if !f.Tagged {
			untagged = append(untagged, f.Value)
		}
	}
	return func() bool { return len(untagged) > 0 && !slices.ContainsFunc(untagged, reflect.Value.IsZero) }
}

// check glances at whatever looks like a key, and parses the line only if one is suspect.
func (c *keyChecker) check(line string) error {
	for rest := line; ; {
		colon := strings.IndexByte(rest, ':')
		if colon < 0 {
			return nil
		}
		end := colon - 1
		for end > 0 && rest[end] <= ' ' {
			end--
		}
		if end > 0 && rest[end] == '"' && c.suspect(rest[strings.LastIndexByte(rest[:end], '"')+1:end]) {
			var value any
			_ = standard.Unmarshal([]byte(line), &value) // A bad line is reported as such.
			return c.checkValue(value, c.root)
		}
		rest = rest[colon+1:]
	}
}

func (c *keyChecker) suspect(written string) bool {
	verdict, ok := c.verdicts[written]
	if ok {
		return verdict
	}
	key := written
	if strings.Contains(key, `\`) {
		_ = standard.Unmarshal([]byte(`"`+written+`"`), &key)
	}
	verdict = slices.ContainsFunc(c.untagged[fields.Fold(key)], func(name string) bool { return !strings.EqualFold(key, name) })
	if len(c.verdicts) < 4096 && len(written) < 256 { // The keys of maps may never repeat.
		c.verdicts[strings.Clone(written)] = verdict
	}
	return verdict
}

func (c *keyChecker) checkValue(value any, t reflect.Type) (err error) {
	all, ours := c.structs[t]
	if !ours {
		return nil
	}
	object, _ := value.(map[string]any)
	switch t.Kind() {
	case reflect.Pointer:
		return c.checkValue(value, t.Elem())
	case reflect.Slice, reflect.Array:
		items, _ := value.([]any)
		for _, item := range items {
			err = cmp.Or(err, c.checkValue(item, t.Elem()))
		}
	case reflect.Map:
		for _, item := range object {
			err = cmp.Or(err, c.checkValue(item, t.Elem()))
		}
	case reflect.Struct:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if i := slices.IndexFunc(all, func(m member) bool { return strings.EqualFold(key, m.name) }); i >= 0 {
				err = cmp.Or(err, c.checkValue(object[key], all[i].t))
			} else if c.suspect(key) {
				err = cmp.Or(err, meantFor(all, object, key))
			}
		}
	}
	return err
}

func meantFor(all []member, object map[string]any, key string) error {
	for _, m := range all {
		if !m.tagged && fields.Fold(key) == fields.Fold(m.name) && !hasKey(object, m.name) {
			return fmt.Errorf("the key %q would not be read into the field %s: tag the field `json:%[1]q`", key, m.name)
		}
	}
	return nil
}
