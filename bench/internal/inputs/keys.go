package inputs

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"strconv"
)

// records is 100-byte lines that start with a random 10-byte key, as in the Sort Benchmark.
func records(w *bufio.Writer, g generator) {
	for row := range g.n {
		for range 10 {
			_ = w.WriteByte('!' + byte(g.IntN(94)))
		}
		fmt.Fprintf(w, " %032X %016X%016X%016X%07X\n", row, g.Uint64(), g.Uint64(), g.Uint64(), g.IntN(1<<28))
	}
}

// sorted is 100-byte lines that are in order already.
func sorted(w *bufio.Writer, g generator) {
	for row, key := 0, 0; row < g.n; row++ {
		key += 1 + g.IntN(1000)
		fmt.Fprintf(w, "%012d %022X%016X%016X%016X%016X\n", key, row, g.Uint64(), g.Uint64(), g.Uint64(), g.Uint64())
	}
}

// prefixed is lines that differ only after their first 83 bytes.
func prefixed(w *bufio.Writer, g generator) {
	const prefix = "https://storage.example/warehouse/analytics/production/events/year=2026/region=eu1/"
	for range g.n {
		fmt.Fprintf(w, "%s%016x\n", prefix, g.Uint64())
	}
}

// unique is random identifiers, no two alike.
func unique(w *bufio.Writer, g generator) {
	for row := range g.n {
		fmt.Fprintf(w, "%016x%08x\n", g.Uint64(), row)
	}
}

// urls is lines that each occur four times on average.
func urls(w *bufio.Writer, g generator) {
	for range g.n {
		fmt.Fprintln(w, url(g.IntN(g.n/4)))
	}
}

// queries is lines of 200 to 500 bytes, that each occur five times on average.
func queries(w *bufio.Writer, g generator) {
	var line []byte
	for range g.n {
		query := rand.NewPCG(uint64(g.IntN(g.n/5)), 0)
		line = line[:0]
		for length := 200 + int(query.Uint64()%285); len(line) < length; {
			line = append(strconv.AppendUint(line, query.Uint64(), 36), '&')
		}
		line[len(line)-1] = '\n'
		_, _ = w.Write(line)
	}
}
