package mapreduce

import (
	"fmt"
	"time"

	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/internal/plan"
)

// An Input is a source of records. Package format has those for files. The value is sent to
// executors, so it holds only what [Bind] can carry.
//
// An Input that reads paths should also have a method Paths() []string, so that a job
// cannot overwrite what it reads.
type Input[T any] interface {
	// Splits divides the input, on the driver. want is the number of splits that would keep
	// the slots busy: cut finer than is natural only to reach it.
	Splits(d *Driver, want int) ([]Split, error)
	// Read emits the records of one split, in a task. emit panics if no more are wanted,
	// so release resources with defer.
	Read(t *Task, s Split, emit func(T)) error
}

// A Split is one task's share of an [Input].
type Split struct {
	Files []FileRange
	// Data is for the Input's own use.
	Data []byte
	// Hosts hold the data, best first.
	Hosts []string
	// Size is the number of bytes, if known.
	Size int64
}

// A FileRange is part of a file, with the size, time and ETag that the file had when it was listed.
type FileRange struct {
	Path          string
	Start, Length int64
	FileSize      int64
	ModTime       time.Time
	ETag          string
}

func (s Split) describe() string {
	if len(s.Files) == 0 {
		return ""
	}
	first := fmt.Sprintf("%s:%d+%d", s.Files[0].Path, s.Files[0].Start, s.Files[0].Length)
	if len(s.Files) > 1 {
		return fmt.Sprintf("%s and %d more", first, len(s.Files)-1)
	}
	return first
}

// A dataset is an Input that is already part of the graph: an RDD.
type dataset[T any] interface {
	Recipe() flow.Recipe[T]
}

func pathsOf[T any](in Input[T]) []string {
	if files, ok := in.(interface{ Paths() []string }); ok {
		return files.Paths()
	}
	return nil
}

// source adds in to the graph, in at least want splits if it can be cut that fine.
func source[T any](d *flow.Driver, name string, in Input[T], want int) (*flow.Node, error) {
	if known, ok := in.(dataset[T]); ok {
		return known.Recipe().Build(d)
	}
	splits, err := in.Splits((*Driver)(d), want)
	if err != nil {
		return nil, err
	}
	if _, ok := in.(slice[T]); ok {
		in = slice[T]{} // Each task gets its own records, in its split.
	}
	n := &flow.Node{Name: name, Partitions: len(splits), Op: reader[T]{in}, Splits: make([]flow.Split, len(splits))}
	for i, s := range splits {
		n.Splits[i] = flow.Split{Data: flow.Encode(s), Description: s.describe(), Size: s.Size, Hosts: s.Hosts}
		n.Size += s.Size
	}
	return d.AddSource(n), nil
}

type reader[T any] struct {
	in Input[T]
}

func (r reader[T]) Run(t *flow.Task, _ int, emit func(T)) {
	var records int64
	defer func() { t.Env().Counters[plan.MapInputRecords] += records }()
	t.Check(r.in.Read((*Task)(t), flow.Decode[Split](flow.SplitData(t)), func(record T) {
		records++
		t.Tick()
		emit(record)
	}))
	t.SetPosition("", 0)
}
