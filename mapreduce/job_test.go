package mapreduce_test

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/clustertest"
	mr "github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

type count = mr.Pair[string, int]

func words(_ *mr.Task, line string, emit func(string, int)) error {
	for word := range strings.FieldsSeq(line) {
		emit(word, 1)
	}
	return nil
}

func add(a, b int) int { return a + b }

func sum[K any](_ *mr.Task, key K, counts iter.Seq[int], emit func(mr.Pair[K, int])) error {
	total := 0
	for n := range counts {
		total += n
	}
	emit(mr.NewPair(key, total))
	return nil
}

func pairs[K, V any](_ *mr.Task, p mr.Pair[K, V], emit func(K, V)) error {
	emit(p.Key, p.Value)
	return nil
}

func ones[K any](_ *mr.Task, key K, emit func(K, int)) error {
	emit(key, 1)
	return nil
}

func list[K, V any](_ *mr.Task, key K, values iter.Seq[V], emit func(string)) error {
	emit(fmt.Sprint(key, " ", slices.Collect(values)))
	return nil
}

func expect[T any](t *testing.T, got T, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestBuiltInCounters(t *testing.T) {
	job := mr.NewJob(mrtest.Input("a b a", "c", "a b"), words, sum[string]).Combine(add).Reducers(1)
	got, c := mrtest.Collect(t, job.Results())
	expect(t, got, "[{a 3} {b 2} {c 1}]")
	expect(t, []int64{
		c[mr.MapInputRecords], c[mr.MapOutputRecords], c[mr.CombineInputRecords], c[mr.CombineOutputRecords],
		c[mr.ReduceInputRecords], c[mr.ReduceInputGroups], c[mr.ReduceOutputRecords],
	}, "[3 6 6 5 5 3 3]")
}

func partitionOfKey(t *mr.Task, key string, _ iter.Seq[int], emit func(string)) error {
	emit(fmt.Sprint(key, ":", t.Partition()))
	return nil
}

func TestTextKeysArePartitionedAsByHadoop(t *testing.T) {
	job := mr.NewJob(mrtest.Input("a é hadoop"), words, partitionOfKey).Reducers(7)
	for _, job := range []mr.Job[string, int, string]{job, job.Combine(add), job.SortValues()} {
		got, _ := mrtest.Collect(t, job.Results())
		expect(t, got, "[é:0 a:2 hadoop:4]")
	}
}

func TestCustomPartitioner(t *testing.T) {
	job := mr.NewJob(mrtest.Input("ccc a bb"), words, partitionOfKey).Combine(add).PartitionWith(func(key string, _ int) int { return len(key) - 1 })
	got, _ := mrtest.Collect(t, job.Reducers(3).Results())
	expect(t, got, "[a:0 bb:1 ccc:2]")
	_, _, err := job.Reducers(2).Collect(mrtest.Driver(t))
	expectError(t, err, "chose 2 for key ccc")
}

func TestSecondarySortKeepsTiesInInputOrder(t *testing.T) {
	type visit struct {
		Time int
		Page string
	}
	in := mrtest.Input(
		mr.NewPair("u", visit{1, "a"}), mr.NewPair("u\x00", visit{5, "b"}), mr.NewPair("u", visit{3, "c"}),
		mr.NewPair("u", visit{-2, "d"}), mr.NewPair("u", visit{3, "e"}), mr.NewPair("", visit{0, "f"}))
	job := mr.NewJob(in, pairs, list[string, visit]).SortValuesBy(func(v visit) mr.Desc[int] { return mr.NewDesc(v.Time) })
	got, _ := mrtest.Collect(t, job.Reducers(1).Results())
	expect(t, got, "[ [{0 f}] u [{3 c} {3 e} {1 a} {-2 d}] u\x00 [{5 b}]]")
}

func TestInputsWithTheirOwnMappers(t *testing.T) {
	job := mr.Reduce(list[string, int],
		mr.Map(mrtest.Input("1 2", "2"), words),
		mr.Map(mr.Slice([]string{}, 3), words),
		mr.MapSplit(mr.Slice([]int{2, 3}, 1), func(_ *mr.Task, numbers iter.Seq[int], emit func(string, int)) error {
			for n := range numbers {
				emit(fmt.Sprint(n), 10*n)
			}
			return nil
		}))
	got, _ := mrtest.Collect(t, job.Reducers(1).Results())
	expect(t, got, "[1 [1] 2 [1 1 20] 3 [30]]")
}

func TestEqualKeysMeet(t *testing.T) {
	floats := mrtest.Input(0, math.Copysign(0, -1), math.NaN(), math.Float64frombits(0xFFF8000000000123))
	job := mr.NewJob(floats, ones, sum[float64]).TotalOrder().Reducers(3)
	for _, job := range []mr.Job[float64, int, mr.Pair[float64, int]]{job, job.Combine(add)} {
		got, _ := mrtest.Collect(t, job.Results())
		expect(t, got, "[{0 2} {NaN 2}]")
	}
	got, _ := mrtest.Collect(t, mr.NewJob(mrtest.Input(new("x"), new("x")), ones, sum[*string]).Reducers(5).Results())
	if len(got) != 1 || got[0].Value != 2 {
		t.Errorf("pointers to equal strings gave %v", got)
	}
}

func TestAMapperMayReuseWhatItEmits(t *testing.T) {
	job := mr.NewJob(mr.Slice([]int{3}, 1), func(_ *mr.Task, n int, emit func([]byte, []int)) error {
		key, value := []byte{0}, []int{0}
		for i := range 2 * n {
			key[0], value[0] = byte(i%2), i
			emit(key, value)
		}
		return nil
	}, list[[]byte, []int]).Reducers(1)
	got, _ := mrtest.Collect(t, job.Results())
	expect(t, got, "[[0] [[0] [2] [4]] [1] [[1] [3] [5]]]")
	got, _ = mrtest.Collect(t, job.Combine(func(a, b []int) []int { return append(a, b...) }).Results())
	expect(t, got, "[[0] [[0 2 4]] [1] [[1 3 5]]]")
}

// inMapperCombining emits only when its task ends.
func inMapperCombining(t *mr.Task, weight int) (func(*mr.Task, string, func(string, int)) error, error) {
	var emitLater func(string, int)
	total := 0
	t.Defer(func() error {
		emitLater("total", total)
		return nil
	})
	return func(_ *mr.Task, line string, emit func(string, int)) error {
		emitLater, total = emit, total+weight*len(line)
		return nil
	}, nil
}

func TestSetupMayEmitWhenItsTaskEnds(t *testing.T) {
	got, _ := mrtest.Collect(t, mr.NewJob(mrtest.Input("a", "bb", "ccc"), mr.Setup(10, inMapperCombining), list[string, int]).Combine(add).Results())
	expect(t, got, "[total [10 50]]")
}

func sumGroups(t *mr.Task, groups iter.Seq2[string, iter.Seq[int]], emit func(string, int)) error {
	for key, values := range groups {
		_ = sum(t, key, values, func(c count) { emit(c.Key, c.Value) })
	}
	return nil
}

func TestOneAnswerUnderEveryConfiguration(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	lines, totals := make([]string, 60_000), map[string]int{}
	for i := range lines {
		lines[i] = strings.Repeat("k", random.IntN(3)*10) + fmt.Sprint(random.IntN(1+random.IntN(50_000)))
		totals[lines[i]]++
	}
	var want []count
	for word, n := range totals {
		want = append(want, mr.NewPair(word, n))
	}
	byKey := func(a, b count) int { return cmp.Compare(a.Key, b.Key) }
	slices.SortFunc(want, byKey)
	for _, settings := range [][]string{nil, {"millrace.executor.memory=1m"}, {"millrace.executor.memory=1m", "mapreduce.map.output.compress=true"}} {
		d := mrtest.Driver(t, settings...)
		plain := mr.NewJob(mr.Slice(lines, 1+random.IntN(3)), words, sum[string]).Reducers(1 + random.IntN(5))
		for i, job := range []mr.Job[string, int, count]{plain.TotalOrder(), plain.Combine(add), plain.CombineSorted(sumGroups)} {
			got, counters, err := job.Collect(d)
			if i > 0 {
				slices.SortFunc(got, byKey)
			}
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("job %d with %v: %d results of %d, or they differ: %v", i, settings, len(got), len(want), err)
			}
			if i == 0 && (counters[mr.SpilledRecords] > 0) != (settings != nil) {
				t.Errorf("with %v, %d records were spilled", settings, counters[mr.SpilledRecords])
			}
		}
	}
}

