// Command bench times Millrace beside Spark, Hadoop and DuckDB, checks that their outputs
// agree, and prints the results as Markdown. docs/performance.md describes the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const usage = `Usage: go run ./bench [flags]

Examples:
  go run ./bench -save all.json                        the whole table
  go run ./bench -scale 0.02 -workloads sort,join      a quick look
  go run ./bench -against all.json -workloads sort     time only Millrace again
  go run ./bench -ways all -workloads wordcount,sort   every way to run a job

Flags:
`

type options struct {
	workloads   []workload
	ways, peers []string
	scale       float64
	runs        int
	// settings are -D options for Millrace.
	settings       []string
	dir, peersHome string
	save           string
	against        *results
	shareJVM       bool
	list, prepare  bool
}

func main() {
	log.SetFlags(0)
	o, err := parseOptions(os.Args[1:])
	if err != nil {
		log.Print("bench: ", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context, o options, out io.Writer) (err error) {
	if o.list {
		for _, w := range o.workloads {
			fmt.Fprintf(out, "%-20s %s %s OUT\n", w.name, w.job, strings.Join(w.args(o.inputDir()), " "))
		}
		return nil
	}
	if err := makeInputs(ctx, o); err != nil || o.prepare {
		return err
	}
	b := &bench{options: o}
	defer func() { err = errors.Join(err, b.close()) }()
	if err := b.setUp(ctx); err != nil {
		return err
	}
	r := newResults(o)
	for _, w := range o.workloads {
		row := b.measure(ctx, w)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		r.Rows = append(r.Rows, row)
		if err := r.save(o.save); err != nil { // After each row, so that a run cut short is of use.
			return err
		}
	}
	r.report(out)
	if slices.ContainsFunc(r.Rows, func(r row) bool { return len(r.Problems) > 0 }) {
		return errors.New("some runs failed or disagreed; their errors are above")
	}
	return nil
}

func parseOptions(args []string) (o options, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return o, err
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), usage)
		flags.PrintDefaults()
	}
	workloads := flags.String("workloads", "all", "the `names` of the workloads to run")
	ways := flags.String("ways", "library,one-core,two-cores", "the `ways` to run Millrace: all, or any of "+strings.Join(wayNames(), ","))
	peers := flags.String("peers", "all", "the `peers` to run: all, none, or any of "+strings.Join(peerNames, ","))
	against := flags.String("against", "", "take the scale and the peers' times and outputs from this saved `file`, and run only Millrace")
	flags.Float64Var(&o.scale, "scale", 1, "the size of the inputs, which at 1 take about 8 GB")
	flags.IntVar(&o.runs, "runs", 3, "how many runs follow the discarded one")
	flags.StringVar(&o.dir, "dir", filepath.Join(cache, "millrace-bench"), "the `directory` for inputs, which are kept, and outputs")
	flags.StringVar(&o.save, "save", "", "save the results in this JSON `file`")
	flags.BoolVar(&o.shareJVM, "share-jvm", false, "run all Spark workloads in one JVM: quicker, but each then affects the next")
	flags.BoolVar(&o.list, "list", false, "only list the workloads, with their arguments for bench/program")
	flags.BoolVar(&o.prepare, "inputs-only", false, "only make the inputs")
	flags.Func("D", "a Millrace setting, as `key=value`; may be repeated", func(setting string) error {
		o.settings = append(o.settings, "-D", setting)
		return nil
	})
	_ = flags.Parse(args) // It exits on an error.

	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q; choose workloads with -workloads a,b", flags.Arg(0))
	}
	if *against != "" {
		if o.against, err = loadResults(*against); err != nil {
			return o, err
		}
		flags.Visit(func(f *flag.Flag) {
			if f.Name == "scale" && o.scale != o.against.Scale || f.Name == "peers" && *peers != "none" {
				err = fmt.Errorf("-against takes the %s from %s; leave out -%[1]s", f.Name, *against)
			}
		})
		o.scale, *peers = o.against.Scale, "none"
	}
	if !(o.scale >= 0.001) || o.runs < 1 {
		return o, errors.New("-scale must be at least 0.001, and -runs at least 1")
	}
	var errs [5]error
	o.workloads, errs[0] = chooseWorkloads(*workloads, o.scale)
	o.ways, errs[1] = choose("way", *ways, wayNames())
	o.peers, errs[2] = choose("peer", *peers, peerNames)
	o.dir, errs[3] = filepath.Abs(o.dir)
	o.peersHome, errs[4] = filepath.Abs(cmp.Or(os.Getenv("PEERS_HOME"), filepath.Join(cache, "millrace-peers")))
	return o, errors.Join(err, errors.Join(errs[:]...))
}

func (o options) inputDir() string { return filepath.Join(o.dir, fmt.Sprint("scale-", o.scale)) }

func chooseWorkloads(list string, scale float64) ([]workload, error) {
	all := allWorkloads(scale)
	var names []string
	for _, w := range all {
		names = append(names, w.name)
	}
	names, err := choose("workload", list, names)
	return slices.DeleteFunc(all, func(w workload) bool { return !slices.Contains(names, w.name) }), err
}

// choose reads "all", "none" or names separated by commas.
func choose(kind, list string, known []string) ([]string, error) {
	switch list {
	case "all":
		return known, nil
	case "none":
		return nil, nil
	}
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no %s %q; choose from %s", kind, name, strings.Join(known, ","))
		}
	}
	return names, nil
}
