package csv

import (
	"errors"
	"math"

	"github.com/millrace-project/millrace/mapreduce/format"
)

// longestSpan is how far a quoted field is assumed to reach across lines, at most.
const longestSpan = 1 << 20

var errLongSpan = errors.New("a quoted field runs on for over 1 MiB of lines: close its quotation mark, or set Unsplit if it is meant to")

// recordAfter returns where a record starts, past an offset. The tasks on both sides of a cut
// call it with the same offset, and so agree on which records are whose.
//
// The first line after the offset starts either outside quotes or inside. Both readings are
// followed until they end a record at the same place, which is then certain. That happens at the
// first ordinary quoted field. In a file that has none they never meet, so a reading is given up
// once it has been in one field for longestSpan, or if the file ends there.
//
// Giving up can be wrong, but not silently: the first task starts at a true record, and each
// fails unless its last record ends exactly where the next task starts.
func (d dialect) recordAfter(f *format.File, offset int64) (int64, error) {
	type reading struct {
		inQuotes    bool
		lastClosed  int64 // It has been in the same field since this line at the latest.
		firstRecord int64
	}
	const none = math.MaxInt64
	s := f.LinesAfter(offset)
	line, ok := s.Next()
	if !ok {
		return none, s.Err()
	} else if d.noQuotes {
		return s.Offset(), nil
	}
	readings := [2]reading{{false, s.Offset(), s.Offset()}, {true, s.Offset(), none}}
	for ; ok; line, ok = s.Next() {
		if !readings[0].inQuotes && !readings[1].inQuotes {
			return s.Offset(), nil
		}
		for i := range readings {
			r, other := &readings[i], readings[1-i]
			if !r.inQuotes {
				r.firstRecord = min(r.firstRecord, s.Offset())
			} else if s.Offset()-r.lastClosed > longestSpan && !other.inQuotes {
				return min(other.firstRecord, s.Offset()), nil
			}
			if end, _ := d.closing(line); !r.inQuotes || end >= 0 {
				r.lastClosed = s.Offset() + int64(len(line))
			}
		}
		for i := range readings {
			readings[i].inQuotes = d.endsInQuotes(line, readings[i].inQuotes)
		}
	}
	for i, r := range readings {
		if !r.inQuotes && readings[1-i].inQuotes {
			return r.firstRecord, s.Err()
		}
	}
	return none, s.Err()
}

// checkStart is for a task that has failed. If that is because recordAfter gave up wrongly,
// it returns the true cause, which it finds by reading from the top of the file.
func (r *reader[T]) checkStart() error {
	const farthest = 1 << 30
	var record int64
	s, inQuotes := r.file.LinesAfter(0), false
	for line, ok := s.Next(); ok && s.Offset() < r.start && r.start < farthest; line, ok = s.Next() {
		if !inQuotes {
			record = s.Offset()
		}
		inQuotes = r.endsInQuotes(line, inQuotes)
	}
	if inQuotes && s.Err() == nil {
		return r.file.Fail(record, errLongSpan)
	}
	return nil
}