var mapped = mr.Counter{Group: "test", Name: "mapped"}

func TestTotalOrderIsBalancedAndItsSampleIsNotCounted(t *testing.T) {
	numbers := make([]int, 100_000) // Sorted, which defeats a sample of the first records.
	for i := range numbers {
		numbers[i] = i - 50_000
	}
	d := mrtest.Driver(t)
	sizes, _, err := mr.ReducePartition(func(_ *mr.Task, groups iter.Seq2[int, iter.Seq[int]], emit func(int)) error {
		n := 0
		for range groups {
			n++
		}
		emit(n)
		return nil
	}, mr.Map(mr.Slice(numbers, 0), func(t *mr.Task, n int, emit func(int, int)) error {
		t.Add(mapped, 1)
		return ones(t, n, emit)
	})).TotalOrder().Reducers(4).Collect(d)
	if err != nil || len(sizes) != 4 || slices.Min(sizes) < 20_000 || d.Counters()[mapped] != 100_000 {
		t.Errorf("sizes %v, %d mapped, error %v", sizes, d.Counters()[mapped], err)
	}
}

func TestKeysThatHardlyRepeatPassTheCombinerBy(t *testing.T) {
	const keys = 150_000
	job := mr.NewJob(mr.Slice([]int{keys}, 1), func(_ *mr.Task, keys int, emit func(string, int)) error {
		for i := range 2 * keys {
			emit(strings.Repeat("long", i%2*4)+fmt.Sprint(i%keys), 1)
		}
		return nil
	}, sum[string]).Combine(add)
	got, c := mrtest.Collect(t, job.Results(), "millrace.executor.memory=512m")
	if len(got) != keys || slices.ContainsFunc(got, func(c count) bool { return c.Value != 2 }) {
		t.Errorf("%d keys, or wrong sums", len(got))
	}
	expect(t, []int64{c[mr.MapOutputRecords], c[mr.ReduceInputRecords]}, "[300000 300000]")
}

