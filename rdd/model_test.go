package rdd_test

import (
	"cmp"
	"flag"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
	"github.com/millrace-project/millrace/rdd"
)

var graphs = flag.Uint64("graphs", 30, "the number of random operator graphs to check against the model")

type row = rdd.Pair[string, int]

// A twin is a dataset beside the rows that it should hold, in any order.
type twin struct {
	data rdd.RDD[row]
	rows []row
}

func byRow(a, b row) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value)) }

func grouped(rows []row) map[string][]int {
	groups := map[string][]int{}
	for _, r := range rows {
		groups[r.Key] = append(groups[r.Key], r.Value)
	}
	return groups
}

func total(values iter.Seq[int]) (sum int) {
	for v := range values {
		sum += v
	}
	return sum
}

func totals(rows []row) (sums []row) {
	for key, values := range grouped(rows) {
		sums = append(sums, mapreduce.NewPair(key, total(slices.Values(values))))
	}
	return sums
}

func mapRows(rows []row, f func(row) row) (out []row) {
	for _, r := range rows {
		out = append(out, f(r))
	}
	return out
}

func keepRows(rows []row, keep func(row) bool) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !keep(r) })
}

func distinctRows(rows []row) []row {
	return slices.Compact(slices.SortedFunc(slices.Values(rows), byRow))
}

func holds(rows []row) func(row) bool {
	sorted := distinctRows(rows)
	return func(r row) bool {
		_, found := slices.BinarySearchFunc(sorted, r, byRow)
		return found
	}
}

const absent = -7

func mix(a, b int) int { return 3*a + 5*b }

// joinRows gives up if the result would be large.
func joinRows(a, b []row, keepLeft, keepRight bool) (out []row, ok bool) {
	left, right := grouped(a), grouped(b)
	keys := maps.Clone(left)
	maps.Copy(keys, right)
	for key := range keys {
		as, bs := left[key], right[key]
		if as == nil && keepRight {
			as = []int{absent}
		} else if bs == nil && keepLeft {
			bs = []int{absent}
		}
		if len(out)+len(as)*len(bs) > 60_000 {
			return nil, false
		}
		for _, x := range as {
			for _, y := range bs {
				out = append(out, mapreduce.NewPair(key, mix(x, y)))
			}
		}
	}
	return out, true
}

func rekey(r row) row { return mapreduce.NewPair(keyOf(r.Value%5003), r.Value/2+len(r.Key)) }
func even(r row) bool { return r.Value%2 == 0 }

func keyOf(n int) string { return strings.Repeat("long/", (n%3+3)%3*2) + fmt.Sprint(n) }

func sumRows(_ *rdd.Task, key string, rows iter.Seq[row], emit func(row)) error {
	sum := 0
	for r := range rows {
		sum = 31*sum + r.Value
	}
	emit(mapreduce.NewPair(key, sum))
	return nil
}

var byLength = rdd.NewPartitioner(3, func(key string, n int) int { return len(key) % n })

