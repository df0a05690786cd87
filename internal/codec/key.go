package codec

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// A Key encodes keys so that comparing the bytes compares the keys. It is safe for concurrent use.
type Key[K any] struct {
	// Append encodes k so that no key is a prefix of another, and so more bytes may follow.
	Append func(dst []byte, k K) []byte
	Decode func(d *Decoder) K
	// AppendLast is for a key that ends its byte string: a trailing string or []byte is left
	// as its raw bytes. DecodeLast consumes all of d.Data.
	AppendLast func(dst []byte, k K) []byte
	DecodeLast func(d *Decoder) K
	// Text says that K is a string or []byte, so that AppendLast gives just its bytes.
	Text bool
	// Exact says that a key decodes to just what was encoded. Times, for one, lose their zone.
	Exact bool
}

var keys sync.Map // reflect.Type → *Key[K]

// KeyFor returns the key encoding of K:
//
//	integers, bools  big-endian, of the type's width, the sign bit flipped
//	floats           in numeric order; -0 is 0, and all NaNs are one key, after +Inf
//	string, []byte   the bytes with 00 written as 00 FF, then 00 01
//	struct, array    the fields or elements in order
//	slice            01 before each element, then 00; nil is empty
//	pointer          00, or 01 and the value
//	time.Time        seconds and nanoseconds; it decodes in UTC
//	netip.Addr       in the order of Addr.Compare
//
// A type with the marker method Descending() has its bytes inverted. Maps, interfaces,
// functions and channels are refused.
func KeyFor[K any]() (*Key[K], error) {
	t := reflect.TypeFor[K]()
	if k, ok := keys.Load(t); ok {
		return k.(*Key[K]), nil
	}
	l, err := keyCompiler{}.compile(t, "")
	if err != nil {
		return nil, fmt.Errorf("type %v cannot be a key: %w", t, err)
	}
	k := generalKey[K](l.parts)
	k.Exact = !slices.ContainsFunc(l.parts, func(p keyPart) bool {
		return !slices.Contains([]partKind{partInt64, partInt, partUint, partString, partByteArray, partAddr}, p.kind)
	})
	if len(l.parts) == 1 && l.parts[0].size == t.Size() {
		specializeKey(k, l.parts[0].kind, t)
	}
	keys.Store(t, k)
	return k, nil
}

//go:noinline
func generalKey[K any](parts []keyPart) *Key[K] {
	last := withRawEnd(parts)
	return &Key[K]{
		Append: func(dst []byte, k K) []byte { return appendKey(dst, parts, unsafe.Pointer(&k), 0) },
		Decode: func(d *Decoder) (k K) {
			d.decodeKey(parts, unsafe.Pointer(&k), 0)
			return k
		},
		AppendLast: func(dst []byte, k K) []byte { return appendKey(dst, last, unsafe.Pointer(&k), 0) },
		DecodeLast: func(d *Decoder) (k K) {
			d.decodeKey(last, unsafe.Pointer(&k), 0)
			return k
		},
	}
}

// specializeKey replaces the interpreter for keys that are one string or one word.
//
//go:noinline
func specializeKey[K any](key *Key[K], kind partKind, t reflect.Type) {
	switch kind {
	case partBytes:
		key.Text = t.Kind() == reflect.Slice
	case partString:
		key.Text = t.Kind() == reflect.String
		key.AppendLast = func(dst []byte, k K) []byte { return append(dst, *(*string)(unsafe.Pointer(&k))...) }
		key.DecodeLast = func(d *Decoder) (k K) {
			*(*string)(unsafe.Pointer(&k)) = alias(d.take(len(d.Data)))
			return k
		}
	case partInt64:
		key.Append = func(dst []byte, k K) []byte {
			return binary.BigEndian.AppendUint64(dst, *(*uint64)(unsafe.Pointer(&k))^signBit)
		}
		key.Decode = func(d *Decoder) (k K) {
			*(*uint64)(unsafe.Pointer(&k)) = binary.BigEndian.Uint64(d.take(8)) ^ signBit
			return k
		}
		key.AppendLast, key.DecodeLast = key.Append, key.Decode
	}
}

