package text

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
)

func randomText(random *rand.Rand, pieces []string, longest int) string {
	var text strings.Builder
	for range random.IntN(longest) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestFieldsAgreesWithTheStandardLibrary(t *testing.T) {
	pieces := []string{"é", "日", "\u200b", "\u2030", "\xe2\x80", "word"}
	for c := range 256 {
		pieces = append(pieces, string([]byte{byte(c)}))
	}
	for r := range unicode.MaxRune {
		if unicode.IsSpace(r) {
			pieces = append(pieces, string(r), string(r))
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 30_000 {
		s := randomText(random, [][]string{pieces, {"a", " ", "bcd"}}[i%2], 1+i%200)
		if got, want := slices.Collect(Fields(s)), strings.Fields(s); !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, want %q", s, got, want)
		}
	}
}

func TestParseFloatAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := strings.Split("0,0,0,1,2,3,4,5,6,7,8,9,9,99,123,.,.,-,e,+,_, ", ",")
	for i := range 200_000 {
		s := []string{"", "-"}[i%2] + randomText(random, pieces[:len(pieces)-i%3*3], 16)
		got, gotErr := ParseFloat(s)
		want, wantErr := strconv.ParseFloat(s, 64)
		if math.Float64bits(got) != math.Float64bits(want) || fmt.Sprint(gotErr) != fmt.Sprint(wantErr) {
			t.Fatalf("%q: got %v, %v; want %v, %v", s, got, gotErr, want, wantErr)
		}
	}
}

func TestMatcherAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 1))
	patterns := []string{"a", "b", "ab", "B", "é", `\x{FFFD}`, ".", "[ab]", "(", ")", "|", "*", "+", "?", "{0,2}", "(?i)", "^", "$"}
	matched := 0
	for range 4000 {
		re, err := regexp.Compile(randomText(random, patterns, 8))
		if err != nil {
			continue
		}
		matches := Matcher(re)
		for range 20 {
			s := randomText(random, []string{"a", "b", "A", "B", "é", "\xff"}, 6)
			if got := matches(s); got != re.MatchString(s) {
				t.Fatalf("%v on %q: got %v", re, s, got)
			} else if got {
				matched++
			}
		}
	}
	if matched < 1000 {
		t.Errorf("only %d matched", matched)
	}
}
