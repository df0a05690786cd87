package rdd_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/rdd"
)

// open stands in for mapreduce.Main, which gives a program its driver.
func open() (d *mapreduce.Driver, done func()) {
	dir := must(os.MkdirTemp("", "example"))
	d = must(mapreduce.Open(context.Background(), must(conf.New(map[string]string{conf.StateDir.Key: dir}))))
	return d, func() {
		_ = d.Close()
		_ = os.RemoveAll(dir)
	}
}

func ExampleReduceByKey() {
	d, done := open()
	defer done()
	lines := rdd.Parallelize(d, []string{"to be or", "not to be"})
	ones := lines.FlatMap(func(line string, emit func(rdd.Pair[string, int])) {
		for word := range strings.FieldsSeq(line) {
			emit(mapreduce.NewPair(word, 1))
		}
	})
	fmt.Println(rdd.CollectMap(rdd.ReduceByKey(ones, func(a, b int) int { return a + b })))
	// Output: map[be:2 not:1 or:1 to:2] <nil>
}

func ExampleRDD_Filter() {
	d, done := open()
	defer done()
	multipleOf := func(k int64) func(int64) bool { return func(n int64) bool { return n%k == 0 } }
	// A function cannot capture the driver's variables. Bind passes it one.
	fmt.Println(rdd.Range(d, 1, 30, 1).Filter(mapreduce.Bind(int64(7), multipleOf)).Collect())
	// Output: [7 14 21 28] <nil>
}

func ExampleLeftOuterJoin() {
	d, done := open()
	defer done()
	names := rdd.Parallelize(d, []rdd.Pair[int, string]{{Key: 1, Value: "pen"}, {Key: 2, Value: "ink"}})
	prices := rdd.Parallelize(d, []rdd.Pair[int, int]{{Key: 1, Value: 250}})
	for row, err := range rdd.SortByKey(rdd.LeftOuterJoin(names, prices)).All() {
		fmt.Println(row.Key, row.Value.Left, row.Value.Right.Or(0), err)
	}
	// Output:
	// 1 pen 250 <nil>
	// 2 ink 0 <nil>
}

func ExampleGroupBy() {
	d, done := open()
	defer done()
	words := rdd.Parallelize(d, []string{"a", "be", "I", "do"})
	fmt.Println(rdd.CollectMap(rdd.GroupBy(words, func(word string) int { return len(word) })))
	// Output: map[1:[a I] 2:[be do]] <nil>
}

func ExampleTopByKey() {
	d, done := open()
	defer done()
	words := rdd.Parallelize(d, strings.Fields("a bee and an ant be busy all day"), 3)
	byInitial := rdd.KeyBy(words, func(word string) string { return word[:1] })
	longest := rdd.TopByKey(byInitial, 2, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	fmt.Println(rdd.CollectMap(longest))
	// Output: map[a:[and ant] b:[busy bee] d:[day]] <nil>
}

func ExampleSortBy() {
	d, done := open()
	defer done()
	type key struct {
		Length mapreduce.Desc[int]
		Word   string
	}
	words := rdd.Parallelize(d, []string{"a", "do", "be", "sea"})
	fmt.Println(rdd.SortBy(words, func(word string) key { return key{mapreduce.NewDesc(len(word)), word} }).Collect())
	// Output: [sea be do a] <nil>
}

func ExampleReduceSorted() {
	d, done := open()
	defer done()
	type click struct {
		User, Page string
		Time       int
	}
	clicks := rdd.Parallelize(d, []click{{"u1", "cart", 20}, {"u1", "home", 10}, {"u1", "pay", 30}})
	trails := rdd.ReduceSorted(clicks, func(c click) (string, int) { return c.User, c.Time },
		func(_ *rdd.Task, user string, clicks iter.Seq[click], emit func(string)) error {
			trail := user
			for c := range clicks {
				trail += " > " + c.Page
			}
			emit(trail)
			return nil
		})
	fmt.Println(trails.First())
	// Output: u1 > home > cart > pay <nil>
}

func ExampleRDD_Cache() {
	d, done := open()
	defer done()
	squares := rdd.Range(d, 0, 100, 1, 1).Map(func(n int64) int64 { return n * n }).Cache()
	fmt.Println(squares.Count())
	fmt.Println(squares.Top(2, cmp.Compare))
	fmt.Println(d.Counters()[mapreduce.CacheHits])
	// Output:
	// 100 <nil>
	// [9801 9604] <nil>
	// 1
}
