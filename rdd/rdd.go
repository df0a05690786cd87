package rdd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/internal/shuffle"
	"github.com/millrace-project/millrace/mapreduce"
)

// An RDD is a dataset of records of type T. It is a small handle, safe for concurrent use.
// It belongs to the driver: a task cannot use one.
type RDD[T any] struct {
	d *flow.Driver
	*dataset
}

// Pair is a key with a value. [mapreduce.NewPair] makes one.
type Pair[K, V any] = mapreduce.Pair[K, V]

// Task is the running attempt that a function is called in.
type Task = mapreduce.Task

// A dataset gets its node when an action first needs it.
type dataset struct {
	paths []string

	mu    sync.Mutex
	build func(*flow.Driver) (*flow.Node, error)
	built *flow.Node
	level shuffle.Level
}

// node runs whatever must be known before the dataset's partitions are, such as listing files.
func (s *dataset) node(d *flow.Driver) (*flow.Node, error) {
	if s == nil {
		return nil, errors.New("the zero RDD has no records: make one with rdd.From or another source")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.built == nil {
		n, err := s.build(d)
		if err != nil {
			return nil, err
		}
		s.built, s.build = n, nil
		if s.level != 0 {
			d.SetLevel(n, s.level)
		}
	}
	return s.built, nil
}

// A Dataset is an [RDD] of any type.
type Dataset interface {
	handle() (*flow.Driver, *dataset)
}

func (r RDD[T]) handle() (*flow.Driver, *dataset) { return r.d, r.dataset }

// newRDD returns the dataset that build makes from its parents' nodes. build is given the
// operation's name with the user's line.
func newRDD[T any](d *flow.Driver, operation string, parents []Dataset, build func(d *flow.Driver, name string, parents []*flow.Node) (*flow.Node, error)) RDD[T] {
	name, owner := flow.At(operation), d
	var paths []string
	for _, parent := range parents {
		if _, s := parent.handle(); s != nil {
			paths = append(paths, s.paths...)
		}
	}
	slices.Sort(paths)
	return RDD[T]{d, &dataset{paths: slices.Compact(paths), build: func(d *flow.Driver) (_ *flow.Node, err error) {
		nodes := make([]*flow.Node, len(parents))
		for i, parent := range parents {
			other, s := parent.handle()
			if s != nil && !other.SameProgram(owner) {
				return nil, fmt.Errorf("%s: the datasets belong to different drivers", name)
			}
			if nodes[i], err = s.node(d); err != nil {
				return nil, err
			}
		}
		return build(d, name, nodes)
	}}}
}

// after is newRDD for one parent.
func after[U, T any](r RDD[T], operation string, build func(d *flow.Driver, name string, parent *flow.Node) (*flow.Node, error)) RDD[U] {
	return newRDD[U](r.d, operation, []Dataset{r}, func(d *flow.Driver, name string, parents []*flow.Node) (*flow.Node, error) {
		return build(d, name, parents[0])
	})
}

// failed returns a dataset whose actions report a mistake in its arguments.
func failed[T any](d *flow.Driver, operation string, err error) RDD[T] {
	return newRDD[T](d, operation, nil, func(_ *flow.Driver, name string, _ []*flow.Node) (*flow.Node, error) {
		return nil, fmt.Errorf("%s: %w", name, err)
	})
}

// A step computes a partition from the same partition of one parent, which read emits.
// It is shipped, so it takes what it needs from arg instead of capturing it.
type step[T, A, U any] func(t *flow.Task, arg A, read func(func(T)), emit func(U))

type stepOperator[T, A, U any] struct {
	parent flow.Ref[T]
	arg    A
	step   step[T, A, U]
}

func (o stepOperator[T, A, U]) Run(t *flow.Task, partition int, emit func(U)) {
	o.step(t, o.arg, func(emit func(T)) { o.parent.Read(t, partition, emit) }, emit)
}

func addStep[T, A, U any](d *flow.Driver, name string, parent *flow.Node, arg A, s step[T, A, U]) *flow.Node {
	return d.Derive(name, parent, stepOperator[T, A, U]{flow.RefTo[T](parent), arg, s})
}

func addOwningStep[T, A, U any](d *flow.Driver, name string, parent *flow.Node, arg A, s step[T, A, U]) *flow.Node {
	return d.Derive(name, parent, stepOperator[T, A, U]{flow.RefTo[T](parent).Owning(), arg, s})
}

// narrow applies a step that may change keys.
func narrow[T, A, U any](r RDD[T], operation string, arg A, s step[T, A, U]) RDD[U] {
	return after[U](r, operation, func(d *flow.Driver, name string, parent *flow.Node) (*flow.Node, error) {
		return addStep(d, name, parent, arg, s), nil
	})
}

// inPlace applies a step that leaves each key in its partition.
func inPlace[T, A, U any](r RDD[T], operation string, arg A, s step[T, A, U]) RDD[U] {
	return after[U](r, operation, func(d *flow.Driver, name string, parent *flow.Node) (*flow.Node, error) {
		n := addStep(d, name, parent, arg, s)
		n.Partitioning = parent.Partitioning
		return n, nil
	})
}

// owning is narrow for a step whose function may keep its records.
func owning[T, A, U any](r RDD[T], operation string, arg A, s step[T, A, U]) RDD[U] {
	return after[U](r, operation, func(d *flow.Driver, name string, parent *flow.Node) (*flow.Node, error) {
		return addOwningStep(d, name, parent, arg, s), nil
	})
}

// optional returns the value of an optional count, or 0.
func optional(counts []int) (int, error) {
	if len(counts) == 0 {
		return 0, nil
	}
	if len(counts) > 1 || counts[0] < 1 {
		return 0, fmt.Errorf("want one positive number, not %v", counts)
	}
	return counts[0], nil
}

// Driver returns the driver that r belongs to, with the context of r's actions. A library needs it
// to make other datasets.
func (r RDD[T]) Driver() *mapreduce.Driver { return (*mapreduce.Driver)(r.d) }

// WithContext returns the same dataset, with actions that stop when ctx is cancelled.
func (r RDD[T]) WithContext(ctx context.Context) RDD[T] {
	r.d = r.d.WithContext(ctx)
	return r
}

// Partitions returns the number of partitions. It lists the input, and samples it if the dataset is sorted.
func (r RDD[T]) Partitions() (int, error) {
	n, err := r.node(r.d)
	if err != nil {
		return 0, err
	}
	return n.Partitions, nil
}
