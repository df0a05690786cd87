package journal

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/millrace-project/millrace/internal/fuzztest"
)

// FuzzSegment checks that damage gives an error or the start of the log, and then tries the same
// bytes as the entries of a frame whose checksum is right.
func FuzzSegment(f *testing.F) {
	log := []*raft.Log{{Index: 5, Term: 1, Data: []byte("\x01a")}, {Index: 6, Term: 1, Data: []byte("\x02bc")}, {Index: 7, Term: 2}}
	f.Add(slices.Concat(preamble(logMagic), appendFrame(nil, log[:2]), appendFrame(nil, log[2:]), make([]byte, 9)))
	f.Add([]byte("\x01\x00\x02\x01a"))
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.Bounded(t, 8<<20+1000*len(data), func() {
			got, _ := parseSegment(nil, data, 5)
			if !slices.EqualFunc(got, log[:min(len(got), len(log))], func(a raft.Log, b *raft.Log) bool {
				return a.Index == b.Index && a.Term == b.Term && bytes.Equal(a.Data, b.Data)
			}) {
				t.Fatalf("got %v", got)
			}
			frame := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32([]byte(frameMagic), uint32(len(data))), 5)
			got, _ = parseSegment(nil, append(preamble(logMagic), appendChecksum(append(frame, data...))...), 5)
			for i, entry := range got {
				machine := new(tape)
				if _, _ = applyBatch(machine, entry.Data); entry.Index != uint64(5+i) || len(machine.text) > len(data) {
					t.Fatalf("entry %d is %v", i, entry)
				}
			}
		})
	})
}

// FuzzImage mends the checksum, so as to reach what is behind it.
func FuzzImage(f *testing.F) {
	image, err := firstImage((&tape{[]byte("state")}).Save)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(image[preambleSize : len(image)-4])
	f.Fuzz(func(t *testing.T, body []byte) {
		sealed := appendChecksum(append(preamble(imageMagic), body...))
		fuzztest.Bounded(t, 64<<20, func() {
			if state, err := DecodeImage(sealed); err == nil {
				_, _ = io.CopyN(io.Discard, state, 1<<20)
			}
		})
		sealed[len(sealed)/2] ^= 1
		if _, err := DecodeImage(sealed); err == nil {
			t.Fatal("a flipped bit was not noticed")
		}
	})
}
