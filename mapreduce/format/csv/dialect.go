package csv

import (
	"errors"
	"math/bits"
	"strings"
)

// A dialect is the grammar of one file. It is RFC 4180's, with two of Excel's allowances: a
// quotation mark within an unquoted field is plain text, and spaces may surround a quoted field.
type dialect struct {
	separator byte
	backslash bool
	noQuotes  bool
	comment   string
}

func (d dialect) isComment(line string) bool {
	return d.comment != "" && strings.HasPrefix(line, d.comment)
}

const (
	everyByte = 0x0101010101010101
	lowBits   = 0x7f * everyByte
	highBits  = 0x80 * everyByte
)

// matches sets the high bit of each byte of word that equals that of pattern.
func matches(word, pattern uint64) uint64 {
	x := word ^ pattern
	return ^(x&lowBits + lowBits | x | lowBits)
}

func load(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// splitPlain is the quick way through a line that is ASCII and has no quotation mark. It looks
// at eight bytes at a time, and appends where each field ends. ok is false for any other line.
func (d dialect) splitPlain(ends []int, line string) (_ []int, ok bool) {
	separators := uint64(d.separator) * everyByte
	for at := 0; at < len(line); at += 8 {
		var word uint64
		if rest := len(line) - at; rest >= 8 {
			word = load(line[at:])
		} else if at > 0 {
			word = load(line[len(line)-8:]) >> (8 * (8 - rest) & 63)
		} else {
			for i := range rest {
				word |= uint64(line[i]) << (8 * i & 63)
			}
		}
		if matches(word, '"'*everyByte)|word&highBits != 0 {
			return ends, false
		}
		for found := matches(word, separators); found != 0; found &= found - 1 {
			ends = append(ends, at+bits.TrailingZeros64(found)/8)
		}
	}
	return append(ends, len(line)), true
}

// opening returns where the text of the field at the start of s begins, if it is quoted, and else 0.
func (d dialect) opening(s string) int {
	i := 0
	for i < len(s) && s[i] == ' ' && d.separator != ' ' {
		i++
	}
	if i < len(s) && s[i] == '"' && !d.noQuotes {
		return i + 1
	}
	return 0
}

// closing returns the index of the mark that ends a quoted field, or -1 if it goes on past s.
func (d dialect) closing(s string) (at int, escapes bool) {
	for {
		var n int
		if d.backslash {
			n = strings.IndexAny(s[at:], `"\`)
		} else {
			n = strings.IndexByte(s[at:], '"')
		}
		if n < 0 {
			return -1, escapes
		}
		if at += n; s[at] == '"' && (at+1 == len(s) || s[at+1] != '"') {
			return at, escapes
		}
		at, escapes = min(at+2, len(s)), true
	}
}

// endsInQuotes reports whether a line ends within a quoted field, given whether it starts in one.
func (d dialect) endsInQuotes(line string, inQuotes bool) bool {
	if strings.IndexByte(line, '"') < 0 || !inQuotes && d.isComment(line) {
		return inQuotes
	}
	for {
		if !inQuotes {
			start := d.opening(line)
			line, inQuotes = line[start:], start > 0
		}
		if inQuotes {
			end, _ := d.closing(line)
			if end < 0 {
				return true
			}
			line, inQuotes = line[end+1:], false
		}
		end := strings.IndexByte(line, d.separator)
		if end < 0 {
			return false
		}
		line = line[end+1:]
	}
}

// A cell is a field's text without quotation marks and escapes.
type cell struct {
	text   string
	quoted bool
}

var (
	errOpenQuote  = errors.New("a quoted field is never closed")
	errAfterQuote = errors.New(`text follows the closing quotation mark of a field: write a mark within a field as "", or set Backslash if they are written \"`)

	undouble = strings.NewReplacer(`""`, `"`)
	unescape = strings.NewReplacer(`""`, `"`, `\"`, `"`, `\\`, `\`)
)

// split appends the cells of a record. It gives errOpenQuote just when endsInQuotes holds.
func (d dialect) split(cells []cell, record string) (_ []cell, err error) {
	for more := true; more; {
		start := d.opening(record)
		var c cell
		if start > 0 {
			end, escapes := d.closing(record[start:])
			if end < 0 {
				return cells, errOpenQuote
			}
			c, record = cell{record[start : start+end], true}, record[start+end+1:]
			if escapes && d.backslash {
				c.text = unescape.Replace(c.text)
			} else if escapes {
				c.text = undouble.Replace(c.text)
			}
		}
		bare := record
		end := strings.IndexByte(record, d.separator)
		if more = end >= 0; more {
			bare, record = record[:end], record[end+1:]
		}
		if !c.quoted {
			c.text = bare
		} else if bare != "" && strings.Trim(bare, " \t") != "" {
			err = errAfterQuote
		}
		cells = append(cells, c)
	}
	return cells, err
}
