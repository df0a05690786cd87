package parquet

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	pq "github.com/parquet-go/parquet-go"
	meta "github.com/parquet-go/parquet-go/format"
)

// A converter appends the values of a page that is not dictionary-encoded. The functions here
// return one for a column's type, or nil if they have none.
type converter[V any] func(dst []V, page pq.Page) ([]V, error)

func logical[L meta.LogicalTypeValue](t pq.Type) (l L, ok bool) {
	if annotation := t.LogicalType(); annotation != nil {
		l, ok = annotation.Value.(L)
	}
	return l, ok
}

// through passes the values of a converter through f.
func through[A, B any](first converter[A], f func(A) B) converter[B] {
	if first == nil {
		return nil
	}
	var between []A
	return func(dst []B, page pq.Page) (_ []B, err error) {
		between, err = first(between[:0], page)
		for _, a := range between {
			dst = append(dst, f(a))
		}
		return dst, err
	}
}

type whole interface {
	~int | int8 | int16 | int32 | ~int64 | uint | uint8 | uint16 | uint32 | uint64
}

func appendChecked[V, S whole](dst []V, values []S) ([]V, error) {
	for _, n := range values {
		if S(V(n)) != n || V(n) < 0 != (n < 0) {
			return nil, fmt.Errorf("%d does not fit in %T", n, V(0))
		}
		dst = append(dst, V(n))
	}
	return dst, nil
}

// stored returns integers as they are in the file, whatever they stand for.
func stored[V whole](t pq.Type) converter[V] {
	annotation, annotated := logical[*meta.IntType](t)
	unsigned := annotated && !annotation.IsSigned
	if t.Kind() != pq.Int32 && t.Kind() != pq.Int64 {
		return nil
	}
	return func(dst []V, page pq.Page) ([]V, error) {
		switch data := page.Data(); {
		case t.Kind() == pq.Int32 && unsigned:
			return appendChecked(dst, data.Uint32())
		case t.Kind() == pq.Int32:
			return appendChecked(dst, data.Int32())
		case unsigned:
			return appendChecked(dst, data.Uint64())
		default:
			return appendChecked(dst, data.Int64())
		}
	}
}

func integers[V whole](t pq.Type) converter[V] {
	decimal, isDecimal := logical[*meta.DecimalType](t)
	if isDecimal && decimal.Scale != 0 {
		return nil
	} else if direct := stored[V](t); direct != nil || !isDecimal {
		return direct
	}
	var digits []string
	read := decimals(t)
	return func(dst []V, page pq.Page) (_ []V, err error) { // Databases export keys as DECIMAL(38,0).
		digits, err = read(digits[:0], page)
		for i := 0; i < len(digits) && err == nil; i++ {
			var n int64
			if n, err = strconv.ParseInt(digits[i], 10, 64); err == nil {
				dst, err = appendChecked(dst, []int64{n})
			}
		}
		return dst, err
	}
}

func bools(t pq.Type) converter[bool] {
	if t.Kind() != pq.Boolean {
		return nil
	}
	return func(dst []bool, page pq.Page) ([]bool, error) {
		data := page.Data()
		bits := data.Boolean()
		for i := range page.NumValues() - page.NumNulls() {
			dst = append(dst, bits[i/8]>>(i%8)&1 != 0)
		}
		return dst, nil
	}
}

func float32s(t pq.Type) converter[float32] {
	if t.Kind() != pq.Float {
		return nil
	}
	return func(dst []float32, page pq.Page) ([]float32, error) {
		data := page.Data()
		return append(dst, data.Float()...), nil
	}
}

func float64s(t pq.Type) converter[float64] {
	if decimal, ok := logical[*meta.DecimalType](t); ok && decimal.Precision <= 15 && decimal.Scale >= 0 && stored[int64](t) != nil {
		divisor := math.Pow10(int(decimal.Scale)) // Both are exact, so the quotient is the nearest float.
		return through(stored[int64](t), func(n int64) float64 { return float64(n) / divisor })
	} else if ok {
		return through(decimals(t), func(digits string) float64 {
			f, _ := strconv.ParseFloat(digits, 64)
			return f
		})
	}
	switch t.Kind() {
	case pq.Float:
		return through(float32s(t), func(f float32) float64 { return float64(f) })
	case pq.Double:
		return func(dst []float64, page pq.Page) ([]float64, error) {
			data := page.Data()
			return append(dst, data.Double()...), nil
		}
	}
	read := stored[int64](t)
	if read == nil {
		return nil
	}
	var numbers []int64
	return func(dst []float64, page pq.Page) (_ []float64, err error) {
		numbers, err = read(numbers[:0], page)
		for _, n := range numbers {
			f := float64(n)
			if f == 1<<63 || int64(f) != n {
				return nil, fmt.Errorf("%d does not fit in float64 without rounding", n)
			}
			dst = append(dst, f)
		}
		return dst, err
	}
}

