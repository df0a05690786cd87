package inputs

import (
	"bufio"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
)

// The numbers of pages at scale 1, which their visits must know.
const (
	pageCount    = 2e6
	fewPageCount = 5e5
)

func url(page int) string {
	return "site" + strconv.Itoa(page%9973) + ".example/page/" + strconv.Itoa(page)
}

// pages is "url TAB category", one line for each url.
func pages(w *bufio.Writer, g generator) {
	for page := range g.n {
		fmt.Fprintf(w, "%s\tcat%03d\n", url(page), g.IntN(500))
	}
}

// visits is "url TAB cents". About one url in eleven is not in pages.
func visits(w *bufio.Writer, g generator) {
	for range g.n {
		fmt.Fprintf(w, "%s\t%d\n", url(g.IntN(int(g.scale*pageCount)*11/10)), g.IntN(10000))
	}
}

// skewedVisits is visits with half of them to one page, and the rest by Zipf's law.
func skewedVisits(w *bufio.Writer, g generator) {
	popular := rand.NewZipf(g.Rand, 1.01, 10, uint64(g.scale*fewPageCount))
	for range g.n {
		fmt.Fprintf(w, "%s\t%d\n", url(g.IntN(2)*int(popular.Uint64())), g.IntN(10000))
	}
}

// clicks is "user TAB second TAB url" over one day, in no order, with about forty lines a user.
func clicks(w *bufio.Writer, g generator) {
	const midnight = 1_790_035_200
	for range g.n {
		fmt.Fprintf(w, "user%d\t%d\t%s\n", g.IntN(g.n/40), midnight+g.IntN(86400), url(g.IntN(100_000)))
	}
}

// ratings is "user TAB item TAB score", with some items far more popular than others.
func ratings(w *bufio.Writer, g generator) {
	items := rand.NewZipf(g.Rand, 1.05, 20, uint64(g.n/30))
	for range g.n {
		fmt.Fprintf(w, "%d\t%d\t%d\n", g.IntN(g.n/15), items.Uint64(), g.IntN(100_000))
	}
}

// shipments is "depot TAB day TAB grams", with about five lines for each depot and day.
func shipments(w *bufio.Writer, g generator) {
	for range g.n {
		fmt.Fprintf(w, "depot-%d\t%d\t%d\n", g.IntN(g.n/2000+1), g.IntN(365), g.IntN(50_000))
	}
}

// edges is "source TAB target" for n vertices, in no order, with skewed in-degrees.
func edges(w *bufio.Writer, g generator) {
	targets := rand.NewZipf(g.Rand, 1.01, 50, uint64(g.n-1))
	for range g.n * 12 {
		fmt.Fprintf(w, "%d\t%d\n", g.IntN(g.n), targets.Uint64())
	}
}

// friends is the edges of a sparse random graph, with one giant component and many small ones.
func friends(w *bufio.Writer, g generator) {
	for range g.n {
		fmt.Fprintf(w, "%d\t%d\n", g.IntN(g.n/2), g.IntN(g.n/2))
	}
}

// points is 20 space-separated coordinates a line, around 16 centres.
func points(w *bufio.Writer, g generator) {
	var centres [16][20]float64
	for c := range centres {
		for d := range centres[c] {
			centres[c][d] = g.Float64() * 100
		}
	}
	var line []byte
	for range g.n {
		line = line[:0]
		for _, x := range centres[g.IntN(len(centres))] {
			line = append(strconv.AppendFloat(line, x+g.NormFloat64()*20, 'f', 3, 64), ' ')
		}
		line[len(line)-1] = '\n'
		_, _ = w.Write(line)
	}
}

// samples is a label and 20 features a line, drawn from a logistic model. None of its weights
// is near zero, where a relative tolerance would mean little.
func samples(w *bufio.Writer, g generator) {
	var line []byte
	for range g.n {
		line = append(line[:0], '0')
		margin := 0.5
		for feature := range 20 {
			x := g.NormFloat64()
			margin += (float64(feature%4) - 1.5) / 2 * x
			line = strconv.AppendFloat(append(line, ' '), x, 'f', 3, 64)
		}
		if g.Float64() < 1/(1+math.Exp(-margin)) {
			line[0] = '1'
		}
		_, _ = w.Write(append(line, '\n'))
	}
}
