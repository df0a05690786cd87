package rdd

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

// From returns the records of any input, a partition for each split.
func From[T any](d *mapreduce.Driver, in mapreduce.Input[T]) RDD[T] {
	return FromJob(d, mapreduce.Copy(in))
}

// FromJob returns the results of a MapReduce job, without their being written to files.
func FromJob[T any](d *mapreduce.Driver, results mapreduce.Results[T]) RDD[T] {
	recipe := flow.Recipe[T](results)
	return RDD[T]{(*flow.Driver)(d), &dataset{paths: recipe.Paths(), build: recipe.Build}}
}

// TextFile returns the lines of files, directories and globs.
func TextFile(d *mapreduce.Driver, paths ...string) RDD[string] {
	return From(d, format.Text(paths...))
}

// WholeFiles returns each file's path with its content.
func WholeFiles(d *mapreduce.Driver, paths ...string) RDD[Pair[string, string]] {
	return From(d, format.WholeFiles(paths...))
}

// Parallelize returns a copy of records, divided in order. By default each slot gets a partition.
func Parallelize[T any](d *mapreduce.Driver, records []T, partitions ...int) RDD[T] {
	n, err := optional(partitions)
	if err != nil {
		return failed[T]((*flow.Driver)(d), "parallelize", err)
	}
	return From(d, mapreduce.Slice(records, n))
}

// Range returns start, start+step and so on, up to but not including end.
func Range(d *mapreduce.Driver, start, end, step int64, partitions ...int) RDD[int64] {
	return newRDD[int64]((*flow.Driver)(d), "range", nil, func(d *flow.Driver, name string, _ []*flow.Node) (*flow.Node, error) {
		n, err := optional(partitions)
		if step == 0 {
			err = errors.New("the step is 0")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if n == 0 {
			n = d.Slots()
		}
		r := counting{start: start, step: step, partitions: uint64(n)}
		if step > 0 && end > start {
			r.length = (uint64(end-start)-1)/uint64(step) + 1
		} else if step < 0 && end < start {
			r.length = (uint64(start-end)-1)/uint64(-step) + 1
		}
		return d.AddSource(&flow.Node{Name: name, Partitions: n, Op: r, Size: 8 * int64(min(r.length, 1<<50))}), nil
	})
}

type counting struct {
	start, step        int64
	length, partitions uint64
}

func (c counting) Run(t *flow.Task, partition int, emit func(int64)) {
	boundary := func(p int) uint64 {
		hi, lo := bits.Mul64(c.length, uint64(p))
		index, _ := bits.Div64(hi, lo, c.partitions)
		return index
	}
	for i, end := boundary(partition), boundary(partition+1); i < end; i++ {
		t.Tick()
		emit(c.start + int64(i)*c.step)
	}
}
