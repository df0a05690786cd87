package fields

import (
	"math"
	"reflect"
	"strconv"
	"testing"
	"time"
)

func FuzzCell(f *testing.F) {
	for _, text := range []string{"-12", "9223372036854775807", "12.0", "0.1", "1234567.890123456", "2027-01-31", "2027-01-31 15:04:05"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parse := func(into any) error {
			parser, err := NewParser(reflect.ValueOf(into).Elem(), Syntax{})
			if err != nil {
				t.Fatal(err)
			}
			return parser(text)
		}
		var n int64
		var x float64
		var at time.Time
		nErr, xErr, atErr := parse(&n), parse(&x), parse(&at)
		if want, err := strconv.ParseInt(text, 10, 64); err == nil && (nErr != nil || n != want) {
			t.Errorf("the integer is %d, %v", n, nErr)
		}
		if nErr == nil && (xErr != nil || float64(n) != x) {
			t.Errorf("it is the integer %d, but the number %v, %v", n, x, xErr)
		}
		if want, err := strconv.ParseFloat(text, 64); xErr == nil && err == nil && math.Float64bits(x) != math.Float64bits(want) {
			t.Errorf("the number is %v, want %v", x, want)
		}
		for _, layout := range []string{time.DateOnly, time.DateTime, time.RFC3339} {
			if want, err := time.Parse(layout, text); err == nil && (atErr != nil || !at.Equal(want)) {
				t.Errorf("the time is %v, %v; want %v", at, atErr, want)
			}
		}
	})
}
