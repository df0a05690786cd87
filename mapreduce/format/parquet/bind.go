package parquet

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	pq "github.com/parquet-go/parquet-go"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/millrace-project/millrace/internal/fields"
)

// A rowReader sets one variable from the next entries of the columns below it.
type rowReader func()

// A binder matches a record type with a file's schema. Reflection is needed for each row only
// within lists, maps and pointers to groups.
type binder struct {
	cursors []*cursor
	field   fields.Field // The one being bound.
}

func (b *binder) open(source *storage, group pq.RowGroup, metadata *meta.RowGroup) {
	b.close()
	chunks := group.ColumnChunks()
	for _, c := range b.cursors {
		chunk := &metadata.Columns[c.column.Index()].MetaData
		useOwnLZ4(c.column, chunk.Codec)
		c.pages = chunks[c.column.Index()].(*pq.FileColumnChunk).PagesFrom(newChunkReader(source, chunk))
	}
}

func (b *binder) close() {
	for _, c := range b.cursors {
		if c.release(); c.pages != nil {
			_ = c.pages.Close()
		}
	}
}

func mismatch(v reflect.Value, c *pq.Column) error {
	kind := "a group"
	if c.Leaf() {
		kind = c.Type().String()
	}
	if c.Repeated() {
		kind = "a list of " + kind
	}
	return fmt.Errorf("column %s is %s, which cannot be read into %s", strings.Join(c.Path(), "."), kind, v.Type())
}

func isList(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8
}

func (b *binder) bind(v reflect.Value, c *pq.Column) (rowReader, error) {
	if !c.Repeated() {
		return b.bindOne(v, c)
	} else if !isList(v) {
		return nil, mismatch(v, c)
	}
	return b.bindList(v, c, func(item reflect.Value) (rowReader, error) { return b.bindOne(item, c) })
}

// bindOne binds one occurrence of a column, whether or not it is repeated.
func (b *binder) bindOne(v reflect.Value, c *pq.Column) (rowReader, error) {
	if c.Leaf() {
		return b.bindLeaf(v, c)
	}
	children := c.Columns()
	wrapsRepeated := len(children) == 1 && children[0].Repeated()
	switch {
	case isList(v) && wrapsRepeated:
		// Older writers leave out the innermost of a list's three levels.
		repeated := children[0]
		if inner := repeated.Columns(); len(inner) == 1 && repeated.Name() != "array" && repeated.Name() != c.Name()+"_tuple" {
			return b.bindList(v, repeated, func(item reflect.Value) (rowReader, error) { return b.bind(item, inner[0]) })
		}
		return b.bind(v, repeated)
	case v.Kind() == reflect.Map && wrapsRepeated && len(children[0].Columns()) == 2:
		return b.bindMap(v, children[0])
	case v.Kind() == reflect.Struct, v.Kind() == reflect.Pointer && v.Type().Elem().Kind() == reflect.Struct:
		return b.bindGroup(v, c)
	}
	return nil, mismatch(v, c)
}

func (b *binder) bindFields(v reflect.Value, group *pq.Column, partitions map[string]string) (rowReader, error) {
	all, err := fields.Of(v, tagKey)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", mismatch(v, group), err)
	}
	var names []string
	for _, c := range group.Columns() {
		names = append(names, c.Name())
	}
	var readers []rowReader
	for _, f := range all {
		i, err := fields.Find(names, f.Name)
		found := i >= 0
		if found {
			b.field, readers = f, append(readers, nil)
			readers[len(readers)-1], err = b.bind(f.Value, group.Columns()[i])
		} else if err == nil {
			found, err = f.FromPath(partitions)
		}
		if err != nil {
			return nil, err
		} else if !found && !f.Optional {
			return nil, fmt.Errorf("there is no column for the field %s of %s among %s: tag it with its column's name, or as optional", f.Name, v.Type(), strings.Join(names, ", "))
		}
	}
	return func() {
		for _, read := range readers {
			read()
		}
	}, nil
}

// below calls bind, and returns the cursors that it adds.
func (b *binder) below(c *pq.Column, bind func() error) ([]*cursor, error) {
	before := len(b.cursors)
	if err := bind(); err != nil {
		return nil, err
	} else if len(b.cursors) == before {
		return nil, fmt.Errorf("no field reads any part of column %s", strings.Join(c.Path(), "."))
	}
	return b.cursors[before:len(b.cursors):len(b.cursors)], nil
}

var errNull = errors.New("there is a null: make the field a pointer, or tag it optional to get its zero value")

func (b *binder) bindGroup(v reflect.Value, c *pq.Column) (rowReader, error) {
	target, isPointer, optional := v, v.Kind() == reflect.Pointer, b.field.Optional
	if isPointer {
		target = reflect.New(v.Type().Elem()).Elem()
	}
	var read rowReader
	cursors, err := b.below(c, func() (err error) {
		read, err = b.bindFields(target, c, nil)
		return err
	})
	defined := byte(c.MaxDefinitionLevel())
	return func() {
		if cursors[0].definition() >= defined {
			if read(); isPointer {
				v.Set(reflect.New(target.Type()))
				v.Elem().Set(target)
			}
		} else if isPointer || optional {
			skip(cursors)
			v.SetZero()
		} else {
			(&cursor{column: c}).fail(errNull)
		}
	}, err
}

// eachOf returns a reader that calls add for each occurrence of a repeated column.
func eachOf(c *pq.Column, cursors []*cursor, add func()) rowReader {
	defined, level := byte(c.MaxDefinitionLevel()), byte(c.MaxRepetitionLevel())
	return func() {
		if cursors[0].definition() < defined {
			skip(cursors)
			return
		}
		for add(); cursors[0].continues(level); {
			add()
		}
	}
}

func (b *binder) bindList(v reflect.Value, repeated *pq.Column, bindItem func(reflect.Value) (rowReader, error)) (rowReader, error) {
	item := reflect.New(v.Type().Elem()).Elem()
	var read rowReader
	cursors, err := b.below(repeated, func() (err error) {
		read, err = bindItem(item)
		return err
	})
	// Items gather in one slice, so that each list is allocated once and at its size.
	items, n := reflect.New(v.Type()).Elem(), 0
	each := eachOf(repeated, cursors, func() {
		if read(); n == items.Len() {
			items.Grow(1)
			items.SetLen(items.Cap())
		}
		items.Index(n).Set(item)
		n++
	})
	return func() {
		n = 0
		v.SetZero()
		if each(); n > 0 {
			v.Grow(n)
			v.SetLen(n)
			reflect.Copy(v, items)
		}
	}, err
}

func (b *binder) bindMap(v reflect.Value, repeated *pq.Column) (rowReader, error) {
	key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	var readKey, readValue rowReader
	cursors, err := b.below(repeated, func() (err error) {
		if readKey, err = b.bind(key, repeated.Columns()[0]); err == nil {
			readValue, err = b.bind(value, repeated.Columns()[1])
		}
		return err
	})
	each := eachOf(repeated, cursors, func() {
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		readKey()
		readValue()
		v.SetMapIndex(key, value)
	})
	return func() {
		v.SetZero()
		each()
	}, err
}
