package codec

import (
	"bytes"
	"cmp"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/fuzztest"
)

// decodeAny gives a decoder bytes that no encoder wrote. It may panic with an error, which fails a
// task. Whatever it accepts must survive being encoded and decoded again.
func decodeAny[T any](t *testing.T, data []byte, encode func([]byte, T) []byte, decode func(*Decoder) T) {
	var value T
	var cause any
	fuzztest.Bounded(t, 4<<20+1000*len(data), func() {
		defer func() { cause = recover() }()
		value = decode(&Decoder{Data: data})
	})
	if _, isError := cause.(error); isError {
		return
	} else if cause != nil {
		panic(cause)
	}
	encoded := encode(nil, value)
	d := Decoder{Data: encoded}
	if again := encode(nil, decode(&d)); !bytes.Equal(again, encoded) || len(d.Data) > 0 {
		t.Fatalf("%+v was %x, and then %x", value, encoded, again)
	}
}

func FuzzRecord(f *testing.F) {
	type record struct {
		N     int16
		Words []string
		Raw   []float64
		Table map[string]*int8
		Next  *record
		Addr  netip.Addr
	}
	c := must(For[record]())
	f.Add(c.Append(nil, record{1, []string{"a", ""}, []float64{2}, map[string]*int8{"k": new(int8(3))}, &record{}, netip.IPv6Loopback()}))
	f.Fuzz(func(t *testing.T, data []byte) { decodeAny(t, data, c.Append, c.Decode) })
}

func FuzzKey(f *testing.F) {
	type key struct {
		Text string
		Back desc[string]
		N    int32
		List []*float32
		At   time.Time
		Last string
	}
	k := must(KeyFor[key]())
	f.Add(k.AppendLast(nil, key{"a\x00", desc[string]{"\xff"}, -1, []*float32{nil, new(float32(1))}, time.Unix(1, 2), "z"}), "a\x00", "a", int32(-1))
	f.Fuzz(func(t *testing.T, data []byte, x, y string, n int32) {
		decodeAny(t, data, k.AppendLast, k.DecodeLast)
		for _, text := range []string{x, y} {
			a, b := key{Text: x, Back: desc[string]{y}, N: n}, key{Text: text, Back: desc[string]{string(data)}}
			want := cmp.Or(strings.Compare(a.Text, b.Text), strings.Compare(b.Back.Value, a.Back.Value), cmp.Compare(a.N, b.N))
			if got := bytes.Compare(k.Append(nil, a), k.Append(nil, b)); got != want {
				t.Fatalf("%+v and %+v compare as %d", a, b, got)
			}
			if back := k.Decode(&Decoder{Data: k.Append(nil, b)}); back.Text != b.Text || back.Back != b.Back {
				t.Fatalf("%+v came back as %+v", b, back)
			}
		}
	})
}
