package inputs

import (
	"bufio"
	"fmt"
	"iter"
	"math/rand/v2"

	"github.com/parquet-go/parquet-go"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format/seqfile"
)

// A sale is the record of the inputs that compare file formats.
type sale struct {
	ID       int64  `parquet:"id"`
	Product  string `parquet:"product,dict"`
	Quantity int64  `parquet:"quantity,dict"`
	Cents    int64  `parquet:"cents"`
	Note     string `parquet:"note,dict"`
}

func sales(g generator) iter.Seq[sale] {
	products := make([]string, 50_000)
	for i := range products {
		products[i] = fmt.Sprintf("sku-%06d", g.IntN(1e6))
	}
	popular := rand.NewZipf(g.Rand, 1.05, 100, uint64(len(products)-1))
	notes := []string{"in store", "online", "gift, wrapped", "collected by the customer", "delivered, left at the door"}
	return func(yield func(sale) bool) {
		for id := range int64(g.n) {
			if !yield(sale{id, products[popular.Uint64()], 1 + g.Int64N(9), g.Int64N(100_000), notes[g.IntN(len(notes))]}) {
				return
			}
		}
	}
}

func salesCSV(w *bufio.Writer, g generator) {
	fmt.Fprintln(w, "id,product,quantity,cents,note")
	for s := range sales(g) {
		fmt.Fprintf(w, "%d,%s,%d,%d,\"%s\"\n", s.ID, s.Product, s.Quantity, s.Cents, s.Note)
	}
}

func salesJSON(w *bufio.Writer, g generator) {
	for s := range sales(g) {
		fmt.Fprintf(w, `{"id":%d,"product":"%s","quantity":%d,"cents":%d,"note":"%s"}`+"\n", s.ID, s.Product, s.Quantity, s.Cents, s.Note)
	}
}

// salesSequenceFile holds each sale's product and revenue, in blocks compressed with Snappy.
func salesSequenceFile(path string, g generator) error {
	return create(path, func(w *bufio.Writer) error {
		out := seqfile.WriteWith[string, int64](seqfile.Options{Compression: "snappy"})(w)
		for s := range sales(g) {
			if err := out.Encode(mapreduce.NewPair(s.Product, s.Quantity*s.Cents)); err != nil {
				return err
			}
		}
		return out.Close()
	})
}

// salesParquet has row groups of a million, compressed with Snappy.
func salesParquet(path string, g generator) error {
	return create(path, func(w *bufio.Writer) error {
		out := parquet.NewGenericWriter[sale](w, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(1e6))
		batch := make([]sale, 0, 1000)
		for s := range sales(g) {
			if batch = append(batch, s); len(batch) == cap(batch) || s.ID == int64(g.n-1) {
				if _, err := out.Write(batch); err != nil {
					return err
				}
				batch = batch[:0]
			}
		}
		return out.Close()
	})
}
