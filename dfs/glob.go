package dfs

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrace-project/millrace/internal/fspath"
)

// Glob returns what matches a pattern, in name order. No match is no error, and names that
// start with a dot or an underscore match like any other, except those of [IsChecksum].
//
// The syntax is Hadoop's: * ? [a-z] [^a-z] {a,b/c}, and \ before a character to take it
// literally. An element that is the exact name of an entry matches that entry alone, so a
// directory called "run[1]" needs no escaping.
func Glob(ctx context.Context, fsys FS, pattern string) ([]Info, error) {
	patterns, err := fspath.Alternatives(pattern)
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
	for len(elements) > 0 && !fspath.HasGlob(elements[0]) {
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
		case !fspath.MatchElement(elements[0], entry.Base()):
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
