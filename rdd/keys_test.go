package rdd_test

import (
	"math"
	"testing"
	"time"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
	"github.com/millrace-project/millrace/rdd"
)

func TestZerosAndNaNsAreTwoKeysToEveryOperator(t *testing.T) {
	floats := rdd.Parallelize(mrtest.Driver(t), []float64{0, math.NaN(), math.Copysign(0, -1), math.Float64frombits(0xFFF8000000000123)}, 2)
	pairs := floats.Map(func(x float64) rdd.Pair[float64, int] { return mapreduce.NewPair(x, 1) })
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

func TestAPartitionerSeesEqualKeysAlike(t *testing.T) {
	var days []rdd.Pair[time.Time, int]
	for day := range 30 {
		days = append(days, mapreduce.NewPair(time.Date(2026, 1, 1+day, 0, 0, 0, 0, time.FixedZone("", 9*3600)), 1))
	}
	local := rdd.Parallelize(mrtest.Driver(t), days)
	byDay := rdd.NewPartitioner(4, func(day time.Time, n int) int { return day.YearDay() % n })
	inUTC := rdd.ReduceByKey(local, add)
	expect(t, must(rdd.Join(rdd.PartitionWith(local, byDay), inUTC).Count()), "30")
}
