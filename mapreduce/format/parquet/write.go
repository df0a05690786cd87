package parquet

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/fields"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

// Options adjust writing.
type Options struct {
	// Compression is snappy, which is the default, or zstd, gzip, lz4, brotli or none.
	Compression string
	// RowGroupSize is about how many bytes a row group has, and so a task holds. The default is 32 MiB.
	RowGroupSize int64
}

// Write is the format of Parquet files. Pointers are optional columns, and times are timestamps
// in microseconds. Tags can ask for other types and encodings, as parquet-go's SchemaOf describes.
func Write[T any](w io.Writer) mapreduce.Encoder[T] { return writeWith[T](Options{})(w) }

// WriteWith is [Write] with options.
func WriteWith[T any](o Options) mapreduce.Format[T] { return mapreduce.Bind(o, writeWith[T]) }

func writeWith[T any](o Options) mapreduce.Format[T] {
	return func(w io.Writer) mapreduce.Encoder[T] {
		e, err := newEncoder[T](w, o)
		if err != nil {
			return format.Failed[T](fmt.Errorf("cannot write Parquet: %w", err))
		}
		return e
	}
}

type encoder[T any] struct {
	writer     *pq.GenericWriter[T]
	codec      *codec.Codec[T]
	batch      []T
	batchBytes int
	groupSize  int64
	groupStart int64
}

func newEncoder[T any](w io.Writer, o Options) (e *encoder[T], err error) {
	packer := map[string]compress.Codec{
		"snappy": &pq.Snappy, "zstd": &pq.Zstd, "gzip": &pq.Gzip, "lz4": &pq.Lz4Raw, "brotli": &pq.Brotli, "none": &pq.Uncompressed,
	}[cmp.Or(strings.ToLower(o.Compression), "snappy")]
	if packer == nil {
		return nil, fmt.Errorf("unknown codec %q: use snappy, zstd, gzip, lz4, brotli or none", o.Compression)
	}
	e = &encoder[T]{groupSize: cmp.Or(o.RowGroupSize, 32<<20)}
	if e.codec, err = codec.For[T](); err != nil {
		return nil, err
	}
	if _, err := fields.Of(reflect.ValueOf(new(T)).Elem(), tagKey); err != nil {
		return nil, err
	}
	if err := fields.CheckVisible(reflect.TypeFor[T](), tagKey, func(t reflect.Type, tag string) bool {
		return t == reflect.TypeFor[time.Time]() || strings.Contains(tag, ",json")
	}); err != nil {
		return nil, err
	}
	// These are the page format and the encodings that every reader knows.
	tags := tagger{options: []pq.WriterOption{
		pq.Compression(packer), pq.DataPageVersion(1), pq.DefaultEncodingFor(pq.ByteArray, &pq.RLEDictionary), pq.DictionaryMaxBytes(1 << 20),
	}}
	if err := tags.addFields(nil, reflect.TypeFor[T]()); err != nil {
		return nil, err
	}
	defer func() {
		if cause := recover(); cause != nil { // It is how the library refuses a type or a tag.
			err = fmt.Errorf("%v", cause)
		}
	}()
	e.writer = pq.NewGenericWriter[T](w, tags.options...)
	return e, tags.checkTimes(e.writer.Schema())
}

func (e *encoder[T]) Encode(record T) error {
	if !e.codec.Immutable {
		record = e.codec.Clone(record)
	}
	e.batch, e.batchBytes = append(e.batch, record), e.batchBytes+e.codec.Heap(record)
	if len(e.batch) < 512 && e.batchBytes < 1<<20 {
		return nil
	}
	return e.flush()
}

func (e *encoder[T]) flush() error {
	_, err := e.writer.Write(e.batch)
	if e.batch, e.batchBytes = e.batch[:0], 0; err == nil && e.writer.Size()-e.groupStart >= e.groupSize {
		err = e.writer.Flush()
		e.groupStart = e.writer.Size()
	}
	return err
}

func (e *encoder[T]) Close() error {
	if err := e.flush(); err != nil {
		return err
	}
	return e.writer.Close()
}

func (*encoder[T]) Extension() string { return ".parquet" }
func (*encoder[T]) Compresses() bool  { return true }

// A tagger replaces two of the library's defaults that Spark and Hive cannot read: timestamps in
// nanoseconds, and slices without the LIST annotation. It also keeps zeros from becoming nulls.
type tagger struct {
	options     []pq.WriterOption
	within      []reflect.Type
	nanoseconds [][]string // The columns whose own tags ask for them.
}

