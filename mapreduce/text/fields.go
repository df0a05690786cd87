// Package text has faster forms of the standard library's functions that mappers spend most
// of their time in. Each gives exactly the same results as the one that it stands for.
package text

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"unicode"
	"unicode/utf8"
)

// Fields is [strings.FieldsSeq]. It finds the white space of 64 bytes at a time, so that it
// does not mispredict a branch at the end of each word.
func Fields(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := -1
		var inWord uint64
		for base := 0; base <= len(s); base += 64 {
			word := wordBytes(s, base)
			edges := word ^ (word<<1 | inWord)
			for inWord = word >> 63; edges != 0; edges &= edges - 1 {
				at := base + bits.TrailingZeros64(edges)
				if start < 0 {
					start = at
					continue
				}
				if !yield(s[start:at]) {
					return
				}
				start = -1
			}
		}
	}
}

// wordBytes has a bit for each of the 64 bytes from base on that is in s and is not white space.
func wordBytes(s string, base int) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	window := s[base:min(base+64, len(s))]
	var spaces, all uint64
	for i := 0; i < len(window); i += 8 {
		var x uint64
		if at := min(base+i, len(s)-8); at >= 0 {
			x = binary.LittleEndian.Uint64([]byte(s[at:at+8])) >> (8 * uint(base+i-at) & 63)
		} else {
			var padded [8]byte
			copy(padded[:], s)
			x = binary.LittleEndian.Uint64(padded[:])
		}
		all |= x
		// Adding 128-n to a seven-bit byte sets its top bit if it is at least n.
		low := x &^ tops
		space := ((low+(128-'\t')*ones)&^(low+(128-'\r'-1)*ones) | (low+(128-' ')*ones)&^(low+(128-' '-1)*ones)) &^ x & tops
		spaces |= space * 0x0002040810204081 >> 56 << (uint(i) & 63)
	}
	if all&tops != 0 {
		spaces |= wideSpaces(s, base)
	}
	return ^spaces & (1<<len(window) - 1)
}

// wideSpaces marks the bytes of white space outside ASCII, which may start before base.
func wideSpaces(s string, base int) (spaces uint64) {
	for i := max(base-2, 0); i < min(base+64, len(s)); i++ {
		if c := s[i]; c != 0xC2 && c-0xE1 > 2 { // All such space starts with C2, E1, E2 or E3.
			continue
		}
		if r, size := utf8.DecodeRuneInString(s[i:]); unicode.IsSpace(r) {
			for j := max(i, base); j < i+size; j++ {
				spaces |= 1 << (j - base)
			}
		}
	}
	return spaces
}
