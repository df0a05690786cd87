// Package fuzztest holds the checks that fuzz targets share. .ci/fuzz runs every target.
package fuzztest

import (
	"runtime/metrics"
	"testing"
)

// Bounded fails the test if parse allocates more than limit bytes, as it would if it believed a
// damaged length. The count is the whole process's, so the limit must be generous.
func Bounded(t testing.TB, limit int, parse func()) {
	t.Helper()
	before := allocated()
	parse()
	if used := allocated() - before; used > uint64(limit) {
		t.Fatalf("allocated %d bytes, over the limit of %d", used, limit)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
