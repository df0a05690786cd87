package text

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// Matcher returns a function that is re.MatchString. It is faster where few lines match,
// because it first searches for text that every match holds.
func Matcher(re *regexp.Regexp) func(string) bool {
	parsed, err := syntax.Parse(re.String(), syntax.Perl)
	// POSIX reads x+? as (x+)?, and re does not say which syntax it has.
	if err != nil || strings.Contains(re.String(), "+?") {
		return re.MatchString
	}
	required := longestLiteral(parsed)
	return func(s string) bool { return strings.Contains(s, required) && re.MatchString(s) }
}

// longestLiteral returns text that every match of re holds.
func longestLiteral(re *syntax.Regexp) (longest string) {
	switch re.Op {
	case syntax.OpLiteral:
		// RuneError also matches any byte that is not UTF-8.
		if text := string(re.Rune); re.Flags&syntax.FoldCase == 0 && !strings.ContainsRune(text, utf8.RuneError) {
			return text
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, part := range re.Sub {
			if text := longestLiteral(part); len(text) > len(longest) {
				longest = text
			}
		}
	default: // It may match nothing, or one of several texts.
	}
	return longest
}
