package seqfile_test

import (
	"bytes"
	"slices"
	"testing"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/internal/fuzztest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format/seqfile"
)

type texts = mapreduce.Pair[string, string]

func FuzzRead(f *testing.F) {
	reader := ft.NewReader(f, 61, seqfile.ReadText)
	for _, o := range []seqfile.Options{{}, {Compression: "snappy"}, {Compression: "lz4", ByRecord: true}, {Compression: "deflate"}} {
		f.Add(ft.Encode(f, seqfile.WriteWith[int64, string](o), rows(3, 4)...))
	}
	f.Add(ft.Encode(f, seqfile.Write, mapreduce.NewPair(seqfile.VLong(-300), []byte("ab"))))
	f.Fuzz(func(t *testing.T, file []byte) {
		var want []texts
		var walkErr error
		fuzztest.Bounded(t, 512<<20, func() {
			walkErr = seqfile.WalkText(bytes.NewReader(file), func(key, value string) error {
				want = append(want, texts{Key: key, Value: value})
				return nil
			})
		})
		if got, err := reader.Read(t, file); err == nil && len(file) > 0 && (walkErr != nil || !slices.Equal(got, want)) {
			t.Fatalf("a job read %q, and the shell %q, %v", got, want, walkErr)
		}
		// A record that holds the sync mark can add to what splits give, but none may be lost.
		if got, err := reader.ReadCut(t, file); err == nil && walkErr == nil && len(got) < len(want) {
			t.Fatalf("splits gave %q, want %q", got, want)
		}
	})
}