func (g *tagger) addFields(path []string, t reflect.Type) error {
	if slices.Contains(g.within, t) {
		return fmt.Errorf("%s holds itself, which no schema can", t)
	}
	g.within = append(g.within, t)
	defer func() { g.within = g.within[:len(g.within)-1] }()
	for f := range t.Fields() {
		tag := f.Tag.Get(tagKey)
		if tag == "-" || !f.IsExported() && !f.Anonymous {
			continue
		}
		if f.Anonymous && f.Type == reflect.TypeFor[time.Time]() {
			return fmt.Errorf("%s embeds a time, which would get no column: give the field a name", t)
		} else if f.Anonymous && f.Type.Kind() == reflect.Struct {
			if err := g.addFields(path, f.Type); err != nil {
				return err
			}
			continue
		}
		name, options, _ := strings.Cut(tag, ",")
		if miswritten(options, pointee(f.Type)) {
			return fmt.Errorf("the field %s is tagged %s, which needs an integer field: days since 1970, or units since midnight", f.Name, options)
		}
		tags := fmt.Sprintf("%s:%q", tagKey, withDefaults(tag, f.Type))
		if inner := pointee(f.Type); inner.Kind() == reflect.Slice {
			tags += fmt.Sprintf(" parquet-element:%q", withDefaults(f.Tag.Get("parquet-element"), inner.Elem()))
		} else if inner.Kind() == reflect.Map {
			tags += fmt.Sprintf(" parquet-key:%q parquet-value:%q",
				withDefaults(f.Tag.Get("parquet-key"), inner.Key()), withDefaults(f.Tag.Get("parquet-value"), inner.Elem()))
		}
		// Of two tags with one key, the first counts. The library finds a field by its Go name, below its parents' columns.
		g.options = append(g.options, pq.StructTag(reflect.StructTag(tags+" ")+f.Tag, below(path, f.Name)...))
		column := below(path, cmp.Or(name, f.Name))
		if strings.Contains(string(f.Tag), "timestamp(nanosecond") {
			g.nanoseconds = append(g.nanoseconds, column)
		}
		if err := g.addWithin(column, f.Type, 0); err != nil {
			return err
		}
	}
	return nil
}

// addWithin finds the structs in t, which lies depth lists and maps deep in its field.
func (g *tagger) addWithin(path []string, t reflect.Type, depth int) error {
	switch t = pointee(t); {
	case t.Kind() == reflect.Slice:
		return g.addWithin(below(path, "list", "element"), t.Elem(), depth+1)
	case t.Kind() == reflect.Map:
		value := t.Elem()
		if depth > 0 && value.Kind() == reflect.Slice { // No tag reaches it, so it is a bare repeated column.
			value = value.Elem()
		}
		return cmp.Or(g.addWithin(below(path, "key_value", "key"), t.Key(), depth+1), g.addWithin(below(path, "key_value", "value"), value, depth+1))
	case t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]():
		return g.addFields(path, t)
	}
	return nil
}

func below(path []string, names ...string) []string { return slices.Concat(path, names) }

// checkTimes refuses a time that no tag reached. Nanoseconds overflow outside the years 1678 to 2261.
func (g *tagger) checkTimes(schema *pq.Schema) error {
	for _, path := range schema.Columns() {
		leaf, _ := schema.Lookup(path...)
		stamp, ok := logical[*meta.TimestampType](leaf.Node.Type())
		if ok && stamp.Unit.Value.Duration() == time.Nanosecond && !slices.ContainsFunc(g.nanoseconds, func(asked []string) bool {
			return slices.Equal(asked, path[:min(len(asked), len(path))])
		}) {
			return fmt.Errorf("the times in column %s lie too deep to be written in microseconds: put each in a struct, as in struct{ At time.Time }", strings.Join(path, "."))
		}
	}
	return nil
}

// miswritten reports the tags that the library accepts for a type, but does not convert its values for.
func miswritten(options string, t reflect.Type) bool {
	return t == reflect.TypeFor[time.Time]() && strings.Contains(options, "date") ||
		t == reflect.TypeFor[time.Duration]() && strings.Contains(options, "time") && !strings.Contains(options, "time(nanosecond")
}

func withDefaults(tag string, t reflect.Type) string {
	// To the reader, optional forgives a missing column. The library would write each zero as a null.
	if !slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface}, t.Kind()) {
		tag = strings.Replace(tag, ",optional", "", 1)
	}
	_, options, _ := strings.Cut(tag, ",")
	switch t = pointee(t); {
	case t == reflect.TypeFor[time.Time]() && !strings.Contains(options, "timestamp"):
		return tag + ",timestamp(microsecond)"
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8 && !strings.Contains(options, "list"):
		return tag + ",list"
	}
	return tag
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
