// Package parquet reads and writes Parquet files as structs.
//
//	type Visit struct {
//		URL   string
//		Cents *int64 `parquet:"price"`
//		Tags  []string
//	}
//
// A field reads the column that has its name or tag, ignoring case and underscores, and no other
// column is fetched. A field with no column takes its value from a KEY=VALUE directory above the
// file, and is otherwise an error unless it is tagged optional.
//
// Groups are structs, lists are slices, and maps are maps. A number is read into any type that
// holds it, a decimal also into a string, and a date or timestamp into a time.Time in UTC. A null
// is nil or "", and an error in a field that can be neither, unless it is tagged optional.
package parquet

import (
	"errors"
	"fmt"
	"io"
	"reflect"

	pq "github.com/parquet-go/parquet-go"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/millrace-project/millrace/internal/fields"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

const tagKey = "parquet"

// Read returns the rows of Parquet files. Tasks share a file by row groups.
func Read[T any](paths ...string) mapreduce.Input[T] { return format.Files(decoder[T]{}, paths...) }

type decoder[T any] struct{}

func (decoder[T]) Traits() (format.Traits, error) {
	if _, err := fields.Of(reflect.ValueOf(new(T)).Elem(), tagKey); err != nil {
		return format.Traits{}, fmt.Errorf("cannot read Parquet: %w", err)
	}
	return format.Traits{Splittable: true, Raw: true}, nil
}

func (decoder[T]) Decode(t *mapreduce.Task, f *format.File, emit func(T)) error {
	source := &storage{file: f}
	var file *pq.File
	var root rowReader
	record, b := new(T), &binder{}
	if err := source.guard(func() (err error) {
		if err = source.loadFooter(); err == nil {
			file, err = pq.OpenFile(source, f.Size, pq.SkipPageIndex(true), pq.SkipBloomFilters(true), pq.ReadBufferSize(int(min(f.Size, 1<<20))))
		}
		if err != nil {
			return fmt.Errorf("not a whole Parquet file: %w", err)
		}
		if root, err = b.bindFields(reflect.ValueOf(record).Elem(), file.Root(), f.PartitionValues()); err != nil {
			return err
		}
		return b.checkRows(file.Metadata())
	}); err != nil {
		return err
	}
	defer b.close()
	// Rows are emitted outside guard, which must not see the panics of emit.
	batch := make([]T, 256)
	var row int64
	for i, group := range file.RowGroups() {
		first := row
		row += group.NumRows()
		metadata := &file.Metadata().RowGroups[i]
		start := startOf(metadata)
		if start < f.Start || start >= f.End && f.End < f.Size {
			continue
		}
		t.SetPosition(f.Name, start)
		for at := first; at < row; {
			rows := batch[:min(row-at, int64(len(batch)))]
			if err := source.guard(func() error {
				if at == first {
					b.open(source, group, metadata)
				}
				for j := range rows {
					at++
					root()
					rows[j] = *record
				}
				return nil
			}); err != nil {
				return fmt.Errorf("row %d: %w", at, err)
			}
			for j := range rows {
				emit(rows[j])
			}
		}
	}
	return nil
}

// startOf returns where a row group's bytes start, which decides whose it is.
func startOf(group *meta.RowGroup) int64 {
	if len(group.Columns) == 0 {
		return 0
	}
	return max(group.Columns[0].MetaData.DataPageOffset, 0)
}

// storage tells a failure to get a file's bytes, which may pass, from a fault in them.
type storage struct {
	file *format.File
	tail []byte // The footer, to the end of the file.
	err  error
}

func (s *storage) ReadAt(p []byte, offset int64) (int, error) {
	if at := offset - (s.file.Size - int64(len(s.tail))); at >= 0 && at <= int64(len(s.tail)-len(p)) {
		return copy(p, s.tail[at:]), nil
	}
	n, err := s.file.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) && offset >= 0 {
		s.err = err
	}
	return n, err
}

// A problem unwinds a rowReader.
type problem struct{ error }

// guard runs code that reads the file. The library panics on some damage.
func (s *storage) guard(read func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case problem:
			err = cause.error
		default:
			err = fmt.Errorf("the file is damaged: %v", cause)
		}
		if s.err != nil {
			err = s.err
		} else if err != nil {
			err = mapreduce.Permanent(err)
		}
	}()
	return read()
}
