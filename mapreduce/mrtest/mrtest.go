// Package mrtest runs jobs in unit tests, on the real engine.
//
//	func TestWords(t *testing.T) {
//		job := mapreduce.NewJob(mrtest.Input("a b", "a"), words, sum)
//		got, counters := mrtest.Collect(t, job.Results())
//		...
//	}
//
// Tests run in local mode and ignore the user's settings. If $MILLRACE_TEST_CONF_DIR names a
// configuration directory they use that, and so can run on a cluster; the package's TestMain
// must then call [Main].
package mrtest

import (
	"os"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/mapreduce"
)

// Main is a whole TestMain. It lets the test binary serve as an executor.
func Main(m *testing.M) {
	mapreduce.ServeTasks()
	os.Exit(m.Run())
}

// Driver returns a Driver that is closed when the test ends. Each setting is "key=value".
func Driver(t testing.TB, settings ...string) *mapreduce.Driver {
	t.Helper()
	dir := os.Getenv("MILLRACE_TEST_CONF_DIR")
	c, err := conf.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]string{}
	if dir == "" {
		values[conf.StateDir.Key] = t.TempDir()
	}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = value
	}
	if c, err = c.With(values); err != nil {
		t.Fatal(err)
	}
	d, err := mapreduce.Open(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d
}

// Input returns an input of the given records, in two splits.
func Input[T any](records ...T) mapreduce.Input[T] { return mapreduce.Slice(records, 2) }

// Collect runs a job on a new [Driver], and returns its results and counters. It fails the
// test if the job fails.
func Collect[O any](t testing.TB, job mapreduce.Results[O], settings ...string) ([]O, mapreduce.Counters) {
	t.Helper()
	records, counters, err := job.Collect(Driver(t, settings...))
	if err != nil {
		t.Fatal(err)
	}
	return records, counters
}
