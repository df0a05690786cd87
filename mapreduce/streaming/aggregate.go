package streaming

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/internal/java"
	"github.com/millrace-project/millrace/mapreduce"
)

// An aggregator folds the values of a key such as LongValueSum:id.
type aggregator interface {
	add(value string) error
	// partial gives values that, added to a new aggregator, would leave it as this one is.
	partial(each func(value string))
	report() string
}

func newAggregator(kind string) aggregator {
	parseLong := func(s string) (int64, error) { return strconv.ParseInt(s, 10, 64) }
	formatLong := func(n int64) string { return strconv.FormatInt(n, 10) }
	parseDouble := func(s string) (float64, error) { return strconv.ParseFloat(strings.TrimSpace(s), 64) }
	formatDouble := func(f float64) string { return java.FormatFloat(f, 64) }
	parseString := func(s string) (string, error) { return s, nil }
	switch kind {
	case "LongValueSum":
		return &fold[int64]{parse: parseLong, format: formatLong, merge: func(a, b int64) int64 { return a + b }}
	case "LongValueMax":
		return &fold[int64]{parse: parseLong, format: formatLong, merge: func(a, b int64) int64 { return max(a, b) }}
	case "LongValueMin":
		return &fold[int64]{parse: parseLong, format: formatLong, merge: func(a, b int64) int64 { return min(a, b) }}
	case "DoubleValueSum":
		return &fold[float64]{parse: parseDouble, format: formatDouble, merge: func(a, b float64) float64 { return a + b }, started: true}
	case "StringValueMax":
		return &fold[string]{parse: parseString, format: strings.Clone, merge: func(a, b string) string { return max(a, b) }}
	case "StringValueMin":
		return &fold[string]{parse: parseString, format: strings.Clone, merge: func(a, b string) string { return min(a, b) }}
	case "UniqValueCount":
		return unique{}
	case "ValueHistogram":
		return histogram{}
	}
	return nil
}

func combineAggregates(_ *mapreduce.Task, records iter.Seq2[string, string], emit func(key, value string)) error {
	return aggregate(records, func(key string, a aggregator) {
		a.partial(func(value string) { emit(key, value) })
	})
}

func reduceAggregates(_ *mapreduce.Task, records iter.Seq2[string, string], emit func(key, value string)) error {
	return aggregate(records, func(key string, a aggregator) {
		_, id, _ := strings.Cut(key, ":")
		emit(id, a.report())
	})
}

func aggregate(records iter.Seq2[string, string], done func(key string, a aggregator)) error {
	var current aggregator
	var currentKey string
	for key, value := range records {
		if current == nil || key != currentKey {
			if current != nil {
				done(currentKey, current)
			}
			kind, _, hasID := strings.Cut(key, ":")
			if current, currentKey = newAggregator(kind), key; current == nil || !hasID {
				return mapreduce.Permanent(fmt.Errorf("cannot aggregate the key %.80q: want KIND:ID, where KIND is LongValueSum, LongValueMax, "+
					"LongValueMin, DoubleValueSum, StringValueMax, StringValueMin, UniqValueCount or ValueHistogram", key))
			}
		}
		if err := current.add(value); err != nil {
			return mapreduce.Permanent(fmt.Errorf("cannot aggregate the value %.80q of the key %.80q: %w", value, key, errors.Unwrap(err)))
		}
	}
	if current != nil {
		done(currentKey, current)
	}
	return nil
}

type fold[T any] struct {
	parse   func(string) (T, error)
	format  func(T) string
	merge   func(a, b T) T
	total   T
	started bool
}

func (f *fold[T]) add(text string) error {
	value, err := f.parse(text)
	if f.started {
		value = f.merge(f.total, value)
	}
	f.total, f.started = value, true
	return err
}

func (f *fold[T]) partial(each func(string)) { each(f.report()) }
func (f *fold[T]) report() string            { return f.format(f.total) }

type unique map[string]struct{}

func (u unique) add(value string) error {
	if _, seen := u[value]; !seen {
		u[strings.Clone(value)] = struct{}{}
	}
	return nil
}

func (u unique) partial(each func(string)) {
	for _, value := range slices.Sorted(maps.Keys(u)) {
		each(value)
	}
}

func (u unique) report() string { return strconv.Itoa(len(u)) }

// A histogram counts values. One that ends with a tab and a number counts that many times.
type histogram map[string]int64

func (h histogram) add(value string) (err error) {
	count := int64(1)
	if tab := strings.LastIndexByte(value, '\t'); tab >= 0 {
		count, err = strconv.ParseInt(value[tab+1:], 10, 64)
		value = value[:tab]
	}
	h[strings.Clone(value)] += count
	return err
}

func (h histogram) partial(each func(string)) {
	for _, value := range slices.Sorted(maps.Keys(h)) {
		each(value + "\t" + strconv.FormatInt(h[value], 10))
	}
}

// report gives the number of distinct values, and the least, median, greatest, mean and
// standard deviation of their counts.
func (h histogram) report() string {
	counts := slices.Sorted(maps.Values(h))
	n := len(counts)
	var sum int64
	for _, count := range counts {
		sum += count
	}
	mean, squares := float64(sum)/float64(n), 0.0
	for _, count := range counts {
		difference := float64(count) - mean
		squares += float64(difference * difference) // The conversion forbids a fused operation, which rounds otherwise.
	}
	return fmt.Sprintf("%d\t%d\t%d\t%d\t%s\t%s", n, counts[0], counts[n/2], counts[n-1],
		java.FormatFloat(mean, 64), java.FormatFloat(math.Sqrt(squares/float64(n)), 64))
}
