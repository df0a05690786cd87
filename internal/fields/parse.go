package fields

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// A Parser sets one variable from text. Strings are kept, not copied.
type Parser func(text string) error

// Syntax settles what text alone leaves open.
type Syntax struct {
	// TimeLayout replaces ISO 8601, in the notation of package time.
	TimeLayout string
	// DecimalComma reads 1,5 as one and a half, and refuses a point.
	DecimalComma bool
	// Null is text that means no value, besides empty text.
	Null string
}

// NewParser returns a Parser for v, or an error if its type cannot be read from text. Space
// around anything but a string is ignored. No value is nil in a pointer, "" in a string, and
// otherwise an error.
func NewParser(v reflect.Value, s Syntax) (Parser, error) {
	t := v.Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t == reflect.TypeFor[time.Time]():
		return into(v, s, s.ParseTime), nil
	case t == reflect.TypeFor[time.Duration]():
		return into(v, s, trimmed(time.ParseDuration)), nil
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return unmarshaler(v, t, s), nil
	}
	switch t.Kind() {
	case reflect.String:
		if v.Kind() == reflect.String && s.Null == "" {
			p := Pointer[string](v)
			return func(text string) error { *p = text; return nil }, nil
		}
		return into(v, s, func(text string) (string, error) { return s.unlessNull(text), nil }), nil
	case reflect.Bool:
		return into(v, s, parseBool), nil
	case reflect.Int:
		return integer[int](v, s), nil
	case reflect.Int8:
		return integer[int8](v, s), nil
	case reflect.Int16:
		return integer[int16](v, s), nil
	case reflect.Int32:
		return integer[int32](v, s), nil
	case reflect.Int64:
		return integer[int64](v, s), nil
	case reflect.Uint:
		return integer[uint](v, s), nil
	case reflect.Uint8:
		return integer[uint8](v, s), nil
	case reflect.Uint16:
		return integer[uint16](v, s), nil
	case reflect.Uint32:
		return integer[uint32](v, s), nil
	case reflect.Uint64:
		return integer[uint64](v, s), nil
	case reflect.Float64:
		return into(v, s, func(text string) (float64, error) { return s.parseFloat(text, 64) }), nil
	case reflect.Float32:
		return into(v, s, func(text string) (float32, error) {
			f, err := s.parseFloat(text, 32)
			return float32(f), err
		}), nil
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return into(v, s, func(text string) ([]byte, error) { return []byte(s.unlessNull(text)), nil }), nil
		}
	}
	return nil, fmt.Errorf("%s is not a string, number, bool or time, and has no UnmarshalText method", v.Type())
}

func (s Syntax) unlessNull(text string) string {
	if text == s.Null {
		return ""
	}
	return text
}

var errNoValue = errors.New("there is no value: make the field a pointer if that is allowed")

// into stores what parse returns in v, which is a V or a pointer to one.
func into[V any](v reflect.Value, s Syntax, parse func(string) (V, error)) Parser {
	if v.Kind() != reflect.Pointer {
		p := Pointer[V](v)
		mayBeEmpty := v.Kind() == reflect.String || v.Kind() == reflect.Slice
		return func(text string) (err error) {
			if (text == "" || text == s.Null) && !mayBeEmpty {
				return errNoValue
			}
			*p, err = parse(text)
			return err
		}
	}
	p := Pointer[*V](v)
	var slab Slab[V]
	return func(text string) error {
		if *p = nil; text == "" || text == s.Null {
			return nil
		}
		value, err := parse(text)
		if err != nil && strings.TrimSpace(text) == "" {
			return nil
		}
		*p = slab.New(value)
		return err
	}
}

// A Slab allocates small values many at a time.
type Slab[V any] struct{ free []V }

// New returns a pointer to a copy of value.
func (s *Slab[V]) New(value V) *V {
	if len(s.free) == 0 {
		s.free = make([]V, 64)
	}
	p := &s.free[0]
	*p, s.free = value, s.free[1:]
	return p
}

func unmarshaler(v reflect.Value, t reflect.Type, s Syntax) Parser {
	return func(text string) error {
		v.SetZero() // The last record may share what v pointed to.
		target := v.Addr()
		if text = s.unlessNull(text); v.Kind() == reflect.Pointer {
			if text == "" {
				return nil
			}
			target = reflect.New(t)
			v.Set(target)
		}
		return target.Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	}
}

func trimmed[V any](parse func(string) (V, error)) func(string) (V, error) {
	return func(text string) (V, error) { return parse(strings.TrimSpace(text)) }
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "t", "yes", "y", "1":
		return true, nil
	case "false", "f", "no", "n", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is not true or false", text)
}

type whole interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64
}

func integer[V whole](v reflect.Value, s Syntax) Parser {
	general := into(v, s, func(text string) (V, error) { return parseInteger[V](text, s) })
	if v.Kind() == reflect.Pointer || s.Null != "" {
		return general
	}
	p := Pointer[V](v)
	return func(text string) error {
		if n, ok := digits(text); ok && uint64(V(n)) == n {
			*p = V(n)
			return nil
		}
		return general(text)
	}
}

