package csv_test

import (
	standard "encoding/csv"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/format/csv"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

type sale struct {
	Item      string
	UnitPrice float64
	Count     int `csv:"n"`
}

var sales = []sale{{"café", 1.5, 2}, {"5\" disk", -20, 0}}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "Item,UnitPrice,n\ncafé,1.5,2\n\"5\"\" disk\",-20,0\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	ft.Must(t, err)
	for name, c := range map[string]struct {
		text    string
		options csv.Options
	}{
		"clean":                {text: clean},
		"BOM, CRLF, no ending": {text: "\ufeff" + strings.TrimSpace(strings.ReplaceAll(clean, "\n", "\r\n"))},
		"CR":                   {text: strings.ReplaceAll(clean, "\n", "\r")},
		"UTF-16 with tabs":     {text: wide},
		"semicolons":           {text: strings.ReplaceAll(clean, ",", ";")},
		"Excel's hint":         {text: "sep=:\n" + strings.ReplaceAll(clean, ",", ":")},
		"title and empty rows": {text: "\nItem\n\"Sales, 2027\",,\n,,\n" + strings.Replace(clean, "2\n", "2\n\n , ,\n", 1) + "\n\n"},
		"other header":         {text: "N,extra,\"unit\nprice\",ITEM\n2,x,1.50,café\n0,,-2e1,5\" disk\n"},
		"padded":               {text: "item, unit_price, n\ncafé , 1.5, 2.0\n \"5\"\" disk\" , -20, +0\n"},
		"trailing separators":  {text: "Item,UnitPrice,n,,\ncafé,1.5,2,,\n5\" disk,-20,0\n"},
		"no header":            {"café,1.5,2\n5\" disk,-20,0", csv.Options{NoHeader: true}},
		"Windows, in Germany":  {"Item;UnitPrice;n\ncaf\xe9;1,5;2\n5\" disk;-20;0\n", csv.Options{Encoding: "Windows-1252", DecimalComma: true}},
		"Spark's escapes":      {strings.Replace(clean, `""`, `\"`, 1), csv.Options{Backslash: true}},
		"comments":             {"#,\"x\n" + clean + "#a,1,2\n", csv.Options{Comment: "#"}},
	} {
		t.Run(name, func(t *testing.T) {
			in := csv.ReadWith[sale](c.options, ft.File(t, "f.csv", c.text))
			for _, size := range []int{1, 2, 3, 5, 11, 23, 1000} {
				ft.Expect(t, in, sales, ft.SplitSize(size))
			}
		})
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	const start = "Item,UnitPrice,n\na,1,2\n"
	for text, want := range map[string][]string{
		start + "b,1\n":                     {"line 3", "2 fields"},
		start + "b,1,5,2\n":                 {"line 3", "4 fields"},
		start + "b,\"1,5\",2\n":             {"line 3", "UnitPrice", "DecimalComma"},
		start + "b,1,1.000\n":               {"line 3", "column n", `"1.000"`},
		start + "b,,2\n":                    {"line 3", "pointer"},
		start + "b,0x10,2\n":                {"line 3", "not a number"},
		start + "\"b,1,2\nc,1,2\n":          {"line 3", "never closed"},
		start + "\"a\\\"b\",1,2\n":          {"line 3", "Backslash"},
		start + "caf\xe9,1,2\n":             {"line 3", "Encoding"},
		start + start:                       {"line 3", "repeats the header"},
		"Title\nItem,Cost,n\na,1,2\n":       {"line 2", "no column for UnitPrice", `"Cost"`},
		"a,1,2\n":                           {"line 1", "NoHeader"},
		"Item,item,ITEM,Item,UnitPrice,n\n": {"line 1", "could each be Item"},
		"I\x00t\x00e\x00m\x00":              {"UTF-16"},
	} {
		path := ft.File(t, "f.csv", text)
		for _, size := range []int{4, 1000} {
			ft.ExpectError(t, csv.Read[sale](path), append(want, path), ft.SplitSize(size))
		}
	}
	path := ft.File(t, "f.csv", start)
	ft.ExpectError(t, csv.Read[int](path), []string{"must be a struct"})
	ft.ExpectError(t, csv.Read[struct{ item string }](path), []string{"no exported field"})
	ft.ExpectError(t, csv.Read[struct{ Item []string }](path), []string{"Item", "UnmarshalText"})
	ft.ExpectError(t, csv.ReadWith[sale](csv.Options{Encoding: "klingon"}, path), []string{"klingon"})
}

func TestATitleMayNameAField(t *testing.T) {
	type row struct {
		Customer string
		Amount   *int `csv:",optional"`
	}
	read := func(text string) mapreduce.Input[row] { return csv.Read[row](ft.File(t, "f", text)) }
	const table = "Customer,Amount\nx,1\ny,2\n"
	for _, size := range []int{3, 1000} {
		for _, title := range []string{"Customer,ACME\n,\n", "Customer;ACME\n", "Report\nCustomer\n\n"} {
			ft.Expect(t, read(title+table), []row{{"x", new(1)}, {"y", new(2)}}, ft.SplitSize(size))
		}
		for _, text := range []string{"Customer,ACME\nYear,2027\n" + table, "Customer,ACME\n,\nCustomer,City\nx,Oslo\n"} {
			ft.ExpectError(t, read(text), []string{"line 3", "Customer,ACME", "could be the header"}, ft.SplitSize(size))
		}
	}
	ft.Expect(t, read("Customer,Note\ncustomer,\"\n"+table+"\"\n"), []row{{"customer", nil}})
	ft.Expect(t, csv.Read[texts](ft.File(t, "f", "A,B\n\na,b\n")), []texts{{"a", "b"}})
}

func TestSkippingBadRecords(t *testing.T) {
	in := csv.ReadWith[sale](csv.Options{SkipBad: true}, ft.File(t, "f", "Item,UnitPrice,n\nx\n\"a\"b,1,\"2\n3\"\na,1,2\nb,1,two\n"))
	for _, size := range []int{1, 1000} {
		if n := ft.Expect(t, in, []sale{{"a", 1, 2}}, ft.SplitSize(size))[format.BadRecords]; n != 3 {
			t.Errorf("counted %d", n)
		}
	}
}

type texts struct{ A, B string }

// The fields are made of little but the marks that could mislead a task that starts among them.
func TestQuotedLineEndsAreNeverMisSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	pieces := []string{"\n", "\n", "\"", ",", "x", "\r\n", "\n1,2\n", " "}
	field := func() (s string) {
		for range random.IntN(4) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	files := map[string]string{}
	var want []texts
	for i := range 25 {
		var b strings.Builder
		w := standard.NewWriter(&b)
		ft.Must(t, w.Write([]string{"A", "B"}))
		for range random.IntN(6) {
			if row := (texts{field(), field()}); row != (texts{}) {
				want = append(want, row)
				ft.Must(t, w.Write([]string{row.A, row.B}))
			}
		}
		w.Flush()
		files[fmt.Sprintf("%02d", i)] = b.String()
	}
	ft.ExpectAtEverySplitSize(t, csv.Read[texts](ft.Dir(t, files)), want, 40)
	for _, o := range []csv.Options{{}, {Backslash: true, Separator: ' '}} {
		all := append(want, texts{}, texts{`\`, `\"`})
		ft.ExpectAtEverySplitSize(t, csv.ReadWith[texts](o, ft.Save(t, csv.WriteWith[texts](o), all)), all, 12)
	}
}

func TestLargeFiles(t *testing.T) {
	const n = 6000
	cell := strings.Repeat("x", 500)
	rows := strings.Repeat("a,"+cell+"\n", n)
	ft.Expect(t, csv.Read[struct{ A string }](ft.File(t, "plain", "A,B\n"+rows)), slices.Repeat([]struct{ A string }{{"a"}}, n), ft.SplitSize(700_000))

	// A field too long to see the end of is an error where it is cut, never a run of false records.
	path := ft.File(t, "giant", "A,B\n\""+rows+"\",b\n")
	ft.ExpectError(t, csv.Read[texts](path), []string{"line 2", "Unsplit"}, ft.SplitSize(1_600_000))
	ft.Expect(t, csv.ReadWith[texts](csv.Options{Unsplit: true}, path), []texts{{rows, "b"}}, ft.SplitSize(1_600_000))
}

type Stamp struct{ At time.Time }

type everything struct {
	Stamp
	Small   int8
	Big     uint64
	Ratio   float32
	OK      bool
	Took    time.Duration
	Address netip.Addr
	Raw     []byte
	Count   *int
	Note    *string
	Ignored string `csv:"-"`
}

func TestTypes(t *testing.T) {
	records := []everything{
		{Stamp{time.Date(2027, 1, 2, 3, 4, 5, 6, time.UTC)}, -128, 1<<64 - 1, 0.1, true, time.Minute, netip.IPv6Loopback(), []byte("a,b"), new(1), new(" x"), ""},
		{Raw: []byte{}, Count: new(2)},
	}
	path := ft.Save(t, csv.Write, records)
	const want = "At,Small,Big,Ratio,OK,Took,Address,Raw,Count,Note\n" +
		"2027-01-02T03:04:05.000000006Z,-128,18446744073709551615,0.1,true,1m0s,::1,\"a,b\",1,\" x\"\n0001-01-01T00:00:00Z,0,0,0,false,0s,,,2,\n"
	if got := ft.Content(t, path); got != want || !strings.HasSuffix(path, ".csv") {
		t.Errorf("%s holds %q", path, got)
	}
	ft.Expect(t, csv.Read[everything](path), records)
	null := csv.Options{Null: `\N`}
	ft.Expect(t, csv.ReadWith[everything](null, ft.Save(t, csv.WriteWith[everything](null), records)), records)

	day := Stamp{time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)}
	ft.Expect(t, csv.Read[Stamp](ft.File(t, "f", "at\n2027-01-02\n2027-01-02 00:00:00\n2027/1/2\n")), []Stamp{day, day, day})
	ambiguous := ft.File(t, "f", "at\n02/01/2027\n")
	ft.ExpectError(t, csv.Read[Stamp](ambiguous), []string{"TimeLayout"})
	ft.Expect(t, csv.ReadWith[Stamp](csv.Options{TimeLayout: "02/01/2006"}, ambiguous), []Stamp{day})
	ft.ExpectError(t, csv.Read[struct{ N int8 }](ft.File(t, "f", "n\n128\n")), []string{"does not fit in int8"})

	_, err := mapreduce.Copy(mrtest.Input("a")).Save(mrtest.Driver(t), mapreduce.Dest{Path: t.TempDir() + "/out"}, csv.Write)
	ft.Mentions(t, err, "must be a struct")
}

func TestColumnsFromDirectories(t *testing.T) {
	type row struct {
		N    int
		City string
		Note string `csv:",optional"`
	}
	dir := ft.Dir(t, map[string]string{"city=New%20York/a": "n\n1\n", "city=x/a": "n,city,note\n2,Oslo,own\n", "city=x/empty": "\n"})
	ft.Expect(t, csv.Read[row](dir), []row{{1, "New York", ""}, {2, "Oslo", "own"}})
}

func TestAColumnOutranksItsDirectory(t *testing.T) {
	type row struct{ Month, N int }
	ft.Expect(t, csv.Read[row](ft.File(t, "month=2027-01/a", "month,n\n1,2\n")), []row{{1, 2}})
	ft.ExpectError(t, csv.Read[row](ft.File(t, "month=2027-01/a", "n\n2\n")), []string{"directory month=2027-01"})
	ft.ExpectError(t, csv.ReadWith[row](csv.Options{NoHeader: true}, ft.File(t, "month=2027-01/a", "2\n")), []string{"directory month=2027-01"})
}

func TestQuotesTellTextFromNull(t *testing.T) {
	type row struct {
		P *string
		S string
		N *int
	}
	rows := []row{{}, {new(""), "x", nil}, {new("NULL"), "NULL", new(1)}, {nil, "", new(2)}}
	ft.Expect(t, csv.Read[row](ft.Save(t, csv.Write, rows)), rows)
	null := csv.Options{Null: "NULL"}
	rows = append(rows, row{P: new("")})
	path := ft.Save(t, csv.WriteWith[row](null), rows)
	if got := ft.Content(t, path); got != "P,S,N\nNULL,,NULL\n\"\",x,NULL\n\"NULL\",\"NULL\",1\nNULL,,2\n\"\",,NULL\n" {
		t.Errorf("wrote %q", got)
	}
	ft.Expect(t, csv.ReadWith[row](null, path), rows)

	allQuoted := ft.File(t, "f", `"P","S","N"`+"\n"+`"","",""`+"\n"+`"NULL","NULL","NULL"`+"\nNULL,NULL,NULL")
	ft.Expect(t, csv.ReadWith[row](null, allQuoted), []row{{P: new("")}, {new("NULL"), "NULL", nil}, {}})

	write := func(o csv.Options, r row) error { return csv.WriteWith[row](o)(io.Discard).Encode(r) }
	ft.Mentions(t, write(csv.Options{}, row{P: new("")}), "field P", "set Null")
	ft.Mentions(t, write(csv.Options{Null: "-1"}, row{N: new(-1)}), "field N", "no value")
	ft.Mentions(t, write(csv.Options{Null: "NULL", NoQuotes: true}, row{S: "NULL"}), "field S", "no value")
	ft.Mentions(t, write(csv.Options{Null: "a,b"}, row{}), "would need quotes")
}

func TestOnlyUTF8IsWritten(t *testing.T) {
	ft.Mentions(t, csv.Write[texts](io.Discard).Encode(texts{"a", "caf\xe9"}), `caf\xe9`, "not UTF-8")
	ft.Mentions(t, csv.Write[everything](io.Discard).Encode(everything{Raw: []byte{0xff}}), "not UTF-8")
}
