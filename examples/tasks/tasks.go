// Package tasks measures what a task costs, by running many that do almost nothing.
package tasks

import (
	"strconv"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/rdd"
)

// Run counts N partitions of one record each, and writes the count.
func Run(d *mapreduce.Driver, args []string) error {
	var n int
	if len(args) == 2 {
		n, _ = strconv.Atoi(args[0])
	}
	if n < 1 {
		return mapreduce.Usage("N OUT, with N a positive number")
	}
	count, err := rdd.Parallelize(d, make([]int, n), n).Count()
	if err == nil {
		_, err = rdd.Parallelize(d, []int64{count}, 1).Save(mapreduce.Dest{Path: args[1]}, format.TSV)
	}
	return err
}
