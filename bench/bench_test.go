package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func runBench(t *testing.T, args ...string) (string, error) {
	t.Helper()
	o, err := parseOptions(args)
	if err != nil {
		t.Fatal(err)
	}
	var report strings.Builder
	err = run(t.Context(), o, &report)
	return report.String(), err
}

// testdata/peers.json has the peers' outputs for the smallest scale. After changing an input, run:
//
//	go run ./bench -scale 0.001 -ways none -peers spark,duckdb -share-jvm -save bench/testdata/peers.json
func TestEveryWorkloadAgreesWithThePeers(t *testing.T) {
	dir := t.TempDir()
	report, err := runBench(t, "-dir", dir, "-against", "testdata/peers.json", "-ways", library, "-runs", "1")
	if err != nil || strings.Contains(report, "Not checked") {
		t.Fatalf("got %v, and the report\n%s", err, report)
	}

	t.Run("a wrong output gets no time", func(t *testing.T) {
		saved, err := loadResults("testdata/peers.json")
		if err != nil {
			t.Fatal(err)
		}
		for i := range saved.Rows {
			saved.Rows[i].Output.Hash++
		}
		file := filepath.Join(dir, "changed.json")
		if err := saved.save(file); err != nil {
			t.Fatal(err)
		}
		report, err := runBench(t, "-dir", dir, "-against", file, "-ways", library, "-runs", "1", "-workloads", "sort")
		if err == nil || !strings.Contains(report, "sort on library: the output differs") || strings.Contains(report, "| Millrace") {
			t.Errorf("got %v, and the report\n%s", err, report)
		}
	})
}

func TestReport(t *testing.T) {
	r := results{Rows: []row{
		{Workload: "a", OutputOf: duckDB, Seconds: map[string]float64{library: 2, "spark RDD": 9, "spark DataFrame": 4, duckDB: 1, oneCore: 3, twoCores: 2}},
		{Workload: "b", OutputOf: "spark RDD", Seconds: map[string]float64{library: 0.5, "spark RDD": 4, "plugin": 1}},
		{Workload: "c", OutputOf: library, Seconds: map[string]float64{library: 1}},
		{Workload: "d", OutputOf: "spark RDD", StartUp: true, Seconds: map[string]float64{library: 0.03, "spark RDD": 6}},
	}}
	var report strings.Builder
	r.report(&report)
	for _, want := range []string{
		"| Workload | Millrace | Warm Spark | Faster API | Ratio | DuckDB | Ratio |\n",
		"| a | 2.00 | 4.00 | DataFrame | 2.00× | 1.00 | 0.500× |\n",
		"| **Geometric mean** |  |  |  | 4.00× |  | 0.500× |\n",
		"| d | 0.030 | 6.00 | 200× |\n",
		"| a | 3.00 | 2.00 | 1.50× |\n",
		"| b | 0.500 (8.00×) | 1.00 (4.00×) |\n",
		"DuckDB is faster on: a\n",
		"Not checked against a peer's output: c\n",
	} {
		if !strings.Contains(report.String(), want) {
			t.Errorf("the report lacks %q:\n%s", want, &report)
		}
	}
}

func TestMedian(t *testing.T) {
	if odd, even := median([]float64{9, 1, 2}), median([]float64{9, 1, 2, 4}); odd != 2 || even != 3 {
		t.Errorf("got %v and %v, want 2 and 3", odd, even)
	}
}

func TestBadOptions(t *testing.T) {
	for args, want := range map[string]string{
		"-workloads srot":                       `no workload "srot"`,
		"-ways yarn":                            `no way "yarn"`,
		"-scale 0":                              "at least 0.001",
		"sort":                                  "-workloads",
		"-against main.go":                      "make it again",
		"-against testdata/peers.json -scale 1": "leave out -scale",
	} {
		if _, err := parseOptions(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
