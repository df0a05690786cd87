package main

import (
	"slices"
	"testing"

	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

func TestMain(m *testing.M) { mrtest.Main(m) }

func TestCountWords(t *testing.T) {
	job := countWords(mrtest.Input("to be or", "not to be")).Reducers(1)
	got, _ := mrtest.Collect(t, job.Results())
	want := []wordCount{{Key: "be", Value: 2}, {Key: "not", Value: 1}, {Key: "or", Value: 1}, {Key: "to", Value: 2}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
