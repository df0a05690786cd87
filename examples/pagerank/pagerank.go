// Package pagerank ranks the vertices of a graph, in rounds chained in memory.
package pagerank

import (
	"github.com/millrace-project/millrace/examples/internal/edges"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/rdd"
)

const (
	rounds  = 10
	damping = 0.85
)

// Run reads lines of "source TAB target", and writes "vertex TAB rank" after ten rounds.
func Run(d *mapreduce.Driver, args []string) error {
	if len(args) != 2 {
		return mapreduce.Usage("EDGES OUT")
	}
	links := rdd.MapValues(rdd.GroupByKey(edges.Read(d, args[0])), rdd.Group[int].Slice).Cache()
	partitions, err := links.Partitions()
	if err != nil {
		return err
	}
	ranks := rdd.MapValues(links, func([]int) float64 { return 1 })
	for range rounds {
		// Ranks keep the partitioning of links, so each round shuffles only the shares.
		shares := rdd.Values(rdd.Join(links, ranks)).FlatMap(share)
		sums := rdd.ReduceByKey(shares, func(a, b float64) float64 { return a + b }, partitions)
		ranks = rdd.MapValues(sums, func(sum float64) float64 { return 1 - damping + damping*sum })
	}
	_, err = ranks.Save(mapreduce.Dest{Path: args[1]}, format.TSV)
	return err
}

// share divides a page's rank among the pages that it links to.
func share(page rdd.Joined[[]int, float64], emit func(rdd.Pair[int, float64])) {
	each := page.Right / float64(len(page.Left))
	for _, target := range page.Left {
		emit(mapreduce.NewPair(target, each))
	}
}
