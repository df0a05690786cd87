package digest

import (
	"strings"
	"testing"
)

// of digests an output whose files are separated by bars.
func of(t *testing.T, mode Mode, output string) Digest {
	t.Helper()
	b := Builder{Mode: mode}
	for file := range strings.SplitSeq(output, "|") {
		if err := b.Add(strings.NewReader(file)); err != nil {
			t.Fatal(err)
		}
	}
	return b.Digest()
}

func TestCompare(t *testing.T) {
	for _, c := range []struct {
		mode  Mode
		a, b  string
		agree bool
	}{
		{AnyOrder, "a\nb\n|c\n", "c\n||b\na\n", true},
		{AnyOrder, "a\nb\n", "a\nc\n", false},
		{AnyOrder, "a\na\nb\n", "b\nc\nc\n", false},
		{AnyOrder, "a\n", "a\na\n", false},
		{AnyOrder, "a\n", "a\t\n", false},
		{InOrder, "a\n|b\nc\n", "a\nb\n|c\n", true},
		{InOrder, "a\n|b\n", "b\n|a\n", false},
		{Numeric, "1\t0.5\n2\t1e-05\n", "2\t1.0E-5\n|1\t0.5000000001\n", true},
		{Numeric, "1\t0.5\n", "1\t0.500000001\n", false},
		{Numeric, "1\t1e-12\n", "1\t2e-12\n", false},
		{Numeric, "1\t0.5\n", "2\t0.5\n", false},
		{Numeric, "1\t1\n2\t2\n", "1\t2\n2\t1\n", false},
		{Numeric, "1 2\n3 4\n", "1.0 2.0\n3.0 4.0\n", true},
		{Numeric, "1 2\n3 4\n", "3 4\n1 2\n", false},
		{Numeric, "1 2\n3 4\n", "1\n2 3 4\n", false},
	} {
		if err := of(t, c.mode, c.a).Compare(of(t, c.mode, c.b)); (err == nil) != c.agree {
			t.Errorf("mode %d, %q against %q: got %v, want agreement %v", c.mode, c.a, c.b, err, c.agree)
		}
	}
}

func TestOnlyFiniteNumbersCanAgree(t *testing.T) {
	for _, line := range []string{"1\tNaN", "Infinity", "1\tx"} {
		b := Builder{Mode: Numeric}
		if b.Add(strings.NewReader(line)) == nil {
			t.Errorf("%q was accepted", line)
		}
	}
}
