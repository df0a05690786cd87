// Package cpuprofile combines the CPU profiles of a program's executors.
package cpuprofile

import (
	"bytes"
	"errors"
	"slices"

	"github.com/google/pprof/profile"
)

// Merge returns one profile for go tool pprof. If attempt is not empty, only the samples that
// executors labelled with it are kept.
func Merge(parts [][]byte, attempt string) ([]byte, error) {
	if len(parts) == 0 {
		return nil, errors.New("the job has no executor to profile")
	}
	profiles := make([]*profile.Profile, len(parts))
	for i, part := range parts {
		p, err := profile.ParseData(part)
		if err != nil {
			return nil, err
		}
		if profiles[i] = p; attempt != "" {
			p.Sample = slices.DeleteFunc(p.Sample, func(s *profile.Sample) bool { return !s.HasLabel("attempt", attempt) })
		}
	}
	merged, err := profile.Merge(profiles)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = merged.Write(&out)
	return out.Bytes(), err
}
