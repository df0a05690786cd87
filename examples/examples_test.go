package examples_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/examples"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// run returns an example's output lines in the order of its files, and its counters. "OUT" stands for the output.
func run(t *testing.T, name string, args ...string) ([]string, mapreduce.Counters) {
	t.Helper()
	d, out := mrtest.Driver(t, "mapreduce.job.reduces=3"), filepath.Join(t.TempDir(), "out")
	args[slices.Index(args, "OUT")] = out
	i := slices.IndexFunc(examples.All(), func(e examples.Example) bool { return e.Name == name })
	if err := examples.All()[i].Run(d, args); err != nil {
		t.Fatal(err)
	}
	parts, _ := filepath.Glob(out + "/part-*")
	var text []byte
	for _, part := range parts {
		content, err := os.ReadFile(part)
		if err != nil {
			t.Fatal(err)
		}
		text = append(text, content...)
	}
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n"), d.Counters()
}

func TestTextExamples(t *testing.T) {
	text := file(t, "\ufeffb a\r\n\nqazing\u00a0b\tb\nQAZING\nb a")
	const counts = "QAZING\t1|a\t2|b\t4|qazing\t1"
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"wordcount", text, "OUT"}, counts},
		{[]string{"rdd-wordcount", text, "OUT"}, counts},
		{[]string{"sort", text, "OUT"}, "|QAZING|b a|b a|qazing\u00a0b\tb"},
		{[]string{"grep", "q[a-f]+z[a-z]*ing", text, "OUT"}, "qazing\u00a0b\tb"},
		{[]string{"grep", "(?i)q.zing$", text, "OUT"}, "QAZING"},
		{[]string{"grep", "ING|^b", text, "OUT"}, "QAZING|b a|b a"},
		{[]string{"join", file(t, "u\tnews\nv\tnews\nw\tart\n"), file(t, "u\t1\nv\t2\nx\t4\nu\t8\n"), "OUT"}, "news\t11"},
		{[]string{"tasks", "300", "OUT"}, "300"},
	} {
		got, _ := run(t, c.args[0], c.args[1:]...)
		if c.args[0] != "sort" {
			slices.Sort(got)
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%v: got %q, want %q", c.args, got, c.want)
		}
	}
}

func expectClose(t *testing.T, line string, want []float64) {
	t.Helper()
	if !slices.EqualFunc(strings.Fields(line), want, func(field string, x float64) bool {
		got, err := strconv.ParseFloat(field, 64)
		return err == nil && math.Abs(got-x) <= 1e-9*math.Abs(x)
	}) {
		t.Errorf("got %s, want %v", line, want)
	}
}

func TestPageRankStaysInMemory(t *testing.T) {
	random, links, ranks := rand.New(rand.NewPCG(1, 1)), map[int][]int{}, map[int]float64{}
	var edges strings.Builder
	for range 200 {
		from, to := random.IntN(80), random.IntN(100)
		links[from], ranks[from] = append(links[from], to), 1
		fmt.Fprintf(&edges, "%d\t%d\n", from, to)
	}
	for range 10 {
		next := map[int]float64{}
		for from, rank := range ranks {
			for _, to := range links[from] {
				next[to] = max(next[to], 0.15) + 0.85*rank/float64(len(links[from]))
			}
		}
		ranks = next
	}
	got, counters := run(t, "pagerank", file(t, edges.String()), "OUT")
	for _, line := range got {
		vertex, _ := strconv.Atoi(strings.Fields(line)[0])
		expectClose(t, line, []float64{float64(vertex), ranks[vertex]})
	}
	if len(got) != len(ranks) || counters[mapreduce.ShuffleDiskBytes] != 0 {
		t.Errorf("%d ranks of %d, and %d bytes to disk", len(got), len(ranks), counters[mapreduce.ShuffleDiskBytes])
	}
}

func TestComponentsConverge(t *testing.T) {
	var edges strings.Builder
	var want []string
	for v := range 100 { // Two paths, of the even and of the odd, long enough for two checkpoints.
		if want = append(want, fmt.Sprintf("%d\t%d", v, v%2)); v >= 2 {
			fmt.Fprintf(&edges, "%d\t%d\n", v, v-2)
		}
	}
	got, _ := run(t, "components", file(t, edges.String()), "OUT", t.TempDir())
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestKMeansFindsSeparateClusters(t *testing.T) {
	var points strings.Builder
	for i := range 16 * 5 {
		fmt.Fprintf(&points, "%d %d.5 -1\n", 100*(i%16)+i/16, i/16)
	}
	got, _ := run(t, "kmeans", file(t, points.String()), "OUT")
	for c := range 16 {
		expectClose(t, got[c], []float64{float64(100*c + 2), 2.5, -1})
	}
}

func TestLogisticRegressionDescends(t *testing.T) {
	var intercept, weight float64
	for range 20 {
		high, low := 1/(1+math.Exp(-intercept-2*weight))-1, 1/(1+math.Exp(-intercept+weight))
		intercept, weight = intercept-(high+low)/2, weight-(2*high-low)/2
	}
	got, _ := run(t, "logistic-regression", file(t, "1 2\n0 -1\n"), "OUT")
	expectClose(t, got[0], []float64{intercept, weight})
}
