package format

import (
	"fmt"
	"io"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/lines"
	"github.com/millrace-project/millrace/mapreduce"
)

// FixedLength returns records of exactly length bytes, with nothing between them. Bytes
// left over at the end of a file are a bad record.
func FixedLength(length int, paths ...string) mapreduce.Input[string] {
	return Files(fixedLength{length}, paths...)
}

type fixedLength struct{ length int }

func (d fixedLength) Traits() (Traits, error) {
	if d.length < 1 {
		return Traits{}, fmt.Errorf("the record length is %d, and must be at least 1", d.length)
	}
	return Traits{Splittable: true}, nil
}

func (d fixedLength) Decode(t *mapreduce.Task, f *File, emit func(string)) error {
	length := int64(d.length)
	if length > f.RecordLimit() {
		return f.Fail(0, fmt.Errorf("the record length %d is over the limit: raise %s", length, conf.MaxLineLength.Key))
	}
	roundUp := func(n int64) int64 { return (n + length - 1) / length * length }
	offset := roundUp(f.Start)
	r := f.Reader(offset)
	if !f.Whole() {
		r = io.LimitReader(r, roundUp(f.End)-offset)
	}
	for size := int64(16 << 10); ; size = min(2*size, 256<<10) {
		buffer := lines.NewBuffer(int(roundUp(size)))
		n, err := io.ReadFull(r, buffer[:cap(buffer)])
		records := lines.Freeze(buffer[:n])
		for ; len(records) >= d.length; records, offset = records[d.length:], offset+length {
			t.SetPosition(f.Name, offset)
			emit(records[:d.length])
		}
		switch {
		case err == nil:
		case err != io.EOF && err != io.ErrUnexpectedEOF: // A wrapped one is a cut-off stream.
			return err
		case records != "":
			return f.Reject(offset, fmt.Errorf("the file ends with %d bytes, where a record has %d", len(records), length))
		default:
			return nil
		}
	}
}

// Fixed returns a format that writes records of exactly length bytes, with nothing between
// them. A record of any other length fails the job.
func Fixed(length int) mapreduce.Format[string] { return mapreduce.Bind(length, fixedFormat) }

func fixedFormat(length int) mapreduce.Format[string] {
	return func(w io.Writer) mapreduce.Encoder[string] {
		return Appending(w, Heading{}, func(dst []byte, record string) ([]byte, error) {
			if len(record) != length {
				return dst, fmt.Errorf("the record %.40q has %d bytes, where the format has %d", record, len(record), length)
			}
			return append(dst, record...), nil
		})
	}
}
