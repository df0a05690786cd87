package csv

import (
	"encoding"
	"reflect"

	"github.com/millrace-project/millrace/internal/fields"
)

// isText reports whether a field takes a cell as it is. Only there do quotes tell a value from a
// null: some programs quote every cell, and "" is no number.
func isText(v reflect.Value) bool {
	t := v.Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return (t.Kind() == reflect.String || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8) &&
		!reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// quotedParser returns the parser of a field's quoted cells, given that of the others.
func quotedParser(v reflect.Value, bare fields.Parser) fields.Parser {
	if !isText(v) {
		return bare
	}
	parse, _ := fields.NewParser(v, fields.Syntax{}) // Any text has one.
	if v.Kind() != reflect.Pointer {
		return parse
	}
	return func(text string) error {
		if text != "" {
			return parse(text)
		}
		v.Set(reflect.New(v.Type().Elem()))
		return nil
	}
}
