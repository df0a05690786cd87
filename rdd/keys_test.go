package rdd_test

import (
	"math"
	"testing"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
	"github.com/millrace-project/millrace/rdd"
)

func TestZerosAndNaNsAreTwoKeysToEveryOperator(t *testing.T) {
	floats := rdd.Parallelize(mrtest.Driver(t), []float64{0, math.NaN(), math.Copysign(0, -1), math.Float64frombits(0xFFF8000000000123)}, 2)
	pairs := rdd.Map(floats, func(x float64) rdd.Pair[float64, int] { return mapreduce.NewPair(x, 1) })
	expect(t, must(rdd.SortByKey(rdd.ReduceByKey(pairs, add, 3)).Collect()), "[{0 2} {NaN 2}]")
	expect(t, must(rdd.Distinct(floats, 3).Count()), "2")
	expect(t, must(rdd.GroupByKey(pairs, 3).Count()), "2")
	expect(t, must(rdd.Join(pairs, pairs, 3).Count()), "8")
	expect(t, must(rdd.BroadcastJoin(pairs, pairs).Count()), "8")
	expect(t, must(rdd.Lookup(pairs, math.NaN())), "[1 1]")
	expect(t, must(rdd.CountByValue(floats)), "map[NaN:2 0:2]")
}

func TestAKeyWithoutCanonicalBytesIsRefused(t *testing.T) {
	type tagged struct{ Tags map[string]bool }
	expectError(t, failure(rdd.Distinct(rdd.Parallelize(mrtest.Driver(t), []tagged{{}})).Count()), "Tags")
}
