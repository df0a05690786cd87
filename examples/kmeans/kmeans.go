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
		sums, err := rdd.Aggregate(points, make([]float64, k*(dims+1)), mapreduce.Bind(centres, addToNearest), vector.Add)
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
	_, err = rdd.Map(rdd.Parallelize(d, centres, 1), vector.String).Save(mapreduce.Dest{Path: args[1]}, format.Lines)
	return err
}

// addToNearest lays the centres out by dimension, so that eight distances grow at once
// instead of each waiting on its own last addition.
func addToNearest(centres [][]float64) func(sums, point []float64) []float64 {
	var halves [2][][k / 2]float64
	for h := range halves {
		halves[h] = make([][k / 2]float64, len(centres[0]))
		for i := range halves[h] {
			for c := range k / 2 {
				halves[h][i][c] = centres[h*k/2+c][i]
			}
		}
	}
	return func(sums, point []float64) []float64 {
		var squares [k]float64
		distances(point, halves[0], (*[k / 2]float64)(squares[:k/2]))
		distances(point, halves[1], (*[k / 2]float64)(squares[k/2:]))
		// The bits of such floats order as they do, and integers compare without a branch.
		nearest, least := 0, uint64(math.MaxUint64)
		for c, square := range &squares {
			if bits := math.Float64bits(square); bits < least {
				nearest, least = c, bits
			}
		}
		vector.Add(sums[nearest*(len(point)+1):], point)[len(point)]++
		return sums
	}
}

func distances(point []float64, centres [][8]float64, squares *[8]float64) {
	var s0, s1, s2, s3, s4, s5, s6, s7 float64
	centres = centres[:len(point)]
	for i, x := range point {
		c := &centres[i]
		s0 += (c[0] - x) * (c[0] - x)
		s1 += (c[1] - x) * (c[1] - x)
		s2 += (c[2] - x) * (c[2] - x)
		s3 += (c[3] - x) * (c[3] - x)
		s4 += (c[4] - x) * (c[4] - x)
		s5 += (c[5] - x) * (c[5] - x)
		s6 += (c[6] - x) * (c[6] - x)
		s7 += (c[7] - x) * (c[7] - x)
	}
	*squares = [8]float64{s0, s1, s2, s3, s4, s5, s6, s7}
}
