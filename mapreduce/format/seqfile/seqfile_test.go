package seqfile_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format/seqfile"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

type row = mapreduce.Pair[int64, string]

func rows(n, size int) (all []row) {
	for i := range n {
		all = append(all, row{Key: int64(i), Value: strings.Repeat(fmt.Sprint(i), size)})
	}
	return all
}

var layouts = []seqfile.Options{
	{}, {Compression: "deflate"}, {Compression: "gzip", ByRecord: true}, {Compression: "zstd"}, {Compression: "zstd", ByRecord: true},
	{Compression: "snappy"}, {Compression: "snappy", ByRecord: true}, {Compression: "lz4"},
}

func TestEveryLayoutAtManySplitSizes(t *testing.T) {
	want := rows(1200, 600)
	for _, o := range layouts {
		t.Run(fmt.Sprint(o), func(t *testing.T) {
			path := ft.Save(t, seqfile.WriteWith[int64, string](o), want, "mapreduce.output.fileoutputformat.compress=true")
			content := ft.Content(t, path)
			sizes := []int{len(content), len(content) / 7}
			// Cuts just before, at and within each part of a sync mark.
			if mark := strings.LastIndex(content, "\xff\xff\xff\xff"); mark > len(content)/2 {
				sizes = append(sizes, mark-1, mark, mark+1, mark+19)
			}
			for _, size := range sizes {
				ft.Expect(t, seqfile.Read[int64, string](path), want, ft.SplitSize(size))
			}
			small := ft.Save(t, seqfile.WriteWith[int64, string](o), want[:2])
			ft.Expect(t, seqfile.Read[int64, string](small), want[:2], ft.SplitSize(3))
			ft.Expect(t, seqfile.Read[int64, string](ft.Save(t, seqfile.WriteWith[int64, string](o), nil)), nil, ft.SplitSize(9))
		})
	}
}

func TestFileWithinAFile(t *testing.T) {
	inner := ft.Content(t, ft.Save(t, seqfile.Write, rows(500, 300)))
	want := []row{{Key: 1, Value: inner}, {Key: 2, Value: inner}}
	ft.Expect(t, seqfile.Read[int64, string](ft.Save(t, seqfile.Write, want)), want, ft.SplitSize(50_000))
}

func roundTrip[V any](t *testing.T, text string, values ...V) {
	t.Helper()
	var records []mapreduce.Pair[struct{}, V]
	for _, v := range values {
		records = append(records, mapreduce.NewPair(struct{}{}, v))
	}
	path := ft.Save(t, seqfile.Write, records)
	ft.Expect(t, seqfile.Read[struct{}, V](path), records)
	file, err := os.Open(path)
	ft.Must(t, err)
	defer file.Close()
	var got []string
	err = seqfile.WalkText(file, func(_, value string) error { got = append(got, value); return nil })
	if err != nil {
		got = []string{err.Error()}
	}
	if !strings.Contains(strings.Join(got, "|"), text) {
		t.Errorf("as text: got %q, want %q", got, text)
	}
}

type point struct{ X, Y uint16 }

func (*point) JavaClass() string { return "example.Point" }

func (p *point) AppendWritable(dst []byte) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(dst, p.X), p.Y)
}

func (p *point) ParseWritable(data []byte) error {
	if len(data) != 4 {
		return errors.New("want 4 bytes")
	}
	p.X, p.Y = binary.BigEndian.Uint16(data), binary.BigEndian.Uint16(data[2:])
	return nil
}

func TestWritables(t *testing.T) {
	roundTrip(t, "|é", "", "é")
	roundTrip(t, "00 ff|", []byte{0, 255}, []byte{})
	roundTrip(t, "-128|127", int8(-128), 127)
	roundTrip(t, "-300", int16(-300))
	roundTrip(t, "-2147483648", int32(math.MinInt32))
	roundTrip(t, "-113|-112|127|128|-9223372036854775808|9223372036854775807", seqfile.VLong(-113), -112, 127, 128, math.MinInt64, math.MaxInt64)
	roundTrip(t, "70000", seqfile.VInt(70000))
	roundTrip(t, "0.1|-1.0E10", float32(0.1), -1e10)
	roundTrip(t, "3.0|1.5E-4", 3, 1.5e-4)
	roundTrip(t, "true|false", true, false)
	roundTrip(t, "(null)", struct{}{})
	roundTrip(t, "example.Point, which only its own Java code", point{1, 2})
}

func TestWrongTypes(t *testing.T) {
	path := ft.Save(t, seqfile.Write, rows(200, 1))
	ft.ExpectError(t, seqfile.Read[string, string](path), []string{path, "LongWritable", "string"})
	ft.ExpectError(t, seqfile.Read[int8, string](path), []string{"128 does not fit in int8"})
	ft.ExpectError(t, seqfile.Read[int64, point](path), []string{"example.Point", "io.Text"})
	ft.ExpectError(t, seqfile.Read[int64, []string](path), []string{"no Writable matches []string"})
	ft.ExpectError(t, seqfile.ReadText(ft.File(t, "f", "plain text\n")), []string{"not a SequenceFile"})
}

// A file that is cut off or has a changed byte never crashes the reader, and a cut is never
// taken for the end unless it falls between records.
func TestDamage(t *testing.T) {
	want, d := rows(3, 2), mrtest.Driver(t)
	for _, o := range layouts[:3] {
		content := ft.Content(t, ft.Save(t, seqfile.WriteWith[int64, string](o), want))
		path, accepted := ft.File(t, "f", ""), 0
		for n := 1; n < len(content); n++ {
			ft.Must(t, os.WriteFile(path, []byte(content[:n]), 0o644))
			if got, _, err := mapreduce.Copy(seqfile.Read[int64, string](path)).Collect(d); err == nil {
				if accepted++; !slices.Equal(got, want[:len(got)]) {
					t.Errorf("%v cut to %d bytes gave %v", o, n, got)
				}
			}
			ft.Must(t, os.WriteFile(path, []byte(content[:n]+"\x8f"+content[n+1:]), 0o644))
			if _, _, err := mapreduce.Copy(seqfile.Read[int64, string](path)).Collect(d); err != nil && strings.Contains(err.Error(), "panic") {
				t.Errorf("%v changed at %d: %v", o, n, err)
			}
		}
		if accepted > len(want) {
			t.Errorf("%v: %d cuts were accepted", o, accepted)
		}
	}
}
