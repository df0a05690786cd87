package parquet_test

import (
	"reflect"
	"testing"
	"time"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/mapreduce/format/parquet"
)

type narrow struct {
	ID    int64
	Name  *string
	At    time.Time
	Tags  []string
	Flags map[int32]bool
}

// FuzzRead changes a good file in two places, as a file of random bytes would end at its footer.
// Pages have checksums, but their headers and the footer have none.
func FuzzRead(f *testing.F) {
	reader := ft.NewReader(f, 500, parquet.Read[narrow])
	at := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	want := []narrow{{1, new("a"), at, []string{"x", "y"}, map[int32]bool{7: true}}, {ID: 2, At: at}, {3, new("a"), at, []string{"z"}, nil}}
	var files [][]byte
	for i, codec := range []string{"none", "snappy", "lz4"} {
		files = append(files, ft.Encode(f, parquet.WriteWith[narrow](parquet.Options{Compression: codec}), want...))
		f.Add(uint8(i), uint16(0), []byte{}, uint16(0), []byte{})
		f.Add(uint8(i), uint16(7), []byte("\xfe\xff\xff\xff\x0f"), uint16(900), []byte{0xff})
	}
	f.Fuzz(func(t *testing.T, choice uint8, first uint16, a []byte, second uint16, b []byte) {
		file := append([]byte(nil), files[int(choice)%len(files)]...)
		copy(file[int(first)%len(file):], a)
		copy(file[int(second)%len(file):], b)
		got, err := reader.Read(t, file)
		if len(a)+len(b) == 0 && (err != nil || !reflect.DeepEqual(got, want)) {
			t.Fatalf("got %v, %v", got, err)
		} else if err == nil && len(got) != len(want) {
			t.Fatalf("%d rows of %d, and no error", len(got), len(want))
		}
	})
}