// apply runs operator number op, on the engine and on the model. n is an optional partition count.
func apply(op int, a, b twin, n []int, dir string) (twin, bool) {
	joined := func(data rdd.RDD[row], keepLeft, keepRight bool) (twin, bool) {
		rows, ok := joinRows(a.rows, b.rows, keepLeft, keepRight)
		return twin{data, rows}, ok
	}
	type optional = rdd.Optional[int]
	inner := func(p rdd.Joined[int, int]) int { return mix(p.Left, p.Right) }
	switch op {
	case 0:
		return twin{a.data.Map(rekey), mapRows(a.rows, rekey)}, true
	case 1:
		return twin{a.data.Filter(even), keepRows(a.rows, even)}, true
	case 2:
		return twin{a.data.Union(b.data), slices.Concat(a.rows, b.rows)}, true
	case 3:
		return twin{rdd.Distinct(a.data, n...), distinctRows(a.rows)}, true
	case 4:
		return twin{rdd.Intersection(a.data, b.data, n...), distinctRows(keepRows(a.rows, holds(b.rows)))}, true
	case 5:
		inB := holds(b.rows)
		return twin{rdd.Subtract(a.data, b.data, n...), keepRows(a.rows, func(r row) bool { return !inB(r) })}, true
	case 6:
		return twin{a.data.Coalesce(2), a.rows}, true
	case 7:
		return twin{a.data.Repartition(3), a.rows}, true
	case 8:
		return twin{rdd.SortByKey(a.data, n...), a.rows}, true
	case 9:
		return twin{rdd.PartitionBy(a.data, n...), a.rows}, true
	case 10:
		return twin{rdd.RepartitionAndSortWithinPartitions(rdd.PartitionWith(a.data, byLength)), a.rows}, true
	case 11:
		return twin{rdd.ReduceByKey(a.data, add, n...), totals(a.rows)}, true
	case 12:
		lists := rdd.AggregateByKey(a.data, make([]int, 0, 4), func(s []int, v int) []int { return append(s, v) }, func(s, t []int) []int { return append(s, t...) }, n...)
		return twin{rdd.MapValues(lists, func(s []int) int { return total(slices.Values(s)) }), totals(a.rows)}, true
	case 13:
		groups := rdd.GroupByKey(a.data, n...).Filter(func(rdd.Pair[string, rdd.Group[int]]) bool { return true }).Cache()
		return twin{rdd.MapValues(groups, func(g rdd.Group[int]) int { return total(g.All()) }), totals(a.rows)}, true
	case 14:
		return twin{rdd.MapValues(rdd.Cogroup(a.data, b.data, n...).Persist(rdd.Memory+rdd.Level(len(a.rows)%3)), func(p rdd.Joined[rdd.Group[int], rdd.Group[int]]) int {
			return total(p.Left.All()) - total(p.Right.All())
		}), totals(slices.Concat(a.rows, mapRows(b.rows, func(r row) row { return mapreduce.NewPair(r.Key, -r.Value) })))}, true
	case 15:
		return joined(rdd.MapValues(rdd.Join(a.data, b.data, n...), inner), false, false)
	case 16:
		return joined(rdd.MapValues(rdd.BroadcastJoin(a.data, b.data), inner), false, false)
	case 17:
		return joined(rdd.MapValues(rdd.LeftOuterJoin(a.data, b.data, n...), func(p rdd.Joined[int, optional]) int { return mix(p.Left, p.Right.Or(absent)) }), true, false)
	case 18:
		return joined(rdd.MapValues(rdd.RightOuterJoin(a.data, b.data, n...), func(p rdd.Joined[optional, int]) int { return mix(p.Left.Or(absent), p.Right) }), false, true)
	case 19:
		return joined(rdd.MapValues(rdd.FullOuterJoin(a.data, b.data, n...), func(p rdd.Joined[optional, optional]) int { return mix(p.Left.Or(absent), p.Right.Or(absent)) }), true, true)
	case 20:
		var want []row
		for key, values := range grouped(slices.SortedFunc(slices.Values(a.rows), byRow)) {
			_ = sumRows(nil, key, func(yield func(row) bool) {
				for _, v := range values {
					yield(mapreduce.NewPair(key, v))
				}
			}, func(r row) { want = append(want, r) })
		}
		return twin{rdd.ReduceSorted(a.data, func(r row) (string, int) { return r.Key, r.Value }, sumRows, n...), want}, true
	case 21:
		halves := a.data.RandomSplit([]float64{1, 2}, 5)
		return twin{halves[0].Union(halves[1]), a.rows}, true
	case 22:
		return twin{rdd.Keys(rdd.Zip(a.data, rdd.ZipWithIndex(a.data))), a.rows}, true
	case 23:
		return twin{must(a.data.Checkpoint(dir)), a.rows}, true
	case 24:
		var want []row
		for key, values := range grouped(a.rows) {
			slices.Sort(values)
			for i := range min(3, len(values)) {
				want = append(want, mapreduce.NewPair(key, mix(values[len(values)-1-i], i+len(key))))
			}
		}
		return twin{rdd.ProcessValues(rdd.TopByKey(a.data, 3, cmp.Compare, n...), func(_ *rdd.Task, key string, top []int, emit func(int)) error {
			for i, v := range top {
				emit(mix(v, i+len(key)))
			}
			return nil
		}), want}, true
	}
	return twin{a.data.Persist(rdd.Memory + rdd.Level(op-25)), a.rows}, true
}

