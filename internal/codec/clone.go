package codec

import (
	"reflect"
	"strings"
	"unsafe"
)

// detach replaces whatever the value at base points to by a copy, or as much of it as the walk
// wants. If the walk has funcs, it replaces functions too.
func (w *walk) detach(l *layout, base unsafe.Pointer) {
	if l.once && w.wants != nil { // What it fills in could be anywhere within it.
		wants := w.wants
		w.wants, w.sawOnce = nil, true
		w.detach(l, base)
		w.wants = wants
		return
	}
	for i := range l.steps {
		s := &l.steps[i]
		if w.wants != nil && !w.wants(s) {
			continue
		}
		p := unsafe.Add(base, s.offset)
		switch s.kind {
		case stepString:
			*(*string)(p) = strings.Clone(*(*string)(p))
		case stepDenseSlice, stepSlice:
			w.detachSlice(s, (*sliceHeader)(p))
		case stepArray:
			for i := range s.count {
				w.detach(s.elem, s.elem.at(p, i))
			}
		case stepPointer:
			if target := *(*unsafe.Pointer)(p); target != nil {
				before := w.enter(s, target, 1)
				*(*unsafe.Pointer)(p) = w.clone(s.elem, reflect.NewAt(s.elem.typ, target).Elem()).UnsafePointer()
				w.trail = before
			}
		case stepMap:
			if m := load(s.typ, p); !m.IsNil() {
				*(*unsafe.Pointer)(p) = w.cloneMap(s, m).UnsafePointer()
			}
		case stepInterface:
			if v := load(s.typ, p); v.IsValid() && (w.funcs != nil || !isError(v)) {
				store(s.typ, p, w.clone(w.layoutOf(v.Type()), v).Elem())
			}
		case stepFunc:
			*(*unsafe.Pointer)(p) = must(w.funcs.(replacer).replace(*(*unsafe.Pointer)(p)))
		case stepHook:
			if s.typ.Implements(sharedType) {
				continue
			}
			d := Decoder{Data: appendHooked(nil, load(s.typ, p))}
			store(s.typ, p, d.decodeHooked(s.typ))
		default: // Nothing that can change.
		}
	}
}

// A shared value has hooks and never changes, so it is neither copied nor encoded to be measured.
type shared interface{ SharedSize() int }

var sharedType = reflect.TypeFor[shared]()

// clone returns a pointer to a detached copy of v.
func (w *walk) clone(l *layout, v reflect.Value) reflect.Value {
	p := box(v)
	w.detach(l, p.UnsafePointer())
	return p
}

func (w *walk) detachSlice(s *step, h *sliceHeader) {
	old, size := *h, h.len*int(s.elem.size)
	switch {
	case old.data == nil:
	case size == 0:
		*h = sliceHeader{unsafe.Pointer(&nothing), old.len, old.len}
	case s.elem.flat:
		// The allocator aligns a block as far as its size is a multiple, which suits the element.
		from := bytesAt(old.data, size)
		to := make([]byte, len(from))
		copy(to, from)
		*h = sliceHeader{unsafe.Pointer(&to[0]), old.len, old.len}
		w.sawOnce = w.sawOnce || s.elem.once
	default:
		fresh := reflect.MakeSlice(s.typ, old.len, old.len)
		reflect.Copy(fresh, load(s.typ, unsafe.Pointer(h)))
		*h = sliceHeader{fresh.UnsafePointer(), old.len, old.len}
		before := w.enter(s, old.data, old.len)
		for i := range old.len {
			w.detach(s.elem, s.elem.at(h.data, i))
		}
		w.trail = before
	}
}

func (w *walk) cloneMap(s *step, m reflect.Value) reflect.Value {
	fresh := reflect.MakeMapWithSize(s.typ, m.Len())
	w.entries(s, m, func(key, elem reflect.Value) {
		w.detach(s.key, key.UnsafePointer())
		w.detach(s.elem, elem.UnsafePointer())
		fresh.SetMapIndex(key.Elem(), elem.Elem())
	})
	return fresh
}

// mapOverhead is roughly a map's header and its first group's control bytes.
const mapOverhead = 64

// heap estimates the bytes that the value at base points to.
func (w *walk) heap(l *layout, base unsafe.Pointer) (n int) {
	for i := range l.steps {
		s := &l.steps[i]
		p := unsafe.Add(base, s.offset)
		switch s.kind {
		case stepString:
			n += len(*(*string)(p))
		case stepDenseSlice, stepSlice:
			h := (*sliceHeader)(p)
			room := min(h.cap, 2*h.len) // More is a view of someone else's buffer.
			n += room*int(s.elem.size) + w.heapOfEach(s, h.data, h.len)
		case stepArray:
			for i := range s.count {
				n += w.heap(s.elem, s.elem.at(p, i))
			}
		case stepPointer:
			if target := *(*unsafe.Pointer)(p); target != nil {
				n += int(s.elem.size) + w.heapOfEach(s, target, 1)
			}
		case stepMap:
			n += w.heapOfMap(s, load(s.typ, p))
		case stepInterface:
			if v := load(s.typ, p); v.IsValid() {
				n += int(v.Type().Size()) + w.heap(w.layoutOf(v.Type()), box(v).UnsafePointer())
			}
		case stepHook:
			if v := load(s.typ, p); s.typ.Implements(sharedType) {
				n += v.Interface().(shared).SharedSize()
			} else {
				n += len(appendHooked(nil, v))
			}
		default: // Nothing of its own.
		}
	}
	return n
}

func (w *walk) heapOfEach(s *step, first unsafe.Pointer, count int) (n int) {
	if s.elem.flat || count == 0 {
		return 0
	}
	before := w.enter(s, first, count)
	for i := range count {
		n += w.heap(s.elem, s.elem.at(first, i))
	}
	w.trail = before
	return n
}

func (w *walk) heapOfMap(s *step, m reflect.Value) int {
	if m.IsNil() {
		return 0
	}
	slots := max(8, m.Len()*3/2)
	n := mapOverhead + slots*int(s.key.size+s.elem.size+1)
	if !s.key.flat || !s.elem.flat {
		w.entries(s, m, func(key, elem reflect.Value) {
			n += w.heap(s.key, key.UnsafePointer()) + w.heap(s.elem, elem.UnsafePointer())
		})
	}
	return n
}
