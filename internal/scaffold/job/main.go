// This job counts words. Run it with: millrace submit . IN OUT
package main

import (
	"iter"
	"strings"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

func main() { mapreduce.Main(Run) }

// Run is the driver. It is also where a plugin starts, so keep its name.
func Run(d *mapreduce.Driver, args []string) error {
	if len(args) != 2 {
		return mapreduce.Usage("IN OUT")
	}
	_, err := countWords(format.Text(args[0])).Save(d, mapreduce.Dest{Path: args[1]}, format.TSV)
	return err
}

type wordCount = mapreduce.Pair[string, int64]

func countWords(lines mapreduce.Input[string]) mapreduce.Job[string, int64, wordCount] {
	return mapreduce.NewJob(lines, words, sum).Combine(add)
}

// The functions below run in tasks, perhaps on other hosts. To give one a value from the
// driver, use mapreduce.Bind.

func words(_ *mapreduce.Task, line string, emit func(string, int64)) error {
	for word := range strings.FieldsSeq(line) {
		emit(word, 1)
	}
	return nil
}

func add(a, b int64) int64 { return a + b }

func sum(_ *mapreduce.Task, word string, counts iter.Seq[int64], emit func(wordCount)) error {
	var total int64
	for n := range counts {
		total += n
	}
	emit(wordCount{Key: word, Value: total})
	return nil
}
