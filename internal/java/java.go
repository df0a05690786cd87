// Package java does the few things that must come out exactly as they do in a JVM.
package java

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// FormatFloat is Double.toString, or Float.toString if bits is 32.
func FormatFloat(f float64, bits int) string {
	switch {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	}
	notation := byte('E')
	if size := math.Abs(f); size == 0 || size >= 1e-3 && size < 1e7 {
		notation = 'f'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(f, notation, -1, bits), "E")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if !scientific {
		return digits
	}
	n, _ := strconv.Atoi(exponent)
	return digits + "E" + strconv.Itoa(n)
}

// HashString is String.hashCode, which runs over UTF-16 code units.
func HashString(s string) (h int32) {
	for _, r := range s {
		if high, low := utf16.EncodeRune(r); r > 0xffff {
			h, r = 31*h+high, low
		}
		h = 31*h + r
	}
	return h
}

// HashBytes continues the hash h over bytes, which are signed in Java.
func HashBytes(h int32, s string) int32 {
	for i := range len(s) {
		h = 31*h + int32(int8(s[i]))
	}
	return h
}

// ValidUTF8 returns s as it comes back from a Java string: each byte that starts no character,
// and each character that is cut short, becomes one U+FFFD.
func ValidUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	valid, _ := unicode.UTF8.NewDecoder().String(s) // It replaces, and so cannot fail.
	return valid
}
