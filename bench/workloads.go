package main

import (
	"cmp"
	"path"
	"slices"
	"strconv"

	"github.com/millrace-project/millrace/bench/internal/digest"
)

// A workload is a job on an input.
type workload struct {
	name string
	// job is what Millrace runs, and peerJob what the peers do. Both default to name.
	job, peerJob string
	// The job's arguments are params, then the paths of inputs, then the output.
	params, inputs []string
	agreement      digest.Mode

	sparkAPIs []string
	hadoop    bool
	// streaming holds the options that make `millrace streaming` do the job, if any do.
	streaming []string
	// scaling marks a workload that is also timed on one core and on two.
	scaling bool
	// startUp marks a workload that measures fixed costs: Spark too is timed as a whole process.
	startUp bool
}

const grepPattern = "q[a-f]+z[a-z]*ing"

func allWorkloads(scale float64) []workload {
	rdd, frame, both := []string{"RDD"}, []string{"DataFrame"}, []string{"RDD", "DataFrame"}
	in := func(names ...string) []string { return names }
	streamGrep := []string{"-mapper", "sh -c 'LC_ALL=C grep -E \"" + grepPattern + "\" || test $? = 1'", "-numReduceTasks", "0"}
	streamSort := []string{"-mapper", "cat", "-reducer", "cat", "-numReduceTasks", "1"}
	streamDistinct := []string{"-mapper", "cat", "-reducer", "env LC_ALL=C uniq"}

	all := []workload{
		{name: "wordcount", inputs: in("text.txt"), sparkAPIs: both, hadoop: true, scaling: true},
		{name: "rdd-wordcount", peerJob: "wordcount", inputs: in("text.txt"), sparkAPIs: both},
		{name: "grep", params: []string{grepPattern}, inputs: in("text.txt"), sparkAPIs: both, streaming: streamGrep},
		{name: "sort", inputs: in("records.txt"), agreement: digest.InOrder, sparkAPIs: both, hadoop: true, streaming: streamSort},
		{name: "join", inputs: in("pages.txt", "visits.txt"), sparkAPIs: both},
		{name: "pagerank", inputs: in("edges.txt"), agreement: digest.Numeric, sparkAPIs: rdd},
		{name: "kmeans", inputs: in("points.txt"), agreement: digest.Numeric, sparkAPIs: rdd},
		{name: "tasks", params: []string{strconv.Itoa(int(20_000 * scale))}, sparkAPIs: rdd},

		{name: "inverted-index", inputs: in("documents.txt"), sparkAPIs: both},
		{name: "sessions", inputs: in("clicks.txt"), sparkAPIs: both},
		{name: "distinct", inputs: in("urls.txt"), sparkAPIs: both, streaming: streamDistinct},
		{name: "group-by-key", inputs: in("ratings.txt"), sparkAPIs: both},
		{name: "top-k", inputs: in("ratings.txt"), sparkAPIs: both},
		{name: "components", inputs: in("friends.txt"), sparkAPIs: []string{"RDD", "GraphX"}},
		{name: "logistic-regression", inputs: in("samples.txt"), agreement: digest.Numeric, sparkAPIs: rdd},
		{name: "skewed-join", job: "join", inputs: in("few-pages.txt", "skewed-visits.txt"), sparkAPIs: both},

		{name: "struct-keys", inputs: in("shipments.txt"), sparkAPIs: both},
		{name: "long-keys", job: "count-lines", inputs: in("queries.txt"), sparkAPIs: both},
		{name: "non-ascii-keys", job: "wordcount", inputs: in("world.txt"), sparkAPIs: both},
		{name: "common-prefix", job: "sort", inputs: in("prefixed.txt"), agreement: digest.InOrder, sparkAPIs: both},
		{name: "unique-keys", job: "count-lines", inputs: in("unique.txt"), sparkAPIs: both},
		{name: "sorted-input", job: "sort", inputs: in("sorted.txt"), agreement: digest.InOrder, sparkAPIs: both},

		{name: "gzip", job: "wordcount", inputs: in("text-gzip"), sparkAPIs: both},
		{name: "csv", inputs: in("sales.csv"), sparkAPIs: frame},
		{name: "jsonl", inputs: in("sales.jsonl"), sparkAPIs: frame},
		{name: "seqfile", inputs: in("sales.seq"), sparkAPIs: rdd},
		{name: "parquet", inputs: in("sales.parquet"), sparkAPIs: frame},
		{name: "small-files", job: "wordcount", inputs: in("small-files"), sparkAPIs: frame}, // An RDD has a task for each file.
		{name: "megabyte", job: "wordcount", inputs: in("megabyte.txt"), sparkAPIs: both, startUp: true},
	}
	for i := range all {
		w := &all[i]
		w.job = cmp.Or(w.job, w.name)
		w.peerJob = cmp.Or(w.peerJob, w.job)
	}
	return all
}

// args returns the job's arguments but for the output, with the inputs in dir.
func (w workload) args(dir string) []string {
	args := slices.Clone(w.params)
	for _, name := range w.inputs {
		args = append(args, path.Join(dir, name))
	}
	return args
}
