package table

import (
	"encoding/binary"
	"unsafe"
)

// The small functions of this package have type parameters so that they are inlined. Tables are
// compiled in the user's package, which sees the bodies of generic functions from a package
// that it does not import, but not those of plain ones.

// inlineMax is the longest key that fits in a slot, beside a byte for its length.
const inlineMax = 15

// masks[n] keeps the first n of 16 little-endian bytes.
var masks = func() (m [inlineMax + 1][2]uint64) {
	for n := range m {
		m[n] = [2]uint64{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return m
}()

// pack returns the first n bytes of words, at most inlineMax, with n; the second result is never zero.
//
//go:norace
func pack[N ~int](words *[2]uint64, n N) (a, b uint64) {
	mask := &masks[n&inlineMax]
	return words[0] & mask[0], words[1]&mask[1] | uint64(n+1)<<56
}

// unpack is the inverse of pack. It overwrites 16 bytes of room, and returns the first few.
func unpack[B ~[]byte](room B, a, b uint64) B {
	binary.LittleEndian.PutUint64(room, a)
	binary.LittleEndian.PutUint64(room[8:], b)
	n := b>>56 - 1
	return room[:n:n]
}

// readable returns 16 bytes that start with a short key.
//
// Lengths vary at random, so branching on them costs more than the rest of a lookup. Reading
// past the key cannot fault while it stays within one page, and pack masks those bytes away.
//
//go:nocheckptr
func readable[S ~string](key S) *[2]uint64 {
	const page = 4096
	p := unsafe.Pointer(unsafe.StringData(string(key)))
	if len(key) == 0 || uintptr(p)%page > page-16 {
		p = unsafe.Pointer(new([2]uint64))
		copy(unsafe.Slice((*byte)(p), 16), key)
	}
	return (*[2]uint64)(p)
}

// View returns b as a string without copying it, for a lookup that does not keep it.
func View[B ~[]byte](b B) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func sizeOf[T any]() int64 {
	var v T
	return int64(unsafe.Sizeof(v))
}
