package jobs

import (
	"cmp"
	"slices"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/rdd"
)

// topCount is how many ratings of each item topScores keeps.
const topCount = 3

type rating struct{ User, Item, Score int }

func readRatings(d *mapreduce.Driver, in string) rdd.RDD[rating] {
	return rdd.TextFile(d, in).Process(func(_ *rdd.Task, line string, emit func(rating)) error {
		user, line, err1 := cutNumber(line)
		item, line, err2 := cutNumber(line)
		score, _, err3 := cutNumber(line)
		if err := cmp.Or(err1, err2, err3); err != nil {
			return err
		}
		emit(rating{user, item, score})
		return nil
	})
}

// medianScores writes "user TAB ratings TAB median score", taking the upper of two middle scores.
func medianScores(d *mapreduce.Driver, in, out string) error {
	scores := readRatings(d, in).Map(func(r rating) rdd.Pair[int, int] { return mapreduce.NewPair(r.User, r.Score) })
	return save(rdd.MapValues(rdd.GroupByKey(scores), func(scores rdd.Group[int]) rdd.Pair[int, int] {
		sorted := scores.Slice()
		slices.Sort(sorted)
		return mapreduce.NewPair(len(sorted), sorted[len(sorted)/2])
	}), out)
}

// topScores writes the best ratings of each item. Of two equal scores, the lower user's wins.
func topScores(d *mapreduce.Driver, in, out string) error {
	byItem := rdd.KeyBy(readRatings(d, in), func(r rating) int { return r.Item })
	best := rdd.AggregateByKey(byItem, nil, keepBest, func(a, b []rating) []rating {
		for _, r := range b {
			a = keepBest(a, r)
		}
		return a
	})
	return save(rdd.Values(best).FlatMap(func(ratings []rating, emit func(rating)) {
		for _, r := range ratings {
			emit(r)
		}
	}), out)
}

func keepBest(best []rating, r rating) []rating {
	place := len(best)
	for place > 0 && r.beats(best[place-1]) {
		place--
	}
	if place == topCount {
		return best
	}
	return slices.Insert(best[:min(len(best), topCount-1)], place, r)
}

func (r rating) beats(other rating) bool {
	return r.Score > other.Score || r.Score == other.Score && r.User < other.User
}
