package lines

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func FuzzScanner(f *testing.F) {
	f.Add("a\r\nb\rc\nd", "", uint8(2))
	f.Add("a<>b<>c", "<>", uint8(2))
	f.Add("1aaab2", "aab", uint8(3))
	f.Fuzz(func(t *testing.T, text, delimiter string, limit uint8) {
		want := naive(text, delimiter)
		long := slices.IndexFunc(want, func(line string) bool { return limit > 0 && len(line) > int(limit) })
		if long >= 0 {
			want = want[:long]
		}
		o := Options{Delimiter: delimiter, Limit: int64(limit)}
		for _, s := range []*Scanner{NewScanner(strings.NewReader(text), o), NewScanner(iotest.OneByteReader(strings.NewReader(text)), o)} {
			if got := all(s); !slices.Equal(got, want) || (s.Err() != nil) != (long >= 0) {
				t.Fatalf("got %q, %v; want %q", got, s.Err(), want)
			}
		}
	})
}
