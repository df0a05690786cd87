package format_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

func FuzzText(f *testing.F) {
	delimiters := []string{"", "<>", "aab", "\n\n", "\xbf|"}
	var readers []ft.Reader[string]
	for i, delimiter := range delimiters {
		readers = append(readers, ft.NewReader(f, 5, func(paths ...string) mapreduce.Input[string] { return format.Delimited(delimiter, paths...) }))
		f.Add(bom+"a\r\nb\rc\n\n\nd<>1aaab2\xbf|", uint8(i))
	}
	f.Add("\xff\xfea\x00\n\x00b\x00", uint8(0))
	f.Add("\x00\x00\xfe\xff\x00\x00\x00a", uint8(0))
	lineEnd := regexp.MustCompile("\r\n|\r|\n")
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		i := int(choice) % len(readers)
		got, err := readers[i].ReadBothWays(t, []byte(text))
		if err != nil || !utf8.ValidString(text[:min(len(text), 4)]) {
			return // It may be in a wide encoding.
		}
		text = strings.TrimPrefix(text, bom)
		want := lineEnd.Split(text, -1)
		if delimiters[i] != "" {
			want = strings.Split(text, delimiters[i])
		}
		if want[len(want)-1] == "" {
			want = want[:len(want)-1]
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
