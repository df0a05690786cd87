// Package components finds the connected components of a graph, with package pregel.
package components

import (
	"github.com/millrace-project/millrace/examples/internal/edges"
	"github.com/millrace-project/millrace/examples/pregel"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/rdd"
)

// Run reads lines of "source TAB target", and writes "vertex TAB least vertex of its component".
func Run(d *mapreduce.Driver, args []string) error {
	if len(args) != 2 && len(args) != 3 {
		return mapreduce.Usage("EDGES OUT [CHECKPOINTS]")
	}
	bothWays := edges.Read(d, args[0]).FlatMap(func(e rdd.Pair[int, int], emit func(rdd.Pair[int, int])) {
		emit(e)
		emit(mapreduce.NewPair(e.Value, e.Key))
	})
	least := func(a, b int) int { return min(a, b) }
	// Each vertex starts from the least of itself and its neighbours.
	start := rdd.ReduceByKey(bothWays.Map(func(e rdd.Pair[int, int]) rdd.Pair[int, int] { return mapreduce.NewPair(e.Key, min(e.Key, e.Value)) }), least)
	labels, err := pregel.Run(start, bothWays, pregel.Program[int, int]{
		Send:    func(label int) int { return label },
		Merge:   least,
		Receive: func(label, heard int) (int, bool) { return min(label, heard), heard < label },
	}, append(args, "")[2])
	if err == nil {
		_, err = labels.Save(mapreduce.Dest{Path: args[1]}, format.TSV)
	}
	return err
}
