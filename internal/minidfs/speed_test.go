package minidfs

import (
	"io"
	"testing"
)

// BenchmarkRead is for profiling a datanode and the Go client, reading from the page cache.
func BenchmarkRead(b *testing.B) {
	const size = 256 << 20
	client := Start(b, Options{}).client()
	w := must(client.CreateFile("/f", 1, size/2, 0o644))
	for range size / len(content) {
		must(w.Write(content))
	}
	check(w.Close())
	b.SetBytes(size)
	for buffer := make([]byte, 1<<20); b.Loop(); {
		r := must(client.Open("/f"))
		for range size / len(buffer) {
			must(io.ReadFull(r, buffer))
		}
		check(r.Close())
	}
}
