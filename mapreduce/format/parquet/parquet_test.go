package parquet_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format/parquet"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

type place struct {
	City  string
	Since time.Time
	Zip   *int32
}

type Key struct{ ID int64 }

type wide struct {
	Key
	Name    string `parquet:"full_name"`
	Tiny    int8
	Short   uint16
	Big     uint64
	Ratio   float32
	Score   *float64
	OK      bool
	Maybe   *bool
	Raw     []byte
	Digest  [4]byte
	At      time.Time
	Until   *time.Time
	Took    time.Duration
	Tags    []string
	Grid    [][]int32
	Times   []time.Time
	Home    place
	Work    *place
	Visited []place
	Counts  map[string]int
	Groups  map[int32][]string
}

func wideRow(i int) wide {
	at := time.Date(1500+i%1000, 1, 2, 3, 4, 5, 6000, time.UTC)
	r := wide{
		Key: Key{int64(i)}, Name: fmt.Sprint("name ", i%7), Tiny: int8(i), Short: uint16(i * 999), Big: ^uint64(i), Ratio: float32(i) / 4, OK: i%3 == 0,
		Raw: fmt.Append(nil, i), Digest: [4]byte{1, byte(i)}, At: at, Took: time.Duration(i), Home: place{City: "home"},
	}
	if i%2 == 0 {
		r.Score, r.Maybe, r.Until, r.Work = new(float64(i)), new(i%4 == 0), &at, &place{"work", at, new(int32(i))}
	}
	for j := range i % 4 {
		r.Tags, r.Times, r.Visited = append(r.Tags, strings.Repeat("t", j)), append(r.Times, at), append(r.Visited, place{"x", at, nil})
		r.Grid = append(r.Grid, [][]int32{nil, {1}, {2, 3}}[(i+j)%3])
		r.Counts, r.Groups = map[string]int{"a": i, "b": j}, map[int32][]string{1: nil, 2: r.Tags}
	}
	return r
}

func TestRoundTripInRowGroups(t *testing.T) {
	var rows []wide
	for i := range 3000 {
		rows = append(rows, wideRow(i))
	}
	for _, codec := range []string{"", "zstd", "gzip", "lz4", "none"} {
		path := ft.Save(t, parquet.WriteWith[wide](parquet.Options{Compression: codec, RowGroupSize: 1}), rows, "mapreduce.output.fileoutputformat.compress=true")
		if !strings.HasSuffix(path, ".parquet") {
			t.Errorf("wrote %s", path)
		}
		ft.Expect(t, parquet.Read[wide](path), rows, ft.SplitSize(len(ft.Content(t, path))/11))
	}
	ft.Expect(t, parquet.Read[wide](ft.Save[wide](t, parquet.Write, nil)), nil)
}

func TestOnlyTheColumnsNeededAreRead(t *testing.T) {
	type row struct {
		N    int32
		Bulk string
	}
	type narrow struct{ N float64 }
	var rows []row
	var want []narrow
	for i := range 60_000 { // Enough for several pages, and for the dictionary to give way.
		rows, want = append(rows, row{int32(i), fmt.Sprintf("%0150d", i)}), append(want, narrow{float64(i)})
	}
	path := ft.Save(t, parquet.WriteWith[row](parquet.Options{Compression: "none"}), rows)
	all, part := ft.Expect(t, parquet.Read[row](path), rows), ft.Expect(t, parquet.Read[narrow](path), want)
	if all[mapreduce.BytesRead] < 10*part[mapreduce.BytesRead] {
		t.Errorf("one column of two took %d bytes of %d", part[mapreduce.BytesRead], all[mapreduce.BytesRead])
	}
}

func TestTaggedTypes(t *testing.T) {
	type written struct {
		Price int64    `parquet:",decimal(2:10)"`
		Day   int32    `parquet:",date"`
		Last  int32    `parquet:",optional,date"`
		ID    [16]byte `parquet:",uuid"`
	}
	type read struct {
		Price, ID string
		Float     float64 `parquet:"price"`
		Day       time.Time
		Last      *time.Time
		Dir       int
		Later     string `parquet:",optional"`
	}
	day := time.Date(1969, 12, 30, 0, 0, 0, 0, time.UTC)
	dir := ft.Dir(t, map[string]string{"dir=7/f.parquet.gz": ft.Content(t, ft.Save(t, parquet.Write, []written{{-5, -2, 0, [16]byte{15: 1}}}))})
	ft.Expect(t, parquet.Read[read](dir), []read{{"-0.05", "00000000-0000-0000-0000-000000000001", -0.05, day, new(time.Unix(0, 0).UTC()), 7, ""}})
	ft.Expect(t, parquet.Read[written](dir), []written{{-5, -2, 0, [16]byte{15: 1}}})
	ft.ExpectError(t, parquet.Read[struct{ Price int64 }](dir), []string{"DECIMAL", "int64"})
}

