package dfs

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// HasGlob reports whether name has any of the characters that make a pattern.
func HasGlob(name string) bool { return strings.ContainsAny(name, `*?[{\`) }

// Glob returns what matches a pattern, in name order. No match is no error, and names that
// start with a dot or an underscore match like any other, except those of [IsChecksum].
//
// The syntax is Hadoop's: * ? [a-z] [^a-z] {a,b/c}, and \ before a character to take it
// literally. An element that is the exact name of an entry matches that entry alone, so a
// directory called "run[1]" needs no escaping.
func Glob(ctx context.Context, fsys FS, pattern string) ([]Info, error) {
	patterns, err := Alternatives(pattern)
	if err != nil {
		return nil, err
	}
	var all []Info
	for _, p := range patterns {
		if all, err = globBelow(ctx, fsys, "/", strings.Split(path.Clean(p), "/")[1:], all); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(all, byName)
	return slices.CompactFunc(all, func(a, b Info) bool { return a.Name == b.Name }), nil
}

func byName(a, b Info) int { return strings.Compare(a.Name, b.Name) }

func globBelow(ctx context.Context, fsys FS, dir string, elements []string, found []Info) ([]Info, error) {
	for len(elements) > 0 && !HasGlob(elements[0]) {
		dir, elements = path.Join(dir, elements[0]), elements[1:]
	}
	if len(elements) == 0 {
		info, err := fsys.Stat(ctx, dir)
		if IsMissing(err) {
			return found, nil
		}
		return append(found, info), err
	}
	entries, err := fsys.List(ctx, dir)
	if IsMissing(err) {
		return found, nil
	} else if err != nil {
		return nil, err
	}
	if i, exact := slices.BinarySearchFunc(entries, Info{Name: path.Join(dir, elements[0])}, byName); exact {
		entries = entries[i : i+1]
	} else if !doublestar.ValidatePattern(elements[0]) {
		return nil, fmt.Errorf(`%s is not a valid pattern: close its brackets, or put \ before them`, elements[0])
	}
	for _, entry := range entries {
		switch {
		case !MatchElement(elements[0], entry.Base()):
		case IsChecksum(fsys, entry) && entry.Base() != elements[0]:
		case len(elements) == 1:
			found = append(found, entry)
		case entry.IsDir():
			if found, err = globBelow(ctx, fsys, entry.Name, elements[1:], found); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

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
