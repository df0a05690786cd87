package seqfile

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/millrace-project/millrace/internal/fields"
	"github.com/millrace-project/millrace/internal/java"
)

// A Writable is a pointer to a key or value of a class that this package does not know.
type Writable interface {
	// JavaClass returns the full name of the class.
	JavaClass() string
	// AppendWritable appends what the class's write method would.
	AppendWritable(dst []byte) []byte
	// ParseWritable sets a zero value from such bytes. It may keep them.
	ParseWritable(data []byte) error
}

type (
	// A VInt is written as a VIntWritable.
	VInt int32
	// A VLong is written as a VLongWritable.
	VLong int64
)

const ioPackage = "org.apache.hadoop.io."

// A class is one of the Writables that are built in.
type class struct {
	name string
	kind reflect.Kind // Of its values: String, Int, Float64, Bool, or Struct for none.
	size int          // In bytes. For a string, that of its length. 0 is a variable-length integer.
}

var classes = []class{
	{"Text", reflect.String, 0}, {"BytesWritable", reflect.String, 4},
	{"ByteWritable", reflect.Int, 1}, {"ShortWritable", reflect.Int, 2}, {"IntWritable", reflect.Int, 4}, {"LongWritable", reflect.Int, 8},
	{"VIntWritable", reflect.Int, 0}, {"VLongWritable", reflect.Int, 0},
	{"FloatWritable", reflect.Float64, 4}, {"DoubleWritable", reflect.Float64, 8},
	{"BooleanWritable", reflect.Bool, 1}, {"NullWritable", reflect.Struct, 0},
}

func classNamed(name string) (class, bool) {
	i := slices.IndexFunc(classes, func(c class) bool { return ioPackage+c.name == name })
	return classes[max(i, 0)], i >= 0
}

// classFor returns the class that a Go type is written as.
func classFor(t reflect.Type) (class, error) {
	name := map[reflect.Kind]string{
		reflect.String: "Text", reflect.Int8: "ByteWritable", reflect.Int16: "ShortWritable", reflect.Int32: "IntWritable",
		reflect.Int64: "LongWritable", reflect.Int: "LongWritable", reflect.Float32: "FloatWritable", reflect.Float64: "DoubleWritable",
		reflect.Bool: "BooleanWritable",
	}[t.Kind()]
	switch {
	case t == reflect.TypeFor[VInt]():
		name = "VIntWritable"
	case t == reflect.TypeFor[VLong]():
		name = "VLongWritable"
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		name = "BytesWritable"
	case t.Kind() == reflect.Struct && t.NumField() == 0:
		name = "NullWritable"
	}
	c, ok := classNamed(ioPackage + name)
	if !ok {
		return c, fmt.Errorf("no Writable matches %s: use a string, []byte, signed number or bool, or implement seqfile.Writable", t)
	}
	return c, nil
}

var errLength = errors.New("its length does not match its class")

// cutInt reads the number that starts a value: all of it, or the length of a string.
func (c class) cutInt(data string) (n int64, rest string, ok bool) {
	if c.size == 0 {
		return cutVInt(data)
	} else if len(data) < c.size {
		return 0, "", false
	}
	return bigEndian(data[:c.size]), data[c.size:], true
}

func (c class) appendInt(dst []byte, n int64) []byte {
	if c.size == 0 {
		return appendVInt(dst, n)
	}
	return appendBigEndian(dst, n, c.size)
}

func (c class) float(bits int64) float64 {
	if c.size == 4 {
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(uint64(bits))
}

// A parser sets one variable from a Writable's bytes.
type parser func(data string) error

// newParser returns a parser of the named class into v.
func newParser(v reflect.Value, className string) (parser, error) {
	if custom, ok := v.Addr().Interface().(Writable); ok {
		if custom.JavaClass() != className {
			return nil, fmt.Errorf("%s stands for %s, but the file holds %s", v.Type(), custom.JavaClass(), className)
		}
		return func(data string) error { v.SetZero(); return custom.ParseWritable([]byte(data)) }, nil
	}
	want, err := classFor(v.Type())
	if err != nil || want.kind == reflect.Struct {
		return func(string) error { return nil }, err
	}
	c, known := classNamed(className)
	if !known || c.kind != want.kind || c.kind == reflect.Float64 && c.size > want.size {
		return nil, fmt.Errorf("the file holds %s, which cannot be read into %s", className, v.Type())
	}
	if v.Kind() == reflect.String {
		p := fields.Pointer[string](v)
		return func(data string) error {
			n, rest, ok := c.cutInt(data)
			if *p = rest; !ok || n != int64(len(rest)) {
				return errLength
			}
			return nil
		}, nil
	}
	return func(data string) error {
		n, rest, ok := c.cutInt(data)
		switch {
		case ok && c.kind == reflect.String && n == int64(len(rest)):
			v.SetBytes([]byte(rest))
		case !ok || rest != "" || c.kind == reflect.String:
			return errLength
		case c.kind == reflect.Bool:
			v.SetBool(n != 0)
		case c.kind == reflect.Float64:
			v.SetFloat(c.float(n))
		case v.OverflowInt(n):
			return fmt.Errorf("%d does not fit in %s", n, v.Type())
		default:
			v.SetInt(n)
		}
		return nil
	}, nil
}

// newTextParser returns a parser into the string v, which gets what the class's toString gives.
func newTextParser(v reflect.Value, className string) (parser, error) {
	c, known := classNamed(className)
	switch {
	case !known:
		return nil, fmt.Errorf("the file holds %s, which only its own Java code can show as text", className)
	case c.name == "Text":
		return newParser(v, className)
	case c.kind == reflect.Struct:
		return func(string) error { v.SetString("(null)"); return nil }, nil
	}
	return func(data string) error {
		n, rest, ok := c.cutInt(data)
		switch {
		case ok && c.kind == reflect.String && n == int64(len(rest)):
			v.SetString(fmt.Sprintf("% x", rest))
		case !ok || rest != "" || c.kind == reflect.String:
			return errLength
		case c.kind == reflect.Bool:
			v.SetString(strconv.FormatBool(n != 0))
		case c.kind == reflect.Float64:
			v.SetString(java.FormatFloat(c.float(n), 8*c.size))
		default:
			v.SetString(strconv.FormatInt(n, 10))
		}
		return nil
	}, nil
}

// newAppender returns the class of the variable v, and a function that appends its value.
func newAppender(v reflect.Value) (className string, _ func([]byte) []byte, _ error) {
	if custom, ok := v.Addr().Interface().(Writable); ok {
		return custom.JavaClass(), custom.AppendWritable, nil
	}
	c, err := classFor(v.Type())
	kind := v.Kind()
	return ioPackage + c.name, func(dst []byte) []byte {
		switch kind {
		case reflect.String:
			return appendText(dst, v.String())
		case reflect.Slice:
			return append(c.appendInt(dst, int64(v.Len())), v.Bytes()...)
		case reflect.Struct:
			return dst
		case reflect.Bool:
			return appendBool(dst, v.Bool())
		case reflect.Float32:
			return c.appendInt(dst, int64(math.Float32bits(float32(v.Float()))))
		case reflect.Float64:
			return c.appendInt(dst, int64(math.Float64bits(v.Float())))
		}
		return c.appendInt(dst, v.Int())
	}, err
}
