package ship

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/image"
)

// This file holds all that the project knows about how Go lays out functions.
//
// A func variable points to a closure: a code address, then the captured variables. With
// nothing captured, the closure is in read-only memory. In generic code it is on the heap
// even then, because it captures the address of a read-only dictionary of type arguments.

type genericClosure struct {
	code       uintptr
	dictionary uintptr
}

// wordOf returns the pointer that f, which must be of a func type, holds.
func wordOf[F any](f F) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&f)) }

// funcAt is the inverse of wordOf.
func funcAt[F any](closure unsafe.Pointer) F { return *(*F)(unsafe.Pointer(&closure)) }

func codeOf(closure unsafe.Pointer) uintptr { return *(*uintptr)(closure) }

// findObject returns the start of the heap object that holds p, and its index in its span.
// The runtime has promised to keep it (go.dev/issue/67401).
//
//go:linkname findObject runtime.findObject
func findObject(p, refBase, refOffset uintptr) (base uintptr, span unsafe.Pointer, index uintptr)

// isTwoWords reports whether p is a heap object of just the size of a genericClosure.
func isTwoWords(p unsafe.Pointer) bool {
	const size = unsafe.Sizeof(genericClosure{})
	base, _, index := findObject(uintptr(p), 0, 0)
	if base != uintptr(p) {
		return false
	}
	// Measure to a neighbour. To look beyond a span's last object is a fatal error.
	if index == 0 {
		next, _, _ := findObject(base+size, 0, 0)
		return next == base+size && isStart(base, base+size-1)
	}
	return isStart(base-size, base-1)
}

func isStart(start, inside uintptr) bool {
	base, _, _ := findObject(inside, 0, 0)
	return base == start
}

func appendPlainFunc(dst []byte, f unsafe.Pointer) ([]byte, error) {
	if ref, ok := image.Locate(uintptr(f)); ok {
		return binary.AppendUvarint(append(dst, tagStatic), uint64(ref)), nil
	}
	fn := runtime.FuncForPC(codeOf(f))
	// A captured number can look like an address, so the name must say that there is a dictionary.
	if name := fn.Name(); strings.Contains(name, "[...]") && !strings.HasSuffix(name, "-fm") && isTwoWords(f) {
		code, known := image.Locate(codeOf(f))
		if dictionary, ok := image.Locate((*genericClosure)(f).dictionary); ok && known {
			return binary.AppendUvarint(binary.AppendUvarint(append(dst, tagGeneric), uint64(code)), uint64(dictionary)), nil
		}
	}
	return nil, refusal(fn)
}

func decodePlainFunc(d *codec.Decoder, tag uint64) (unsafe.Pointer, error) {
	first, err := image.Ref(d.Uvarint()).Pointer()
	if err != nil || tag == tagStatic {
		return first, err
	}
	dictionary, err := image.Ref(d.Uvarint()).Pointer()
	return unsafe.Pointer(&genericClosure{uintptr(first), uintptr(dictionary)}), err
}

const bindExample = `
	func above(limit int) func(int) bool { return func(n int) bool { return n > limit } }
	... mapreduce.Bind(limit, above) ...`

// refusal explains why a closure over fn cannot be sent.
func refusal(fn *runtime.Func) error {
	name := fn.Name()
	if _, known := image.Locate(fn.Entry()); !known {
		return fmt.Errorf("function %s belongs to a plugin that the job opened itself, which executors do not have", name)
	}
	if strings.HasPrefix(name, "reflect.") {
		return errors.New("a function made by package reflect cannot be sent to executors; make it inside mapreduce.Bind")
	}
	if method, ok := strings.CutSuffix(name, "-fm"); ok {
		return fmt.Errorf("method value %s captures its receiver, which executors do not have. "+
			"Pass the receiver with mapreduce.Bind:\n\tmapreduce.Bind(r, func(r Receiver) func(...) { return r.Method })", method)
	}
	file, line := fn.FileLine(fn.Entry())
	return fmt.Errorf("%s:%d: function %s captures variables, which executors do not have. "+
		"Pass their values with mapreduce.Bind, in a struct if there are several:%s", file, line, name, bindExample)
}

// SelfCheck confirms that this build lays out functions as the package expects.
func SelfCheck() error { return selfCheck() }

var selfCheck = sync.OnceValue(func() error {
	if err := image.Err(); err != nil {
		return err
	}
	accepted := func(f func() any) bool {
		probe = f // Forces it to the heap, as encoding does.
		_, err := appendPlainFunc(nil, wordOf(f))
		return err == nil
	}
	static := func() any { return nil }
	if !accepted(static) || !accepted(genericProbe[int]()) || accepted(capturingProbe[int](static)) {
		return fmt.Errorf("this build (%s, %s/%s) lays out functions in a way that Millrace does not know, so it cannot run jobs; "+
			"build with Go 1.27, without -asan or -linkshared", runtime.Version(), runtime.GOOS, runtime.GOARCH)
	}
	return nil
})

var probe func() any //nolint:unused // Written for its effect on escape analysis.

//go:noinline
func genericProbe[T any]() func() any { return func() any { return new(T) } }

//go:noinline
func capturingProbe[T any](f func() any) func() any { return func() any { return []any{new(T), f} } }
