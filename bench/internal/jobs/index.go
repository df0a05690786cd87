package jobs

import (
	"iter"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

// invertedIndex reads "document TAB words", and writes "word TAB documents", in rising order.
func invertedIndex(d *mapreduce.Driver, in, out string) error {
	_, err := mapreduce.NewJob(format.Text(in), postings, postingList).Save(d, mapreduce.Dest{Path: out}, format.TSV)
	return err
}

func postings(_ *mapreduce.Task, line string, emit func(string, int)) error {
	document, text, err := cutNumber(line)
	if err != nil {
		return err
	}
	for word := range strings.FieldsSeq(text) {
		emit(word, document)
	}
	return nil
}

func postingList(_ *mapreduce.Task, word string, documents iter.Seq[int], emit func(mapreduce.Pair[string, []int])) error {
	emit(mapreduce.NewPair(word, slices.Compact(slices.Sorted(documents))))
	return nil
}
