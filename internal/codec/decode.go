package codec

import (
	"encoding/binary"
	"net/netip"
	"reflect"
	"time"
	"unsafe"

	"github.com/millrace-project/millrace/internal/image"
)

// A Decoder reads values from Data. Its zero value is ready for use by one goroutine.
//
// Decoded strings point into Data, so its bytes must never change. Small slices are carved,
// without spare capacity, from slabs that the Decoder allocates and never reuses.
type Decoder struct {
	Data []byte

	funcs FuncDecoder
	plain slab   // for elements without pointers
	typed []slab // one for each type of element with pointers
}

// A slab is memory, of which the first used of size units have been given away.
type slab struct {
	base       unsafe.Pointer
	used, size int
	elem       reflect.Type
}

// slabBytes bounds what one small slice can keep alive.
const slabBytes = 32 << 10

// take consumes n bytes.
func (d *Decoder) take(n int) []byte {
	b := d.Data[:n:len(d.Data)]
	d.Data = d.Data[n:]
	return b
}

// Uvarint consumes what [binary.AppendUvarint] wrote.
func (d *Decoder) Uvarint() uint64 {
	if len(d.Data) > 0 && d.Data[0] < 0x80 {
		return uint64(d.take(1)[0])
	}
	n, width := binary.Uvarint(d.Data)
	if width <= 0 {
		damaged()
	}
	d.Data = d.Data[width:]
	return n
}

// String consumes a string.
func (d *Decoder) String() string {
	if data := d.Data; len(data) > 0 {
		if n := int(data[0]); n < 0x80 && n < len(data) {
			d.Data = data[1+n:]
			return alias(data[1 : 1+n])
		}
	}
	return alias(d.take(d.count(d.Uvarint(), true)))
}

// count checks a number of elements before memory is set aside for them.
func (d *Decoder) count(n uint64, takeSpace bool) int {
	if takeSpace && n > uint64(len(d.Data)) || int(n) < 0 {
		damaged()
	}
	return int(n)
}

func damaged() { fail("encoded record is cut short or damaged") }

// carve returns n bytes of any content, aligned for any type without pointers.
func (d *Decoder) carve(n int) unsafe.Pointer {
	s := &d.plain
	n = (n + 7) &^ 7
	if s.size-s.used < n {
		if n > slabBytes/4 {
			return uncleared(n)
		}
		s.used, s.size = 0, max(n, min(2*s.size, slabBytes))
		s.base = uncleared(s.size)
	}
	p := unsafe.Add(s.base, s.used)
	s.used += n
	return p
}

// newSlice returns n zero elements.
func (d *Decoder) newSlice(sliceType reflect.Type, elem *layout, n int) sliceHeader {
	switch {
	case n == 0 || elem.size == 0:
		return sliceHeader{unsafe.Pointer(&nothing), n, n}
	case elem.flat:
		p := d.carve(n * int(elem.size))
		clear(bytesAt(p, n*int(elem.size))) // Decoding leaves out padding and locks.
		return sliceHeader{p, n, n}
	}
	most := slabBytes / 4 / int(elem.size)
	if n > most/4 {
		return sliceHeader{reflect.MakeSlice(sliceType, n, n).UnsafePointer(), n, n}
	}
	s := d.slabOf(elem.typ)
	if s.size-s.used < n {
		s.used, s.size = 0, max(n, min(2*s.size, most))
		s.base = reflect.MakeSlice(sliceType, s.size, s.size).UnsafePointer()
	}
	p := elem.at(s.base, s.used)
	s.used += n
	return sliceHeader{p, n, n}
}

func (d *Decoder) slabOf(elem reflect.Type) *slab {
	for i := range d.typed {
		if d.typed[i].elem == elem {
			return &d.typed[i]
		}
	}
	d.typed = append(d.typed, slab{elem: elem})
	return &d.typed[len(d.typed)-1]
}

