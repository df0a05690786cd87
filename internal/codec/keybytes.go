package codec

import (
	"bytes"
	"encoding/binary"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"time"
	"unsafe"
)

const (
	signBit = 1 << 63

	// Within a string, a zero byte is followed by one of these.
	endOfString = 0x01
	escapedZero = 0xFF

	// maxKeyDepth is beyond any sensible key, and so stands for a cycle.
	maxKeyDepth = 10_000
)

func appendKey(dst []byte, parts []keyPart, base unsafe.Pointer, depth int) []byte {
	for i := range parts {
		part := &parts[i]
		p := unsafe.Add(base, part.offset)
		switch part.kind {
		case partInt64:
			dst = binary.BigEndian.AppendUint64(dst, *(*uint64)(p)^signBit)
		case partRawString, partRawBytes: // A slice begins like a string.
			dst = append(dst, *(*string)(p)...)
		case partString, partBytes:
			dst = appendEscaped(dst, *(*string)(p))
		case partInt:
			dst = appendHigh(dst, loadHigh(p, part.size)^signBit, part.size)
		case partUint:
			dst = appendHigh(dst, loadHigh(p, part.size), part.size)
		case partFloat:
			dst = appendHigh(dst, orderFloat(loadHigh(p, part.size), part.size), part.size)
		case partByteArray:
			dst = append(dst, bytesAt(p, int(part.size))...)
		default:
			dst = appendCompound(dst, part, p, depth+1)
		}
	}
	return dst
}

func appendCompound(dst []byte, part *keyPart, p unsafe.Pointer, depth int) []byte {
	if depth > maxKeyDepth {
		fail("a key is cyclic, or nested more than %d deep", maxKeyDepth)
	}
	switch elem := part.elem; part.kind {
	case partDescending:
		start := len(dst)
		dst = appendKey(dst, elem.parts, p, depth)
		invert(dst[start:])
	case partArray:
		for i := range uintptr(part.count) {
			dst = appendKey(dst, elem.parts, unsafe.Add(p, i*elem.typ.Size()), depth)
		}
	case partSlice:
		h, size := (*sliceHeader)(p), int(elem.typ.Size())
		for i := range h.len {
			dst = appendKey(append(dst, 1), elem.parts, unsafe.Add(h.data, i*size), depth)
		}
		dst = append(dst, 0)
	case partPointer:
		if target := *(*unsafe.Pointer)(p); target != nil {
			return appendKey(append(dst, 1), elem.parts, target, depth)
		}
		dst = append(dst, 0)
	case partTime:
		t := *(*time.Time)(p)
		dst = binary.BigEndian.AppendUint64(dst, uint64(t.Unix())^signBit)
		dst = binary.BigEndian.AppendUint32(dst, uint32(t.Nanosecond()))
	default:
		addr := *(*netip.Addr)(p)
		var buffer [32]byte
		dst = appendEscaped(append(dst, byte(addr.BitLen())), alias(must(addr.AppendBinary(buffer[:0]))))
	}
	return dst
}