func TestMismatches(t *testing.T) {
	path := ft.Save(t, parquet.Write, []wide{wideRow(0), wideRow(301)})
	ft.ExpectError(t, parquet.Read[struct{ Title string }](path), []string{path, "Title", "full_name"})
	ft.ExpectError(t, parquet.Read[struct{ FullName int }](path), []string{"full_name is STRING", "int"})
	ft.ExpectError(t, parquet.Read[struct{ ID int8 }](path), []string{"301 does not fit in int8"})
	ft.ExpectError(t, parquet.Read[struct{ Big int64 }](path), []string{"does not fit in int64"})
	ft.ExpectError(t, parquet.Read[struct{ Score float64 }](path), []string{"row 2", "Score", "pointer"})
	ft.ExpectError(t, parquet.Read[struct{ Work place }](path), []string{"row 2", "Work", "pointer"})
	ft.ExpectError(t, parquet.Read[struct{ Tags string }](path), []string{"Tags", "string"})
	ft.ExpectError(t, parquet.Read[wide](ft.File(t, "f", "a,b\n1,2\n")), []string{"not a whole Parquet file"})
	type list struct{ Next *list }
	_, err := mapreduce.Copy(mrtest.Input(list{})).Save(mrtest.Driver(t), mapreduce.Dest{Path: t.TempDir() + "/out"}, parquet.Write)
	ft.Mentions(t, err, "holds itself")
	type dated struct {
		Day time.Time `parquet:",date"`
	}
	_, err = mapreduce.Copy(mrtest.Input(dated{})).Save(mrtest.Driver(t), mapreduce.Dest{Path: t.TempDir() + "/out"}, parquet.Write)
	ft.Mentions(t, err, "days since 1970")
	type hidden struct{ n int }
	_, err = mapreduce.Copy(mrtest.Input(mapreduce.NewPair("a", []hidden{{1}}))).Save(mrtest.Driver(t), mapreduce.Dest{Path: t.TempDir() + "/out"}, parquet.Write)
	ft.Mentions(t, err, "hidden has no exported field")
}

func roundTrip[T any](t *testing.T, rows ...T) {
	t.Helper()
	ft.Expect(t, parquet.Read[T](ft.Save(t, parquet.Write, rows)), rows)
}

func TestNestedTimes(t *testing.T) {
	type stamp struct{ At time.Time }
	type row struct {
		Keys    map[time.Time]int
		Stamps  map[stamp]time.Time
		Renamed stamp   `parquet:"other"`
		List    []stamp `parquet:"more"`
		Grid    [][]stamp
		Groups  map[string][]stamp
		Deep    []map[string][]stamp
		Exact   time.Time `parquet:",timestamp(nanosecond)"`
	}
	far := time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	list := []stamp{{far}, {}}
	groups := map[string][]stamp{"a": list}
	roundTrip(t, row{
		map[time.Time]int{far: 1, {}: 2}, map[stamp]time.Time{{far}: far}, stamp{far}, list, [][]stamp{list}, groups,
		[]map[string][]stamp{groups}, time.Unix(1, 1).UTC(),
	})
	for _, err := range []error{
		parquet.Write[struct{ M map[string][]time.Time }](io.Discard).Close(),
		parquet.Write[struct{ M [][]time.Time }](io.Discard).Close(),
		parquet.Write[struct{ M []map[string]*time.Time }](io.Discard).Close(),
		parquet.Write[struct{ M []map[time.Time]int }](io.Discard).Close(),
	} {
		ft.Mentions(t, err, "column M.", "in a struct")
	}
	ft.Mentions(t, parquet.Write[struct {
		time.Time
		N int
	}](io.Discard).Close(), "give the field a name")
}

func TestOptionalZerosAreNotNulls(t *testing.T) {
	type inner struct {
		N int `parquet:",optional"`
	}
	type written struct {
		N     int        `parquet:",optional"`
		OK    bool       `parquet:",optional"`
		S     string     `parquet:",optional"`
		At    time.Time  `parquet:",optional"`
		Inner inner      `parquet:"in,optional"`
		Until *time.Time `parquet:",optional"`
		List  []int      `parquet:",optional"`
	}
	type read struct {
		N         *int
		OK        *bool
		S         *string
		At, Until *time.Time
		In        *struct{ N *int }
		List      []*int
	}
	path := ft.Save(t, parquet.Write, []written{{List: []int{0, 1}}})
	ft.Expect(t, parquet.Read[read](path), []read{{new(0), new(false), new(""), &time.Time{}, nil, &struct{ N *int }{new(0)}, []*int{new(0), new(1)}}})
}

func TestIntegersAreNotRounded(t *testing.T) {
	type float struct{ N float64 }
	holding := func(n int64) mapreduce.Input[float] {
		return parquet.Read[float](ft.Save(t, parquet.Write, []struct{ N int64 }{{n}}))
	}
	for _, n := range []int64{1 << 53, 1<<53 + 2, -1 << 63} {
		ft.Expect(t, holding(n), []float{{float64(n)}})
	}
	for _, n := range []int64{1<<53 + 1, -1<<53 - 1, 1<<63 - 1} {
		ft.ExpectError(t, holding(n), []string{fmt.Sprint(n, " does not fit in float64")})
	}
}

func TestChangedPagesAreCaught(t *testing.T) {
	type row struct{ Text string }
	path := ft.Save(t, parquet.WriteWith[row](parquet.Options{Compression: "none"}), []row{{"some text"}})
	ft.Must(t, os.WriteFile(path, []byte(strings.Replace(ft.Content(t, path), "some", "same", 1)), 0o644))
	ft.ExpectError(t, parquet.Read[row](path), []string{path, "checksum"})
}

func reuse(_ *mapreduce.Task, _ int, emit func(struct{ N []int })) error {
	buffer := []int{0}
	for buffer[0] = range 2 {
		emit(struct{ N []int }{buffer})
	}
	return nil
}

func TestEmittedBuffersMayBeReused(t *testing.T) {
	out := t.TempDir() + "/out"
	_, err := mapreduce.NewMapJob(mrtest.Input(1), reuse).Save(mrtest.Driver(t), mapreduce.Dest{Path: out}, parquet.Write)
	ft.Must(t, err)
	ft.Expect(t, parquet.Read[struct{ N []int }](out), []struct{ N []int }{{[]int{0}}, {[]int{1}}})
}
