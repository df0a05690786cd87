package flow

import (
	"maps"
	"strings"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/plan"
)

// sampleStride is prime, so that it does not fall in step with a pattern in the data.
const sampleStride = 251

// A keySample estimates the commonest key where nothing groups the records, as in a hash join.
type keySample struct {
	taken  int64
	skip   int
	counts map[string]int64
}

// due counts a record, and reports whether its key should be noted.
func (s *keySample) due() bool {
	s.skip++
	return s.skip == sampleStride
}

// note keeps a bounded table by the method of Misra and Gries: when it is full, every count drops.
func (s *keySample) note(key string) {
	s.skip, s.taken = 0, s.taken+1
	if s.counts == nil {
		s.counts = map[string]int64{}
	}
	if n, known := s.counts[key]; known || len(s.counts) < 64 {
		s.counts[strings.Clone(key)] = n + 1
		return
	}
	for other := range s.counts {
		s.counts[other]--
	}
	maps.DeleteFunc(s.counts, func(_ string, n int64) bool { return n == 0 })
}

// reportSample does for a sample what [Groups.Report] does for groups.
func reportSample[K any](s *keySample, hot *plan.HotKey) {
	hot.Among += s.taken*sampleStride + int64(s.skip)
	for key, n := range s.counts {
		if n*sampleStride > hot.Records {
			hot.Key, hot.Records = describeKey(KeyCodec[K]().DecodeLast(&codec.Decoder{Data: []byte(key)})), n*sampleStride
		}
	}
}
