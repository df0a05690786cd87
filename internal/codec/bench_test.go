package codec

import "testing"

type pair[K, V any] struct {
	Key   K
	Value V
}

type visit struct {
	IP, URL string
	Day     int64
	Revenue float64
	Agent   string
	Seconds int32
}

type desc[T any] struct{ Value T }

func (desc[T]) Descending() {}

func benchmark[T any](b *testing.B, name string, v T, appendTo func([]byte, T) []byte, decode func(*Decoder) T) {
	const batch = 1000
	var data []byte
	b.Run(name+"/append", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; i < b.N; i += batch {
			data = data[:0]
			for range batch {
				data = appendTo(data, v)
			}
		}
	})
	b.Run(name+"/decode", func(b *testing.B) {
		b.ReportAllocs()
		one := appendTo(nil, v)
		var d Decoder
		for range b.N {
			d.Data = one
			decode(&d)
		}
	})
}

func benchmarkValue[T any](b *testing.B, name string, v T) {
	c := must(For[T]())
	benchmark(b, name, v, c.Append, c.Decode)
}

func benchmarkKey[K any](b *testing.B, name string, k K) {
	c := must(KeyFor[K]())
	benchmark(b, name, k, c.AppendLast, c.DecodeLast)
}

var aVisit = visit{"10.20.30.40", "http://example.com/a/b.html", 19000, 0.25, "Mozilla/5.0", 7}

func BenchmarkValue(b *testing.B) {
	benchmarkValue(b, "string", "millrace")
	benchmarkValue(b, "int64", int64(7))
	benchmarkValue(b, "float64", 0.5)
	benchmarkValue(b, "flat", pair[int64, float64]{1, 2})
	benchmarkValue(b, "padded", pair[int32, float64]{1, 2})
	benchmarkValue(b, "floats", make([]float64, 10))
	benchmarkValue(b, "ints", pair[int64, []int64]{1, make([]int64, 10)})
	benchmarkValue(b, "strings", []string{"a", "bc", "def"})
	benchmarkValue(b, "pair", pair[string, int64]{"millrace", 7})
	benchmarkValue(b, "visit", aVisit)
}

func BenchmarkKey(b *testing.B) {
	benchmarkKey(b, "string", "millrace")
	benchmarkKey(b, "int64", int64(7))
	benchmarkKey(b, "float64", 0.5)
	benchmarkKey(b, "flat", pair[int64, int32]{1, 2})
	benchmarkKey(b, "pair", pair[string, int64]{"millrace", 7})
	benchmarkKey(b, "descending", pair[desc[int64], string]{desc[int64]{7}, "millrace"})
	benchmarkKey(b, "visit", aVisit)
}
