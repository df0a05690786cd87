package codec

import (
	"bytes"
	"cmp"
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// An ordering draws keys from a domain small enough for ties, and compares them the plain way.
type ordering[K any] struct {
	draw    *rapid.Generator[K]
	compare func(a, b K) int
}

func (o ordering[K]) check(t *testing.T) {
	key := must(KeyFor[K]())
	rapid.Check(t, func(t *rapid.T) {
		a, b := o.draw.Draw(t, "a"), o.draw.Draw(t, "b")
		want := o.compare(a, b)
		x, y := key.Append(nil, a), key.Append(nil, b)
		if bytes.Compare(x, y) != want || bytes.Compare(key.AppendLast(nil, a), key.AppendLast(nil, b)) != want {
			t.Fatalf("%x and %x do not compare as %d", x, y, want)
		}
		if want != 0 && (bytes.HasPrefix(x, y) || bytes.HasPrefix(y, x)) {
			t.Fatalf("one of %x and %x begins with the other", x, y)
		}
		d := Decoder{Data: key.AppendLast(x, b)}
		if first, last := key.Decode(&d), key.DecodeLast(&d); o.compare(first, a) != 0 || o.compare(last, b) != 0 || len(d.Data) > 0 {
			t.Fatalf("decoded %#v and %#v, leaving %x", first, last, d.Data)
		}
	})
}

func ordered[K cmp.Ordered](draw *rapid.Generator[K]) ordering[K] {
	return ordering[K]{draw, cmp.Compare[K]}
}

func floats[F float32 | float64](draw *rapid.Generator[F]) ordering[F] {
	odd := []F{0, F(math.Copysign(0, -1)), F(math.Inf(1)), F(math.Inf(-1)), F(math.NaN()), F(math.Float64frombits(0xFFF9 << 48))}
	return ordering[F]{rapid.OneOf(draw, rapid.SampledFrom(odd)), func(a, b F) int { return cmp.Compare(-b, -a) }} // NaN last.
}

func pairs[A, B any](a ordering[A], b ordering[B]) ordering[pair[A, B]] {
	return ordering[pair[A, B]]{
		rapid.Custom(func(t *rapid.T) pair[A, B] { return pair[A, B]{a.draw.Draw(t, "key"), b.draw.Draw(t, "value")} }),
		func(x, y pair[A, B]) int { return cmp.Or(a.compare(x.Key, y.Key), b.compare(x.Value, y.Value)) },
	}
}

func reversed[K any](o ordering[K]) ordering[desc[K]] {
	return converted(ordering[K]{o.draw, func(a, b K) int { return o.compare(b, a) }},
		func(k K) desc[K] { return desc[K]{k} }, func(d desc[K]) K { return d.Value })
}

func converted[A, B any](o ordering[A], to func(A) B, back func(B) A) ordering[B] {
	return ordering[B]{rapid.Map(o.draw, to), func(x, y B) int { return o.compare(back(x), back(y)) }}
}

func lists[K any](o ordering[K], least, most int) ordering[[]K] {
	return ordering[[]K]{rapid.SliceOfN(o.draw, least, most), func(a, b []K) int { return slices.CompareFunc(a, b, o.compare) }}
}

func twos[K any](o ordering[K]) ordering[[2]K] {
	return converted(lists(o, 2, 2), func(s []K) [2]K { return [2]K(s) }, func(a [2]K) []K { return a[:] })
}

func pointers[K any](o ordering[K]) ordering[*K] {
	return ordering[*K]{rapid.Ptr(o.draw, true), func(a, b *K) int {
		switch {
		case a != nil && b != nil:
			return o.compare(*a, *b)
		case a == b:
			return 0
		case a == nil:
			return -1
		}
		return 1
	}}
}

func TestKeyBytesOrderAsKeysDo(t *testing.T) {
	awkward := ordered(rapid.SampledFrom([]byte{0, 1, 2, 0xFE, 0xFF}))
	blobs := lists(awkward, 0, 4)
	texts := converted(blobs, func(b []byte) string { return string(b) }, func(s string) []byte { return []byte(s) })
	times := ordering[time.Time]{rapid.Custom(func(t *rapid.T) time.Time {
		return time.Unix(rapid.Int64Range(-1<<40, 1<<40).Draw(t, "s"), rapid.Int64Range(0, 2).Draw(t, "ns")).In(time.FixedZone("", 60))
	}), time.Time.Compare}
	addrs := ordering[netip.Addr]{rapid.Map(rapid.SampledFrom([]string{"", "9.0.0.1", "10.0.0.0", "::1", "::1%a", "::ffff:9.0.0.1"}),
		func(s string) netip.Addr { a, _ := netip.ParseAddr(s); return a }), netip.Addr.Compare}
	type embedding struct {
		desc[int8]
		rest int8
	}
	small := ordered(rapid.Int8Range(-1, 1))
	for name, check := range map[string]func(*testing.T){
		"int64":      ordered(rapid.Int64()).check,
		"uint64":     ordered(rapid.Uint64()).check,
		"narrow":     pairs(small, pairs(ordered(rapid.Uint16()), ordered(rapid.Int32()))).check,
		"float64":    floats(rapid.Float64()).check,
		"float32":    floats(rapid.Float32()).check,
		"string":     texts.check,
		"bytes":      blobs.check,
		"strings":    pairs(texts, texts).check,
		"pair":       pairs(blobs, ordered(rapid.Int())).check,
		"nested":     lists(pairs(pointers(small), twos(texts)), 0, 3).check,
		"time":       pairs(addrs, times).check,
		"descending": pairs(reversed(texts), reversed(blobs)).check,
		"descending compounds": reversed(pairs(pairs(lists(pointers(small), 0, 2), twos(awkward)),
			pairs(floats(rapid.Float32()), pairs(addrs, times)))).check,
		"descending twice": reversed(pairs(small, lists(reversed(texts), 0, 2))).check,
		"embedded marker": converted(pairs(reversed(small), small),
			func(p pair[desc[int8], int8]) embedding { return embedding{p.Key, p.Value} },
			func(e embedding) pair[desc[int8], int8] { return pair[desc[int8], int8]{e.desc, e.rest} }).check,
	} {
		t.Run(name, check)
	}
}

func TestTextKeysAreTheirBytes(t *testing.T) {
	type word string
	words, blobs := must(KeyFor[word]()), must(KeyFor[[]byte]())
	if !words.Text || !blobs.Text || must(KeyFor[struct{ s string }]()).Text || must(KeyFor[desc[string]]()).Text {
		t.Error("Text is wrong")
	}
	if got := blobs.AppendLast(words.AppendLast(nil, "a\x00"), []byte{0, 'b'}); string(got) != "a\x00\x00b" {
		t.Errorf("got %q", got)
	}
}
