// Package sort orders the lines of a text across all output files.
package sort

import (
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

// Run writes every line, in byte order across the part files taken in name order.
func Run(d *mapreduce.Driver, args []string) error {
	if len(args) != 2 {
		return mapreduce.Usage("IN OUT")
	}
	job := mapreduce.Sort(mapreduce.Map(format.Text(args[0]), lineAsKey)).TotalOrder()
	_, err := job.Save(d, mapreduce.Dest{Path: args[1]}, format.TSV)
	return err
}

// lineAsKey gives each line an empty value, which adds no column to the output.
func lineAsKey(_ *mapreduce.Task, line string, emit func(string, struct{})) error {
	emit(line, struct{}{})
	return nil
}
