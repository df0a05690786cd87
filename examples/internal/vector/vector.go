// Package vector has the arithmetic that the machine-learning examples share.
package vector

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/text"
	"github.com/millrace-project/millrace/rdd"
)

// Read returns the lines of space-separated numbers at path. Each must have as many as the first.
func Read(d *mapreduce.Driver, path string) (vectors rdd.RDD[[]float64], length int, err error) {
	lines := rdd.TextFile(d, path)
	first, err := lines.First()
	length = len(strings.Fields(first))
	return lines.Process(parser(length)), length, err
}

func parser(length int) func(*mapreduce.Task, string, func([]float64)) error {
	return mapreduce.Bind(length, func(length int) func(*mapreduce.Task, string, func([]float64)) error {
		var v []float64 // The engine copies what it keeps, so one will do.
		return func(_ *mapreduce.Task, line string, emit func([]float64)) error {
			v = v[:0]
			for field := range text.Fields(line) {
				x, err := text.ParseFloat(field)
				if err != nil {
					return mapreduce.Permanent(err)
				}
				v = append(v, x)
			}
			if len(v) != length || length == 0 {
				return mapreduce.Permanent(fmt.Errorf("the line has %d numbers, and the first line has %d", len(v), length))
			}
			emit(v)
			return nil
		}
	})
}

// Add adds b to the start of a, and returns a.
func Add(a, b []float64) []float64 {
	sums := a[:len(b)]
	for i, x := range b {
		sums[i] += x
	}
	return a
}

// AddScaled adds factor times b to the start of a.
func AddScaled(a []float64, factor float64, b []float64) {
	a = a[:len(b)]
	for i, x := range b {
		a[i] += factor * x
	}
}

// Dot returns the inner product of two vectors of one length.
func Dot(a, b []float64) (sum float64) {
	a = a[:len(b)]
	for i, x := range b {
		sum += a[i] * x
	}
	return sum
}

// String separates the numbers by spaces.
func String(v []float64) string {
	fields := make([]string, len(v))
	for i, x := range v {
		fields[i] = strconv.FormatFloat(x, 'g', -1, 64)
	}
	return strings.Join(fields, " ")
}
