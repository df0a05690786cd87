package format_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/internal/hdfstest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/format/csv"
	"github.com/millrace-project/millrace/mapreduce/format/jsonl"
	"github.com/millrace-project/millrace/mapreduce/format/parquet"
	"github.com/millrace-project/millrace/mapreduce/format/seqfile"
)

// An exchange is a set of files that we write, Java copies, and we read again.
type exchange struct {
	t      *testing.T
	dir    string
	checks map[string]func(*testing.T)
}

func send[T, U any](x *exchange, name string, f mapreduce.Format[T], records []T, read func(...string) mapreduce.Input[U], back string, want []U, settings ...string) {
	path := filepath.Join(x.dir, "ours", name)
	ft.Must(x.t, os.MkdirAll(filepath.Dir(path), 0o755))
	ft.Must(x.t, os.Rename(ft.Save(x.t, f, records, settings...), path))
	x.checks[back] = func(t *testing.T) {
		ft.Expect(t, read(filepath.Join(x.dir, "theirs", back)), want, ft.SplitSize(70_000))
	}
}

func sendPairs[K, V any](x *exchange, o seqfile.Options, records ...mapreduce.Pair[K, V]) {
	name := fmt.Sprintf("seq/%s-%t-%d", o.Compression, o.ByRecord, len(x.checks))
	send(x, name, seqfile.WriteWith[K, V](o), records, seqfile.Read[K, V], name, records)
}

type Flat struct {
	N    int64
	Text string
	Part *float64
	At   time.Time
}

type Nested struct {
	Flat
	OK     bool
	Small  int8
	Raw    []byte
	Tags   []string
	Grid   [][]int32
	Counts map[string]int64
	Inner  *struct{ A, B int32 }
}

type extended struct {
	Nested
	Wide   string
	Narrow float64
	Day    time.Time
}

// Hadoop's zstd codec needs a native library that is not installed, so Parquet's stands in for it.
func TestHadoopAndSparkReadOursAndWeReadTheirs(t *testing.T) {
	java := hdfstest.Java(t, "testdata/Interop.java")
	x := &exchange{t, t.TempDir(), map[string]func(*testing.T){}}
	random := rand.New(rand.NewPCG(9, 9))

	var lines []string
	var pairs []mapreduce.Pair[int64, string]
	for i := range 3000 {
		lines = append(lines, fmt.Sprintf("%x%0400d", random.Uint64(), i))
		pairs = append(pairs, mapreduce.NewPair(int64(i), lines[i]))
	}
	for _, codec := range []string{"gz", "deflate", "snappy", "lz4"} {
		name := "text/f." + codec
		send(x, name, format.Lines, lines, format.Text, name, lines, "mapred.output.compress=true", "mapred.output.compression.codec="+codec)
		sendPairs(x, seqfile.Options{Compression: codec}, pairs...)
		sendPairs(x, seqfile.Options{Compression: codec, ByRecord: true}, pairs...)
	}
	x.checks["bzip2"] = func(t *testing.T) { ft.Expect(t, format.Text(x.dir+"/theirs/text/f.bz2"), lines) }
	sendPairs(x, seqfile.Options{}, pairs...)
	sendPairs(x, seqfile.Options{}, mapreduce.NewPair(int32(-5), []byte{0, 255}))
	sendPairs(x, seqfile.Options{}, mapreduce.NewPair(seqfile.VInt(-70000), seqfile.VLong(1<<50)))
	sendPairs(x, seqfile.Options{}, mapreduce.NewPair(float32(0.1), -2.5))
	sendPairs(x, seqfile.Options{}, mapreduce.NewPair(int8(-1), int16(-300)))
	sendPairs(x, seqfile.Options{Compression: "snappy"}, mapreduce.NewPair(struct{}{}, true))

	var flat []Flat
	var nested []Nested
	var want []extended
	for i := range 3000 {
		day := time.Date(1960+i%100, 3, 4, 0, 0, 0, 0, time.UTC)
		r := Nested{N: int64(i + 1), Text: fmt.Sprintf("é, \"%x\"\n.", random.Uint64()), At: day.Add(time.Hour + 5*time.Millisecond), OK: i%3 == 0, Small: int8(i), Raw: []byte{byte(i)}}
		if i%2 == 0 {
			r.Part, r.Tags, r.Grid, r.Counts, r.Inner = new(random.Float64()), []string{"a", ""}, [][]int32{{1, 2}, nil, {3}}, map[string]int64{"k": r.N}, &struct{ A, B int32 }{1, 2}
		}
		flat, nested = append(flat, r.Flat), append(nested, r)
		want = append(want, extended{r, fmt.Sprintf("-%d.%02d", r.N/100, r.N%100), float64(r.N) / 100, day})
	}
	for _, codec := range []string{"snappy", "zstd", "gzip", "lz4", "none"} {
		send(x, "parquet/"+codec, parquet.WriteWith[Nested](parquet.Options{Compression: codec, RowGroupSize: 50_000}), nested, parquet.Read[extended], "parquet/"+codec, want)
	}
	readCSV := func(paths ...string) mapreduce.Input[Flat] {
		return csv.ReadWith[Flat](csv.Options{Backslash: true}, paths...)
	}
	send(x, "f.csv", csv.Write, flat, readCSV, "csv", flat)
	send(x, "f.jsonl", jsonl.Write, flat, jsonl.Read[Flat], "jsonl", flat)

	java.Args = append(java.Args, x.dir)
	if said, err := java.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said[max(len(said)-6000, 0):])
	}
	for name, check := range x.checks {
		t.Run(name, check)
	}
}