// byteStrings copies a page's bytes once, and returns substrings.
func byteStrings(t pq.Type) converter[string] {
	switch t.Kind() {
	case pq.ByteArray:
		return func(dst []string, page pq.Page) ([]string, error) {
			data := page.Data()
			bytes, offsets := data.ByteArray()
			text := string(bytes)
			for i := 1; i < len(offsets); i++ {
				dst = append(dst, text[offsets[i-1]:offsets[i]])
			}
			return dst, nil
		}
	case pq.FixedLenByteArray:
		return func(dst []string, page pq.Page) ([]string, error) {
			data := page.Data()
			bytes, size := data.FixedLenByteArray()
			for text := string(bytes); size > 0 && text != ""; text = text[size:] {
				dst = append(dst, text[:size])
			}
			return dst, nil
		}
	}
	return nil
}

func texts(t pq.Type) converter[string] {
	if _, ok := logical[*meta.DecimalType](t); ok {
		return decimals(t)
	} else if _, ok := logical[*meta.UUIDType](t); ok {
		return through(byteStrings(t), func(id string) string {
			return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		})
	}
	return byteStrings(t)
}

// decimals returns every digit of a decimal column's values.
func decimals(t pq.Type) converter[string] {
	unscaled := through(stored[int64](t), func(n int64) string { return strconv.FormatInt(n, 10) })
	if unscaled == nil {
		unscaled = through(byteStrings(t), func(twosComplement string) string {
			n := new(big.Int).SetBytes([]byte(twosComplement))
			if twosComplement != "" && twosComplement[0] >= 0x80 {
				n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(twosComplement))))
			}
			return n.String()
		})
	}
	decimal, _ := logical[*meta.DecimalType](t)
	scale := int(decimal.Scale)
	if scale == 0 {
		return unscaled
	} else if scale < 0 || scale > 1000 {
		return nil
	}
	return through(unscaled, func(number string) string {
		digits := strings.TrimPrefix(number, "-")
		sign := number[:len(number)-len(digits)]
		digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
		return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	})
}

const secondsPerDay = 24 * 60 * 60

func times(t pq.Type) converter[time.Time] {
	if _, ok := logical[*meta.DateType](t); ok {
		return through(stored[int64](t), func(days int64) time.Time { return time.Unix(days*secondsPerDay, 0).UTC() })
	}
	if stamp, ok := logical[*meta.TimestampType](t); ok {
		switch stamp.Unit.Value.Duration() {
		case time.Millisecond:
			return through(stored[int64](t), func(n int64) time.Time { return time.UnixMilli(n).UTC() })
		case time.Microsecond:
			return through(stored[int64](t), func(n int64) time.Time { return time.UnixMicro(n).UTC() })
		}
		return through(stored[int64](t), func(n int64) time.Time { return time.Unix(0, n).UTC() })
	}
	if t.Kind() != pq.Int96 {
		return nil
	}
	// Spark, Hive and Impala write the nanoseconds of the day, and then the Julian day.
	const julianDayOfEpoch = 2_440_588
	return func(dst []time.Time, page pq.Page) ([]time.Time, error) {
		data := page.Data()
		for _, n := range data.Int96() {
			dst = append(dst, time.Unix((int64(int32(n[2]))-julianDayOfEpoch)*secondsPerDay, int64(n[1])<<32|int64(n[0])).UTC())
		}
		return dst, nil
	}
}

func durations(t pq.Type) converter[time.Duration] {
	if clock, ok := logical[*meta.TimeType](t); ok {
		return through(stored[time.Duration](t), func(n time.Duration) time.Duration { return n * clock.Unit.Value.Duration() })
	}
	return integers[time.Duration](t)
}
