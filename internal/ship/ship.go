// Package ship sends values that hold functions from the driver to executors.
//
// Executors run the same program as the driver, so a function is sent as its address. That
// works only if it captures no variables; any other is refused, with its file and line.
// [Bind] is how a function gets data: its argument is encoded, and its closure is made where
// it runs.
//
// The driver's standard flags and time zone travel with every value. Other package-level
// variables do not.
package ship

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/plan"
)

// A parcel is what Encode sends.
type parcel struct {
	ambient ambient
	value   any
}

// Encode serializes v, which may hold functions and interface values at any depth. Pointers
// that are shared within v arrive as separate copies. Large arguments of Bind are returned
// as blobs, whose bytes must not be changed.
func Encode(v any) (code []byte, blobs []plan.Blob, err error) {
	var e encoder
	code, err = e.encode(reflect.ValueOf(&parcel{captureAmbient(), v}))
	return code, e.blobs, err
}

// Identify returns a text that is the same for two functions only if they do the same. It is
// also the same in every process, unless f cannot be shipped.
func Identify[F any](f F) string {
	var e encoder
	code, err := e.AppendFunc(nil, wordOf(f))
	if err != nil {
		return fmt.Sprintf("closure %p", wordOf(f))
	}
	return string(code)
}

// A function is encoded as one of these tags, and then its description.
const (
	tagNil     = iota
	tagStatic  // where the function value is
	tagGeneric // where its code is, and its dictionary
	tagBound   // the length of a recipe, and the recipe
)

// An encoder writes the functions that the codec meets.
type encoder struct {
	blobs []plan.Blob
	bound bool // has met a bound function
}

func (e *encoder) encode(pointer reflect.Value) ([]byte, error) {
	if err := SelfCheck(); err != nil {
		return nil, err
	}
	return codec.AppendValue(nil, pointer, e)
}

func (e *encoder) AppendFunc(dst []byte, f unsafe.Pointer) ([]byte, error) {
	if f == nil {
		return append(dst, tagNil), nil
	}
	b := bindingOf(f)
	if b == nil {
		return appendPlainFunc(dst, f)
	}
	e.bound = true
	for _, blob := range b.blobs {
		e.add(blob)
	}
	return append(binary.AppendUvarint(append(dst, tagBound), uint64(len(b.code))), b.code...), b.err
}

func (e *encoder) add(blob plan.Blob) {
	if !slices.ContainsFunc(e.blobs, func(b plan.Blob) bool { return b.ID == blob.ID }) {
		e.blobs = append(e.blobs, blob)
	}
}

// A decoder rebuilds the functions that the codec meets.
type decoder struct {
	cache *Cache
	blobs []plan.Blob
	uses  []use // of every argument met, at any depth
}

func (d *decoder) DecodeFunc(from *codec.Decoder) (unsafe.Pointer, error) {
	switch tag := from.Uvarint(); tag {
	case tagNil:
		return nil, nil
	case tagStatic, tagGeneric:
		return decodePlainFunc(from, tag)
	case tagBound:
		b, err := d.binding([]byte(from.String()))
		if err != nil {
			return nil, err
		}
		return b.newStub(), nil
	default:
		return nil, errors.New("shipped code is damaged")
	}
}
