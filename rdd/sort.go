package rdd

import (
	"github.com/millrace-project/millrace/internal/flow"
)

func sortPartition[K, V any](t *flow.Task, _ none, read func(func(K, V)), emit func(Pair[K, V])) {
	flow.SortPairs(t, read, emitPairs(emit))
}

// SortByKey orders the pairs by key, across partitions; those of one key keep their order.
// For descending order, use [mapreduce.Desc] in the key. It shuffles, and first computes r
// one more time to sample it.
func SortByKey[K, V any](r RDD[Pair[K, V]], partitions ...int) RDD[Pair[K, V]] {
	return byKey(r, "sortByKey", func(d *flow.Driver, name string, parent *flow.Node) (*flow.Partitioning, error) {
		p, err := byHash(partitions)(d, name, parent)
		if err != nil || p.Scheme == flow.Range {
			return p, err
		}
		return flow.SampleRanges(d, name, parent, flow.All(parent), pairsOf[K, V](parent), p.Partitions, 0)
	}, none{}, sortPartition[K, V])
}

// SortBy orders the records by key, as [SortByKey] does. It shuffles.
func SortBy[T, K any](r RDD[T], key func(T) K, partitions ...int) RDD[T] {
	return Values(SortByKey(KeyBy(r, key), partitions...))
}

// Sort orders records that can be keys, as [SortByKey] does. It shuffles half as much as [SortBy] would.
func Sort[T any](r RDD[T], partitions ...int) RDD[T] {
	return Keys(SortByKey(asKeys(r), partitions...))
}

// RepartitionAndSortWithinPartitions partitions as [PartitionBy] does, and orders each
// partition by key. After [PartitionWith] it does not shuffle again.
func RepartitionAndSortWithinPartitions[K, V any](r RDD[Pair[K, V]], partitions ...int) RDD[Pair[K, V]] {
	return byKey(r, "repartitionAndSort", byHash(partitions), none{}, sortPartition[K, V])
}
