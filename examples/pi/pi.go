// Package pi estimates π by throwing darts at a square.
package pi

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/rdd"
)

// Run prints an estimate from a number of tasks that each throw a number of darts.
func Run(d *mapreduce.Driver, args []string) error {
	var tasks, darts int
	if len(args) == 2 {
		tasks, _ = strconv.Atoi(args[0])
		darts, _ = strconv.Atoi(args[1])
	}
	if tasks < 1 || darts < 1 {
		return mapreduce.Usage("TASKS DARTS, both positive numbers")
	}
	hits := rdd.Range(d, 0, int64(tasks), 1, tasks).Map(mapreduce.Bind(darts, throw))
	total, err := hits.Fold(0, func(a, b int) int { return a + b })
	if err == nil {
		fmt.Println(4 * float64(total) / float64(tasks) / float64(darts))
	}
	return err
}

// throw seeds each task by its number, so that a retry throws the same darts.
func throw(darts int) func(task int64) int {
	return func(task int64) (hits int) {
		random := rand.New(rand.NewPCG(uint64(task), 0))
		for range darts {
			if x, y := random.Float64(), random.Float64(); x*x+y*y < 1 {
				hits++
			}
		}
		return hits
	}
}
