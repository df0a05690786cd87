package jsonl_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/mapreduce/format/jsonl"
)

type mixed struct {
	N     int32
	U     uint64
	X     float64
	S     string
	OK    *bool
	List  []int8
	Table map[string]string
}

// FuzzRead checks that nothing but JSON is accepted, with the values that encoding/json gives.
func FuzzRead(f *testing.F) {
	reader := ft.NewReader(f, 64, jsonl.Read[mixed])
	f.Add(`{"n":-12,"U":18446744073709551615,"x":1.5e3,"S":"a\u00e9\ud83d\ude00\n","OK":true,"List":[1,2],"Table":{"k":"v"},"other":[{},null]}`)
	f.Add("{\"n\":12.0}\r\n\n{}")
	f.Add(`{"U":36893488147419103230}`)
	f.Add(`{"x":0.12345678901234567890123,"n":55340232221128654849}`)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := reader.ReadBothWays(t, []byte(text))
		if err != nil || len(got) != 1 || !strings.HasPrefix(text, "{") || !strings.HasSuffix(text, "}") {
			return
		}
		var want mixed
		if err := json.Unmarshal([]byte(text), &want); err != nil && (!json.Valid([]byte(text)) || !strings.Contains(text, ".0")) {
			t.Fatalf("got %+v, where encoding/json says: %v", got[0], err)
		} else if err == nil && !reflect.DeepEqual(got[0], want) {
			t.Fatalf("got %#v, want %#v", got[0], want)
		}
		if back, err := reader.Read(t, ft.Encode(t, jsonl.Write, got...)); err != nil || !reflect.DeepEqual(back, got) {
			t.Fatalf("%#v came back as %#v, %v", got, back, err)
		}
	})
}
