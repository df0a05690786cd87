// Package fspath compares slash-separated names, and matches them against Hadoop's patterns.
// It touches no store.
package fspath

import (
	"errors"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Within reports whether name is dir or lies below it.
func Within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(dir, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// HasGlob reports whether name has any of the characters that make a pattern.
func HasGlob(name string) bool { return strings.ContainsAny(name, `*?[{\`) }

// MatchElement reports whether one element of a name matches one element of a pattern.
func MatchElement(pattern, element string) bool {
	matched, _ := doublestar.Match(pattern, element) // A malformed pattern matches only itself.
	return matched || pattern == element
}

const maxAlternatives = 100_000

// Alternatives expands the braces of a pattern that span a slash, so that each result can
// be matched element by element.
func Alternatives(pattern string) ([]string, error) {
	var done []string
	for todo := []string{pattern}; len(todo) > 0; {
		if len(todo)+len(done) > maxAlternatives {
			return nil, errors.New("a pattern has more than 100,000 alternatives")
		}
		next := todo[0]
		todo = todo[1:]
		marks := spanningBraces(next)
		if marks == nil {
			done = append(done, next)
		}
		for i := 1; i < len(marks); i++ {
			todo = append(todo, next[:marks[0]]+next[marks[i-1]+1:marks[i]]+next[marks[len(marks)-1]+1:])
		}
	}
	return done, nil
}

// spanningBraces finds the first group that holds a slash: its braces and its commas.
func spanningBraces(pattern string) (marks []int) {
	depth := 0
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '{':
			if depth++; depth == 1 {
				marks = []int{i}
			}
		case c == ',' && depth == 1:
			marks = append(marks, i)
		case c == '}' && depth > 0:
			if depth--; depth == 0 && strings.Contains(pattern[marks[0]:i], "/") {
				return append(marks, i)
			}
		}
	}
	return nil
}
