// Package streaming runs Hadoop Streaming jobs, whose mappers and reducers are programs in any
// language that read and print lines. It takes Hadoop's flags and settings, and writes the same
// bytes to the same part files.
package streaming

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/format/seqfile"
)

type pair = mapreduce.Pair[string, string]

// A Job is what the flags of the streaming command say. The rest comes from the settings.
type Job struct {
	Inputs []string
	Output string
	// Mapper, Combiner and Reducer are each a command line or one of Hadoop's own classes. An
	// empty mapper or reducer passes its records on. Reducer may also be NONE or aggregate.
	Mapper, Combiner, Reducer string
	// Partitioner, InputFormat and OutputFormat name Hadoop's classes, or are empty.
	Partitioner, InputFormat, OutputFormat string
	// Env holds NAME=VALUE for the commands' environment.
	Env []string
	// LazyOutput writes no file for a task that has no output.
	LazyOutput bool
}

// Run runs the job and returns its counters.
func (j Job) Run(d *mapreduce.Driver) (mapreduce.Counters, error) {
	p, err := j.compile(d.Conf())
	if err != nil {
		return nil, err
	}
	if err := p.qualifyPaths(); err != nil {
		return nil, launchError{err}
	}
	in := &input{source: p.source(), paths: p.Inputs, maps: conf.StreamingMaps.Get(d.Conf())}
	counters, err := p.run(d, in)
	if err != nil && !in.planned {
		err = launchError{err}
	}
	return counters, err
}

// A launchError came before any task started.
type launchError struct{ error }

func (e launchError) Unwrap() error { return e.error }

// A plan is a job with its classes and settings looked up. The driver makes one to check them,
// and each task makes its own.
type plan struct {
	Job
	conf     *conf.Conf
	reducers int
	// The combiner may be nil.
	mapper, combiner, reducer step
	order                     order
	inputFormat, outputFormat string
	// inputKeys says whether the mapper uses the keys of its input.
	inputKeys bool
	// The last step may have keys or values that are null, and leave out the separator too.
	noKeys, noValues bool
}

func (j Job) compile(c *conf.Conf) (*plan, error) {
	if len(j.Inputs) == 0 || j.Output == "" {
		return nil, errors.New("-input and -output are both required")
	}
	for _, variable := range j.Env {
		if strings.IndexByte(variable, '=') < 1 {
			return nil, fmt.Errorf("-cmdenv %s: want NAME=VALUE", variable)
		}
	}
	p := &plan{Job: j, conf: c, reducers: conf.Reducers.Get(c)}
	if j.Reducer == "NONE" {
		p.reducers = 0
	} else if p.reducers < 0 {
		p.reducers = 1
	}
	for _, part := range []func() error{p.refuseClasses, p.chooseFormats, p.chooseSteps, p.chooseOrder} {
		if err := part(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// qualifyPaths makes the paths mean the same to a script on any host.
func (p *plan) qualifyPaths() (err error) {
	p.Inputs = slices.Clone(p.Inputs)
	for i := range p.Inputs {
		if p.Inputs[i], err = dfs.Qualify(p.conf, p.Inputs[i]); err != nil {
			return err
		}
	}
	p.Output, err = dfs.Qualify(p.conf, p.Output)
	return err
}

func (p *plan) run(d *mapreduce.Driver, in mapreduce.Input[pair]) (mapreduce.Counters, error) {
	if p.reducers == 0 {
		results := mapreduce.NewMapSplitJob(in, mapreduce.Setup(p.Job, mapOnlyTask))
		return p.save(d, results, results.Save)
	}
	maps := mapreduce.MapSplit(in, mapreduce.Setup(p.Job, mapTask))
	job := mapreduce.ReducePartition(mapreduce.Setup(p.Job, reduceTask), maps).Reducers(p.reducers)
	if p.combiner != nil {
		job = job.CombineSorted(mapreduce.Setup(p.Job, combineTask))
	}
	if p.order.rewrites() {
		job = job.PartitionWith(partitionInKey)
	} else if p.order.hash != nil {
		job = job.PartitionWith(mapreduce.Setup(p.Job, partitionTask))
	}
	return p.save(d, job.Results(), job.Save)
}

type saveFunc = func(*mapreduce.Driver, mapreduce.Dest, mapreduce.Format[pair]) (mapreduce.Counters, error)

func (p *plan) save(d *mapreduce.Driver, results mapreduce.Results[pair], save saveFunc) (mapreduce.Counters, error) {
	dest := mapreduce.Dest{Path: p.Output, Prefix: "part-", SkipEmpty: p.LazyOutput}
	switch p.outputFormat {
	case nullOutput:
		return results.Run(d)
	case sequenceOutput:
		var o seqfile.Options
		if kind := strings.ToUpper(conf.CompressionType.Get(p.conf)); conf.CompressOutput.Get(p.conf) && kind != "NONE" {
			o = seqfile.Options{Compression: conf.OutputCodec.Get(p.conf), ByRecord: kind != "BLOCK"}
		}
		return save(d, dest, seqfile.WriteWith[string, string](o))
	}
	separator := conf.OutputSeparator.Get(p.conf)
	if p.noKeys || p.noValues {
		separator = ""
	}
	if p.noKeys && p.noValues {
		return save(d, dest, nothing)
	}
	return save(d, dest, format.Separated[pair](separator, "\n"))
}

func nothing(w io.Writer) mapreduce.Encoder[pair] {
	return format.Appending(w, format.Heading{}, func(dst []byte, _ pair) ([]byte, error) { return dst, nil })
}

// An input numbers its splits as Hadoop does: the largest files come first.
type input struct {
	source  mapreduce.Input[pair]
	paths   []string
	maps    int
	planned bool
}

func (in *input) Paths() []string { return in.paths }

func (in *input) Splits(d *mapreduce.Driver, want int) ([]mapreduce.Split, error) {
	splits, err := in.source.Splits(d, cmp.Or(in.maps, want))
	slices.SortStableFunc(splits, func(a, b mapreduce.Split) int { return cmp.Compare(b.Files[0].FileSize, a.Files[0].FileSize) })
	in.planned = err == nil
	return splits, err
}

func (in *input) Read(t *mapreduce.Task, s mapreduce.Split, emit func(pair)) error {
	return in.source.Read(t, s, emit)
}
