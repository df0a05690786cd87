// Package fields moves the fields of records to and from text.
//
// Reflection is used once. It is given a variable, and yields functions that hold typed
// pointers to that variable's fields. A caller copies each record to or from the variable.
package fields

import (
	"cmp"
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A Field is an exported field of a struct variable.
type Field struct {
	// Name is the name in the field's tag, or else its own.
	Name   string
	Tagged bool
	// Optional is set by the tag option "optional": a file need not have the column.
	Optional bool
	// Options is all that follows the name in the tag.
	Options string
	Value   reflect.Value
}

// Of returns the exported fields of a struct variable, with those of embedded structs in
// their place. A tag under the given key renames a field, and "-" leaves it out.
func Of(record reflect.Value, tagKey string) ([]Field, error) {
	if record.Kind() != reflect.Struct {
		return nil, fmt.Errorf("the record type is %s, and must be a struct", record.Type())
	}
	all := exported(record, tagKey)
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no exported field: start the names of its fields with capitals", record.Type())
	}
	seen := map[string]bool{}
	for _, f := range all {
		if seen[f.Name] {
			return nil, fmt.Errorf("%s has two fields for the column %q", record.Type(), f.Name)
		}
		seen[f.Name] = true
	}
	return all, nil
}

func exported(record reflect.Value, tagKey string) (all []Field) {
	for i := range record.NumField() {
		f := record.Type().Field(i)
		name, options, _ := strings.Cut(f.Tag.Get(tagKey), ",")
		switch value := Writable(record.Field(i)); {
		case name == "-":
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct && !is[encoding.TextMarshaler](value):
			all = append(all, exported(value, tagKey)...)
		case f.IsExported():
			optional := slices.Contains(strings.Split(options, ","), "optional")
			all = append(all, Field{Name: cmp.Or(name, f.Name), Tagged: name != "", Optional: optional, Options: options, Value: value})
		}
	}
	return all
}

// Fold returns a column's name without case, spaces or punctuation, so that "Unit price",
// "unit_price" and "UnitPrice" are one name.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("_-.\ufeff", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Find returns the index in columns of a name: as it is spelled, or else as it folds. It is -1
// if there is none, and an error if there are two.
func Find(columns []string, name string) (int, error) {
	for _, form := range []func(string) string{strings.TrimSpace, Fold} {
		found, want := -1, form(name)
		for i, column := range columns {
			if form(column) != want {
				continue
			} else if found >= 0 {
				return -1, fmt.Errorf("the columns %q and %q could each be %s", columns[found], column, name)
			}
			found = i
		}
		if found >= 0 {
			return found, nil
		}
	}
	return -1, nil
}

// FromPath sets f from a file's KEY=VALUE directories, and reports whether one of them named it.
func (f Field) FromPath(partitions map[string]string) (bool, error) {
	keys := slices.Sorted(maps.Keys(partitions))
	i, err := Find(keys, f.Name)
	if i < 0 {
		return false, err
	}
	parse, err := NewParser(f.Value, Syntax{})
	if err == nil {
		err = parse(partitions[keys[i]])
	}
	if err != nil {
		return false, fmt.Errorf("the directory %s=%s: %w", keys[i], partitions[keys[i]], err)
	}
	return true, nil
}

// Writable lifts the ban on using a variable that was reached through an unexported field.
func Writable(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}

// Pointer returns the address of v, whose type must have the same layout as T.
func Pointer[T any](v reflect.Value) *T { return (*T)(v.Addr().UnsafePointer()) }

func is[I any](v reflect.Value) bool {
	_, ok := v.Addr().Interface().(I)
	return ok
}
