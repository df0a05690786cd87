package rdd_test

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-project/millrace/internal/clustertest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
	"github.com/millrace-project/millrace/rdd"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func failure[T any](_ T, err error) error { return err }

func expect[T any](t *testing.T, got T, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func add(a, b int) int               { return a + b }
func concatenate(a, b string) string { return a + b }
func lastDigit(n int64) int64        { return n % 10 }

var computed = mapreduce.Counter{Group: "test", Name: "computed"}

func counting(t *rdd.Task, n int64, emit func(int64)) error {
	t.Add(computed, 1)
	emit(n)
	return nil
}

func TestRanges(t *testing.T) {
	d := mrtest.Driver(t)
	expect(t, must(rdd.Range(d, 1, 10, 4, 5).Collect()), "[1 5 9]")
	expect(t, must(rdd.Range(d, 3, 0, -1).Collect()), "[3 2 1]")
	expect(t, must(rdd.Range(d, 3, 0, 1).Collect()), "[]")
	expect(t, must(rdd.Range(d, math.MinInt64, math.MaxInt64, math.MaxInt64, 3).Collect()), "[-9223372036854775808 -1 9223372036854775806]")
}

func TestActions(t *testing.T) {
	d := mrtest.Driver(t)
	numbers, empty := rdd.Parallelize(d, []int{4, 1, 3, 1, 5, 10}, 4), rdd.Parallelize(d, []int{})
	expect(t, must(numbers.Count()), "6")
	expect(t, must(numbers.First()), "4")
	expect(t, must(numbers.Take(4)), "[4 1 3 1]")
	expect(t, must(numbers.Take(40)), "[4 1 3 1 5 10]")
	expect(t, must(numbers.Top(2, cmp.Compare)), "[10 5]")
	expect(t, must(numbers.TakeOrdered(3, cmp.Compare)), "[1 1 3]")
	expect(t, must(numbers.Reduce(add)), "24")
	expect(t, must(empty.Fold(0, add)), "0")
	expect(t, must(rdd.CountByValue(numbers)), "map[1:2 3:1 4:1 5:1 10:1]")
	expect(t, must(rdd.Histogram(numbers, []float64{1, 4, 5})), "[3 2]")
	edges, counts, err := rdd.EvenHistogram(numbers, 3)
	expect(t, fmt.Sprint(edges, counts, err), "[1 4 7 10] [3 2 1] <nil>")
	s := must(rdd.Summarize(numbers.Map(func(n int) int { return n + 1e9 })))
	expect(t, fmt.Sprintf("%d %.0f %.0f %.0f %.4f %.4f", s.Count, s.Mean, s.Min, s.Max, s.Variance(), s.SampleVariance()), "6 1000000004 1000000001 1000000010 9.3333 11.2000")
	var walked []int
	for n, err := range numbers.All() {
		if walked = append(walked, must(n, err)); n == 3 {
			break
		}
	}
	expect(t, walked, "[4 1 3]")
	for _, err := range []error{failure(empty.First()), failure(empty.Reduce(add)), failure(rdd.TakeSampleWithReplacement(empty, 1, 1))} {
		if !errors.Is(err, rdd.ErrEmpty) {
			t.Errorf("on an empty dataset: %v", err)
		}
	}
}

func TestOrderIsKept(t *testing.T) {
	d := mrtest.Driver(t)
	numbers := rdd.Range(d, 0, 300, 1, 200) // Enough partitions for a tree.
	digits := numbers.Map(func(n int64) string { return fmt.Sprint(n % 10) })
	expect(t, must(digits.Reduce(concatenate)), strings.Repeat("0123456789", 30))
	expect(t, must(numbers.Top(3, func(a, b int64) int { return cmp.Compare(a%10, b%10) })), "[9 19 29]")
	expect(t, must(rdd.SortBy(numbers, func(n int64) mapreduce.Desc[int64] { return mapreduce.NewDesc(n % 100) }, 4).Take(7)), "[99 199 299 98 198 298 97]")
	expect(t, must(rdd.Sort(digits, 3).Reduce(concatenate))[28:32], "0011")
	expect(t, must(rdd.Lookup(rdd.GroupBy(numbers, lastDigit, 3), 7))[0].Slice()[:3], "[7 17 27]")
	letters := rdd.Parallelize(d, []string{"a", "b", "c"}, 5)
	expect(t, must(rdd.ZipWithIndex(letters).Collect()), "[{a 0} {b 1} {c 2}]")
	expect(t, must(rdd.Cartesian(letters, rdd.Range(d, 0, 2, 1, 2)).Collect()), "[{a 0} {a 1} {b 0} {b 1} {c 0} {c 1}]")
}

func TestSamples(t *testing.T) {
	numbers := rdd.Range(mrtest.Driver(t), 0, 20_000, 1, 4)
	for want, sample := range map[int64]rdd.RDD[int64]{5000: numbers.Sample(0.25, 1), 50_000: numbers.SampleWithReplacement(2.5, 1), 15_000: numbers.RandomSplit([]float64{1, 3}, 2)[1]} {
		if n := must(sample.Count()); n < want*95/100 || n > want*105/100 || n != must(sample.Count()) {
			t.Errorf("a sample has %d records, want about %d each time", n, want)
		}
	}
	chosen := must(rdd.TakeSample(numbers, 500, 1))
	if slices.Sort(chosen); len(slices.Compact(chosen)) != 500 || chosen[250] < 8000 || chosen[250] > 12_000 {
		t.Errorf("chose %v", chosen)
	}
	repeated := must(rdd.TakeSampleWithReplacement(numbers.Filter(func(n int64) bool { return n%10_000 == 1 }), 30, 1))
	slices.Sort(repeated)
	expect(t, fmt.Sprint(len(repeated), slices.Compact(repeated)), "30 [1 10001]")
}

func TestMistakesAreTheActionsErrors(t *testing.T) {
	d := mrtest.Driver(t, "millrace.driver.max.result.size=1m")
	numbers, limit := rdd.Range(d, 0, 10, 1, 2), int64(len(t.Name()))
	for want, err := range map[string]error{
		"absent.txt":                      failure(rdd.TextFile(d, t.TempDir()+"/absent.txt").Count()),
		"Bind":                            failure(numbers.Filter(func(n int64) bool { return n < limit }).Count()),
		"distinct at rdd_test.go":         failure(rdd.Distinct(numbers, 0).Count()),
		"fraction":                        failure(numbers.Sample(2, 1).Count()),
		"2 and 3 partitions":              failure(rdd.Zip(numbers, rdd.Range(d, 0, 10, 1, 3)).Count()),
		"different numbers of records":    failure(rdd.Zip(numbers, rdd.Range(d, 0, 12, 1, 2)).Count()),
		"different drivers":               failure(numbers.Union(rdd.Range(mrtest.Driver(t), 0, 1, 1)).Count()),
		"chan":                            failure(numbers.Map(func(int64) chan int { return nil }).Cache().Count()),
		"millrace.driver.max.result.size": failure(rdd.Range(d, 0, math.MaxInt64, 1).Collect()),
		"the result is over":              failure(rdd.Range(d, 0, 1e6, 1, 100).Collect()),
	} {
		expectError(t, err, want)
	}
}

func TestTakeReadsOnlyWhatItNeeds(t *testing.T) {
	d := mrtest.Driver(t)
	expect(t, must(rdd.Range(d, 0, math.MaxInt64, 1, 8).Process(counting).Cache().Take(3)), "[0 1 2]")
	expect(t, []int64{d.Counters()[computed], d.Counters()[mapreduce.LaunchedTasks]}, "[3 1]")
}

func TestShufflesAreReusedAndKnownPartitioningIsKept(t *testing.T) {
	d := mrtest.Driver(t)
	left := rdd.PartitionBy(rdd.KeyBy(rdd.Range(d, 0, 100, 1, 2), lastDigit), 3)
	right := rdd.MapValues(rdd.GroupByKey(left), rdd.Group[int64].Len).Filter(func(p rdd.Pair[int64, int]) bool { return p.Key > 0 })
	joined := rdd.Join(left, rdd.ProcessValues(right, func(_ *rdd.Task, key int64, n int, emit func(int64)) error {
		emit(key * int64(n))
		return nil
	}))
	var actions sync.WaitGroup
	for range 4 {
		actions.Go(func() { expect(t, must(joined.Count()), "90") })
	}
	actions.Wait()
	expect(t, d.Counters()[mapreduce.MapOutputRecords], "100")
	before := d.Counters()[mapreduce.LaunchedTasks]
	expect(t, must(rdd.Lookup(right, 4)), "[10]")
	expect(t, d.Counters()[mapreduce.LaunchedTasks]-before, "1")
	if lineage := must(joined.DebugString()); strings.Count(lineage, "+-(2) keyBy at rdd_test.go") != 1 || !strings.HasPrefix(lineage, "(3) join at") {
		t.Errorf("lineage:\n%s", lineage)
	}
}

func TestChangingACachedRecordAffectsNoOtherRead(t *testing.T) {
	for _, level := range []rdd.Level{rdd.Memory, rdd.MemoryAndDisk, rdd.Disk} {
		d := mrtest.Driver(t)
		lists := rdd.Range(d, 0, 3, 1, 1).Map(func(n int64) []int64 { return []int64{n} }).Persist(level)
		bumped := lists.Map(func(list []int64) int64 { list[0] += 10; return list[0] })
		for range 3 {
			expect(t, must(bumped.Collect()), "[10 11 12]")
		}
		expect(t, []int64{d.Counters()[mapreduce.CacheMisses], d.Counters()[mapreduce.CacheHits]}, "[1 2]")
		lists.Unpersist()
		expect(t, must(bumped.Collect()), "[10 11 12]")
		expect(t, d.Counters()[mapreduce.CacheHits], "2")
	}
}

func TestAProducerMayReuseItsBuffer(t *testing.T) {
	d := mrtest.Driver(t)
	type keyed = rdd.Pair[int, []int]
	reused := rdd.Range(d, 0, 1, 1, 1).FlatMap(func(_ int64, emit func(keyed)) {
		buffer := []int{0}
		for buffer[0] = 1; buffer[0] <= 3; buffer[0]++ {
			emit(mapreduce.NewPair(0, buffer))
		}
	})
	first := func(a, _ []int) []int { return a }
	expect(t, must(rdd.Values(reused).Reduce(first)), "[1]")
	expect(t, must(rdd.ReduceByKey(reused, first).Collect()), "[{0 [1]}]")
	expect(t, must(rdd.Values(reused).TakeOrdered(2, slices.Compare)), "[[1] [2]]")
	expect(t, must(rdd.TopByKey(reused, 2, slices.Compare).Collect()), "[{0 [[3] [2]]}]")
	expect(t, must(rdd.Values(reused).MapPartitions(func(_ *rdd.Task, lists iter.Seq[[]int], emit func([][]int)) error {
		emit(slices.Collect(lists))
		return nil
	}).First()), "[[1] [2] [3]]")
	twice := rdd.Parallelize(d, []rdd.Pair[int, int]{{Value: 10}, {Value: 20}})
	expect(t, must(rdd.Values(rdd.Join(reused, twice)).Map(func(p rdd.Joined[[]int, int]) int { p.Left[0] += p.Right; return p.Left[0] }).TakeOrdered(9, cmp.Compare)), "[11 12 13 21 22 23]")
}

func TestAccumulatorsCountOnce(t *testing.T) {
	d := mrtest.Driver(t)
	seen := rdd.NewAccumulator(d, "", concatenate)
	numbers := rdd.Range(d, 0, 4, 1, 2).Process(mapreduce.Bind(seen, func(seen rdd.Accumulator[string]) func(*rdd.Task, int64, func(int64)) error {
		return func(t *rdd.Task, n int64, emit func(int64)) error {
			if seen.Add(t, fmt.Sprint(n)); n == 3 && t.Try() == 0 {
				return errors.New("not yet")
			}
			return counting(t, n, emit)
		}
	}))
	must(numbers.Count())
	must(numbers.First())
	must(rdd.Sort(numbers, 2).Count())
	expect(t, fmt.Sprint(seen.Value(d), " ", d.Counters()[computed]), "0123 4")
}

func TestForeachCanBeCapped(t *testing.T) {
	dir := t.TempDir()
	err := rdd.Parallelize(mrtest.Driver(t), slices.Repeat([]string{dir}, 30), 30).ForeachPartition(func(t *rdd.Task, dirs iter.Seq[string]) error {
		dir := slices.Collect(dirs)[0]
		return mapreduce.Permanent(errors.Join(os.Mkdir(dir+"/busy", 0o700), os.Mkdir(dir+"/"+t.ID(), 0o700), os.Remove(dir+"/busy")))
	}, 1)
	expect(t, fmt.Sprint(len(must(os.ReadDir(dir))), err), "30 <nil>")
}

func TestFilesAndRounds(t *testing.T) {
	d, out := mrtest.Driver(t), t.TempDir()+"/out"
	counts := rdd.Parallelize(d, []string{"b", "a", "b"}).MapReduce(func(_ *rdd.Task, word string, emit func(string, int)) error {
		emit(word, 1)
		return nil
	}, func(_ *rdd.Task, word string, ones iter.Seq[int], emit func(row)) error {
		emit(mapreduce.NewPair(word, total(ones)))
		return nil
	}, 1)
	must(counts.Save(mapreduce.Dest{Path: out}, format.TSV))
	file := must(rdd.WholeFiles(d, out).First())
	expect(t, file.Key[len(file.Key)-14:]+" "+file.Value, "out/part-00000 a\t1\nb\t2\n")
	_, err := rdd.Distinct(rdd.TextFile(d, out)).Save(mapreduce.Dest{Path: out, Mode: mapreduce.Overwrite}, format.Lines)
	expectError(t, err, "input")
}

func TestFoldsAndZippedPartitions(t *testing.T) {
	d := mrtest.Driver(t)
	words := rdd.Parallelize(d, strings.Fields("a bb c dd e"), 2)
	byLength := rdd.KeyBy(words, func(word string) int { return len(word) })
	expect(t, must(rdd.CollectMap(rdd.FoldByKey(byLength, "", concatenate))), "map[1:ace 2:bbdd]")
	expect(t, must(rdd.CollectMap(rdd.CombineByKey(byLength, strings.ToUpper, concatenate, func(a, b string) string { return a + "|" + b }))), "map[1:A|Ce 2:BB|DD]")
	expect(t, must(rdd.ZipPartitions(words, rdd.Range(d, 0, 4, 1, 2), func(_ *rdd.Task, words iter.Seq[string], numbers iter.Seq[int64], emit func(string)) error {
		emit(fmt.Sprint(slices.Collect(numbers), slices.Collect(words)))
		return nil
	}).Collect()), "[[0 1] [a bb] [2 3] [c dd e]]")
	expectError(t, failure(rdd.TopByKey(byLength, 0, cmp.Compare).Count()), "cannot keep 0 values")
}

func TestPipe(t *testing.T) {
	lines := rdd.Parallelize(mrtest.Driver(t), []string{"b", "a", "$HOME", "c"}, 2)
	expect(t, must(rdd.Pipe(lines, "sort", "-r").Take(2)), "[b a]")
	expect(t, must(rdd.Pipe(lines, "sed", "s/$/ $x;/").Collect()), "[b $x; a $x; $HOME $x; c $x;]")
	expectError(t, failure(rdd.Pipe(lines, "sh", "-c", "echo out of order >&2; exit 3").Count()), "out of order")
}

func TestAHugeGroupIsCachedAValueAtATime(t *testing.T) {
	d := mrtest.Driver(t, "millrace.executor.memory=512k")
	groups := rdd.GroupBy(rdd.Range(d, 0, 200_000, 1, 1), func(int64) bool { return true }, 1).Persist(rdd.Disk)
	sums := rdd.MapValues(groups, func(g rdd.Group[int64]) (sum int64) {
		for n := range g.All() {
			sum += n
		}
		return sum
	})
	expect(t, must(sums.Collect()), "[{true 19999900000}]")
	before := d.Counters()[mapreduce.SpilledBytes]
	expect(t, must(sums.Collect()), "[{true 19999900000}]")
	if c := d.Counters(); c[mapreduce.CacheHits] != 1 || c[mapreduce.SpilledBytes]-before < 8*200_000 {
		t.Errorf("the second read did not stream the cached group through disk: %v", c)
	}
}

func TestCountsSurviveTheAttemptThatCachedThem(t *testing.T) {
	d := mrtest.Driver(t)
	err := rdd.Range(d, 0, 6, 1, 2).Process(counting).Cache().ForeachPartition(func(t *rdd.Task, numbers iter.Seq[int64]) error {
		if len(slices.Collect(numbers)) > 0 && t.Try() == 0 {
			return errors.New("not yet")
		}
		return nil
	})
	expect(t, fmt.Sprint(d.Counters()[computed], err), "6 <nil>")
}

func TestSaveCountsWorkThatAnEarlierJobDid(t *testing.T) {
	numbers := rdd.Range(mrtest.Driver(t), 0, 6, 1, 2).Process(counting)
	sorted := rdd.Sort(rdd.Distinct(numbers.Union(numbers)), 2) // Its sample runs the first shuffle.
	expect(t, must(sorted.Save(mapreduce.Dest{Path: t.TempDir() + "/out"}, format.TSV))[computed], "6")
}

func TestASmallPartitioningDoesNotSqueezeALargeInput(t *testing.T) {
	d := mrtest.Driver(t)
	if n := must(rdd.Subtract(rdd.Range(d, 0, 1e10, 1), rdd.Range(d, 0, 5, 1, 1)).Partitions()); n < 1000 {
		t.Errorf("80 GB in %d partitions", n)
	}
}

func TestLoopsKeepTheirSizeAndMemory(t *testing.T) {
	d := mrtest.Driver(t, "millrace.executor.memory=8m")
	start := rdd.PartitionBy(rdd.KeyBy(rdd.Range(d, 0, 3000, 1), func(n int64) int64 { return n }), 1)
	united, joined := rdd.Keys(start), start
	for range 70 {
		united = rdd.Distinct(united.Union(united))
	}
	for range 12 {
		joined = rdd.MapValues(rdd.Join(joined, start), func(p rdd.Joined[int64, int64]) int64 { return p.Left + p.Right })
	}
	expect(t, must(rdd.Lookup(joined, 2)), "[26]")
	if n := must(united.Partitions()); n > 8 || d.Counters()[mapreduce.SpilledBytes] == 0 {
		t.Errorf("%d partitions after the unions, and %d bytes spilled by the chain of joins", n, d.Counters()[mapreduce.SpilledBytes])
	}
}

func TestAFunctionMadeBySetupMergesInATask(t *testing.T) {
	numbers := rdd.Parallelize(mrtest.Driver(t), []int{3, 9, 1, 7}, 3)
	setUp := func(_ *rdd.Task, f func(a, b int) int) (func(a, b int) int, error) { return f, nil }
	expect(t, must(numbers.Reduce(mapreduce.Setup(add, setUp))), "20")
	wrapped := mapreduce.Bind(mapreduce.Setup(cmp.Compare[int], setUp), func(f func(a, b int) int) func(a, b int) int { return f })
	expect(t, must(numbers.Top(2, wrapped)), "[9 7]")
}

func TestAStepThatIsCutShortMayStillEmitFromItsCleanUp(t *testing.T) {
	d := mrtest.Driver(t)
	flushing := rdd.Range(d, 0, 5, 1, 1).Process(func(t *rdd.Task, n int64, emit func(int64)) error {
		t.Defer(func() error { emit(99); return nil })
		emit(n)
		return nil
	})
	expect(t, must(rdd.Cartesian(flushing, rdd.Range(d, 0, 2, 1, 1)).Take(1)), "[{0 0}]")
}

func TestABroadcastJoinKeepsEachRecordsPosition(t *testing.T) {
	d, file := mrtest.Driver(t), t.TempDir()+"/in"
	if err := os.WriteFile(file, []byte("a\nbb\nc\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	joined := rdd.BroadcastJoin(rdd.KeyBy(rdd.TextFile(d, file), func(line string) int { return len(line) }), rdd.Parallelize(d, []rdd.Pair[int, int]{{Key: 1}}))
	expect(t, must(rdd.Keys(joined).Process(func(t *rdd.Task, _ int, emit func(string)) error {
		file, offset := t.Position()
		emit(fmt.Sprint(path.Base(file), offset))
		return nil
	}).Collect()), "[in0 in5]")
}