func TestAReducerMayPeekAtTheFirstValue(t *testing.T) {
	job := mr.NewJob(mrtest.Input("a b b"), words, func(t *mr.Task, key string, values iter.Seq[int], emit func(count)) error {
		for range values {
			break
		}
		return sum(t, key, values, emit)
	})
	got, _ := mrtest.Collect(t, job.Reducers(1).Results())
	expect(t, got, "[{a 0} {b 1}]")
}

func TestALibraryResolvesAUsersFunction(t *testing.T) {
	users := mr.Setup("!", func(t *mr.Task, suffix string) (func(string) int, error) {
		return func(word string) int { return len(word+suffix) + t.Try() }, nil
	})
	job := mr.NewJob(mrtest.Input("a bb", "a"), words, mr.Bind(users, func(f func(string) int) func(*mr.Task, string, iter.Seq[int], func(int)) error {
		return func(t *mr.Task, word string, _ iter.Seq[int], _ func(int)) error {
			constant, err := mr.Resolve(t, mr.Setup(10, func(_ *mr.Task, n int) (func() int, error) { return func() int { return n }, nil }))
			t.Add(mr.Counter{Name: "lengths"}, int64(constant()*f(word)))
			return err
		}
	}))
	expect(t, must(job.Run(mrtest.Driver(t)))[mr.Counter{Name: "lengths"}], "50")
}