const operators = 28

func TestRandomGraphsAgreeWithAModel(t *testing.T) {
	var spilled int64
	for seed := range *graphs {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
			d := mrtest.Driver(t, "millrace.executor.memory="+[]string{"512k", "3m", "256m"}[seed%3])
			var twins []twin
			for range 2 {
				rows, keys := make([]row, []int{0, 50, 3000, 25_000}[random.IntN(4)]), []int{1, 100, 20_000}[random.IntN(3)]
				for i := range rows {
					rows[i] = mapreduce.NewPair(keyOf(random.IntN(keys)), random.IntN(20_000)-100)
				}
				twins = append(twins, twin{rdd.Parallelize(d, rows, 1+random.IntN(4)), rows})
			}
			for step := range 7 {
				op, n := random.IntN(operators), []int{1 + random.IntN(4)}[:random.IntN(2)]
				if step == 0 {
					op = int(seed % operators)
				}
				next, ok := apply(op, twins[len(twins)-1-random.IntN(2)], twins[random.IntN(len(twins))], n, dir)
				if !ok {
					continue
				}
				if twins = append(twins, next); step < 6 && random.IntN(2) == 0 {
					continue
				}
				got := must(next.data.Collect())
				if again := must(next.data.Collect()); !slices.Equal(got, again) {
					t.Fatalf("step %d, operator %d: a second action gave other rows, or another order", step, op)
				}
				if slices.SortFunc(got, byRow); !slices.Equal(got, slices.SortedFunc(slices.Values(next.rows), byRow)) {
					t.Fatalf("step %d, operator %d: got %d rows, want %d, or they differ\n%s", step, op, len(got), len(next.rows), must(next.data.DebugString()))
				}
			}
			spilled += d.Counters()[mapreduce.SpilledBytes]
		})
	}
	if spilled == 0 {
		t.Error("no graph spilled")
	}
}

// The random graphs seldom put enough keys in one partition to reach these paths.
func TestEveryKeyedOperatorSpills(t *testing.T) {
	var a, b twin
	for i := range 24_000 {
		a.rows = append(a.rows, mapreduce.NewPair(keyOf(i%20_000), i))
		b.rows = append(b.rows, mapreduce.NewPair(keyOf(10_000+i%21_000), i))
	}
	for i := range 9000 {
		a.rows = append(a.rows, mapreduce.NewPair(keyOf(15_000), i)) // One group that does not fit.
	}
	for _, op := range []int{3, 8, 11, 12, 13, 14, 15, 17, 18, 19, 20, 24} {
		d := mrtest.Driver(t, "millrace.executor.memory=512k")
		a.data, b.data = rdd.Parallelize(d, a.rows, 2), rdd.Parallelize(d, b.rows, 2)
		next, ok := apply(op, a, b, []int{1}, "")
		got := must(next.data.Collect())
		if slices.SortFunc(got, byRow); !ok || !slices.Equal(got, slices.SortedFunc(slices.Values(next.rows), byRow)) {
			t.Errorf("operator %d: got %d rows, want %d, or they differ", op, len(got), len(next.rows))
		}
		if d.Counters()[mapreduce.SpilledBytes] == 0 {
			t.Errorf("operator %d did not spill", op)
		}
		a, b = b, a
	}
}
