package fields

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"sync"
	"time"
)

// An Appender appends the present value of one variable as text.
type Appender func(dst []byte) ([]byte, error)

// Columns returns an Appender for each column of a variable: one for a value, and one for
// each field of a struct, at any depth. byField takes a struct with exported fields apart even
// if it can write itself.
func Columns(v reflect.Value, byField bool) []Appender {
	isStruct := v.Kind() == reflect.Struct
	if self := selfAppender(v, true); self != nil && (!byField || !isStruct || len(exported(v, "")) == 0) {
		return []Appender{self}
	}
	if !isStruct {
		return []Appender{valueAppender(v)}
	}
	var columns []Appender
	for i := range v.NumField() {
		if v.Type().Field(i).Name != "_" {
			columns = append(columns, Columns(Writable(v.Field(i)), false)...)
		}
	}
	return columns
}

// NewAppender returns an Appender whose text a Parser reads back, or an error if v's type has none.
func NewAppender(v reflect.Value) (Appender, error) {
	if self := selfAppender(v, false); self != nil {
		return self, nil
	}
	if scalar := scalarAppender(v); scalar != nil {
		return scalar, nil
	}
	if v.Kind() == reflect.Pointer && v.Type().Elem().Kind() != reflect.Pointer {
		target := reflect.New(v.Type().Elem()).Elem()
		inner, err := NewAppender(target)
		return func(dst []byte) ([]byte, error) {
			if v.IsNil() {
				return dst, nil
			}
			target.Set(v.Elem())
			return inner(dst)
		}, err
	}
	return nil, fmt.Errorf("%s is not a string, number, bool or time, and has no MarshalText method", v.Type())
}

// selfAppender uses a method of v's type, if it has one.
func selfAppender(v reflect.Value, useString bool) Appender {
	switch self := v.Addr().Interface().(type) {
	case encoding.TextAppender:
		return self.AppendText
	case encoding.TextMarshaler:
		return func(dst []byte) ([]byte, error) {
			text, err := self.MarshalText()
			return append(dst, text...), err
		}
	case fmt.Stringer:
		if useString || v.Type() == reflect.TypeFor[time.Duration]() {
			return func(dst []byte) ([]byte, error) { return append(dst, self.String()...), nil }
		}
	}
	return nil
}

func scalarAppender(v reflect.Value) Appender {
	switch v.Kind() {
	case reflect.String:
		p := Pointer[string](v)
		return func(dst []byte) ([]byte, error) { return append(dst, *p...), nil }
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		if v.Type().Size() == 8 {
			p := Pointer[int64](v)
			return func(dst []byte) ([]byte, error) { return strconv.AppendInt(dst, *p, 10), nil }
		}
		return func(dst []byte) ([]byte, error) { return strconv.AppendInt(dst, v.Int(), 10), nil }
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return func(dst []byte) ([]byte, error) { return strconv.AppendUint(dst, v.Uint(), 10), nil }
	case reflect.Float32, reflect.Float64:
		bits := v.Type().Bits()
		return func(dst []byte) ([]byte, error) { return appendFloat(dst, v.Float(), bits), nil }
	case reflect.Bool:
		p := Pointer[bool](v)
		return func(dst []byte) ([]byte, error) { return strconv.AppendBool(dst, *p), nil }
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			p := Pointer[[]byte](v)
			return func(dst []byte) ([]byte, error) { return append(dst, *p...), nil }
		}
	}
	return nil
}

// appendFloat writes the fewest digits that read back the same, with an exponent only at the extremes.
func appendFloat(dst []byte, f float64, bits int) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

// valueAppender writes anything but a struct.
func valueAppender(v reflect.Value) Appender {
	if scalar := scalarAppender(v); scalar != nil {
		return scalar
	}
	switch v.Kind() {
	case reflect.Pointer:
		write := indirect(v.Type().Elem(), '\t')
		return func(dst []byte) ([]byte, error) {
			if v.IsNil() {
				return dst, nil
			}
			return write(dst, v.Elem())
		}
	case reflect.Slice, reflect.Array:
		write := indirect(v.Type().Elem(), ' ')
		return func(dst []byte) (_ []byte, err error) {
			for i := 0; i < v.Len() && err == nil; i++ {
				if i > 0 {
					dst = append(dst, ',')
				}
				dst, err = write(dst, v.Index(i))
			}
			return dst, err
		}
	}
	return func(dst []byte) ([]byte, error) { return fmt.Append(dst, v.Interface()), nil }
}

// indirect writes values of a type that lie outside the record, by way of a variable of its
// own. It looks at the type only when it meets a value, as types can refer to themselves.
func indirect(t reflect.Type, separator byte) func([]byte, reflect.Value) ([]byte, error) {
	variable := reflect.New(t).Elem()
	columns := sync.OnceValue(func() []Appender { return Columns(variable, false) })
	return func(dst []byte, v reflect.Value) (_ []byte, err error) {
		variable.Set(v)
		for i, column := range columns() {
			if i > 0 {
				dst = append(dst, separator)
			}
			if dst, err = column(dst); err != nil {
				break
			}
		}
		return dst, err
	}
}
