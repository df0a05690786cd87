// Package distcp copies directory trees between stores, as a map-only job. The driver lists
// both sides and shares out the files by size; tasks copy each one whole or not at all.
package distcp

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/fscopy"
	"github.com/millrace-project/millrace/mapreduce"
)

// Synopsis and Help describe the command line.
const (
	Synopsis = "[-update | -overwrite] [-delete] [-p] [-m MAPS] SRC... DST"
	Help     = `Each source goes into DST, or becomes DST if it is the only one and DST is missing.

  -update     copy only files that are missing or have changed
  -overwrite  copy every file
              With either, a source directory's contents go straight into DST.
  -delete     with one of those, delete what is in DST and in no source
  -p          keep times, permissions, owners and replication
  -m MAPS     run at most so many tasks`
)

// The job's counters.
var (
	FilesCopied  = mapreduce.Counter{Group: "DistCp", Name: "Files copied"}
	FilesSkipped = mapreduce.Counter{Group: "DistCp", Name: "Files skipped"}
	BytesCopied  = mapreduce.Counter{Group: "DistCp", Name: "Bytes copied"}
)

type options struct {
	update, overwrite, delete, preserve bool
	maps                                int
}

// Run is the job's driver.
func Run(d *mapreduce.Driver, args []string) error {
	var o options
	flags := flag.NewFlagSet("distcp", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&o.update, "update", false, "")
	flags.BoolVar(&o.overwrite, "overwrite", false, "")
	flags.BoolVar(&o.delete, "delete", false, "")
	flags.BoolVar(&o.preserve, "p", false, "")
	flags.IntVar(&o.maps, "m", 4*d.Slots(), "")
	if err := flags.Parse(args); err != nil {
		return fmt.Errorf("%w; %w", err, mapreduce.Usage(Synopsis))
	}
	paths := flags.Args()
	if len(paths) < 2 || o.maps < 1 || o.update && o.overwrite || o.delete && !o.update && !o.overwrite ||
		slices.ContainsFunc(paths, func(p string) bool { return strings.HasPrefix(p, "-") }) {
		return mapreduce.Usage(Synopsis)
	}
	p, err := newPlan(d.Context(), d.Conf(), o, paths[:len(paths)-1], paths[len(paths)-1])
	if err != nil {
		return err
	}
	if err := p.makeDirs(); err != nil {
		return err
	}
	if batches := share(p.files, o.maps); len(batches) > 0 {
		if _, err := mapreduce.NewMapJob(mapreduce.Slice(batches, len(batches)), mapreduce.Bind(o, copier)).Run(d); err != nil {
			return err
		}
	}
	return p.finish()
}

// A file is one copy to make.
type file struct {
	from, to string // URIs.
	source   dfs.Info
	// target is what is there now, if anything.
	target *dfs.Info
}

// fileCost is the bytes that could be copied in the time it takes to make a file.
const fileCost = 256 << 10

// share gives each file in turn, largest first, to the batch that has least.
func share(files []file, most int) [][]file {
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Compare(b.source.Size, a.source.Size) })
	batches := make([][]file, min(most, len(files)))
	loads := make([]int64, len(batches))
	for _, f := range files {
		least := slices.Index(loads, slices.Min(loads))
		batches[least], loads[least] = append(batches[least], f), loads[least]+f.source.Size+fileCost
	}
	return batches
}

func copier(o options) func(*mapreduce.Task, []file, func(struct{})) error {
	return func(t *mapreduce.Task, batch []file, _ func(struct{})) error {
		for _, f := range batch {
			t.SetStatus(f.from)
			if err := copyFile(t, o, f); err != nil {
				return err
			}
			t.Beat()
		}
		return nil
	}
}

func copyFile(t *mapreduce.Task, o options, f file) error {
	from, fromName, err := dfs.Resolve(t, t.Conf(), f.from)
	if err != nil {
		return err
	}
	to, toName, err := dfs.Resolve(t, t.Conf(), f.to)
	if err != nil {
		return err
	}
	if o.update && f.target != nil {
		if same, err := unchanged(t, from, f.source, to, *f.target); err != nil {
			return err
		} else if same {
			t.Add(FilesSkipped, 1)
			if o.preserve {
				return dfs.CopyAttributes(t, to, toName, f.source)
			}
			return nil
		}
	}
	// An earlier attempt may have copied the file. Its block size is kept so that checksums compare.
	how := dfs.WholeOptions{Replace: true, Durable: true, BlockSize: f.source.BlockSize}
	if o.preserve {
		how.Like, how.Replication = &f.source, f.source.Replication
	}
	t.Add(FilesCopied, 1)
	return fscopy.CopyFile(t, to, toName, from, fromName, how, func(n int64) {
		t.Add(BytesCopied, n)
		t.AddBytesRead(n)
	})
}

// unchanged compares checksums where both stores have them, and otherwise times.
func unchanged(ctx context.Context, from dfs.FS, source dfs.Info, to dfs.FS, target dfs.Info) (bool, error) {
	if source.Size != target.Size || source.Size == 0 {
		return source.Size == target.Size, nil
	}
	a, fromHDFS := from.(dfs.HDFS)
	b, toHDFS := to.(dfs.HDFS)
	if !fromHDFS || !toHDFS {
		changed := source.ModTime.Truncate(time.Millisecond) // HDFS keeps no more.
		if _, ok := from.(dfs.ObjectStore); ok && !target.ModTime.Equal(changed) {
			changed = changed.Add(time.Second) // S3 does not say when in that second.
		}
		return !target.ModTime.Before(changed), nil
	}
	ours, err := a.Checksum(ctx, source.Name)
	if err != nil {
		return false, err
	}
	// A target whose checksum cannot be had is worth replacing.
	theirs, err := b.Checksum(ctx, target.Name)
	return err == nil && ours.Algorithm == theirs.Algorithm && bytes.Equal(ours.Sum, theirs.Sum), nil
}