// decode fills the zero value at base.
func (d *Decoder) decode(l *layout, base unsafe.Pointer) {
	for i := range l.steps {
		s := &l.steps[i]
		p := unsafe.Add(base, s.offset)
		switch s.kind {
		case stepWord:
			*(*[8]byte)(p) = [8]byte(d.take(8))
		case stepString:
			*(*string)(p) = d.String()
		case stepCopy:
			copy(bytesAt(p, s.count), d.take(s.count))
		case stepDenseSlice:
			*(*sliceHeader)(p) = d.denseSlice(int(s.elem.size))
		default:
			d.decodeIndirect(s, p)
		}
	}
}

func (d *Decoder) denseSlice(elemSize int) sliceHeader {
	var length uint64
	if data := d.Data; len(data) > 0 && data[0] < 0x80 { // As Uvarint, which is too long to be inlined.
		length, d.Data = uint64(data[0]), data[1:]
	} else {
		length = d.Uvarint()
	}
	switch length {
	case 0:
		return sliceHeader{}
	case 1:
		return sliceHeader{data: unsafe.Pointer(&nothing)}
	}
	n := d.count(length-1, true)
	content := d.take(n * elemSize)
	p := d.carve(len(content))
	copy(bytesAt(p, len(content)), content)
	return sliceHeader{p, n, n}
}

func (d *Decoder) decodeIndirect(s *step, p unsafe.Pointer) {
	switch s.kind {
	case stepSlice:
		if length := d.Uvarint(); length > 0 {
			h := d.newSlice(s.typ, s.elem, d.count(length-1, len(s.elem.steps) > 0))
			for i := range h.len {
				d.decode(s.elem, s.elem.at(h.data, i))
			}
			*(*sliceHeader)(p) = h
		}
	case stepArray:
		for i := range s.count {
			d.decode(s.elem, s.elem.at(p, i))
		}
	case stepPointer:
		if d.take(1)[0] != 0 {
			*(*unsafe.Pointer)(p) = d.decodeNew(s.elem).UnsafePointer()
		}
	case stepMap:
		if length := d.Uvarint(); length > 0 {
			*(*unsafe.Pointer)(p) = d.decodeMap(s, d.count(length-1, length > 2)).UnsafePointer()
		}
	case stepInterface:
		if ref := d.Uvarint(); ref > 0 {
			l := must(layoutOf(must(image.Ref(ref-1).Type()), d.funcs != nil))
			store(s.typ, p, d.decodeNew(l).Elem())
		}
	case stepFunc:
		*(*unsafe.Pointer)(p) = must(d.funcs.DecodeFunc(d))
	case stepHook:
		store(s.typ, p, d.decodeHooked(s.typ))
	case stepTime:
		*(*time.Time)(p) = d.time()
	case stepLocation:
		*(**time.Location)(p) = d.location()
	default:
		*(*netip.Addr)(p) = parseAddr(d.take(d.count(d.Uvarint(), true)))
	}
}

func (d *Decoder) decodeNew(l *layout) reflect.Value {
	v := reflect.New(l.typ)
	d.decode(l, v.UnsafePointer())
	return v
}

func (d *Decoder) decodeMap(s *step, n int) reflect.Value {
	m := reflect.MakeMapWithSize(s.typ, n)
	key, elem := reflect.New(s.key.typ), reflect.New(s.elem.typ)
	k, e := key.Elem(), elem.Elem()
	for range n {
		k.SetZero()
		e.SetZero()
		d.decode(s.key, key.UnsafePointer())
		d.decode(s.elem, elem.UnsafePointer())
		m.SetMapIndex(k, e)
	}
	return m
}

func (d *Decoder) decodeHooked(t reflect.Type) reflect.Value {
	data := d.copyOf(d.String()) // ParseRecord may keep it.
	v := reflect.New(t)
	if err := v.Interface().(recordHook).ParseRecord(data); err != nil {
		fail("%v.ParseRecord: %w", t, err)
	}
	return v.Elem()
}

// copyOf returns the bytes of s, and nil if there are none.
func (d *Decoder) copyOf(s string) []byte {
	if s == "" {
		return nil
	}
	b := bytesAt(d.carve(len(s)), len(s))
	copy(b, s)
	return b
}

func parseAddr(data []byte) (addr netip.Addr) {
	if addr.UnmarshalBinary(data) != nil {
		damaged()
	}
	return addr
}