func appendEscaped(dst []byte, s string) []byte {
	for {
		zero := strings.IndexByte(s, 0)
		if zero < 0 {
			return append(append(dst, s...), 0, endOfString)
		}
		dst, s = append(append(dst, s[:zero]...), 0, escapedZero), s[zero+1:]
	}
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

// Numbers of every width are handled in the high bytes of a word, where the sign is one bit.

func loadHigh(p unsafe.Pointer, size uintptr) uint64 {
	switch size {
	case 8:
		return *(*uint64)(p)
	case 4:
		return uint64(*(*uint32)(p)) << 32
	case 2:
		return uint64(*(*uint16)(p)) << 48
	default:
		return uint64(*(*uint8)(p)) << 56
	}
}

func storeHigh(p unsafe.Pointer, word uint64, size uintptr) {
	switch size {
	case 8:
		*(*uint64)(p) = word
	case 4:
		*(*uint32)(p) = uint32(word >> 32)
	case 2:
		*(*uint16)(p) = uint16(word >> 48)
	default:
		*(*uint8)(p) = uint8(word >> 56)
	}
}

func appendHigh(dst []byte, word uint64, size uintptr) []byte {
	switch size {
	case 8:
		return binary.BigEndian.AppendUint64(dst, word)
	case 4:
		return binary.BigEndian.AppendUint32(dst, uint32(word>>32))
	case 2:
		return binary.BigEndian.AppendUint16(dst, uint16(word>>48))
	default:
		return append(dst, byte(word>>56))
	}
}

func (d *Decoder) high(size uintptr, flip uint64) uint64 {
	switch size {
	case 8:
		return binary.BigEndian.Uint64(d.take(8)) ^ flip
	case 4:
		return uint64(binary.BigEndian.Uint32(d.take(4)))<<32 ^ flip
	case 2:
		return uint64(binary.BigEndian.Uint16(d.take(2)))<<48 ^ flip
	default:
		return uint64(d.take(1)[0])<<56 ^ flip
	}
}

// orderFloat maps a float's bits to a word that orders as the number does.
func orderFloat(bits uint64, size uintptr) uint64 {
	infinity, nan := uint64(0x7FF0)<<48, uint64(0x7FF8)<<48
	if size == 4 {
		infinity, nan = 0x7F80<<48, 0x7FC0<<48
	}
	switch magnitude := bits &^ signBit; {
	case magnitude == 0:
		return signBit
	case magnitude > infinity:
		return nan | signBit
	case bits&signBit != 0:
		return ^bits
	default:
		return bits | signBit
	}
}

func unorderFloat(word uint64) uint64 {
	if word&signBit != 0 {
		return word &^ signBit
	}
	return ^word
}

// decodeKey fills the zero key at base. Within a descending part, flip is all ones.
func (d *Decoder) decodeKey(parts []keyPart, base unsafe.Pointer, flip uint64) {
	for i := range parts {
		part := &parts[i]
		p := unsafe.Add(base, part.offset)
		switch part.kind {
		case partInt64:
			*(*uint64)(p) = binary.BigEndian.Uint64(d.take(8)) ^ flip ^ signBit
		case partRawString:
			*(*string)(p) = alias(d.take(len(d.Data)))
		case partRawBytes:
			*(*[]byte)(p) = d.copyOf(alias(d.take(len(d.Data))))
		case partString:
			*(*string)(p) = d.unescape(byte(flip))
		case partBytes:
			*(*[]byte)(p) = d.copyOf(d.unescape(byte(flip)))
		case partInt:
			storeHigh(p, d.high(part.size, flip)^signBit, part.size)
		case partUint:
			storeHigh(p, d.high(part.size, flip), part.size)
		case partFloat:
			storeHigh(p, unorderFloat(d.high(part.size, flip)), part.size)
		case partByteArray:
			array := bytesAt(p, int(part.size))
			if copy(array, d.take(len(array))); flip != 0 {
				invert(array)
			}
		default:
			d.decodeCompound(part, p, flip)
		}
	}
}

func (d *Decoder) decodeCompound(part *keyPart, p unsafe.Pointer, flip uint64) {
	switch elem := part.elem; part.kind {
	case partDescending:
		d.decodeKey(elem.parts, p, flip^math.MaxUint64)
	case partArray:
		for i := range uintptr(part.count) {
			d.decodeKey(elem.parts, unsafe.Add(p, i*elem.typ.Size()), flip)
		}
	case partSlice:
		s := reflect.New(part.typ).Elem()
		for n := 0; d.take(1)[0] != byte(flip); n++ {
			s.Grow(1)
			s.SetLen(n + 1)
			d.decodeKey(elem.parts, s.Index(n).Addr().UnsafePointer(), flip)
		}
		*(*sliceHeader)(p) = sliceHeader{s.UnsafePointer(), s.Len(), s.Len()}
	case partPointer:
		if d.take(1)[0] != byte(flip) {
			target := reflect.New(elem.typ).UnsafePointer()
			d.decodeKey(elem.parts, target, flip)
			*(*unsafe.Pointer)(p) = target
		}
	case partTime:
		seconds := int64(d.high(8, flip) ^ signBit)
		*(*time.Time)(p) = time.Unix(seconds, int64(d.high(4, flip)>>32)).UTC()
	default:
		d.take(1)
		*(*netip.Addr)(p) = parseAddr([]byte(d.unescape(byte(flip))))
	}
}

// unescape consumes what appendEscaped wrote, each byte of it XORed with flip.
func (d *Decoder) unescape(flip byte) string {
	var text []byte
	for {
		zero := bytes.IndexByte(d.Data, flip)
		if zero < 0 {
			damaged()
		}
		piece := d.take(zero + 2)
		ended := piece[zero+1]^flip == endOfString
		switch {
		case !ended:
			text = append(text, piece[:zero+1]...)
			continue
		case text != nil:
			text = append(text, piece[:zero]...)
		case flip == 0:
			return alias(piece[:zero])
		default:
			text = d.copyOf(alias(piece[:zero]))
		}
		if flip != 0 {
			invert(text)
		}
		return alias(text)
	}
}
