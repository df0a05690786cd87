package fields

import (
	"math"
	"reflect"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func parsed[V any](t *rapid.T, text string) (value V, ok bool) {
	parse, err := NewParser(reflect.ValueOf(&value).Elem(), Syntax{})
	if err != nil {
		t.Fatal(err)
	}
	err = parse(text)
	return value, err == nil
}

func TestQuickPathsAgreeWithStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[-+]?[0-9]{0,17}\.?[0-9]{0,6}[.e]?[0-9]?`).Draw(t, "decimal")
		want, err := strconv.ParseFloat(text, 64)
		if got, ok := parsed[float64](t, text); ok != (err == nil) || ok && math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("got %v, %t; want %v, %v", got, ok, want, err)
		}
		text = rapid.StringMatching(`[-+]?[0-9]{0,20}`).Draw(t, "integer")
		n, err := strconv.ParseInt(text, 10, 64)
		if got, ok := parsed[int64](t, text); ok != (err == nil) || ok && got != n {
			t.Fatalf("got %v, %t; want %v, %v", got, ok, n, err)
		}
		if got, ok := parsed[int8](t, text); ok != (err == nil && n >= -128 && n <= 127) || ok && int64(got) != n {
			t.Fatalf("as int8: got %v, %t", got, ok)
		}
		if got, ok := parsed[uint16](t, text); ok != (err == nil && n >= 0 && n <= 65535) || ok && int64(got) != n {
			t.Fatalf("as uint16: got %v, %t", got, ok)
		}
	})
}
