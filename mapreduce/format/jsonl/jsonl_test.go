package jsonl_test

import (
	"encoding/json"
	"io"
	"testing"
	"time"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/format/jsonl"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
	"github.com/millrace-project/millrace/rdd"
)

type event struct {
	User  string         `json:"user"`
	N     int64          `json:"n"`
	Tags  []string       `json:"tags,omitempty"`
	Extra map[string]int `json:"extra,omitempty"`
	Day   *int           `json:"day,omitempty"`
}

var events = []event{{"a\n\"é<", 1<<63 - 1, []string{"x", "y"}, map[string]int{"b": 2, "a": 1}, new(1)}, {User: "b", Tags: []string{"z"}}, {}}

func TestRoundTrip(t *testing.T) {
	path := ft.Save(t, jsonl.Write, events)
	const want = `{"user":"a\n\"é<","n":9223372036854775807,"tags":["x","y"],"extra":{"a":1,"b":2},"day":1}
{"user":"b","n":0,"tags":["z"]}
{"user":"","n":0}
`
	if got := ft.Content(t, path); got != want {
		t.Errorf("got %s", got)
	}
	ft.ExpectAtEverySplitSize(t, jsonl.Read[event](path), events, 20)
}

func TestUntidyFile(t *testing.T) {
	path := ft.File(t, "f", "\ufeff{ \"USER\" : \"\\u0061\", \"other\": [{}] }\r\n\r\n \t\n\ufeff{\"n\":2,\"user\":null}")
	ft.Expect(t, jsonl.Read[event](path), []event{{User: "a"}, {N: 2}})
	ft.ExpectError(t, jsonl.ReadWith[event](jsonl.Options{Strict: true}, path), []string{"line 1", "other"})
}

func TestWhatOtherProgramsWrite(t *testing.T) {
	type row struct {
		UnitPrice int
		Day       *time.Time
	}
	day := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	path := ft.File(t, "f", `{"unitPrice":-3.0,"day":"2027-01-02"}`+"\n"+`{"day":"2027-01-02 00:00:00"}`)
	ft.Expect(t, jsonl.Read[row](path), []row{{-3, &day}, {0, &day}})
	ft.ExpectError(t, jsonl.Read[row](ft.File(t, "f", `{"unit_price":3}`)), []string{`json:"unit_price"`})
	ft.ExpectError(t, jsonl.Read[row](ft.File(t, "f", `{"day":"01/02/2027"}`)), []string{"line 1", "01/02/2027"})
}

func TestAKeyMeantForAFieldFailsOnAnyLine(t *testing.T) {
	type Address struct{ ZipCode string }
	type row struct {
		*Address
		ID        int
		UnitPrice float64
		Home      *Address
		Past      map[string][]Address
		Counts    map[string]int
		Next      *row
		Tagged    int `json:"taggedname"`
	}
	const innocent = `{"id":1,"_id":2,"tagged_name":3,"counts":{"unit_price":4},"other":{"zip_code":"\"unit_price\":"}}` + "\n"
	ft.Expect(t, jsonl.Read[row](ft.File(t, "f", innocent)), []row{{ID: 1, Counts: map[string]int{"unit_price": 4}}})
	for line, key := range map[string]string{
		`{"id":2,"unit_price":9.5}`: "unit_price", `{"Unit price" : 9.5}`: "Unit price", `{"unit\u005fprice":9.5}`: "unit_price",
		`{"zip_code":"1"}`: "zip_code", `{"home":{"zip-code":"1"}}`: "zip-code", `{"next":{"past":{"a":[{},{"zip_code":"1"}]}}}`: "zip_code",
	} {
		for _, before := range []string{"", `{"id":1}` + "\n", innocent} {
			ft.ExpectError(t, jsonl.Read[row](ft.File(t, "f", before+line)), []string{`json:"` + key + `"`})
		}
	}
}

func TestFilledFieldsHideNoKey(t *testing.T) {
	type flat struct{ ID, UnitPrice int }
	const lines = `{"id":1,"unitprice":1,"other":1}` + "\n" + `{"id":2,"unit_price":2}`
	ft.ExpectError(t, jsonl.Read[flat](ft.File(t, "f", lines)), []string{"line 2", "unit_price"})
	ft.ExpectError(t, jsonl.Read[flat](ft.File(t, "unitprice=3/f", lines)), []string{"line 2", "unit_price"})
	ft.ExpectError(t, jsonl.Read[struct{ In flat }](ft.File(t, "f", `{"in":{"id":2,"unit_price":2}}`)), []string{"unit_price"})
}

