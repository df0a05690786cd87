package jobs

import (
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format/csv"
	"github.com/millrace-project/millrace/mapreduce/format/jsonl"
	"github.com/millrace-project/millrace/mapreduce/format/parquet"
	"github.com/millrace-project/millrace/mapreduce/format/seqfile"
	"github.com/millrace-project/millrace/rdd"
)

// A sale has three of the five columns in the files.
type sale struct {
	Product  string `json:"product" parquet:"product"`
	Quantity int64  `json:"quantity" parquet:"quantity"`
	Cents    int64  `json:"cents" parquet:"cents"`
}

// revenue writes "product TAB total cents".
func revenue(sales rdd.RDD[sale], out string) error {
	cents := sales.Map(func(s sale) rdd.Pair[string, int64] { return mapreduce.NewPair(s.Product, s.Quantity*s.Cents) })
	return save(rdd.ReduceByKey(cents, add), out)
}

func revenueFromCSV(d *mapreduce.Driver, in, out string) error {
	return revenue(rdd.From(d, csv.Read[sale](in)), out)
}

func revenueFromJSON(d *mapreduce.Driver, in, out string) error {
	return revenue(rdd.From(d, jsonl.Read[sale](in)), out)
}

func revenueFromParquet(d *mapreduce.Driver, in, out string) error {
	return revenue(rdd.From(d, parquet.Read[sale](in)), out)
}

func revenueFromSequenceFile(d *mapreduce.Driver, in, out string) error {
	return save(rdd.ReduceByKey(rdd.From(d, seqfile.Read[string, int64](in)), add), out)
}
