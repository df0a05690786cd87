// Package fragments declares what the manual's fragments of Go take for granted.
package fragments

import (
	"iter"
	"os"
	"testing"
	"time"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/format/csv"
	"github.com/millrace-project/millrace/mapreduce/format/database"
	"github.com/millrace-project/millrace/mapreduce/format/parquet"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
	"github.com/millrace-project/millrace/rdd"
)

type (
	Order   struct{}
	Request struct{}
	Sketch  struct{}
)

var (
	t      *testing.T
	d      *mapreduce.Driver
	totals rdd.RDD[Order]
	parse  func(line string) (Request, error)
	words  func(*mapreduce.Task, string, func(string, int)) error
	sum    func(*mapreduce.Task, string, iter.Seq[int], func(mapreduce.Pair[string, int])) error
)
