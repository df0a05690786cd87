package rdd

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/mapreduce"
)

// randomFor gives each partition its own sequence, the same in every attempt.
func randomFor(seed uint64, partition int) *rand.Rand {
	// Neighbouring seeds would otherwise start PCG in related states.
	mixer := rand.NewPCG(seed, uint64(partition))
	return rand.New(rand.NewPCG(mixer.Uint64(), mixer.Uint64()))
}

// A band keeps the records whose random draw is in [from, to).
type band struct {
	seed     uint64
	from, to float64
}

func keepBand[T any](t *flow.Task, b band, read func(func(T)), emit func(T)) {
	random := randomFor(b.seed, t.Partition())
	read(func(record T) {
		if draw := random.Float64(); b.from <= draw && draw < b.to {
			emit(record)
		}
	})
}

// Sample keeps each record with the given probability. The same seed keeps the same records.
// It does not shuffle.
func (r RDD[T]) Sample(fraction float64, seed uint64) RDD[T] {
	if !(0 <= fraction && fraction <= 1) {
		return failed[T](r.d, "sample", fmt.Errorf("the fraction %v is not from 0 to 1", fraction))
	}
	return inPlace(r, "sample", band{seed, 0, fraction}, keepBand[T])
}

// SampleWithReplacement repeats each record a random number of times, mean on average. It does not shuffle.
func (r RDD[T]) SampleWithReplacement(mean float64, seed uint64) RDD[T] {
	if !(0 <= mean && mean < math.Inf(1)) {
		return failed[T](r.d, "sample", fmt.Errorf("the mean %v is negative or not finite", mean))
	}
	return inPlace(r, "sample", band{seed, 0, mean}, func(t *flow.Task, b band, read func(func(T)), emit func(T)) {
		// Arrivals of a Poisson process fall on records that are each b.to long.
		random, own := randomFor(b.seed, t.Partition()), flow.Owned[T]()
		next := random.ExpFloat64()
		read(func(record T) {
			for ; next < b.to; next += random.ExpFloat64() {
				emit(own(record))
			}
			next -= b.to
		})
	})
}

// RandomSplit puts each record in exactly one of the results, in proportion to the weights.
// It does not shuffle. Each result computes r again, so cache r first.
func (r RDD[T]) RandomSplit(weights []float64, seed uint64) []RDD[T] {
	var total, sum float64
	for _, w := range weights {
		if total += w; w < 0 {
			total = math.NaN()
		}
	}
	parts := make([]RDD[T], len(weights))
	for i, w := range weights {
		if parts[i] = inPlace(r, "randomSplit", band{seed, sum / total, (sum + w) / total}, keepBand[T]); !(0 < total && total < math.Inf(1)) {
			parts[i] = failed[T](r.d, "randomSplit", fmt.Errorf("the weights %v must be finite, not negative, and not all 0", weights))
		}
		sum += w
	}
	return parts
}

// TakeSample returns n different records chosen at random, in random order, or all if there are fewer.
func TakeSample[T any](r RDD[T], n int, seed uint64) ([]T, error) {
	drawn := narrow(r, "takeSample", seed, func(t *flow.Task, seed uint64, read func(func(T)), emit func(Pair[uint64, T])) {
		random := randomFor(seed, t.Partition())
		read(func(record T) { emit(mapreduce.NewPair(random.Uint64(), record)) })
	})
	chosen, err := drawn.TakeOrdered(n, func(a, b Pair[uint64, T]) int { return cmp.Compare(a.Key, b.Key) })
	records := make([]T, len(chosen))
	for i, p := range chosen {
		records[i] = p.Value
	}
	return records, err
}

// TakeSampleWithReplacement returns n records, each chosen at random from all of them, or
// [ErrEmpty]. It computes r up to three times.
func TakeSampleWithReplacement[T any](r RDD[T], n int, seed uint64) ([]T, error) {
	total, err := r.Count()
	switch {
	case err != nil || n == 0:
		return nil, err
	case n < 0:
		return nil, fmt.Errorf("%s: cannot take %d records", flow.At("takeSample"), n)
	case total == 0:
		return nil, ErrEmpty
	}
	random, places := randomFor(seed, 0), map[int64][]int{}
	for i := range n {
		index := random.Int64N(total)
		places[index] = append(places[index], i)
	}
	chosen, err := ZipWithIndex(r).Filter(mapreduce.Bind(slices.Sorted(maps.Keys(places)), func(wanted []int64) func(Pair[T, int64]) bool {
		return func(p Pair[T, int64]) bool {
			_, found := slices.BinarySearch(wanted, p.Value)
			return found
		}
	})).Collect()
	if err != nil {
		return nil, err
	}
	records, own := make([]T, n), flow.Owned[T]()
	for _, p := range chosen {
		for _, i := range places[p.Value] {
			records[i] = own(p.Key)
		}
	}
	return records, nil
}
