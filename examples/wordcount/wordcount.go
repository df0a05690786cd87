// Package wordcount counts the words of a text, as a classic MapReduce job.
package wordcount

import (
	"iter"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/text"
)

// Run writes "word TAB count" for each word. Words are separated by white space.
func Run(d *mapreduce.Driver, args []string) error {
	if len(args) != 2 {
		return mapreduce.Usage("IN OUT")
	}
	job := mapreduce.NewJob(format.Text(args[0]), words, sum).Combine(add)
	_, err := job.Save(d, mapreduce.Dest{Path: args[1]}, format.TSV)
	return err
}

func words(_ *mapreduce.Task, line string, emit func(string, int64)) error {
	for word := range text.Fields(line) {
		emit(word, 1)
	}
	return nil
}

func add(a, b int64) int64 { return a + b }

func sum(_ *mapreduce.Task, word string, counts iter.Seq[int64], emit func(mapreduce.Pair[string, int64])) error {
	var total int64
	for n := range counts {
		total += n
	}
	emit(mapreduce.NewPair(word, total))
	return nil
}
