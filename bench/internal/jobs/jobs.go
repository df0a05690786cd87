// Package jobs has the benchmark's Millrace jobs that are not among the examples. Like those,
// they are plain user code on the public API.
package jobs

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/examples"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/rdd"
)

// Run runs the job or example that the first argument names.
func Run(d *mapreduce.Driver, args []string) error {
	if len(args) == 0 {
		return mapreduce.Usage("JOB ARGS... OUT")
	}
	name, args := args[0], args[1:]
	for _, example := range examples.All() {
		if example.Name == name {
			return example.Run(d, args)
		}
	}
	job, ok := map[string]func(d *mapreduce.Driver, in, out string) error{
		"inverted-index": invertedIndex,
		"sessions":       sessions,
		"distinct":       distinct,
		"group-by-key":   medianScores,
		"top-k":          topScores,
		"struct-keys":    dailyWeights,
		"count-lines":    countLines,
		"csv":            revenueFromCSV,
		"jsonl":          revenueFromJSON,
		"seqfile":        revenueFromSequenceFile,
		"parquet":        revenueFromParquet,
	}[name]
	if !ok {
		return fmt.Errorf("there is no job %q; `go run ./bench -list` shows each workload's arguments", name)
	}
	if len(args) != 2 {
		return mapreduce.Usage(name + " IN OUT")
	}
	return job(d, args[0], args[1])
}

func save[T any](records rdd.RDD[T], out string) error {
	_, err := records.Save(mapreduce.Dest{Path: out}, format.TSV)
	return err
}

func add(a, b int64) int64 { return a + b }

// cutNumber returns the number before the first tab, and what follows the tab.
func cutNumber(text string) (n int, rest string, err error) {
	field, rest, _ := strings.Cut(text, "\t")
	n, err = strconv.Atoi(field)
	return n, rest, err
}
