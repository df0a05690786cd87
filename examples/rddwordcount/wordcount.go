// Package rddwordcount counts the words of a text with RDDs.
package rddwordcount

import (
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/text"
	"github.com/millrace-project/millrace/rdd"
)

// Run writes "word TAB count" for each word. Words are separated by white space.
func Run(d *mapreduce.Driver, args []string) error {
	if len(args) != 2 {
		return mapreduce.Usage("IN OUT")
	}
	ones := rdd.TextFile(d, args[0]).FlatMap(func(line string, emit func(rdd.Pair[string, int64])) {
		for word := range text.Fields(line) {
			emit(mapreduce.NewPair(word, int64(1)))
		}
	})
	counts := rdd.ReduceByKey(ones, func(a, b int64) int64 { return a + b })
	_, err := counts.Save(mapreduce.Dest{Path: args[1]}, format.TSV)
	return err
}
