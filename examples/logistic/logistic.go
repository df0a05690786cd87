// Package logistic fits a logistic regression by gradient descent on a cached dataset.
package logistic

import (
	"fmt"
	"math"

	"github.com/millrace-project/millrace/examples/internal/vector"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/rdd"
)

const rounds = 20

// Run reads lines of a label, 0 or 1, and then features, all separated by spaces. It writes one
// line: the intercept and the weights after 20 steps from zero, each of the mean gradient.
func Run(d *mapreduce.Driver, args []string) error {
	if len(args) != 2 {
		return mapreduce.Usage("EXAMPLES OUT")
	}
	examples, length, err := vector.Read(d, args[0])
	if err != nil {
		return err
	}
	examples = examples.Process(checkLabel).Cache()
	weights := make([]float64, length)
	for range rounds {
		// The gradient, then the number of examples.
		sums, err := examples.Aggregate(make([]float64, length+1), mapreduce.Bind(weights, addGradient), vector.Add)
		if err != nil {
			return err
		}
		for i := range weights {
			weights[i] -= sums[i] / sums[length]
		}
	}
	_, err = rdd.Parallelize(d, []string{vector.String(weights)}, 1).Save(mapreduce.Dest{Path: args[1]}, format.Lines)
	return err
}

func checkLabel(_ *rdd.Task, example []float64, emit func([]float64)) error {
	if example[0] != 0 && example[0] != 1 {
		return mapreduce.Permanent(fmt.Errorf("the label is %v, not 0 or 1", example[0]))
	}
	emit(example)
	return nil
}

func addGradient(weights []float64) func(sums, example []float64) []float64 {
	return func(sums, example []float64) []float64 {
		label, features := example[0], example[1:]
		margin := weights[0] + vector.Dot(weights[1:], features)
		residual := 1/(1+math.Exp(-margin)) - label
		sums[0] += residual
		vector.AddScaled(sums[1:], residual, features)
		sums[len(example)]++
		return sums
	}
}
