package mapreduce

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/commit"
	"github.com/millrace-project/millrace/internal/compress"
	"github.com/millrace-project/millrace/internal/flow"
)

// A Format starts an output file. Package format has the common ones. Pass a generic one
// without type arguments, as in format.TSV. The writer is not buffered.
type Format[T any] func(io.Writer) Encoder[T]

// An Encoder writes the records of one file. It may have two more methods:
//
//	Extension() string // the end of the file's name, such as ".csv"
//	Compresses() bool  // true if the format has its own compression, so that Dest's does not apply
type Encoder[T any] interface {
	// Encode must copy whatever it keeps of record.
	Encode(record T) error
	// Close writes what is left. It does not close the writer.
	Close() error
}

// A Mode says what happens to an output directory that exists.
type Mode int

// The modes. In each, what was there is untouched unless the job succeeds.
const (
	// Create refuses an existing output.
	Create = Mode(commit.Create)
	// Overwrite replaces it.
	Overwrite = Mode(commit.Overwrite)
	// Append adds files to it.
	Append = Mode(commit.Append)
	// ReplaceDirs replaces the directories that [Results.SaveBy] writes to, and keeps the others.
	ReplaceDirs = Mode(commit.ReplaceDirs)
)

// A Dest is where a job's results go.
type Dest struct {
	// Path is a directory. It gets a file for each partition, and an empty _SUCCESS.
	Path string
	Mode Mode
	// Check, if set, runs on the driver after the last task. An error from it fails the job,
	// and nothing is published.
	Check func(Counters) error
	// Compression is gzip, zstd, deflate, snappy, lz4 or none. By default it follows Hadoop's
	// mapreduce.output.fileoutputformat.compress settings.
	Compression string
	// Prefix and Suffix go around a file's partition number. The default Prefix is "part-r-",
	// or "part-m-" in a map-only job, and the default Suffix is the format's extension.
	Prefix, Suffix string
	// SkipEmpty writes no file for a partition that has no records.
	SkipEmpty bool
}

// Results are the records that a job will produce. Each of their methods runs the job.
type Results[O any] flow.Recipe[O]

// Save runs the job, publishes its results all at once, and returns its counters.
func (r Results[O]) Save(d *Driver, dest Dest, format Format[O]) (Counters, error) {
	return r.save(d.engine(), dest, func(files partFiles[O]) flow.Sink {
		files.format = format
		return files
	})
}

// Collect runs the job and returns its results, partition after partition, and its counters.
// It fails if they take more than millrace.driver.max.result.size.
func (r Results[O]) Collect(d *Driver) ([]O, Counters, error) {
	n, err := flow.Recipe[O](r).Build(d.engine())
	if err != nil {
		return nil, nil, err
	}
	records, result, err := flow.Collect[O](d.engine(), flow.Action{Name: n.Name, Node: n, Partitions: flow.All(n)})
	return records, newCounters(result.Counters()), err
}

// Run runs the job for its side effects, drops its results, and returns its counters. A task
// that fails is run again, but two attempts at one task never run at once.
func (r Results[O]) Run(d *Driver) (Counters, error) {
	n, err := flow.Recipe[O](r).Build(d.engine())
	if err != nil {
		return nil, err
	}
	result, err := d.engine().Run(flow.Action{Name: n.Name, Node: n, Partitions: flow.All(n), Sink: flow.Discard[O](n), SideEffects: true, MapSideEffects: true})
	return newCounters(result.Counters()), err
}

func (r Results[O]) save(d *flow.Driver, dest Dest, sink func(partFiles[O]) flow.Sink) (_ Counters, err error) {
	recipe, output := flow.Recipe[O](r), &flow.Output{Codec: dest.Compression, Suffix: dest.Suffix}
	if output.Codec == "" && conf.CompressOutput.Get(d.Conf()) {
		output.Codec = conf.OutputCodec.Get(d.Conf())
	}
	if output.Codec == "none" {
		output.Codec = ""
	} else if output.Codec != "" {
		if _, err := compress.ByName(output.Codec); err != nil {
			return nil, err
		}
	}
	run := func() (flow.Result, error) {
		n, err := recipe.Build(d)
		if err != nil {
			return flow.Result{}, err
		}
		files := partFiles[O]{source: flow.RefTo[O](n), prefix: dest.Prefix, skipEmpty: dest.SkipEmpty}
		return d.Run(flow.Action{Name: n.Name, Node: n, Partitions: flow.All(n), Sink: sink(files), Output: output, Rehearsal: d.Rerunning()})
	}
	if d.Rerunning() {
		_, err := run()
		return Counters{}, err
	}

	claim, err := commit.Begin(d.Context(), d.Conf(), commit.Spec{Path: dest.Path, Mode: commit.Mode(dest.Mode), Inputs: recipe.Paths()})
	if err != nil {
		return nil, err
	}
	committing := false
	defer func() {
		if !committing {
			err = errors.Join(err, claim.Abort())
		}
	}()
	output.Target = claim.Target()
	result, err := run()
	if err != nil {
		return nil, err
	}
	counters := newCounters(result.Counters())
	if dest.Check != nil {
		if err := dest.Check(counters); err != nil {
			return counters, fmt.Errorf("%s was not published, because its check failed: %w", dest.Path, err)
		}
	}
	committing = true
	return counters, claim.Commit(d.Context(), result.Files)
}

// partFiles is the sink that writes each partition to a file.
type partFiles[O any] struct {
	source    flow.Ref[O]
	format    Format[O]
	prefix    string
	skipEmpty bool
}

func (p partFiles[O]) name(t *flow.Task) string {
	return fileName(t, cmp.Or(p.prefix, "part"+phase(t)))
}

func phase(t *flow.Task) string {
	if len(t.Assignment().Stage.Parents) > 0 {
		return "-r-"
	}
	return "-m-"
}

func fileName(t *flow.Task, prefix string) string {
	return fmt.Sprintf("%s%05d", prefix, t.Assignment().Index)
}

func (p partFiles[O]) Drain(t *flow.Task, partition int) []byte {
	var encoder Encoder[O]
	if !p.skipEmpty {
		encoder, _ = createFile(t, p.name(t), p.format)
	}
	p.source.Read(t, partition, func(record O) {
		if encoder == nil {
			encoder, _ = createFile(t, p.name(t), p.format)
		}
		if err := encoder.Encode(record); err != nil {
			t.Fail(err)
		}
	})
	return nil
}

func createFile[T any](t *flow.Task, name string, format Format[T]) (Encoder[T], *flow.File) {
	file := flow.NewFile(t)
	encoder := flow.Resolve(t, format)(file)
	extension, compressed := "", false
	if e, ok := encoder.(interface{ Extension() string }); ok {
		extension = e.Extension()
	}
	if e, ok := encoder.(interface{ Compresses() bool }); ok {
		compressed = e.Compresses()
	}
	file.Create(name+flow.Suffix(t, extension), compressed)
	file.Flush = encoder.Close
	return encoder, file
}
