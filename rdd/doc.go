// Package rdd provides lazy, typed, partitioned datasets, as in Spark. It runs on the same
// engine as package mapreduce, whose rules about functions, types and ownership apply here.
//
//	lines := rdd.TextFile(d, "/logs")
//	counts := rdd.ReduceByKey(lines.FlatMap(ones), add)
//	top, err := counts.Top(10, byCount)
//
// # Transformations and actions
//
// A transformation only describes a dataset, and cannot fail. An action computes one, and
// returns any error, a missing file included. An operation that works on keys or pairs, or needs
// records of some kind, is a function, as Go allows no such method.
//
// Narrow transformations are fused into one loop. One that shuffles starts a new stage, whose
// output stays in memory while there is room, and on disk after that. It is reused by later
// actions, and freed once no dataset leads to it.
//
// # Partitions
//
// Every operation that shuffles takes an optional number of partitions. Without it, a known
// partitioning of an input is kept, and then that input is not shuffled at all. Otherwise
// mapreduce.job.reduces applies, or the number is chosen from the size of the input.
//
// # Memory
//
// Aggregating, grouping, joining, sorting and caching spill to disk, so a dataset may be any
// size. A single record must fit in memory.
//
// # Libraries
//
// A library passes its user's functions to tasks inside an argument of [mapreduce.Bind], and gets
// the driver from [RDD.Driver]. [Define] makes a new kind of dataset, and [ProcessValues] is the most
// general step that keeps a partitioning.
package rdd
