package codec

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/internal/image"
)

func appendUvarint(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func appendString(dst []byte, s string) []byte { return append(appendUvarint(dst, len(s)), s...) }

// append encodes the value at base. The rarer steps are kept out of its loop.
func (w *walk) append(dst []byte, l *layout, base unsafe.Pointer) []byte {
	for i := range l.steps {
		s := &l.steps[i]
		p := unsafe.Add(base, s.offset)
		switch s.kind {
		case stepWord:
			dst = binary.LittleEndian.AppendUint64(dst, binary.LittleEndian.Uint64((*[8]byte)(p)[:]))
		case stepString:
			dst = appendString(dst, *(*string)(p))
		case stepCopy:
			dst = append(dst, bytesAt(p, s.count)...)
		default:
			dst = w.appendIndirect(dst, s, p)
		}
	}
	return dst
}

func (w *walk) appendIndirect(dst []byte, s *step, p unsafe.Pointer) []byte {
	switch s.kind {
	case stepDenseSlice:
		h := (*sliceHeader)(p)
		if h.data == nil {
			return append(dst, 0)
		}
		dst = appendUvarint(dst, h.len+1)
		content := bytesAt(h.data, h.len*int(s.elem.size))
		if w.digest && len(content) > 256 {
			return binary.LittleEndian.AppendUint64(dst, xxh3.Hash(content))
		}
		return append(dst, content...)
	case stepSlice:
		h := (*sliceHeader)(p)
		if h.data == nil {
			return append(dst, 0)
		}
		return w.appendEach(appendUvarint(dst, h.len+1), s, h.data, h.len)
	case stepPointer:
		target := *(*unsafe.Pointer)(p)
		if target == nil {
			return append(dst, 0)
		}
		return w.appendEach(append(dst, 1), s, target, 1)
	case stepArray:
		for i := range s.count {
			dst = w.append(dst, s.elem, s.elem.at(p, i))
		}
		return dst
	case stepMap:
		return w.appendMap(dst, s, load(s.typ, p))
	case stepInterface:
		return w.appendDynamic(dst, load(s.typ, p))
	case stepFunc:
		return must(w.funcs.AppendFunc(dst, *(*unsafe.Pointer)(p)))
	case stepHook:
		return appendHooked(dst, load(s.typ, p))
	case stepTime:
		return appendTime(dst, *(*time.Time)(p))
	case stepLocation:
		return appendLocation(dst, *(**time.Location)(p))
	default:
		var buffer [32]byte
		return appendString(dst, alias(must((*netip.Addr)(p).AppendBinary(buffer[:0]))))
	}
}

func (w *walk) appendEach(dst []byte, s *step, first unsafe.Pointer, n int) []byte {
	before := w.enter(s, first, n)
	for i := range n {
		dst = w.append(dst, s.elem, s.elem.at(first, i))
	}
	w.trail = before
	return dst
}

// entries calls visit with pointers to copies of each key and element of m.
func (w *walk) entries(s *step, m reflect.Value, visit func(key, elem reflect.Value)) {
	before := w.enter(s, m.UnsafePointer(), 0)
	key, elem := reflect.New(s.key.typ), reflect.New(s.elem.typ)
	k, e := key.Elem(), elem.Elem()
	for it := m.MapRange(); it.Next(); {
		k.SetIterKey(it)
		e.SetIterValue(it)
		visit(key, elem)
	}
	w.trail = before
}

func (w *walk) appendMap(dst []byte, s *step, m reflect.Value) []byte {
	if m.IsNil() {
		return append(dst, 0)
	}
	dst = appendUvarint(dst, m.Len()+1)
	start := len(dst)
	if w.digest {
		var sum uint64
		w.entries(s, m, func(key, elem reflect.Value) {
			dst = w.append(w.append(dst, s.key, key.UnsafePointer()), s.elem, elem.UnsafePointer())
			sum += xxh3.Hash(dst[start:])
			dst = dst[:start]
		})
		return binary.LittleEndian.AppendUint64(dst, sum)
	}
	spans := make([][2]int, 0, m.Len())
	w.entries(s, m, func(key, elem reflect.Value) {
		from := len(dst) - start
		dst = w.append(w.append(dst, s.key, key.UnsafePointer()), s.elem, elem.UnsafePointer())
		spans = append(spans, [2]int{from, len(dst) - start})
	})
	if len(spans) < 2 {
		return dst
	}
	unsorted := bytes.Clone(dst[start:])
	slices.SortFunc(spans, func(a, b [2]int) int { return bytes.Compare(unsorted[a[0]:a[1]], unsorted[b[0]:b[1]]) })
	dst = dst[:start]
	for _, span := range spans {
		dst = append(dst, unsorted[span[0]:span[1]]...)
	}
	return dst
}

// appendDynamic encodes the content of an interface.
func (w *walk) appendDynamic(dst []byte, v reflect.Value) []byte {
	if !v.IsValid() {
		return append(dst, 0)
	}
	v = carried(v)
	dst = binary.AppendUvarint(dst, uint64(must(image.LocateType(v.Type())))+1)
	return w.append(dst, w.layoutOf(v.Type()), box(v).UnsafePointer())
}

func appendHooked(dst []byte, v reflect.Value) []byte {
	start := len(dst)
	dst = box(v).Interface().(recordHook).AppendRecord(dst)
	if len(dst) < start {
		fail("%v.AppendRecord must append to its argument", v.Type())
	}
	var length [binary.MaxVarintLen64]byte
	return slices.Insert(dst, start, appendUvarint(length[:0], len(dst)-start)...)
}