// A keyLayout is a type compiled for keys.
type keyLayout struct {
	typ   reflect.Type
	parts []keyPart
}

type keyPart struct {
	kind         partKind
	offset, size uintptr
	count        int // an array's length
	elem         *keyLayout
	typ          reflect.Type
}

type partKind uint8

const (
	partInt64 partKind = iota
	partString
	partRawString
	partBytes
	partRawBytes
	partInt
	partUint
	partFloat
	partByteArray
	partArray
	partSlice
	partPointer
	partTime
	partAddr
	partDescending
)

var descendingType = reflect.TypeFor[interface{ Descending() }]()

func descending(t reflect.Type) bool { return t.PkgPath() != "" && declares(t, descendingType) }

func isByte(t reflect.Type) bool { return t.Kind() == reflect.Uint8 && !descending(t) }

// withRawEnd returns the parts for a key that nothing follows.
func withRawEnd(parts []keyPart) []keyPart {
	parts = append([]keyPart(nil), parts...)
	if n := len(parts) - 1; n >= 0 && parts[n].kind == partString {
		parts[n].kind = partRawString
	} else if n >= 0 && parts[n].kind == partBytes {
		parts[n].kind = partRawBytes
	}
	return parts
}

type keyCompiler map[reflect.Type]*keyLayout

func (c keyCompiler) compile(t reflect.Type, path string) (*keyLayout, error) {
	if l := c[t]; l != nil {
		return l, nil
	}
	l := &keyLayout{typ: t}
	c[t] = l
	return l, c.add(l, t, 0, path)
}

func (c keyCompiler) add(l *keyLayout, t reflect.Type, offset uintptr, path string) error {
	if !descending(t) {
		return c.addAscending(l, t, offset, path)
	}
	inner := &keyLayout{typ: t}
	l.parts = append(l.parts, keyPart{kind: partDescending, offset: offset, size: t.Size(), elem: inner})
	return c.addAscending(inner, t, 0, path)
}

func (c keyCompiler) addAscending(l *keyLayout, t reflect.Type, offset uintptr, path string) (err error) {
	p := keyPart{offset: offset, size: t.Size(), typ: t}
	switch kind := t.Kind(); {
	case t.Size() == 0:
		return nil
	case is(t, timeType):
		p.kind = partTime
	case is(t, addrType):
		p.kind = partAddr
	case reflect.Int <= kind && kind <= reflect.Int64 && p.size == 8:
		p.kind = partInt64
	case reflect.Int <= kind && kind <= reflect.Int64:
		p.kind = partInt
	case kind <= reflect.Uintptr:
		p.kind = partUint
	case kind <= reflect.Float64:
		p.kind = partFloat
	case kind <= reflect.Complex128:
		p.kind, p.size = partFloat, p.size/2
		l.parts = append(l.parts, p)
		p.offset += p.size
	case kind == reflect.String:
		p.kind = partString
	case t.PkgPath() == "math/big":
		return fmt.Errorf("%s, whose fields do not order as its value does; use its text or a fixed-size number", describe(path, t))
	case kind == reflect.Struct && !processBound[t.PkgPath()] && t != locationType.Elem():
		for f := range t.Fields() {
			if f.Name != "_" && err == nil {
				err = c.add(l, f.Type, offset+f.Offset, path+"."+f.Name)
			}
		}
		return err
	case kind == reflect.Array && isByte(t.Elem()):
		p.kind = partByteArray
	case kind == reflect.Array:
		p.kind, p.count = partArray, t.Len()
		p.elem, err = c.compile(t.Elem(), path+"[]")
	case kind == reflect.Slice && isByte(t.Elem()):
		p.kind = partBytes
	case kind == reflect.Slice:
		p.kind = partSlice
		p.elem, err = c.compile(t.Elem(), path+"[]")
	case kind == reflect.Pointer:
		p.kind = partPointer
		p.elem, err = c.compile(t.Elem(), path)
	default:
		return fmt.Errorf("%s, which has no order; build keys from numbers, strings, times, "+
			"and structs and slices of them", describe(path, t))
	}
	l.parts = append(l.parts, p)
	return err
}
