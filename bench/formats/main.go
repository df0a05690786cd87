// Command formats times the readers and writers of structured files. Formats.java does the same
// work on Spark.
//
//	formats gen csv|jsonl|parquet ROWS OUT   writes rows of six columns
//	formats sum csv|jsonl|parquet IN         reads every column, and prints their totals
package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format/csv"
	"github.com/millrace-project/millrace/mapreduce/format/jsonl"
	"github.com/millrace-project/millrace/mapreduce/format/parquet"
)

type sale struct {
	ID       int64     `json:"id"`
	Customer string    `json:"customer"`
	Item     string    `json:"item"`
	Count    int32     `json:"count"`
	Price    float64   `json:"price"`
	At       time.Time `json:"at"`
}

const parts = 4

func main() { mapreduce.Main(run) }

func run(d *mapreduce.Driver, args []string) error {
	readers := map[string]func(...string) mapreduce.Input[sale]{"csv": csv.Read[sale], "jsonl": jsonl.Read[sale], "parquet": parquet.Read[sale]}
	writers := map[string]mapreduce.Format[sale]{"csv": csv.Write[sale], "jsonl": jsonl.Write[sale], "parquet": parquet.Write[sale]}
	switch {
	case len(args) == 4 && args[0] == "gen" && writers[args[1]] != nil:
		rows, err := strconv.Atoi(args[2])
		if err != nil {
			return err
		}
		shares := mapreduce.Slice([]int{rows / parts, rows / parts, rows / parts, rows - 3*(rows/parts)}, parts)
		_, err = mapreduce.NewMapJob(shares, generate).Save(d, mapreduce.Dest{Path: args[3]}, writers[args[1]])
		return err
	case len(args) == 3 && args[0] == "sum" && readers[args[1]] != nil:
		splits, _, err := mapreduce.NewMapSplitJob(readers[args[1]](args[2]), sum).Collect(d)
		var total [6]int64
		for _, split := range splits {
			for i, n := range split {
				total[i] += n
			}
		}
		fmt.Println(total)
		return err
	}
	return mapreduce.Usage("gen csv|jsonl|parquet ROWS OUT, or sum csv|jsonl|parquet IN")
}

func generate(t *mapreduce.Task, rows int, emit func(sale)) error {
	random := rand.New(rand.NewPCG(1, uint64(t.Partition())))
	items := []string{"bread", "olive oil", "tea", "washing powder", "rice", "apples", "cheese", "coffee beans", "salt", "nuts, salted"}
	for i := range rows {
		emit(sale{
			ID: int64(i*parts + t.Partition()), Customer: "customer-" + strconv.Itoa(random.IntN(1_000_000)), Item: items[random.IntN(len(items))],
			Count: random.Int32N(100), Price: float64(random.IntN(100_000)) / 100, At: time.Unix(1_700_000_000+random.Int64N(1e8), 0).UTC(),
		})
	}
	return nil
}

func sum(_ *mapreduce.Task, sales iter.Seq[sale], emit func([6]int64)) error {
	var total [6]int64
	for s := range sales {
		total[0] += s.ID
		total[1] += int64(len(s.Customer))
		total[2] += int64(len(s.Item))
		total[3] += int64(s.Count)
		total[4] += int64(s.Price)
		total[5] += s.At.Unix()
	}
	emit(total)
	return nil
}
