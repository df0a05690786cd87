package format

import (
	"errors"
	"fmt"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/compress"
	"github.com/millrace-project/millrace/internal/lines"
	"github.com/millrace-project/millrace/mapreduce"
)

// BadRecords counts the records that were skipped because they could not be parsed.
var BadRecords = mapreduce.Counter{Group: "File Input Format Counters", Name: "BAD_RECORDS_SKIPPED"}

// A RecordError says where in a file a problem lies.
type RecordError struct {
	File string
	// Line counts from 1. It is 0 in binary files, and too far into a file to count quickly.
	Line int64
	// Offset is in bytes after any decompression.
	Offset int64
	Err    error
}

func (e *RecordError) Error() string {
	if e.Line > 0 {
		return fmt.Sprintf("%s, line %d (offset %d): %v", e.File, e.Line, e.Offset, e.Err)
	}
	return fmt.Sprintf("%s, offset %d: %v", e.File, e.Offset, e.Err)
}

func (e *RecordError) Unwrap() error { return e.Err }

// Fail returns the error for content at offset that cannot be read past. The task is not retried.
func (f *File) Fail(offset int64, cause error) error {
	return mapreduce.Permanent(&RecordError{File: f.Name, Line: f.lineAt(offset), Offset: offset, Err: cause})
}

// Reject deals with a record at offset that cannot be parsed. If the job skips bad records it
// counts this one and returns nil. Otherwise it returns the error that Decode should return.
func (f *File) Reject(offset int64, cause error) error {
	if !f.skipBad {
		return f.Fail(offset, fmt.Errorf("%w (to skip and count bad records, use -D %s=true)", cause, conf.SkipBadRecords.Key))
	}
	const logged = 10
	if f.skipped++; f.skipped <= logged {
		f.task.Log().Warn("skipped a bad record", "file", f.Name, "offset", offset, "cause", cause)
	}
	f.task.Add(BadRecords, 1)
	return nil
}

// lineAt finds a line's number by reading the file again, so that no task counts lines
// unless it fails. It returns 0 if it cannot tell.
func (f *File) lineAt(offset int64) int64 {
	const farthest = 1 << 30
	if f.text == nil || offset > farthest {
		return 0
	}
	if offset <= f.text.start {
		return 1
	}
	s := lines.NewScanner(f.textFrom(f.text.start), lines.Options{Offset: f.text.start, End: offset, Limit: f.RecordLimit()})
	var number int64
	for _, ok := s.Next(); ok; _, ok = s.Next() {
		number++
	}
	if s.Err() != nil && s.Offset() == offset {
		return number + 1
	} else if s.Err() != nil {
		return 0
	}
	return number
}

// locate makes sure that an error names the file.
func (f *File) locate(err error) error {
	if located := new(RecordError); err == nil || errors.As(err, &located) {
		return err
	}
	return permanentIfCertain(fmt.Errorf("%s: %w", f.Name, err))
}

// permanentIfCertain spares the retries of a task that would meet the same damage again.
func permanentIfCertain(err error) error {
	if damaged := new(compress.DataError); errors.As(err, &damaged) {
		return mapreduce.Permanent(err)
	}
	return err
}
