package jobs

import (
	"cmp"
	"strings"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/rdd"
)

// distinct writes each line once.
func distinct(d *mapreduce.Driver, in, out string) error {
	return save(rdd.Distinct(rdd.TextFile(d, in)), out)
}

// countLines writes "line TAB count".
func countLines(d *mapreduce.Driver, in, out string) error {
	ones := rdd.TextFile(d, in).Map(func(line string) rdd.Pair[string, int64] { return mapreduce.NewPair(line, int64(1)) })
	return save(rdd.ReduceByKey(ones, add), out)
}

type depotDay struct {
	Depot string
	Day   int
}

// dailyWeights reads "depot TAB day TAB grams", and writes the total for each depot and day.
func dailyWeights(d *mapreduce.Driver, in, out string) error {
	weights := rdd.TextFile(d, in).Process(func(_ *rdd.Task, line string, emit func(rdd.Pair[depotDay, int64])) error {
		depot, line, _ := strings.Cut(line, "\t")
		day, line, err1 := cutNumber(line)
		grams, _, err2 := cutNumber(line)
		if err := cmp.Or(err1, err2); err != nil {
			return err
		}
		emit(mapreduce.NewPair(depotDay{depot, day}, int64(grams)))
		return nil
	})
	return save(rdd.ReduceByKey(weights, add), out)
}
