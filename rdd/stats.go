package rdd

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/mapreduce"
)

// A Number is what [Summarize] and [Histogram] work on.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Stats summarizes numbers. Without any, Mean, Min and Max are NaN.
type Stats struct {
	Count               int64
	Sum, Mean, Min, Max float64
	// squares is the sum of squared distances from the mean, which stays accurate where a sum of squares would not.
	squares float64
}

// Variance returns the variance of the population.
func (s Stats) Variance() float64 { return s.squares / float64(s.Count) }

// SampleVariance returns the variance of a sample, which divides by one less than Count.
func (s Stats) SampleVariance() float64 {
	if s.Count < 2 {
		return math.NaN()
	}
	return s.squares / float64(s.Count-1)
}

// StdDev returns the standard deviation of the population.
func (s Stats) StdDev() float64 { return math.Sqrt(s.Variance()) }

func mergeStats(a, b Stats) Stats {
	if a.Count == 0 {
		return b
	}
	count := a.Count + b.Count
	gap, share := b.Mean-a.Mean, float64(b.Count)/float64(count)
	return Stats{
		Count: count, Sum: a.Sum + b.Sum, Mean: a.Mean + gap*share, Min: min(a.Min, b.Min), Max: max(a.Max, b.Max),
		squares: a.squares + b.squares + gap*gap*share*float64(a.Count),
	}
}

// Summarize returns the statistics of r, in one pass.
func Summarize[T Number](r RDD[T]) (Stats, error) {
	return r.Aggregate(Stats{Mean: math.NaN(), Min: math.NaN(), Max: math.NaN()}, func(s Stats, number T) Stats {
		x := float64(number)
		return mergeStats(s, Stats{Count: 1, Sum: x, Mean: x, Min: x, Max: x})
	}, mergeStats)
}

// Histogram counts the numbers between each two neighbouring edges, which must rise. A bucket
// includes its lower edge, and the last its upper edge too. Other numbers are not counted.
func Histogram[T Number](r RDD[T], edges []float64) ([]int64, error) {
	if len(edges) < 2 || !slices.IsSorted(edges) || math.IsNaN(edges[0]) {
		return nil, fmt.Errorf("%s: want at least two edges, in rising order, not %v", flow.At("histogram"), edges)
	}
	count := mapreduce.Bind(edges, func(edges []float64) func([]int64, T) []int64 {
		return func(counts []int64, number T) []int64 {
			if x := float64(number); edges[0] <= x && x <= edges[len(counts)] {
				counts[sort.Search(len(counts)-1, func(i int) bool { return x < edges[i+1] })]++
			}
			return counts
		}
	})
	return r.Aggregate(make([]int64, len(edges)-1), count, func(a, b []int64) []int64 {
		for i, n := range b {
			a[i] += n
		}
		return a
	})
}

// EvenHistogram is [Histogram] with equal buckets from the least number to the greatest.
// It also returns their edges, and computes r twice.
func EvenHistogram[T Number](r RDD[T], buckets int) (edges []float64, counts []int64, err error) {
	s, err := Summarize(r)
	width := s.Max - s.Min
	switch {
	case err != nil:
		return nil, nil, err
	case s.Count == 0:
		return nil, nil, ErrEmpty
	case buckets < 1 || math.IsNaN(width) || math.IsInf(width, 0):
		return nil, nil, fmt.Errorf("%s: cannot divide %v to %v into %d buckets", flow.At("histogram"), s.Min, s.Max, buckets)
	case width == 0:
		buckets = 1
	}
	for i := range buckets {
		edges = append(edges, s.Min+width*float64(i)/float64(buckets))
	}
	edges = append(edges, s.Max)
	counts, err = Histogram(r, edges)
	return edges, counts, err
}
