package format

import (
	"slices"

	"github.com/millrace-project/millrace/mapreduce"
)

// A Decoder reads the records of one file format. It is sent to tasks, which share it, so it
// holds only options.
type Decoder[T any] interface {
	// Traits describes the format, or says what is wrong with the decoder's options.
	Traits() (Traits, error)
	// Decode emits the records that belong to f's range. emit may panic to end the task.
	Decode(t *mapreduce.Task, f *File, emit func(T)) error
}

// Traits say how the files of a format are shared among tasks. The zero value gives every
// file, decompressed and whole, to one task.
type Traits struct {
	// Splittable lets a file that is not compressed be cut at any byte. Decode must then
	// give each record to exactly one of the ranges, as [File.Lines] does.
	Splittable bool
	// KeepEmpty passes files of no bytes to Decode, instead of leaving them out.
	KeepEmpty bool
	// Raw reads files as they are stored, whatever their extensions.
	Raw bool
	// SkipBad makes [File.Reject] count a bad record instead of failing.
	SkipBad bool
}

// Files returns an input of the records that d finds in files, directories and globs.
func Files[T any](d Decoder[T], paths ...string) mapreduce.Input[T] {
	return files[T]{decoder: d, paths: slices.Clone(paths)}
}

// Unpacked returns an input made by [Files] with Hadoop's rule for splits: each has part of
// just one file, and an empty file has one too. Any other input is returned as it is.
func Unpacked[T any](in mapreduce.Input[T]) mapreduce.Input[T] {
	if f, ok := in.(files[T]); ok {
		f.unpacked = true
		return f
	}
	return in
}

type files[T any] struct {
	decoder  Decoder[T]
	paths    []string
	unpacked bool
}

// Paths lets the job refuse an output that would harm its input.
func (in files[T]) Paths() []string { return in.paths }

func (in files[T]) Splits(d *mapreduce.Driver, want int) ([]mapreduce.Split, error) {
	traits, err := in.decoder.Traits()
	if err != nil {
		return nil, err
	}
	found, err := list(d.Context(), d.Conf(), in.paths)
	if err != nil {
		return nil, err
	}
	return planSplits(d.Conf(), found, traits, in.unpacked, want), nil
}

func (in files[T]) Read(t *mapreduce.Task, s mapreduce.Split, emit func(T)) error {
	traits, err := in.decoder.Traits()
	if err != nil {
		return mapreduce.Permanent(err)
	}
	for _, r := range s.Files {
		if r.Length == 0 && !traits.KeepEmpty {
			continue
		}
		if err := in.readRange(t, r, traits, emit); err != nil {
			t.SetPosition("", 0) // The error says where it arose.
			return err
		}
	}
	return nil
}

func (in files[T]) readRange(t *mapreduce.Task, r mapreduce.FileRange, traits Traits, emit func(T)) error {
	f, err := open(t, t.Conf(), r, traits)
	if err != nil {
		return err
	}
	defer f.close()
	f.task = t
	t.SetPosition(f.Name, f.Start)
	if err := in.decoder.Decode(t, f, emit); err != nil {
		return f.locate(err)
	}
	return f.checkStillUnchanged()
}
