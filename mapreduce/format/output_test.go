package format_test

import (
	"io"
	"net/netip"
	"strings"
	"testing"
	"time"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

type point struct{ x, y int8 }

type named struct{ A, B string }

func (n named) String() string { return n.A + "/" + n.B }

func expectText[T any](t *testing.T, f mapreduce.Format[T], want string, records ...T) {
	t.Helper()
	var got strings.Builder
	e := f(&got)
	for _, r := range records {
		ft.Must(t, e.Encode(r))
	}
	if ft.Must(t, e.Close()); got.String() != want {
		t.Errorf("got %.200q, want %.200q", got.String(), want)
	}
}

func TestTextOutput(t *testing.T) {
	type row struct {
		Name    string
		Raw     []byte
		At      point
		Scores  []float64
		Ratio   float32
		OK      bool
		Count   *uint16
		When    time.Time
		Took    time.Duration
		Address netip.Addr
		Tags    map[string]int
		Nothing struct{}
	}
	full := row{"a b", []byte("raw"), point{-1, 2}, []float64{1e6, 0.5, 1e-9}, 0.1, true, new(uint16(7)),
		time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), time.Second, netip.IPv6Loopback(), map[string]int{"b": 2, "a": 1}, struct{}{}}
	expectText(t, format.TSV, "a b\traw\t-1\t2\t1000000,0.5,1e-09\t0.1\ttrue\t7\t2027-01-02T03:04:05Z\t1s\t::1\tmap[a:1 b:2]\n"+
		"\t\t0\t0\t\t0\tfalse\t\t0001-01-01T00:00:00Z\t0s\t\tmap[]\n", full, row{})
	expectText(t, format.TSV, "a\t\n", mapreduce.NewPair("a", ""))
	expectText(t, format.TSV, "a\n", mapreduce.NewPair("a", struct{}{}))
	expectText(t, format.TSV, "a\tb\n", named{"a", "b"})
	expectText(t, format.Lines, "a/b\n", named{"a", "b"})
	expectText(t, format.Lines, "-3\n", -3)
	expectText(t, format.Lines, strings.Repeat("line\n", 300_000), strings.Split(strings.Repeat(" line", 300_000), " ")[1:]...)
	expectText(t, format.Separated[point]("::", "\r\n"), "1::2\r\n", point{1, 2})
}

func TestEncodingAllocatesNothing(t *testing.T) {
	e := format.TSV[mapreduce.Pair[string, float64]](io.Discard)
	if n := testing.AllocsPerRun(10_000, func() { _ = e.Encode(mapreduce.NewPair("word", 0.25)) }); n > 0 {
		t.Errorf("%v allocations for each record", n)
	}
}
