package mapreduce

import (
	"iter"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/internal/plan"
)

// Mapped is an input with its mapper, ready for [Reduce].
type Mapped[K, V any] struct {
	paths []string
	build func(d *flow.Driver, want int, rehearsal bool) (*flow.Node, flow.Emitter[K, V], error)
}

// Map calls mapper with each record of in.
func Map[I, K, V any](in Input[I], mapper func(t *Task, record I, emit func(K, V)) error) Mapped[K, V] {
	return newMapped(in, mapping[I, func(K, V)]{each: mapper})
}

// MapSplit calls mapper once for each split of in, with its records. They can be walked once.
func MapSplit[I, K, V any](in Input[I], mapper func(t *Task, records iter.Seq[I], emit func(K, V)) error) Mapped[K, V] {
	return newMapped(in, mapping[I, func(K, V)]{all: mapper})
}

func newMapped[I, K, V any](in Input[I], m mapping[I, func(K, V)]) Mapped[K, V] {
	name := flow.At("input")
	return Mapped[K, V]{pathsOf(in), func(d *flow.Driver, want int, rehearsal bool) (*flow.Node, flow.Emitter[K, V], error) {
		n, err := source(d, name, in, want)
		if err != nil {
			return nil, nil, err
		}
		if _, shared := in.(dataset[I]); rehearsal && !shared {
			d.Ledger().Ignore(n.ID())
		}
		return n, m.of(n), nil
	}}
}

// NewMapJob returns a job that has no shuffle and no reducer: each split's output is saved as it is.
func NewMapJob[I, O any](in Input[I], mapper func(t *Task, record I, emit func(O)) error) Results[O] {
	return newMapJob(in, mapping[I, func(O)]{each: mapper})
}

// NewMapSplitJob is [NewMapJob] for a mapper that takes a whole split, as in [MapSplit].
func NewMapSplitJob[I, O any](in Input[I], mapper func(t *Task, records iter.Seq[I], emit func(O)) error) Results[O] {
	return newMapJob(in, mapping[I, func(O)]{all: mapper})
}

func newMapJob[I, O any](in Input[I], m mapping[I, func(O)]) Results[O] {
	name, input := flow.At("map"), flow.Recipe[I](Copy(in))
	return Results[O](flow.NewRecipe[O](input.Paths(), func(d *flow.Driver) (*flow.Node, error) {
		n, err := input.Build(d)
		if err != nil {
			return nil, err
		}
		return d.Derive(name, n, mapOnly[I, O]{m.of(n)}), nil
	}))
}

// Copy returns a job whose results are the records of in, as for changing their format.
func Copy[T any](in Input[T]) Results[T] {
	name := flow.At("input")
	return Results[T](flow.NewRecipe[T](pathsOf(in), func(d *flow.Driver) (*flow.Node, error) {
		return source(d, name, in, d.Slots())
	}))
}

// A mapping runs a user's mapper, whose emit function has type E. Either each or all is set.
type mapping[I, E any] struct {
	input flow.Ref[I]
	each  func(*Task, I, E) error
	all   func(*Task, iter.Seq[I], E) error
}

func (m mapping[I, E]) of(n *flow.Node) mapping[I, E] {
	m.input = flow.RefTo[I](n)
	return m
}

func (m mapping[I, E]) Emit(t *flow.Task, partition int, emit E) {
	if m.all != nil {
		records := executor.Seq(t, func(emit func(I)) { m.input.Read(t, partition, emit) })
		t.Check(flow.Resolve(t, m.all)((*Task)(t), records, emit))
		return
	}
	mapper := flow.Resolve(t, m.each)
	m.input.Read(t, partition, func(record I) {
		if err := mapper((*Task)(t), record, emit); err != nil {
			t.Fail(err)
		}
	})
}

type mapOnly[I, O any] struct {
	mapping[I, func(O)]
}

func (m mapOnly[I, O]) Run(t *flow.Task, partition int, emit func(O)) {
	m.Emit(t, partition, counted(t, plan.MapOutputRecords, emit))
}

// mappers runs the mapper of whichever input a partition is from.
type mappers[K, V any] struct {
	inputs []flow.Emitter[K, V]
	starts []int
}

func (m mappers[K, V]) Emit(t *flow.Task, partition int, emit func(K, V)) {
	input, local := flow.Locate(m.starts, partition)
	t.Step(func(t *flow.Task) { m.inputs[input].Emit(t, local, emit) })
}
