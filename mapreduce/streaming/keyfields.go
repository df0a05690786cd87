package streaming

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/millrace-project/millrace/internal/java"
)

// A keySpec is one -k option. Fields and characters count from 1, and an end of 0 is open.
type keySpec struct {
	startField, startChar, endField, endChar int
	numeric, reverse                         bool
}

// keyFields are the parts of a key that Hadoop's KeyFieldBased classes look at.
type keyFields struct {
	separator string
	specs     []keySpec
}

var specSyntax = regexp.MustCompile(`^-k(\d{1,9})(?:\.(\d{1,9}))?([nr]*)(?:,(\d{1,9})(?:\.(\d{1,9}))?([nr]*))?$`)

func parseKeyFields(options, separator string) (keyFields, error) {
	k := keyFields{separator: separator}
	general := keySpec{startField: 1, startChar: 1}
	words := strings.Fields(options)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-k" && i+1 < len(words) {
			i++
			word += words[i]
		}
		if word == "-n" || word == "-r" || word == "-nr" || word == "-rn" {
			general.addFlags(word)
			continue
		}
		m := specSyntax.FindStringSubmatch(word)
		if m == nil {
			return k, fmt.Errorf("%q is none of -n, -r and -kF[.C][nr][,F[.C][nr]]", word)
		}
		number := func(text string, otherwise int) int {
			if n, err := strconv.Atoi(text); err == nil {
				return n
			}
			return otherwise
		}
		s := keySpec{startField: number(m[1], 1), startChar: number(m[2], 1), endField: number(m[4], 0), endChar: number(m[5], 0)}
		if s.addFlags(m[3] + m[6]); s.startField == 0 || s.startChar == 0 {
			return k, fmt.Errorf("in %s, fields and characters count from 1", word)
		}
		k.specs = append(k.specs, s)
	}
	for i, s := range k.specs {
		if !s.numeric && !s.reverse {
			k.specs[i].numeric, k.specs[i].reverse = general.numeric, general.reverse
		}
	}
	if len(k.specs) == 0 && len(words) > 0 {
		k.specs = []keySpec{general}
	}
	return k, nil
}

func (s *keySpec) addFlags(flags string) {
	s.numeric = s.numeric || strings.Contains(flags, "n")
	s.reverse = s.reverse || strings.Contains(flags, "r")
}

// field returns where the nth field of key starts and ends.
func (k keyFields) field(key string, n int) (start, end int, ok bool) {
	for {
		length := strings.Index(key[start:], k.separator)
		if length < 0 {
			return start, len(key), n == 1
		} else if n--; n == 0 {
			return start, start + length, true
		}
		start += length + len(k.separator)
	}
}

// part returns what s selects. It is absent if it would start past the key's last byte.
func (k keyFields) part(key string, s keySpec) (part string, present bool) {
	start, end, ok := k.field(key, s.startField)
	from := start + s.startChar - 1
	if !ok || from >= len(key) {
		return "", false
	}
	if s.endField != s.startField && s.endField != 0 {
		start, end, ok = k.field(key, s.endField)
	}
	if s.endField == 0 || !ok {
		end = len(key)
	} else if s.endChar > 0 {
		end = min(start+s.endChar, len(key))
	}
	return key[from:max(from, end)], true
}

// hash is that of KeyFieldBasedPartitioner, which takes the key by way of a Java string.
func (k keyFields) hash(key string) (h int32) {
	if key = java.ValidUTF8(key); len(k.specs) == 0 {
		return java.HashString(key)
	}
	for _, s := range k.specs {
		part, _ := k.part(key, s)
		h = java.HashBytes(h, part)
	}
	return h
}

// appendSortKey appends bytes whose order is the one that KeyFieldBasedComparator gives keys.
// No result is a prefix of another, so inverting its bytes reverses the order.
func (k keyFields) appendSortKey(dst []byte, key string) []byte {
	for _, s := range k.specs {
		start := len(dst)
		if part, present := k.part(key, s); !present {
			dst = append(dst, 0, 0)
		} else if s.numeric {
			dst = appendNumber(dst, part)
		} else {
			dst = appendTerminated(dst, part)
		}
		if s.reverse {
			invert(dst[start:])
		}
	}
	return dst
}

// The first byte of a number's sort key.
const (
	negative = iota + 1
	zero
	positive
)

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

// appendTerminated ends text with 0 1, and writes a 0 within it as 0 2. An absent part is 0 0,
// and so comes before all.
func appendTerminated(dst []byte, text string) []byte {
	for {
		i := strings.IndexByte(text, 0)
		if i < 0 {
			return append(append(dst, text...), 0, 1)
		}
		dst, text = append(append(dst, text[:i]...), 0, 2), text[i+1:]
	}
}

// appendNumber encodes the number that starts text, of any length: a minus sign, digits, a point
// and more digits. Text that starts with anything else is zero. As in Hadoop, a letter that
// follows a whole number breaks ties.
func appendNumber(dst []byte, text string) []byte {
	text, isNegative := strings.CutPrefix(text, "-")
	whole, text := leadingDigits(strings.TrimLeft(text, "0"))
	var fraction string
	var letter byte
	if text != "" && unicode.IsLetter(rune(text[0])) && text[0] < utf8.RuneSelf {
		letter = text[0]
	}
	if text, ok := strings.CutPrefix(text, "."); ok {
		fraction, _ = leadingDigits(text)
		fraction = strings.TrimRight(fraction, "0")
	}
	if whole == "" && fraction == "" {
		return append(dst, zero, letter)
	}
	start := len(dst)
	if dst = append(dst, positive, byte(min(len(whole), 255))); len(whole) >= 255 {
		dst = binary.BigEndian.AppendUint64(dst, uint64(len(whole)))
	}
	if dst = append(append(append(dst, whole...), fraction...), 0, letter); isNegative {
		invert(dst[start:])
		dst[start] = negative
	}
	return dst
}

func leadingDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}
