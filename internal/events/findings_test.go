package events_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/events"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/rdd"
)

// runProgram runs a real local program, and returns what the history says of it.
func runProgram(t *testing.T, run func(*mapreduce.Driver) error, options ...string) events.Report {
	t.Helper()
	t.Setenv("MILLRACE_CONF_DIR", t.TempDir())
	var id string
	var settings *conf.Conf
	args := append([]string{"-jt", "local[4]", "-D", "hadoop.tmp.dir=" + t.TempDir()}, options...)
	if code := mapreduce.Execute("test", args, func(d *mapreduce.Driver, _ []string) error {
		id, settings = d.ID(), d.Conf()
		return run(d)
	}); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	report, err := events.Open(settings).Report(id)
	if err != nil || report.State != plan.Succeeded {
		t.Fatal(report.Summary, err)
	}
	return report
}

// wantFinding checks that a finding of this kind is the only one, or with "" that there is none.
func wantFinding(t *testing.T, r events.Report, kind string, words ...string) {
	t.Helper()
	text := events.FormatFindings(r.Findings)
	if kind == "" && text != "" || kind != "" && (len(r.Findings) != 1 || r.Findings[0].Kind != kind) {
		t.Fatalf("want a finding of kind %q, got %q", kind, text)
	}
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("no %q in %s", word, text)
		}
	}
}

func count[T any](r rdd.RDD[T]) error {
	_, err := r.Count()
	return err
}

func groupBy(key func(int64) string) func(*mapreduce.Driver) error {
	return func(d *mapreduce.Driver) error { return count(rdd.GroupBy(rdd.Range(d, 0, 100_000, 1, 4), key, 4)) }
}

func evenKey(n int64) string { return fmt.Sprint("user", n%1000) }

func TestSkew(t *testing.T) {
	skewed := func(n int64) string {
		if n%10 < 6 {
			return "guest"
		}
		return evenKey(n)
	}
	wantFinding(t, runProgram(t, groupBy(skewed)), "skew", `"guest" has 60%`, "findings_test.go:")
	wantFinding(t, runProgram(t, groupBy(evenKey)), "")

	join := func(key func(int64) string) func(*mapreduce.Driver) error {
		return func(d *mapreduce.Driver) error {
			return count(rdd.Join(rdd.KeyBy(rdd.Range(d, 0, 200_000, 1, 4), key), rdd.KeyBy(rdd.Range(d, 0, 1000, 1, 1), evenKey), 4))
		}
	}
	wantFinding(t, runProgram(t, join(skewed)), "skew", `"guest"`)
	wantFinding(t, runProgram(t, join(evenKey)), "")
}

func TestSpillNamesMemoryThatAvoidsIt(t *testing.T) {
	r := runProgram(t, groupBy(evenKey), "-D", "millrace.executor.memory=4m")
	wantFinding(t, r, "spill")
	advice := regexp.MustCompile(`millrace.executor.memory=\d+m`).FindString(r.Findings[0].Remedy)
	if r = runProgram(t, groupBy(evenKey), "-D", advice); r.Counters[plan.SpilledBytes] != 0 {
		t.Errorf("%s still spills", advice)
	}
}

func TestUnsplittableInput(t *testing.T) {
	var text, packed bytes.Buffer
	for random := rand.New(rand.NewPCG(1, 1)); text.Len() < 9<<20; {
		fmt.Fprintf(&text, "%0200x\n", random.Uint64())
	}
	w, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	_, _ = w.Write(text.Bytes())
	w.Close()
	read := func(data []byte, names ...string) events.Report {
		dir := t.TempDir()
		for _, name := range names {
			if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		return runProgram(t, func(d *mapreduce.Driver) error { return count(rdd.TextFile(d, dir)) })
	}
	wantFinding(t, read(packed.Bytes(), "log.gz"), "unsplittable", "log.gz (9.0 MiB) cannot be split")
	wantFinding(t, read(packed.Bytes(), "a.gz", "b.gz", "c.gz", "d.gz"), "")
	wantFinding(t, read(text.Bytes(), "log"), "")
}

func TestDatasetThatShouldBeCached(t *testing.T) {
	iterate := func(cache bool) func(*mapreduce.Driver) error {
		return func(d *mapreduce.Driver) (err error) {
			parsed := rdd.Range(d, 0, 4, 1, 4).Map(func(n int64) int64 { time.Sleep(40 * time.Millisecond); return n })
			if cache {
				parsed = parsed.Cache()
			}
			for i := 0; i < 4 && err == nil; i++ {
				err = count(parsed.Filter(func(n int64) bool { return n > 0 }))
			}
			return err
		}
	}
	wantFinding(t, runProgram(t, iterate(false)), "recomputed", "map at findings_test.go:", "4 times")
	wantFinding(t, runProgram(t, iterate(true)), "")
}

func TestCacheThatDoesNotFit(t *testing.T) {
	r := runProgram(t, func(d *mapreduce.Driver) error {
		return count(rdd.Range(d, 0, 8000, 1, 4).Map(func(int64) string { return strings.Repeat("x", 1000) }).Persist(rdd.Memory))
	}, "-D", "millrace.executor.memory=4m")
	wantFinding(t, r, "cache-full", "did not fit")
}

func TestSecretsAreNotRecorded(t *testing.T) {
	dir := t.TempDir()
	r := runProgram(t, groupBy(evenKey), "-D", "fs.s3a.secret.key=hunter2hunter2", "-D", "millrace.history.dir="+dir)
	data, err := os.ReadFile(filepath.Join(dir, r.ID+".events"))
	if err != nil || bytes.Contains(data, []byte("hunter2")) || r.Settings["fs.s3a.secret.key"] == "" {
		t.Errorf("settings %v, error %v", r.Settings, err)
	}
}
