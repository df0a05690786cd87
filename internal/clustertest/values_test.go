package clustertest_test

import (
	"math"
	"os"
	"slices"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/clustertest"
	mr "github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/rdd"
)

// Dealing rows out in turn gives other partitions if a rerun meets them in another order.
func TestRepartitioningAfterAShuffleSurvivesALostExecutor(t *testing.T) {
	t.Parallel()
	c, g := clustertest.Start(t, nil), gate(t.TempDir())
	pairs := rdd.Parallelize(open(t, c.Conf, nil), upTo(records), 6).Map(func(n int) mr.Pair[int, int] { return mr.NewPair(n, n) })
	var got []int
	wait := background(func() (err error) {
		got, err = rdd.Keys(rdd.PartitionBy(pairs, 6).Repartition(reducers).Map(mr.Setup(g, held))).Collect()
		return err
	})
	faults["executor"](t, c, g.await(t, 6))
	g.open(t)
	check(t, wait())
	if slices.Sort(got); !slices.Equal(got, upTo(records)) {
		t.Errorf("got %d rows, of which %d differ from each other", len(got), len(slices.Compact(got)))
	}
}

func TestTasksShareAProcessAndGetExactValues(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, nil)
	d := open(t, c.Conf, settings{conf.Speculate.Key: "false"})
	seen := rdd.Parallelize(d, upTo(60), 60).Map(mr.Bind(int64(math.MaxInt64-1), func(n int64) func(int) mr.Pair[int, int64] {
		return func(int) mr.Pair[int, int64] { return mr.NewPair(os.Getpid(), n) }
	}))
	byProcess := must(rdd.CollectMap(seen))
	for pid, n := range byProcess {
		if n != math.MaxInt64-1 || pid == os.Getpid() || len(byProcess) > len(c.Trackers) {
			t.Fatalf("got %v", byProcess)
		}
	}
}
