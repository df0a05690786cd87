package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/lines"
	"github.com/millrace-project/millrace/mapreduce"
)

// Text returns the lines of files, without their endings. LF, CR and CRLF each end a line.
// A byte order mark is dropped, and a file whose mark says UTF-16 or UTF-32 becomes UTF-8.
// All other bytes pass as they are.
func Text(paths ...string) mapreduce.Input[string] { return Files(text{}, paths...) }

// Delimited is [Text] for records that end with the given delimiter, or with their file.
// If the delimiter can overlap itself, as "\n\n" can, each file is read by one task.
func Delimited(delimiter string, paths ...string) mapreduce.Input[string] {
	return Files(text{delimiter}, paths...)
}

type text struct{ delimiter string }

func (d text) Traits() (Traits, error) { return Traits{Splittable: lines.Splittable(d.delimiter)}, nil }

func (d text) Decode(t *mapreduce.Task, f *File, emit func(string)) error {
	return emitLines(t, f.Lines(d.delimiter), emit)
}

func emitLines(t *mapreduce.Task, scanner *Scanner, emit func(string)) error {
	for s, name := scanner.s, scanner.file.Name; ; {
		line, ok := s.Next()
		if !ok {
			return scanner.Err()
		}
		t.SetPosition(name, s.Offset())
		emit(line)
	}
}

// KeyValue is [Text] with each line cut at its first separator. A line that has none is all key.
func KeyValue(separator string, paths ...string) mapreduce.Input[mapreduce.Pair[string, string]] {
	return Files(keyValue{separator}, paths...)
}

type keyValue struct{ separator string }

func (d keyValue) Traits() (Traits, error) {
	if d.separator == "" {
		return Traits{}, errors.New(`format.KeyValue needs a separator, such as "\t"`)
	}
	return Traits{Splittable: true}, nil
}

func (d keyValue) Decode(t *mapreduce.Task, f *File, emit func(mapreduce.Pair[string, string])) error {
	return text{}.Decode(t, f, func(line string) {
		key, value, _ := strings.Cut(line, d.separator)
		emit(mapreduce.Pair[string, string]{Key: key, Value: value})
	})
}

// WholeFiles returns one record for each file: its path, and all its bytes after any
// decompression. A file is held in memory, so the limit on a line's length applies to it.
func WholeFiles(paths ...string) mapreduce.Input[mapreduce.Pair[string, string]] {
	return Files(wholeFiles{}, paths...)
}

type wholeFiles struct{}

func (wholeFiles) Traits() (Traits, error) { return Traits{KeepEmpty: true}, nil }

func (wholeFiles) Decode(_ *mapreduce.Task, f *File, emit func(mapreduce.Pair[string, string])) error {
	limit := f.RecordLimit()
	var content bytes.Buffer
	if f.Size <= limit {
		content.Grow(int(f.Size) + bytes.MinRead)
		if _, err := content.ReadFrom(io.LimitReader(f.Reader(0), limit+1)); err != nil {
			return err
		}
	}
	if f.Size > limit || int64(content.Len()) > limit {
		return f.Fail(0, fmt.Errorf("the file is larger than the limit of %d bytes for one record: raise %s", limit, conf.MaxLineLength.Key))
	}
	emit(mapreduce.Pair[string, string]{Key: f.Name, Value: lines.Freeze(content.Bytes())})
	return nil
}
