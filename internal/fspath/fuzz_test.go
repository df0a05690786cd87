package fspath

import (
	"path"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/millrace-project/millrace/internal/fuzztest"
)

func FuzzGlob(f *testing.F) {
	f.Add("{a,b/{c,d}}/x", "a")
	f.Add(`p*-[^a-c]?\*`, "part-d1*")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if len(pattern) > 60 {
			t.Skip("the twin takes exponential time")
		}
		var all []string
		var err error
		fuzztest.Bounded(t, 64<<20, func() { all, err = Alternatives(pattern) })
		if err != nil || len(all) == 0 || !strings.Contains(pattern, "{") && (len(all) != 1 || all[0] != pattern) {
			t.Fatalf("got %q, %v", all, err)
		}
		for _, p := range all {
			if spanningBraces(p) != nil {
				t.Fatalf("%q is not fully expanded", p)
			}
		}
		got := MatchElement(pattern, name)
		// Package path knows neither braces nor [!a].
		if strings.ContainsAny(pattern, "{}!/") || strings.Contains(name, "/") || name == "" || !utf8.ValidString(pattern) || !utf8.ValidString(name) {
			return
		}
		if want, err := path.Match(pattern, name); err == nil && got != (want || pattern == name) {
			t.Fatalf("got %t, and package path %t", got, want)
		}
	})
}
