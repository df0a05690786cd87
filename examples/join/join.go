// Package join totals the revenue of visits by the category of the page visited.
package join

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/rdd"
)

// Run joins lines of "url TAB category" with lines of "url TAB cents", and writes "category TAB total cents".
func Run(d *mapreduce.Driver, args []string) error {
	if len(args) != 3 {
		return mapreduce.Usage("PAGES VISITS OUT")
	}
	pages := rdd.TextFile(d, args[0]).Process(parsePage)
	visits := rdd.TextFile(d, args[1]).Process(parseVisit)
	amounts := rdd.Join(pages, visits).Map(func(row rdd.Pair[string, rdd.Joined[string, int64]]) rdd.Pair[string, int64] {
		return mapreduce.NewPair(row.Value.Left, row.Value.Right)
	})
	totals := rdd.ReduceByKey(amounts, func(a, b int64) int64 { return a + b })
	_, err := totals.Save(mapreduce.Dest{Path: args[2]}, format.TSV)
	return err
}

func parsePage(_ *rdd.Task, line string, emit func(rdd.Pair[string, string])) error {
	url, category, ok := strings.Cut(line, "\t")
	if !ok {
		return mapreduce.Permanent(fmt.Errorf("want url TAB category, not %q", line))
	}
	emit(mapreduce.NewPair(url, category))
	return nil
}

func parseVisit(_ *rdd.Task, line string, emit func(rdd.Pair[string, int64])) error {
	url, text, _ := strings.Cut(line, "\t")
	cents, err := strconv.Atoi(text)
	if err != nil {
		return mapreduce.Permanent(fmt.Errorf("want url TAB cents, not %q", line))
	}
	emit(mapreduce.NewPair(url, int64(cents)))
	return nil
}
