package clustertest_test

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/clustertest"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/protocol"
	mr "github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

func TestMain(m *testing.M) {
	clustertest.Serve()
	if len(os.Args) == 6 && os.Args[2] == "own-main" {
		ownMain(os.Args[3], gate(os.Args[4]), os.Args[5])
	}
	if len(os.Args) > 1 && os.Args[1] == "--" {
		mr.Main(program)
	}
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

type settings = map[string]string

func open(t *testing.T, c *conf.Conf, more settings) *mr.Driver {
	t.Helper()
	d, err := mr.Open(t.Context(), must(c.With(more)))
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

func client(t *testing.T, c *clustertest.Cluster) *driver.Client {
	client := must(driver.NewClient(c.Conf))
	t.Cleanup(func() { client.Close() })
	return client
}

func logs(t *testing.T, c *clustertest.Cluster, id string) string {
	var all strings.Builder
	names := []protocol.LogName{protocol.DriverStdout, protocol.DriverStderr, protocol.TaskLog}
	check(t, client(t, c).Logs(t.Context(), id, names, false, func(_ protocol.LogName, data []byte) { all.Write(data) }))
	return all.String()
}

func awaitClean(t *testing.T, c *clustertest.Cluster) {
	t.Helper()
	eventually(t, "no executor or scratch file is left", func() bool {
		return !slices.ContainsFunc(c.Trackers, func(d *clustertest.Daemon) bool {
			return len(d.Children())+len(d.ScratchFiles())+len(d.HeldFiles()) > 0
		})
	})
}

// background runs f, and returns the function that waits for it.
func background(f func() error) func() error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return func() error { return <-result }
}

// A gate is a directory through which a test holds tasks back, and sees where they are.
type gate string

func (g gate) pass(t *mr.Task) error {
	arrival := fmt.Sprintf("at %s %d %s", conf.DaemonHost.Get(t.Conf()), os.Getpid(), t.Attempt())
	if err := os.WriteFile(filepath.Join(string(g), arrival), nil, 0o600); err != nil {
		return err
	}
	for t.Err() == nil {
		if _, err := os.Stat(filepath.Join(string(g), "open")); err == nil {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	return t.Err()
}

// await waits for n attempts to arrive, and returns their executors' process ids by host.
func (g gate) await(t *testing.T, n int) map[string]int {
	t.Helper()
	var arrivals []string
	eventually(t, "tasks reach the gate", func() bool {
		arrivals, _ = filepath.Glob(filepath.Join(string(g), "at *"))
		return len(arrivals) >= n
	})
	executors := map[string]int{}
	for _, arrival := range arrivals {
		var host string
		var pid int
		must(fmt.Sscanf(filepath.Base(arrival), "at %s %d", &host, &pid))
		executors[host] = pid
	}
	return executors
}

func (g gate) open(t *testing.T) {
	check(t, os.WriteFile(filepath.Join(string(g), "open"), nil, 0o600))
}

const (
	records  = 12_000
	keys     = 100
	reducers = 12
)

var mapped, reduced = mr.Counter{Group: "test", Name: "mapped"}, mr.Counter{Group: "test", Name: "reduced"}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func byRemainder(t *mr.Task, n int, emit func(int, int)) error {
	t.Add(mapped, 1)
	emit(n%keys, n)
	return nil
}

type sumReducer = func(*mr.Task, int, iter.Seq[int], func(mr.Pair[int, int])) error

func sum(t *mr.Task, key int, values iter.Seq[int], emit func(mr.Pair[int, int])) error {
	total := 0
	for n := range values {
		total += n
	}
	t.Add(reduced, 1)
	emit(mr.NewPair(key, total))
	return nil
}

func sumAfterGate(t *mr.Task, g gate) (sumReducer, error) { return sum, g.pass(t) }

// sumJob has twice as many reducers as a cluster has slots, so half have yet to fetch when the rest are at the gate.
func sumJob(d *mr.Driver, g gate, out string) error {
	job := mr.NewJob(mr.Slice(upTo(records), 12), byRemainder, mr.Setup(g, sumAfterGate)).Reducers(reducers)
	counters, err := job.Save(d, mr.Dest{Path: out}, format.TSV)
	if err != nil {
		return err
	}
	if counters[mapped] != records || counters[mr.MapInputRecords] != records || counters[reduced] != keys {
		return fmt.Errorf("wrong counters: %v", counters)
	}
	return sameLines(d.Conf(), out, wantedSums())
}

func wantedSums() (lines []string) {
	sums := map[int]int{}
	for n := range records {
		sums[n%keys] += n
	}
	for key := range maps.Keys(sums) {
		lines = append(lines, fmt.Sprintf("%d\t%d", key, sums[key]))
	}
	return lines
}

// sameLines checks that an output directory has exactly the wanted lines, and nothing but part files and its marker.
func sameLines(c *conf.Conf, out string, want []string) error {
	ctx := context.Background()
	fsys, dir, err := dfs.Resolve(ctx, c, out)
	if err != nil {
		return err
	}
	files, err := fsys.List(ctx, dir)
	if err != nil {
		return err
	}
	var got []string
	for _, file := range files {
		if !strings.HasPrefix(file.Base(), "part-") && file.Base() != "_SUCCESS" {
			return fmt.Errorf("%s was left in the output", file.Name)
		}
		data, err := dfs.ReadFile(ctx, fsys, file.Name)
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(data)) {
			got = append(got, strings.TrimSpace(line))
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("WRONG OUTPUT in %s: %d lines, want %d", out, len(got), len(want))
	}
	return nil
}

// program is what the test binary does as a driver of its own.
func program(d *mr.Driver, args []string) error {
	fmt.Println("driving", d.ID())
	if separator, set := d.Conf().Lookup("my.separator"); set {
		fmt.Printf("separator %q\n", separator)
	}
	if len(args) != 2 {
		return mr.Usage("GATE OUT")
	}
	if conf.Files.IsSet(d.Conf()) {
		found, _, err := mr.NewMapJob(mr.Slice([]string{"table"}, 1), readShipped).Collect(d)
		fmt.Println("found", found, err)
	}
	return sumJob(d, gate(args[0]), args[1])
}

func readShipped(t *mr.Task, name string, emit func(string)) error {
	content, err := os.ReadFile(filepath.Join(t.Dir(), name))
	emit(string(content))
	return err
}