// digits reads 1 to 18 digits, which cannot overflow.
func digits(text string) (n uint64, ok bool) {
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = 10*n + uint64(digit)
	}
	return n, uint(len(text)-1) < 18
}

func parseInteger[V whole](text string, s Syntax) (V, error) {
	number := strings.TrimSpace(text)
	// A column that has passed through floats shows 12 as 12.0. But 12.000 may be twelve thousand.
	if before, zeros, _ := strings.Cut(number, s.point()); zeros == "0" || zeros == "00" {
		number = before
	}
	var value V
	var fits bool
	var err error
	if strings.HasPrefix(number, "-") {
		var n int64
		n, err = strconv.ParseInt(number, 10, 64)
		value, fits = V(n), int64(V(n)) == n && V(n) <= 0
	} else {
		var n uint64
		n, err = strconv.ParseUint(strings.TrimPrefix(number, "+"), 10, 64)
		value, fits = V(n), uint64(V(n)) == n && V(n) >= 0
	}
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, fmt.Errorf("%.40q is not a whole number written in digits alone", text)
	} else if err != nil || !fits {
		return 0, fmt.Errorf("%.40q does not fit in %T", text, value)
	}
	return value, nil
}

func (s Syntax) point() string {
	if s.DecimalComma {
		return ","
	}
	return "."
}

func (s Syntax) parseFloat(text string, bits int) (float64, error) {
	if f, ok := ShortDecimal(text, s.point()[0]); ok && bits == 64 {
		return f, nil
	}
	number := strings.TrimSpace(text)
	if s.DecimalComma {
		if strings.Contains(number, ".") {
			return 0, fmt.Errorf("%.40q has a point, but the options say that decimals follow a comma", text)
		}
		number = strings.Replace(number, ",", ".", 1)
	}
	f, err := strconv.ParseFloat(number, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("%.40q does not fit in float%d", text, bits)
	case err != nil && strings.Contains(number, ",") && !s.DecimalComma:
		return 0, fmt.Errorf("%.40q is not a number: remove the marks between thousands, or set DecimalComma if decimals follow a comma", text)
	case err != nil || strings.ContainsAny(number, "_xX"): // Go's own notations.
		return 0, fmt.Errorf("%.40q is not a number", text)
	}
	return f, nil
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// ShortDecimal reads up to 15 digits with an optional sign and point. Those digits and a power
// of ten are both exact as floats, so one division rounds correctly.
func ShortDecimal(text string, point byte) (float64, bool) {
	if text == "" {
		return 0, false
	}
	// Signs come at random, so this is arithmetic and not a branch.
	negative := (uint64(text[0]^'-') - 1) >> 63
	if text = text[negative:]; len(text) == 0 || len(text) >= len(powersOfTen) {
		return 0, false
	}
	var n int64
	decimals := 0
	for i := range len(text) {
		if digit := text[i] - '0'; digit <= 9 {
			n = 10*n + int64(digit)
		} else if text[i] == point && decimals == 0 && i < len(text)-1 {
			decimals = len(text) - 1 - i
		} else {
			return 0, false
		}
	}
	return math.Float64frombits(math.Float64bits(float64(n)/powersOfTen[decimals]) | negative<<63), true
}

// Every layout puts the year first, so none can mistake a month for a day. A time without a
// zone is in UTC, on every host.
var timeLayouts = []string{
	time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07",
	"2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 Z0700", "2006-01-02 15:04:05 UTC",
	"2006-01-02 15:04", "2006-01-02T15:04", "2006-01-02T15:04Z07:00",
	"2006-1-2", "2006/1/2", "2006/1/2 15:04:05", "2006/1/2 15:04",
}

// ParseTime reads a time.
func (s Syntax) ParseTime(text string) (time.Time, error) {
	text = strings.TrimSpace(text)
	if s.TimeLayout != "" {
		return time.ParseInLocation(s.TimeLayout, text, time.UTC)
	}
	if t, ok := plainTime(text); ok {
		return t, nil
	}
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time such as 2027-01-31 or 2027-01-31T15:04:05Z: set TimeLayout to say how it is written", text)
}

// plainTime reads the two commonest layouts by way of the one that package time is quick at.
func plainTime(text string) (time.Time, bool) {
	var buffer [20]byte
	switch {
	case len(text) == len(time.DateOnly):
		copy(buffer[copy(buffer[:], text):], "T00:00:00Z")
	case len(text) == len(time.DateTime) && text[10] == ' ':
		copy(buffer[:], text)
		buffer[10], buffer[19] = 'T', 'Z'
	default:
		return time.Time{}, false
	}
	t, err := time.ParseInLocation(time.RFC3339, string(buffer[:]), time.UTC)
	return t, err == nil
}
