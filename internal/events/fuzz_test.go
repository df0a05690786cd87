package events

import (
	"bytes"
	"testing"

	"github.com/millrace-project/millrace/internal/events/eventstest"
	"github.com/millrace-project/millrace/internal/fuzztest"
	"github.com/millrace-project/millrace/internal/plan"
)

// FuzzFile checks that a damaged history file gives only events that were recorded. FuzzBatch
// goes behind the checksums.
func FuzzFile(f *testing.F) {
	file, recorded := []byte(header), map[int64]bool{}
	for _, e := range eventstest.Program("job_1", 1, 1, eventstest.Steady) {
		var err error
		file, err = appendBlock(file, []plan.Event{e})
		must(f, err)
		recorded[e.Time.UnixMicro()] = true
	}
	f.Add(file)
	f.Fuzz(func(t *testing.T, data []byte) {
		r, size := bytes.NewReader(data), int64(len(data))
		apply := func(e plan.Event) {
			if !recorded[e.Time.UnixMicro()] {
				t.Errorf("made up %+v", e)
			}
		}
		fuzztest.Bounded(t, 8<<20+100*len(data), func() {
			_ = replayEnds(r, size, apply)
			if end, err := replay(r, 0, size, apply); end > max(size, int64(len(header))) || bytes.HasPrefix(data, file) && (err != nil || end < int64(len(file))) {
				t.Errorf("the blocks end at %d of %d: %v", end, size, err)
			}
		})
	})
}
