package codec

import (
	"encoding/binary"
	"reflect"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// This file serves values that hold functions, as records never do. Each value is given by a
// pointer to it, and each function as the one word that a func variable holds.

// A FuncEncoder writes the functions within a value.
type FuncEncoder interface {
	AppendFunc(dst []byte, f unsafe.Pointer) ([]byte, error)
}

// A FuncDecoder reads them back.
type FuncDecoder interface {
	DecodeFunc(d *Decoder) (unsafe.Pointer, error)
}

// AppendValue encodes what pointer points to.
func AppendValue(dst []byte, pointer reflect.Value, funcs FuncEncoder) (_ []byte, err error) {
	defer catch(&err)
	w := walk{funcs: funcs}
	return w.append(dst, w.layoutOf(pointer.Type().Elem()), pointer.UnsafePointer()), nil
}

// DecodeValue reads a t that AppendValue wrote, and returns a pointer to it.
func DecodeValue(data []byte, t reflect.Type, funcs FuncDecoder) (pointer reflect.Value, err error) {
	defer catch(&err)
	d := Decoder{Data: data, funcs: funcs}
	pointer = d.decodeNew(must(layoutOf(t, true)))
	if len(d.Data) > 0 {
		damaged()
	}
	return pointer, nil
}

// Mutable reports whether a holder of a shallow copy of a t could change the original.
func Mutable(t reflect.Type) bool {
	l, err := layoutOf(t, true)
	if err != nil {
		return true
	}
	for _, s := range l.steps {
		switch s.kind {
		case stepWord, stepCopy, stepString, stepTime, stepLocation, stepAddr, stepFunc:
		default:
			return !l.immutable
		}
	}
	return false
}

// Fingerprint hashes what pointer points to, for comparison within this process only.
func Fingerprint(pointer reflect.Value) (_ uint64, err error) {
	defer catch(&err)
	w := walk{funcs: replacer{}, digest: true}
	return xxh3.Hash(w.append(nil, w.layoutOf(pointer.Type().Elem()), pointer.UnsafePointer())), nil
}

// ReplaceFuncs returns a pointer to a copy of what pointer points to, in which each function
// has been through replace. Parts that can hold no function are shared with the original.
func ReplaceFuncs(pointer reflect.Value, replace func(f unsafe.Pointer) (unsafe.Pointer, error)) (_ reflect.Value, err error) {
	defer catch(&err)
	w := walk{funcs: replacer{replace: replace}, wants: (*step).dynamic}
	return w.clone(w.layoutOf(pointer.Type().Elem()), pointer.Elem()), nil
}

// CopyLazy returns a pointer to a copy of what pointer points to, which has its own of each struct
// that holds a sync.Once, and shares the rest with the original. It reports whether there is one.
func CopyLazy(pointer reflect.Value) (_ reflect.Value, found bool, err error) {
	defer catch(&err)
	keep := func(f unsafe.Pointer) (unsafe.Pointer, error) { return f, nil }
	w := walk{funcs: replacer{replace: keep}, wants: (*step).lazy}
	pointer = w.clone(w.layoutOf(pointer.Type().Elem()), pointer.Elem())
	return pointer, w.sawOnce, nil
}

// A replacer is the FuncEncoder of a walk that stays in this process, where an address will do.
type replacer struct {
	replace func(f unsafe.Pointer) (unsafe.Pointer, error)
}

func (replacer) AppendFunc(dst []byte, f unsafe.Pointer) ([]byte, error) {
	return binary.LittleEndian.AppendUint64(dst, uint64(uintptr(f))), nil
}

// catch turns the package's panics into errors.
func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case *Error:
		*err = r.Err
	default:
		panic(r)
	}
}
