// Package codec turns records and keys into bytes and back. A type is compiled once into a
// short list of steps over its memory, so that no record costs reflection or allocation.
//
// # Values
//
//	numbers, bools   their bytes, little-endian (int is 8 bytes)
//	struct, array    the fields or elements in order, without padding
//	string           uvarint length, bytes
//	slice, map       uvarint length+1 (0 is nil), elements; a map's entries are sorted as bytes
//	pointer          0, or 1 and the value; sharing is not kept and cycles are refused
//	interface        uvarint address of the type + 1 (0 is nil), the value
//	time.Time        seconds, nanoseconds, zone; the monotonic reading is dropped
//
// A type chooses its own value encoding by having both of these methods:
//
//	AppendRecord(dst []byte) []byte
//	ParseRecord(data []byte) error // on the pointer
//
// # Keys
//
// See [KeyFor].
//
// Faults found in mid-record, such as a cycle or damaged data, panic with an error value.
package codec

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// A Codec carries values of one type. It is safe for concurrent use.
type Codec[T any] struct {
	// Append encodes v. Equal values give equal bytes.
	Append func(dst []byte, v T) []byte
	// Decode consumes one value, which shares no mutable memory with anything.
	Decode func(d *Decoder) T
	// Clone copies v deeply, detaching strings from the buffers they point into.
	Clone func(v T) T
	// Heap estimates the bytes that v points to.
	Heap func(v T) int

	// Flat says that T holds no pointers at all, not even strings.
	Flat bool
	// Immutable says that nobody else can change a shallow copy of a T.
	Immutable bool
	// Size is the length of every encoding if that is fixed, and otherwise -1.
	Size int
	// Addresses says that T holds interfaces, whose encoding only this build of this program
	// can read. It must not be stored.
	Addresses bool
}

var codecs sync.Map // reflect.Type → *Codec[T]

// For returns the codec of T, or an error that names the field which cannot be carried.
func For[T any]() (*Codec[T], error) {
	t := reflect.TypeFor[T]()
	if c, ok := codecs.Load(t); ok {
		return c.(*Codec[T]), nil
	}
	l, err := layoutOf(t, false)
	if err != nil {
		return nil, err
	}
	c := general[T](l)
	specialize(c, l)
	codecs.Store(t, c)
	return c, nil
}

// general makes a codec that interprets l. The closures are compiled apart from their
// caller, because the compiler does not inline calls within an inlined copy of a closure.
//
//go:noinline
func general[T any](l *layout) *Codec[T] {
	return &Codec[T]{
		Append: func(dst []byte, v T) []byte {
			var w walk
			return w.append(dst, l, unsafe.Pointer(&v))
		},
		Decode: func(d *Decoder) (v T) {
			d.decode(l, unsafe.Pointer(&v))
			return v
		},
		Clone: func(v T) T {
			var w walk
			w.detach(l, unsafe.Pointer(&v))
			return v
		},
		Heap: func(v T) int {
			var w walk
			return w.heap(l, unsafe.Pointer(&v))
		},
		Flat:      l.flat,
		Immutable: l.immutable,
		Size:      l.fixedSize(),
		Addresses: l.dynamic,
	}
}

// specialize replaces the interpreter for the commonest shapes of record.
//
//go:noinline
func specialize[T any](c *Codec[T], l *layout) {
	if l.flat {
		c.Clone = func(v T) T { return v }
		c.Heap = func(T) int { return 0 }
	}
	switch {
	case len(l.steps) == 0:
		c.Append = func(dst []byte, _ T) []byte { return dst }
		c.Decode = func(*Decoder) (v T) { return v }
	case l.dense:
		c.Append = func(dst []byte, v T) []byte {
			n, size := len(dst), int(unsafe.Sizeof(v))
			dst = slices.Grow(dst, size)[:n+size]
			*(*T)(unsafe.Pointer(&dst[n])) = v
			return dst
		}
		c.Decode = func(d *Decoder) (v T) {
			return *(*T)(unsafe.Pointer(unsafe.SliceData(d.take(int(unsafe.Sizeof(v))))))
		}
	case l.typ.Kind() == reflect.Slice && l.steps[0].kind == stepDenseSlice:
		s, size := &l.steps[0], int(l.steps[0].elem.size)
		c.Decode = func(d *Decoder) (v T) {
			*(*sliceHeader)(unsafe.Pointer(&v)) = d.denseSlice(size)
			return v
		}
		c.Clone = func(v T) T {
			var w walk
			w.detachSlice(s, (*sliceHeader)(unsafe.Pointer(&v)))
			return v
		}
	case l.typ.Kind() == reflect.String && l.steps[0].kind == stepString:
		c.Append = func(dst []byte, v T) []byte { return appendString(dst, *(*string)(unsafe.Pointer(&v))) }
		c.Decode = func(d *Decoder) (v T) {
			*(*string)(unsafe.Pointer(&v)) = d.String()
			return v
		}
	}
}

// An Error is what the package panics with.
type Error struct{ Err error }

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

func fail(format string, args ...any) { panic(&Error{fmt.Errorf(format, args...)}) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(&Error{err})
	}
	return v
}
