package rdd_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
	"github.com/millrace-project/millrace/rdd"
)

// sliding returns each run of width neighbouring records. A partition borrows from those after it.
func sliding[T any](r rdd.RDD[T], width int) rdd.RDD[[]T] {
	layout := func(parents []int) ([]rdd.Partition, error) {
		partitions := make([]rdd.Partition, parents[0])
		for p := range partitions {
			for later := p; later < len(partitions); later++ {
				partitions[p].Needs = append(partitions[p].Needs, rdd.Need{Partition: later})
			}
		}
		return partitions, nil
	}
	return rdd.Define(r.Driver(), "sliding", []rdd.Dataset{r}, layout, mapreduce.Bind(width, windows[T]))
}

func windows[T any](width int) func(*rdd.Task, rdd.Partition, func([]T)) error {
	return func(t *rdd.Task, p rdd.Partition, emit func([]T)) error {
		var window []T
		borrowed := 0
		for i, need := range p.Needs {
			for record := range rdd.ReadParent[T](t, need) {
				if i > 0 {
					if borrowed++; borrowed == width {
						return nil
					}
				}
				if window = append(window, record); len(window) == width {
					emit(slices.Clone(window))
					window = window[1:]
				}
			}
		}
		return nil
	}
}

func ExampleDefine() {
	d, done := open()
	defer done()
	fmt.Println(sliding(rdd.Range(d, 1, 7, 1, 4), 3).Collect())
	// Output: [[1 2 3] [2 3 4] [3 4 5] [4 5 6]] <nil>
}

func TestANewKindOfDataset(t *testing.T) {
	d := mrtest.Driver(t)
	expect(t, must(sliding(rdd.Parallelize(d, []int{1, 2, 3, 4}, 6).Cache(), 2).Collect()), "[[1 2] [2 3] [3 4]]")
	misread := func(compute func(*rdd.Task, rdd.Partition, func([]int)) error) error {
		return failure(rdd.Define(d, "misread", []rdd.Dataset{rdd.Range(d, 0, 4, 1, 2)}, func([]int) ([]rdd.Partition, error) {
			return []rdd.Partition{{Needs: []rdd.Need{{}}}}, nil
		}, compute).Count())
	}
	expectError(t, misread(mapreduce.Bind(2, windows[int])), "do not have type int")
	expectError(t, misread(func(t *rdd.Task, _ rdd.Partition, _ func([]int)) error {
		rdd.ReadParent[int64](t, rdd.Need{Partition: 1})
		return nil
	}), "not among the Needs")
}

// update folds a batch into each key's state, as a streaming library would. The state keeps its
// partitioning, so only the batch is shuffled.
func update[K, V, S any](state rdd.RDD[rdd.Pair[K, S]], batch rdd.RDD[rdd.Pair[K, V]], f func(K, S, []V) S) rdd.RDD[rdd.Pair[K, S]] {
	type row = rdd.Joined[rdd.Optional[S], rdd.Optional[rdd.Group[V]]]
	return rdd.ProcessValues(rdd.FullOuterJoin(state, rdd.GroupByKey(batch, 2), 2), mapreduce.Bind(f, func(f func(K, S, []V) S) func(*rdd.Task, K, row, func(S)) error {
		return func(_ *rdd.Task, key K, r row, emit func(S)) error {
			emit(f(key, r.Left.Value, r.Right.Value.Slice()))
			return nil
		}
	}))
}

func TestStateAcrossBatches(t *testing.T) {
	d, dir := mrtest.Driver(t), t.TempDir()
	state := rdd.Parallelize[rdd.Pair[int64, int]](d, nil)
	for batch := range int64(6) {
		state = update(state, rdd.KeyBy(rdd.Range(d, 0, 5-batch, 1), lastDigit), func(_ int64, seen int, values []int64) int { return seen + len(values) })
		if batch%2 == 1 {
			state = must(state.Checkpoint(dir))
		}
	}
	expect(t, must(rdd.CollectMap(state)), "map[0:5 1:4 2:3 3:2 4:1]")
	expect(t, d.Counters()[mapreduce.MapOutputRecords], "15")
}
