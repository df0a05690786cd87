// Package examples lists the programs that `millrace example` runs. Each is in a package of
// its own, and uses only the public API. To make one a program, add:
//
//	func main() { mapreduce.Main(Run) }
package examples

import (
	"github.com/millrace-project/millrace/examples/components"
	"github.com/millrace-project/millrace/examples/grep"
	"github.com/millrace-project/millrace/examples/join"
	"github.com/millrace-project/millrace/examples/kmeans"
	"github.com/millrace-project/millrace/examples/logistic"
	"github.com/millrace-project/millrace/examples/logmining"
	"github.com/millrace-project/millrace/examples/pagerank"
	"github.com/millrace-project/millrace/examples/pi"
	"github.com/millrace-project/millrace/examples/rddwordcount"
	"github.com/millrace-project/millrace/examples/sort"
	"github.com/millrace-project/millrace/examples/tasks"
	"github.com/millrace-project/millrace/examples/wordcount"
	"github.com/millrace-project/millrace/mapreduce"
)

// An Example is a program with its synopsis.
type Example struct {
	Name, Arguments, Summary string
	Run                      func(d *mapreduce.Driver, args []string) error
}

// All returns the examples.
func All() []Example {
	return []Example{
		{"wordcount", "IN OUT", "count words", wordcount.Run},
		{"grep", "PATTERN IN OUT", "keep the lines that match", grep.Run},
		{"sort", "IN OUT", "sort lines", sort.Run},
		{"rdd-wordcount", "IN OUT", "count words with RDDs", rddwordcount.Run},
		{"join", "PAGES VISITS OUT", "total visits' revenue by their page's category", join.Run},
		{"pagerank", "EDGES OUT", "rank a graph's vertices", pagerank.Run},
		{"components", "EDGES OUT [CHECKPOINTS]", "find a graph's connected components", components.Run},
		{"kmeans", "POINTS OUT", "find 16 clusters", kmeans.Run},
		{"logistic-regression", "EXAMPLES OUT", "fit a classifier", logistic.Run},
		{"log-mining", "LOGS [TERM...]", "cache a log's errors and search them", logmining.Run},
		{"pi", "TASKS DARTS", "estimate π", pi.Run},
		{"tasks", "N OUT", "run N tasks that do almost nothing", tasks.Run},
	}
}
