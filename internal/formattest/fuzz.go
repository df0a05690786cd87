package formattest

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/fuzztest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

// A Reader reads one file after another for a fuzz target.
type Reader[T any] struct {
	path       string
	input      mapreduce.Input[T]
	whole, cut *mapreduce.Driver
}

// NewReader returns a Reader of an input, which it also reads in splits of the given size.
func NewReader[T any](f *testing.F, splitSize int, input func(paths ...string) mapreduce.Input[T]) Reader[T] {
	driver := func(size int) *mapreduce.Driver {
		return mrtest.Driver(f, SplitSize(size), "millrace.history.enabled=false", conf.MaxAttempts.Key+"=1", conf.MaxLineLength.Key+"=1m")
	}
	path := filepath.Join(f.TempDir(), "input")
	return Reader[T]{path, input(path), driver(0), driver(splitSize)}
}

// Read returns the records of a file, read whole. It fails the test if that panics, takes memory
// out of all proportion, or fails without naming the file.
func (r Reader[T]) Read(t *testing.T, content []byte) (records []T, err error) {
	t.Helper()
	Must(t, os.WriteFile(r.path, content, 0o600))
	return r.collect(t, r.whole)
}

// ReadCut is Read in splits.
func (r Reader[T]) ReadCut(t *testing.T, content []byte) (records []T, err error) {
	t.Helper()
	Must(t, os.WriteFile(r.path, content, 0o600))
	return r.collect(t, r.cut)
}

func (r Reader[T]) collect(t *testing.T, d *mapreduce.Driver) (records []T, err error) {
	t.Helper()
	fuzztest.Bounded(t, 512<<20, func() { records, _, err = mapreduce.Copy(r.input).Collect(d) })
	if err != nil && (strings.Contains(err.Error(), "panic at") || !strings.Contains(err.Error(), r.path)) {
		t.Fatal(err)
	}
	return records, err
}

// ReadBothWays is Read, and also checks that splits give the same records, or fail as well.
func (r Reader[T]) ReadBothWays(t *testing.T, content []byte) ([]T, error) {
	t.Helper()
	if len(content) > 1<<10 {
		t.Skip("too many splits")
	}
	records, err := r.Read(t, content)
	cut, cutErr := r.collect(t, r.cut)
	if (err == nil) != (cutErr == nil) || err == nil && len(records)+len(cut) > 0 && !reflect.DeepEqual(records, cut) {
		t.Fatalf("whole: %#v, %v\nin splits: %#v, %v", records, err, cut, cutErr)
	}
	return records, err
}

// Encode returns the file that a format makes of records.
func Encode[T any](t testing.TB, format mapreduce.Format[T], records ...T) []byte {
	t.Helper()
	var file bytes.Buffer
	encoder := format(&file)
	var err error
	for _, record := range records {
		err = errors.Join(err, encoder.Encode(record))
	}
	Must(t, errors.Join(err, encoder.Close()))
	return file.Bytes()
}
