package mapreduce_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"os"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/mapreduce"
)

// This program finds what shoppers buy together. The first job's results are an argument of the second.
func Example() {
	runLocally(func(d *mapreduce.Driver, _ []string) error {
		baskets := mapreduce.Slice([]string{"tea milk jam", "tea milk", "tea", "tea jam"}, 2)
		counts, _, err := mapreduce.NewJob(baskets, items, countBaskets).Collect(d)
		if err != nil {
			return err
		}
		sold := map[string]int{}
		for _, count := range counts {
			sold[count.Key] = count.Value
		}
		rules, _, err := mapreduce.NewJob(baskets, itemPairs, mapreduce.Bind(sold, likelyRules)).Reducers(1).Collect(d)
		fmt.Println(strings.Join(rules, "\n"))
		return err
	})
	// Output:
	// 2 of 2 who bought jam bought tea
	// 2 of 2 who bought milk bought tea
}

func items(_ *mapreduce.Task, basket string, emit func(string, int)) error {
	for item := range strings.FieldsSeq(basket) {
		emit(item, 1)
	}
	return nil
}

func countBaskets(_ *mapreduce.Task, item string, ones iter.Seq[int], emit func(mapreduce.Pair[string, int])) error {
	n := 0
	for range ones {
		n++
	}
	emit(mapreduce.NewPair(item, n))
	return nil
}

type rule struct{ If, Then string }

func itemPairs(_ *mapreduce.Task, basket string, emit func(rule, int)) error {
	for a := range strings.FieldsSeq(basket) {
		for b := range strings.FieldsSeq(basket) {
			if a != b {
				emit(rule{a, b}, 1)
			}
		}
	}
	return nil
}

func likelyRules(sold map[string]int) func(*mapreduce.Task, rule, iter.Seq[int], func(string)) error {
	return func(_ *mapreduce.Task, r rule, ones iter.Seq[int], emit func(string)) error {
		both := 0
		for range ones {
			both++
		}
		if 2*both > sold[r.If] {
			emit(fmt.Sprintf("%d of %d who bought %s bought %s", both, sold[r.If], r.If, r.Then))
		}
		return nil
	}
}

// runLocally stands in for mapreduce.Main, which would exit.
func runLocally(run func(*mapreduce.Driver, []string) error) {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	c, err := conf.New(map[string]string{conf.StateDir.Key: dir})
	check(err)
	d, err := mapreduce.Open(context.Background(), c)
	check(err)
	check(run(d, nil))
	check(d.Close())
}
