// Package kmeans clusters points by Lloyd's algorithm, scanning a cached dataset in each round.
package kmeans

import (
	"fmt"
	"math"

	"github.com/millrace-project/millrace/examples/internal/vector"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/rdd"
)

const (
	k      = 16
	rounds = 10
)

// Run reads lines of space-separated coordinates, and writes the 16 centres that ten rounds
// reach from the first 16 points.
func Run(d *mapreduce.Driver, args []string) error {
	if len(args) != 2 {
		return mapreduce.Usage("POINTS OUT")
	}
	points, dims, err := vector.Read(d, args[0])
	if err != nil {
		return err
	}
	centres, err := points.Cache().Take(k)
	if err != nil {
		return err
	}
	if len(centres) < k {
		return fmt.Errorf("%s has %d points, and needs at least %d", args[0], len(centres), k)
	}
	for range rounds {
		// For each centre in turn: the sum of its points, then their number.
		sums, err := points.Aggregate(make([]float64, k*(dims+1)), mapreduce.Bind(centres, addToNearest), vector.Add)
		if err != nil {
			return err
		}
		for c, centre := range centres {
			sum := sums[c*(dims+1):]
			for i := 0; i < dims && sum[dims] > 0; i++ {
				centre[i] = sum[i] / sum[dims]
			}
		}
	}
	_, err = rdd.Parallelize(d, centres, 1).Map(vector.String).Save(mapreduce.Dest{Path: args[1]}, format.Lines)
	return err
}

// addToNearest lays the centres out in fours, by dimension, so that four distances grow at
// once instead of each waiting on its own last addition.
func addToNearest(centres [][]float64) func(sums, point []float64) []float64 {
	var fours [k / 4][][4]float64
	for f := range fours {
		for i := range centres[0] {
			fours[f] = append(fours[f], [4]float64{centres[4*f][i], centres[4*f+1][i], centres[4*f+2][i], centres[4*f+3][i]})
		}
	}
	return func(sums, point []float64) []float64 {
		vector.Add(sums[nearest(&fours, point)*(len(point)+1):], point)[len(point)]++
		return sums
	}
}

func nearest(fours *[k / 4][][4]float64, point []float64) (best int) {
	least := uint64(math.MaxUint64)
	for f, four := range fours {
		var s0, s1, s2, s3 float64
		four = four[:len(point)]
		for i, x := range point {
			c := &four[i]
			s0 += (c[0] - x) * (c[0] - x)
			s1 += (c[1] - x) * (c[1] - x)
			s2 += (c[2] - x) * (c[2] - x)
			s3 += (c[3] - x) * (c[3] - x)
		}
		best, least = closer(best, least, 4*f, s0)
		best, least = closer(best, least, 4*f+1, s1)
		best, least = closer(best, least, 4*f+2, s2)
		best, least = closer(best, least, 4*f+3, s3)
	}
	return best
}

// closer compares squares by their bits, which order as they do, and need no branch.
func closer(best int, least uint64, centre int, square float64) (int, uint64) {
	bits := math.Float64bits(square)
	if bits < least {
		best, least = centre, bits
	}
	return best, least
}
