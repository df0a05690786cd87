package csv_test

import (
	standard "encoding/csv"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format/csv"
)

type cells struct{ A, B string }

func readerWith(f *testing.F, o csv.Options) ft.Reader[cells] {
	return ft.NewReader(f, 11, func(paths ...string) mapreduce.Input[cells] { return csv.ReadWith[cells](o, paths...) })
}

func FuzzRead(f *testing.F) {
	readers := []ft.Reader[cells]{
		readerWith(f, csv.Options{}), readerWith(f, csv.Options{NoHeader: true}),
		readerWith(f, csv.Options{Backslash: true, Comment: "#", Encoding: "windows-1252"}),
	}
	f.Add("title\n\nA; B\r\n1; \"x\ny\"\n\"\"\"\";2\n", uint8(0))
	f.Add("1,\"x\n,\n\"\"y\"\n\",\",\n", uint8(1))
	f.Add("sep=|\na|b\n#\"\n\"\\\"\n\"|\xe9\n", uint8(2))
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		_, _ = readers[int(choice)%len(readers)].ReadBothWays(t, []byte(text))
	})
}

// FuzzAgreement compares with encoding/csv in what both take for rows, and then writes those and reads them back.
func FuzzAgreement(f *testing.F) {
	reader := readerWith(f, csv.Options{})
	f.Add("1,\"x\n,\n\"\"y\"\n\",\", 2\n")
	f.Add("A,B\n") // A row may equal the header.
	f.Fuzz(func(t *testing.T, body string) {
		rows, err := standard.NewReader(strings.NewReader("A,B\n" + body)).ReadAll()
		if err != nil || !utf8.ValidString(body) || strings.Contains(body, "\r") { // It changes CRLF in a field.
			return
		}
		var want []cells
		for _, row := range rows[1:] {
			want = append(want, cells{row[0], row[1]})
		}
		expect := func(file []byte) {
			if got, err := reader.ReadBothWays(t, file); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%q gave %q, %v; want %q", file, got, err, want)
			}
		}
		expect(ft.Encode(t, csv.Write, want...))
		// An empty row is passed over, and a second header refused.
		if !slices.ContainsFunc(want, func(c cells) bool {
			return strings.TrimSpace(c.A+c.B) == "" || strings.TrimPrefix(c.A, "\ufeff") == "A" && c.B == "B"
		}) {
			expect([]byte("A,B\n" + body))
		}
	})
}
