package lines

import (
	"strings"
	"unsafe"
)

// NewBuffer returns an empty slice with room for size bytes. Unlike make, it does not clear
// memory that a read is about to fill: a strings.Builder is the one public way to such memory.
func NewBuffer(size int) []byte {
	var b strings.Builder
	b.Grow(size)
	b.WriteByte(0)
	return unsafe.Slice(unsafe.StringData(b.String()), size)[:0]
}

// Freeze returns b as a string without copying it. Nothing may write to those bytes again.
func Freeze(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns a line's bytes without copying them, for a parser that only reads.
func Bytes(line string) []byte { return unsafe.Slice(unsafe.StringData(line), len(line)) }
