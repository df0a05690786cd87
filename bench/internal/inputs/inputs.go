// Package inputs writes the benchmark's input files. The same scale gives the same records.
package inputs

import (
	"bufio"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
)

// An input is a file or a directory. Its size is that at scale 1: bytes for prose, else records.
type input struct {
	size  float64
	write func(path string, g generator) error
}

var all = map[string]input{
	"text.txt":    {1e9, file(latinText)},
	"records.txt": {1e7, file(records)},
	"pages.txt":   {pageCount, file(pages)},
	"visits.txt":  {1.5e7, file(visits)},
	"edges.txt":   {5e5, file(edges)},
	"points.txt":  {3e6, file(points)},

	"documents.txt":     {2e5, file(documents)},
	"clicks.txt":        {4e6, file(clicks)},
	"urls.txt":          {8e6, file(urls)},
	"ratings.txt":       {6e6, file(ratings)},
	"friends.txt":       {6e5, file(friends)},
	"samples.txt":       {2e6, file(samples)},
	"few-pages.txt":     {fewPageCount, file(pages)},
	"skewed-visits.txt": {6e6, file(skewedVisits)},
	"shipments.txt":     {5e6, file(shipments)},
	"queries.txt":       {2e6, file(queries)},
	"world.txt":         {4e8, file(worldText)},
	"prefixed.txt":      {3e6, file(prefixed)},
	"unique.txt":        {6e6, file(unique)},
	"sorted.txt":        {5e6, file(sorted)},
	"text-gzip":         {2.4e8, gzipText},
	"small-files":       {1e4, smallFiles},
	"megabyte.txt":      {0, file(megabyte)},
	"sales.csv":         {6e6, file(salesCSV)},
	"sales.jsonl":       {5e6, file(salesJSON)},
	"sales.seq":         {2.5e7, salesSequenceFile},
	"sales.parquet":     {4e7, salesParquet},
}

// A generator is a source of randomness that knows how much to make.
type generator struct {
	*rand.Rand
	scale float64
	n     int // The input's size at this scale.
}

// Make writes the named input into dir, unless it is there already at this scale.
func Make(dir, name string, scale float64) error {
	in, ok := all[name]
	if !ok {
		return fmt.Errorf("there is no input %q", name)
	}
	g := generator{rand.New(rand.NewPCG(1, 0)), scale, int(scale * in.size)}
	path, stampPath := filepath.Join(dir, name), filepath.Join(dir, "."+name+".size")
	stamp := fmt.Sprintln(scale, g.n)
	if found, err := os.ReadFile(stampPath); err == nil && string(found) == stamp {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
	}
	// The stamp goes first and comes back last, so an interrupted input is made again.
	if err := cmp.Or(os.MkdirAll(dir, 0o755), os.RemoveAll(stampPath), os.RemoveAll(path)); err != nil {
		return err
	}
	if err := in.write(path, g); err != nil {
		return err
	}
	return os.WriteFile(stampPath, []byte(stamp), 0o644)
}

// file makes an input of one text file.
func file(lines func(*bufio.Writer, generator)) func(string, generator) error {
	return func(path string, g generator) error {
		return create(path, func(w *bufio.Writer) error {
			lines(w, g)
			return nil
		})
	}
}

// create writes a file. A bufio.Writer keeps its first error, so fill need not check its writes.
func create(path string, fill func(*bufio.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 64<<10)
	return cmp.Or(fill(w), w.Flush(), f.Close())
}

// createParts writes a directory of numbered files.
func createParts(dir string, count int, extension string, fill func(*bufio.Writer) error) error {
	err := os.Mkdir(dir, 0o755)
	for part := 0; part < count && err == nil; part++ {
		err = create(filepath.Join(dir, fmt.Sprintf("part-%05d%s", part, extension)), fill)
	}
	return err
}

// gzipText is prose in eight files, since no system can share one gzip file among tasks.
func gzipText(dir string, g generator) error {
	const parts = 8
	words := latin(g)
	return createParts(dir, parts, ".txt.gz", func(w *bufio.Writer) error {
		compressed := gzip.NewWriter(w)
		plain := bufio.NewWriter(compressed)
		words.prose(plain, g, g.n/parts)
		return cmp.Or(plain.Flush(), compressed.Close())
	})
}

// smallFiles is prose in files of 4 kB.
func smallFiles(dir string, g generator) error {
	words := latin(g)
	return createParts(dir, g.n, ".txt", func(w *bufio.Writer) error {
		words.prose(w, g, 4000)
		return nil
	})
}
