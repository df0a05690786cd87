package jobs

import (
	"iter"
	"strings"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

// longestPause is the most seconds between two clicks of one visit.
const longestPause = 1800

type visit struct {
	User               string
	Start, End, Clicks int
}

// sessions reads "user TAB second TAB url", and writes each user's visits, by a secondary sort.
func sessions(d *mapreduce.Driver, in, out string) error {
	job := mapreduce.NewJob(format.Text(in), clickTime, visits).SortValues()
	_, err := job.Save(d, mapreduce.Dest{Path: out}, format.TSV)
	return err
}

func clickTime(_ *mapreduce.Task, line string, emit func(string, int)) error {
	user, rest, _ := strings.Cut(line, "\t")
	second, _, err := cutNumber(rest)
	if err == nil {
		emit(user, second)
	}
	return err
}

func visits(_ *mapreduce.Task, user string, seconds iter.Seq[int], emit func(visit)) error {
	var current visit
	for second := range seconds {
		if current.Clicks > 0 && second-current.End > longestPause {
			emit(current)
			current.Clicks = 0
		}
		if current.Clicks == 0 {
			current = visit{User: user, Start: second}
		}
		current.End = second
		current.Clicks++
	}
	emit(current)
	return nil
}
