// Package formattest helps to test file formats on the real engine.
package formattest

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

// Dir returns a new directory that holds files with the given names and contents.
func Dir(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

// File returns the path of a new file.
func File(t testing.TB, name, content string) string {
	t.Helper()
	return filepath.Join(Dir(t, map[string]string{name: content}), name)
}

// Content returns what is in a file.
func Content(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	Must(t, err)
	return string(data)
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Save writes records to one file, and returns its path.
func Save[T any](t testing.TB, format mapreduce.Format[T], records []T, settings ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	_, err := mapreduce.Copy(mapreduce.Slice(records, 1)).Save(mrtest.Driver(t, settings...), mapreduce.Dest{Path: out}, format)
	Must(t, err)
	parts, _ := filepath.Glob(filepath.Join(out, "part-*"))
	if len(parts) != 1 {
		t.Fatalf("the job wrote %q", parts)
	}
	return parts[0]
}

// Expect checks the records of an input, and returns the job's counters.
func Expect[T any](t testing.TB, in mapreduce.Input[T], want []T, settings ...string) mapreduce.Counters {
	t.Helper()
	got, counters := mrtest.Collect(t, mapreduce.Copy(in), settings...)
	for i := range min(len(got), len(want)) {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("with %q, record %d is %.500s, want %.500s", settings, i, fmt.Sprintf("%#v", got[i]), fmt.Sprintf("%#v", want[i]))
		}
	}
	if len(got) != len(want) {
		t.Fatalf("with %q, got %d records, want %d", settings, len(got), len(want))
	}
	return counters
}

// SplitSize returns the setting that cuts files to a size.
func SplitSize(size int) string { return fmt.Sprintf("%s=%d", conf.MaxSplitSize.Key, size) }

// ExpectAtEverySplitSize checks the records of an input when it is cut to each size up to largest.
func ExpectAtEverySplitSize[T any](t *testing.T, in mapreduce.Input[T], want []T, largest int) {
	t.Helper()
	for size := 1; size <= largest; size++ {
		Expect(t, in, want, SplitSize(size))
	}
}

// ExpectError checks that reading an input fails with a message that holds each of parts.
func ExpectError[T any](t testing.TB, in mapreduce.Input[T], parts []string, settings ...string) {
	t.Helper()
	_, _, err := mapreduce.Copy(in).Collect(mrtest.Driver(t, settings...))
	Mentions(t, err, parts...)
}

// Mentions checks that there is an error, and that its message holds each of parts.
func Mentions(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one that mentions %q", err, part)
		}
	}
}
