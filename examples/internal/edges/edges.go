// Package edges reads the input of the graph examples.
package edges

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/rdd"
)

// Read returns the lines of "source TAB target" at path, as pairs of numbers.
func Read(d *mapreduce.Driver, path string) rdd.RDD[rdd.Pair[int, int]] {
	return rdd.TextFile(d, path).Process(parse)
}

func parse(_ *rdd.Task, line string, emit func(rdd.Pair[int, int])) error {
	from, to, _ := strings.Cut(line, "\t")
	source, err1 := strconv.Atoi(from)
	target, err2 := strconv.Atoi(to)
	if err1 != nil || err2 != nil {
		return mapreduce.Permanent(fmt.Errorf("want source TAB target, both whole numbers, not %q", line))
	}
	emit(mapreduce.NewPair(source, target))
	return nil
}
