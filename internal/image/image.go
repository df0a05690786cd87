// Package image names the code, types and constants of the running program in a way that
// another process running the same program understands: by module and offset.
//
// A program is one executable, or a loader and the plugin it opened. Either may be mapped at
// a different address in each process.
package image

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// A Ref is an offset into a module, with the module's role in its lowest bit.
type Ref uint64

// A module is a file mapped into this process. The one that holds this package has role 0;
// if that is a plugin, its loader has role 1.
type module struct {
	path     string
	base     uintptr
	readOnly []span
}

type span struct{ start, end uintptr }

func (m *module) holds(address uintptr) bool {
	for _, s := range m.readOnly {
		if s.start <= address && address < s.end {
			return true
		}
	}
	return false
}

var modules = sync.OnceValues(findModules)

// anchor is an address in the module that holds this package.
func anchor() uintptr { return reflect.ValueOf((*module).holds).Pointer() }

// Err reports why the program's modules could not be found, if so.
func Err() error {
	_, err := modules()
	return err
}

// Locate names an address, if it lies in the program's read-only memory.
func Locate(address uintptr) (Ref, bool) {
	all, _ := modules()
	for role := range all {
		if m := &all[role]; m.holds(address) {
			return Ref(address-m.base)<<1 | Ref(role), true
		}
	}
	return 0, false
}

// Pointer returns what r names in this process.
func (r Ref) Pointer() (unsafe.Pointer, error) {
	all, err := modules()
	if err != nil {
		return nil, err
	}
	if role := int(r & 1); role < len(all) {
		if address := all[role].base + uintptr(r>>1); all[role].holds(address) {
			// The address is outside the Go heap, so the collector has no interest in it.
			return *(*unsafe.Pointer)(unsafe.Pointer(&address)), nil
		}
	}
	return nil, errors.New("address lies outside this program: was it made by another build?")
}

// LocateType names a type that the compiler made.
func LocateType(t reflect.Type) (Ref, error) {
	if ref, ok := Locate(reflect.ValueOf(t).Pointer()); ok {
		return ref, nil
	}
	if err := Err(); err != nil {
		return 0, err
	}
	return 0, fmt.Errorf("type %v was made or loaded at run time, so other processes do not have it", t)
}

// Type returns the type that [LocateType] named.
func (r Ref) Type() (reflect.Type, error) {
	p, err := r.Pointer()
	if err != nil {
		return nil, err
	}
	var value any
	*(*unsafe.Pointer)(unsafe.Pointer(&value)) = p // An interface's first word is its type.
	return reflect.TypeOf(value), nil
}
