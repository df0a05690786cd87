package parquet

import (
	"reflect"
	"strings"
	"time"

	pq "github.com/parquet-go/parquet-go"

	"github.com/millrace-project/millrace/internal/fields"
)

func (b *binder) bindLeaf(v reflect.Value, column *pq.Column) (rowReader, error) {
	c := &cursor{column: column, optional: b.field.Optional, unscaled: strings.Contains(b.field.Options, "decimal(")}
	b.cursors = append(b.cursors, c)
	if read := leafReader(v, c); read != nil {
		return read, nil
	}
	return nil, mismatch(v, column)
}

// leafReader returns nil if the column cannot be read into v.
func leafReader(v reflect.Value, c *cursor) rowReader {
	t, from := v.Type(), c.column.Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case c.unscaled && t.Kind() == reflect.Int32:
		return leaf(v, c, stored[int32](from))
	case c.unscaled && t.Kind() == reflect.Int64:
		return leaf(v, c, stored[int64](from))
	case t == reflect.TypeFor[time.Time]():
		return leaf(v, c, times(from))
	case t == reflect.TypeFor[time.Duration]():
		return leaf(v, c, durations(from))
	}
	switch t.Kind() {
	case reflect.Bool:
		return leaf(v, c, bools(from))
	case reflect.Int:
		return leaf(v, c, integers[int](from))
	case reflect.Int8:
		return leaf(v, c, integers[int8](from))
	case reflect.Int16:
		return leaf(v, c, integers[int16](from))
	case reflect.Int32:
		return leaf(v, c, integers[int32](from))
	case reflect.Int64:
		return leaf(v, c, integers[int64](from))
	case reflect.Uint:
		return leaf(v, c, integers[uint](from))
	case reflect.Uint8:
		return leaf(v, c, integers[uint8](from))
	case reflect.Uint16:
		return leaf(v, c, integers[uint16](from))
	case reflect.Uint32:
		return leaf(v, c, integers[uint32](from))
	case reflect.Uint64:
		return leaf(v, c, integers[uint64](from))
	case reflect.Float32:
		return leaf(v, c, float32s(from))
	case reflect.Float64:
		return leaf(v, c, float64s(from))
	case reflect.String:
		return leaf(v, c, texts(from))
	case reflect.Slice, reflect.Array:
		if t.Elem().Kind() == reflect.Uint8 && (t.Kind() == reflect.Slice || from.Kind() == pq.FixedLenByteArray && from.Length() == t.Len()) {
			return bytesLeaf(v, t, c)
		}
	}
	return nil
}

// leaf returns a reader into v, which is a V or a pointer to one. Values are converted a page at
// a time, and a dictionary once.
func leaf[V any](v reflect.Value, c *cursor, convert converter[V]) rowReader {
	if convert == nil {
		return nil
	}
	var values, words []V
	var dictionary pq.Dictionary
	c.load = func(page pq.Page) (err error) {
		if page.Dictionary() == nil {
			values, err = convert(values[:0], page)
			return err
		}
		if page.Dictionary() != dictionary {
			dictionary = page.Dictionary()
			if words, err = convert(words[:0], dictionary.Page()); err != nil {
				return err
			}
		}
		data := page.Data()
		values = values[:0]
		for _, index := range data.Int32() {
			values = append(values, words[index])
		}
		return nil
	}
	defined := byte(c.column.MaxDefinitionLevel())
	if v.Kind() == reflect.Pointer {
		p := fields.Pointer[*V](v)
		var slab fields.Slab[V]
		return func() {
			if *p = nil; c.definition() == defined {
				*p = slab.New(values[c.value])
				c.value++
			}
			c.entry++
		}
	}
	p, mayBeNull := fields.Pointer[V](v), v.Kind() == reflect.String || c.optional
	return func() {
		if c.definition() == defined {
			*p = values[c.value]
			c.value++
		} else if mayBeNull {
			*p = *new(V)
		} else {
			c.fail(errNull)
		}
		c.entry++
	}
}

// bytesLeaf copies each value, since the user may change it. t is v's type without any pointer.
func bytesLeaf(v reflect.Value, t reflect.Type, c *cursor) rowReader {
	text := new(*string)
	read := leaf(reflect.ValueOf(text).Elem(), c, byteStrings(c.column.Type()))
	if read == nil {
		return nil
	}
	return func() {
		read()
		target := v
		switch {
		case *text == nil && v.Kind() == reflect.Array && !c.optional:
			c.fail(errNull)
		case *text == nil:
			v.SetZero()
			return
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(t))
			target = v.Elem()
		}
		if t.Kind() == reflect.Slice {
			target.SetBytes([]byte(**text))
		} else {
			copy(target.Bytes(), **text)
		}
	}
}
