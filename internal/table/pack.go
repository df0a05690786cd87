package table

import "unsafe"

// inlineMax is the longest key that fits in a slot, beside a byte for its length.
const inlineMax = 15

// masks[n] keeps the first n of 16 little-endian bytes.
var masks = func() (m [inlineMax + 1][2]uint64) {
	for n := range m {
		m[n] = [2]uint64{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return m
}()

// pack returns a key of at most inlineMax bytes as two words; the second is never zero.
//
// Lengths vary at random, so branching on them costs more than the rest of a lookup. It
// loads 16 bytes instead, and masks the excess. That cannot fault while it stays within
// one page, and the bytes beyond the key are never used.
//
//go:nocheckptr
//go:norace
func pack(key string) (a, b uint64) {
	const page = 4096
	p := unsafe.Pointer(unsafe.StringData(key))
	if len(key) == 0 || uintptr(p)%page > page-16 {
		var padded [2]uint64
		copy(unsafe.Slice((*byte)(unsafe.Pointer(&padded)), 16), key)
		return padded[0], padded[1] | uint64(len(key)+1)<<56
	}
	words, mask := (*[2]uint64)(p), &masks[len(key)&inlineMax]
	return words[0] & mask[0], words[1]&mask[1] | uint64(len(key)+1)<<56
}

// View returns b as a string without copying it, for a lookup that does not keep it.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func sizeOf[T any]() int64 {
	var v T
	return int64(unsafe.Sizeof(v))
}
