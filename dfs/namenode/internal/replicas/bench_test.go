package replicas

import (
	"bytes"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

// BenchmarkMillionFiles times a start, less disks and sockets, with a million files that
// each have one block on three datanodes, and weighs what they take in memory.
func BenchmarkMillionFiles(b *testing.B) {
	const files = 1_000_000
	var image bytes.Buffer
	report := hdfswire.Report{Usage: plenty}
	func() {
		m := cluster("")
		for i := range files {
			block := m.fileAt(fmt.Sprintf("/data/%04d/part-%05d", i/1000, i%1000), 3)
			report.Replicas = append(report.Replicas, hdfswire.Replica{ID: block.ID, Stamp: block.Stamp, Length: blockSize, State: hdfswire.Finalized})
		}
		if err := m.ns.Save(&image); err != nil {
			b.Fatal(err)
		}
	}()
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := heap()
	var m *Map
	for b.Loop() {
		ns, err := namespace.Load(bytes.NewReader(image.Bytes()))
		if err != nil {
			b.Fatal(err)
		}
		m = New(ns, 1)
		for i := range 3 {
			m.Join(hdfswire.NodeID{UUID: fmt.Sprint(i), Port: i}, "", false, report, time.Time{})
		}
		for m.Heal() {
		}
	}
	b.ReportMetric((heap()-before)/files, "heap-B/file")
	if h := m.Health(); h.Blocks != files || h.UnderReplicated+h.Missing > 0 {
		b.Errorf("%+v", h)
	}
	runtime.KeepAlive(&image)
	runtime.KeepAlive(&report)
}
