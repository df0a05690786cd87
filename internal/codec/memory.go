package codec

import (
	"reflect"
	"strings"
	"unsafe"
)

// sliceHeader is the memory of any slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// nothing is what empty slices that are not nil point to.
var nothing uint64

func bytesAt(p unsafe.Pointer, n int) []byte { return unsafe.Slice((*byte)(p), n) }

// uncleared allocates n bytes, a positive multiple of 8, for a caller that overwrites them. A Builder is the
// one way to spare the clearing, which costs a loop over a cached dataset up to a tenth of its time.
func uncleared(n int) unsafe.Pointer {
	var b strings.Builder
	b.Grow(n)
	b.WriteByte(0) // An empty string need not point to it.
	return unsafe.Pointer(unsafe.StringData(b.String()))
}

// alias views b, which must never change, as a string.
func alias(b []byte) string {
	if len(b) == 0 {
		return "" // Not a pointer that keeps b's buffer alive.
	}
	return unsafe.String(&b[0], len(b))
}

// hide conceals p from escape analysis, which would otherwise move every record to the heap
// because some types need reflection. The result must not be stored in the heap. The stack
// cannot move while p is an integer, since the function is neither inlined nor split.
//
//go:noinline
//go:nosplit
func hide(p unsafe.Pointer) unsafe.Pointer { return unsafe.Add(nil, uintptr(p)) }

// load returns a copy of the t at p, or of its content if t is an interface.
func load(t reflect.Type, p unsafe.Pointer) reflect.Value {
	return reflect.ValueOf(reflect.NewAt(t, hide(p)).Elem().Interface())
}

// store assigns v to the t at p.
func store(t reflect.Type, p unsafe.Pointer, v reflect.Value) {
	reflect.NewAt(t, hide(p)).Elem().Set(v)
}

// box returns a pointer to a new copy of v.
func box(v reflect.Value) reflect.Value {
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	return p
}

// A walk is the state of one pass over a value.
type walk struct {
	funcs  FuncEncoder // nil in records
	digest bool        // the bytes are only to be hashed, so take short cuts

	wants   func(*step) bool // the steps that a copy follows, unless it follows all
	sawOnce bool

	// Cycles are found by Brent's method: the path from the root leaves a mark at each depth
	// that is a power of two, and must not come to its latest mark again.
	trail
}

type trail struct {
	depth int
	mark  unsafe.Pointer
	size  int
	step  *step
}

// maxDepth keeps a long linked list from overflowing the stack, which nothing could recover.
const maxDepth = 1 << 19

// enter notes that s leads to size values at p. The caller restores the trail it returns.
func (w *walk) enter(s *step, p unsafe.Pointer, size int) trail {
	before := w.trail
	if w.mark == p && w.step == s && w.size == size {
		fail("a %v leads back to itself; cyclic values cannot be encoded", s.typ)
	}
	if w.depth++; w.depth&(w.depth-1) == 0 {
		if w.depth > maxDepth {
			fail("a %v is nested more than %d deep; use a slice instead", s.typ, maxDepth)
		}
		w.mark, w.step, w.size = p, s, size
	}
	return before
}

func (w *walk) layoutOf(t reflect.Type) *layout { return must(layoutOf(t, w.funcs != nil)) }