func TestDurations(t *testing.T) {
	type row struct {
		Took []time.Duration
		ID   string
		N    int64
	}
	const long = "89014103211118510720"
	rows := []row{{[]time.Duration{90 * time.Second}, long, 1}}
	path := ft.Save(t, jsonl.Write, rows)
	got := ft.Content(t, path) + string(ft.Encode(t, jsonl.Write, map[time.Duration]string{time.Second: "<"}))
	if got != `{"Took":[90000000000],"ID":"`+long+`","N":1}`+"\n"+`{"1000000000":"<"}`+"\n" {
		t.Errorf("got %s", got)
	}
	ft.Expect(t, jsonl.Read[row](path), rows)
	ft.Expect(t, jsonl.Read[row](ft.File(t, "f", `{"Took":["1m30s"],"ID":"`+long+`","N":1}`)), rows)
	ft.ExpectError(t, jsonl.Read[row](ft.File(t, "f", `{"Took":["1s","2s"],"1s":0,"N":92233720368547758080}`)), []string{"row.N", "92233720368547758080"})
}

func TestOnlyUTF8IsWritten(t *testing.T) {
	type row struct {
		S      string
		Counts map[string]int
		List   []*string
		Raw    json.RawMessage
	}
	const bad = "caf\xe9"
	for _, r := range []row{{S: bad}, {Counts: map[string]int{bad: 1}}, {List: []*string{nil, new(bad)}}, {Raw: []byte(`"` + bad + `"`)}} {
		ft.Mentions(t, jsonl.Write[row](io.Discard).Encode(r), "caf", "not UTF-8")
		ft.Mentions(t, jsonl.Write[any](io.Discard).Encode(r), "caf", "not UTF-8")
	}
	good := []row{{S: "\ufffd" + `\ufffd`, Raw: []byte(`"\ufffd"`)}}
	ft.Expect(t, jsonl.Read[row](ft.Save(t, jsonl.Write, good)), good)
}

func TestBadLines(t *testing.T) {
	for line, cause := range map[string]string{
		`{"n":"two"}`: "event.n", `{"n":1.5}`: "1.5", `{"n":9223372036854775808}`: "9223372036854775808", `{"n":92233720368547758080}`: "9223372036854775808",
		`{"n":1`: "one whole JSON value", `{} {}`: "one whole JSON value", `{"other":tru}`: "invalid",
		`[{"n":1}]`: "a line of its own", `null`: "null", "{\"user\":\"\xe9\"}": "UTF-8",
	} {
		path := ft.File(t, "f", "{}\n"+line+"\n{}\n")
		ft.ExpectError(t, jsonl.Read[event](path), []string{path, "line 2", cause})
		if n := ft.Expect(t, jsonl.ReadWith[event](jsonl.Options{SkipBad: true}, path), []event{{}, {}})[format.BadRecords]; n != 1 {
			t.Errorf("%s: counted %d", line, n)
		}
	}
}

func TestFieldsFromDirectories(t *testing.T) {
	dir := ft.Dir(t, map[string]string{"day=3/user=u/f": "{}\n{\"day\":4}\n{\"user\":\"v\"}\n"})
	ft.Expect(t, jsonl.Read[event](dir), []event{{User: "u", Day: new(3)}, {User: "u", Day: new(4)}, {User: "v", Day: new(3)}})
}

func TestAKeyOutranksItsDirectory(t *testing.T) {
	const own = `{"day":5}` + "\n" + `{"Day":null}` + "\n"
	ft.Expect(t, jsonl.Read[event](ft.File(t, "day=2027-01-05/f", own)), []event{{Day: new(5)}, {}})
	ft.ExpectError(t, jsonl.Read[event](ft.File(t, "day=2027-01-05/f", own+"{}")), []string{"line 3", "directory day=2027-01-05"})
}

func TestNoValueIsWrittenAsNothing(t *testing.T) {
	d, dir := mrtest.Driver(t), t.TempDir()
	type hidden struct{ n int }
	_, err := rdd.Parallelize(d, []rdd.Pair[string, []hidden]{{Value: []hidden{{1}}}}).Save(mapreduce.Dest{Path: dir + "/hidden"}, jsonl.Write)
	ft.Mentions(t, err, "hidden has no exported field")

	days := rdd.Parallelize(d, []rdd.Pair[struct{}, time.Time]{{}, {Value: time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)}})
	_, err = rdd.GroupByKey(days).Save(mapreduce.Dest{Path: dir + "/groups"}, jsonl.Write)
	ft.Must(t, err)
	ft.Expect(t, format.Text(dir+"/groups"), []string{`{"Key":{},"Value":["0001-01-01T00:00:00Z","2027-01-02T00:00:00Z"]}`})

	_, err = rdd.GroupBy(rdd.Parallelize(d, []hidden{{1}}), func(h hidden) int { return h.n }).Save(mapreduce.Dest{Path: dir + "/both"}, jsonl.Write)
	ft.Mentions(t, err, "hidden has no exported field")
}
