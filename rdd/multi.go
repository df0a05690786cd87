package rdd

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/internal/shuffle"
	"github.com/millrace-project/millrace/mapreduce"
)

// Union returns the partitions of r, followed by those of the others. It does not shuffle,
// and keeps duplicates.
func (r RDD[T]) Union(others ...RDD[T]) RDD[T] {
	parents := []Dataset{r}
	for _, other := range others {
		parents = append(parents, other)
	}
	return newRDD[T](r.d, "union", parents, func(d *flow.Driver, name string, parents []*flow.Node) (*flow.Node, error) {
		n, starts := d.Concat(name, parents)
		op := union[T]{starts: starts}
		for _, parent := range parents {
			op.parents = append(op.parents, flow.RefTo[T](parent))
		}
		n.Op = op
		return n, nil
	})
}

type union[T any] struct {
	parents []flow.Ref[T]
	starts  []int
}

func (u union[T]) Run(t *flow.Task, partition int, emit func(T)) {
	parent, local := flow.Locate(u.starts, partition)
	u.parents[parent].Read(t, local, emit)
}

// Coalesce joins neighbouring partitions until there are at most n. It does not shuffle, so
// the steps before it run in as few tasks too; [RDD.Repartition] avoids that.
func (r RDD[T]) Coalesce(n int) RDD[T] {
	return after[T](r, "coalesce", func(d *flow.Driver, name string, parent *flow.Node) (*flow.Node, error) {
		if _, err := optional([]int{n}); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		op := coalesced[T]{flow.RefTo[T](parent), parent.Partitions, min(n, parent.Partitions)}
		return d.Add(&flow.Node{Name: name, Partitions: op.to, Op: op, Parents: []flow.Parent{{Node: parent, Needs: op.needs}}, Size: parent.Size}), nil
	})
}

type coalesced[T any] struct {
	parent   flow.Ref[T]
	from, to int
}

func (c coalesced[T]) needs(partition int) (partitions []int) {
	for p := partition * c.from / c.to; p < (partition+1)*c.from/c.to; p++ {
		partitions = append(partitions, p)
	}
	return partitions
}

func (c coalesced[T]) Run(t *flow.Task, partition int, emit func(T)) {
	for _, p := range c.needs(partition) {
		c.parent.Read(t, p, emit)
	}
}

// A pairing computes a partition from one partition of each of two parents.
type pairing[A, B, G, U any] struct {
	left  flow.Ref[A]
	right flow.Ref[B]
	// across is the number of right's partitions if each meets each of left's, and otherwise 0.
	across int
	arg    G
	step   func(t *flow.Task, arg G, left func(func(A)), right func(func(B)), emit func(U))
}

func (p pairing[A, B, G, U]) sides(partition int) (left, right int) {
	if p.across == 0 {
		return partition, partition
	}
	return partition / p.across, partition % p.across
}

func (p pairing[A, B, G, U]) Run(t *flow.Task, partition int, emit func(U)) {
	left, right := p.sides(partition)
	p.step(t, p.arg, func(emit func(A)) { p.left.Read(t, left, emit) }, func(emit func(B)) { p.right.Read(t, right, emit) }, emit)
}

// A pairMode says how the partitions of two datasets meet.
type pairMode int

const (
	byRecord    pairMode = iota // Each meets the one of the same number.
	byPartition                 // The same, in a function that may keep the records.
	across                      // Each meets every one of the other's.
)

func paired[A, B, G, U any](a RDD[A], b RDD[B], operation string, mode pairMode, check error, arg G, step func(*flow.Task, G, func(func(A)), func(func(B)), func(U))) RDD[U] {
	return newRDD[U](a.d, operation, []Dataset{a, b}, func(d *flow.Driver, name string, parents []*flow.Node) (*flow.Node, error) {
		left, right := parents[0], parents[1]
		op := pairing[A, B, G, U]{left: flow.RefTo[A](left), right: flow.RefTo[B](right), arg: arg, step: step}
		n := &flow.Node{Name: name, Partitions: left.Partitions, Size: d.Plausible(left.Size + right.Size)}
		if mode == byPartition {
			op.left, op.right = op.left.Owning(), op.right.Owning()
		}
		if mode == across {
			op.across = right.Partitions
			n.Partitions *= right.Partitions
		} else if left.Partitions != right.Partitions {
			return nil, fmt.Errorf("%s: the datasets have %d and %d partitions, and must have as many", name, left.Partitions, right.Partitions)
		}
		if check != nil {
			return nil, fmt.Errorf("%s: %w", name, check)
		}
		n.Op, n.Parents = op, []flow.Parent{
			{Node: left, Needs: func(p int) []int { l, _ := op.sides(p); return []int{l} }},
			{Node: right, Needs: func(p int) []int { _, r := op.sides(p); return []int{r} }},
		}
		return d.Add(n), nil
	})
}

// hold keeps a partition, in memory or on disk, while another is walked. If that walk is cut
// short, leave it for the task's end to close: what a step has deferred may still emit.
func hold[T any](t *flow.Task, read func(func(T))) *shuffle.Buffer {
	buffer := shuffle.NewBuffer(t.Env(), 1, false)
	put := flow.Putter[T](buffer)
	read(func(record T) { put(0, "", record) })
	return buffer
}

// Cartesian pairs every record of a with every record of b. It does not shuffle, but has a
// partition for each pair of theirs, and computes each of theirs that often; cache them first.
func Cartesian[A, B any](a RDD[A], b RDD[B]) RDD[Pair[A, B]] {
	return paired(a, b, "cartesian", across, flow.CheckValue[B](), none{}, func(t *flow.Task, _ none, left func(func(A)), right func(func(B)), emit func(Pair[A, B])) {
		held, own := hold(t, right), flow.Owned[A]()
		left(func(x A) {
			flow.ReadValues(t, held.Read(0), func(y B) { emit(mapreduce.NewPair(own(x), y)) })
		})
		held.Close()
	})
}

// Zip pairs the records of a and b in order. They must have as many partitions, and as many
// records in each. It does not shuffle.
func Zip[A, B any](a RDD[A], b RDD[B]) RDD[Pair[A, B]] {
	return paired(a, b, "zip", byRecord, flow.CheckValue[B](), none{}, func(t *flow.Task, _ none, left func(func(A)), right func(func(B)), emit func(Pair[A, B])) {
		uneven := mapreduce.Permanent(errors.New("zip: the datasets have different numbers of records in a partition"))
		held := hold(t, right)
		reader, decode, decoder := held.Read(0), flow.Codec[B]().Decode, new(codec.Decoder)
		left(func(x A) {
			var ok bool
			if _, decoder.Data, ok = reader.Next(); !ok {
				t.Fail(uneven)
			}
			emit(mapreduce.NewPair(x, decode(decoder)))
		})
		if _, _, more := reader.Next(); more {
			t.Fail(uneven)
		}
		held.Close()
	})
}

// ZipPartitions calls f with the same partition of a and b, which must have as many. Each
// can be walked once. It does not shuffle.
func ZipPartitions[A, B, U any](a RDD[A], b RDD[B], f func(t *Task, a iter.Seq[A], b iter.Seq[B], emit func(U)) error) RDD[U] {
	type function = func(*Task, iter.Seq[A], iter.Seq[B], func(U)) error
	return paired(a, b, "zipPartitions", byPartition, nil, f, func(t *flow.Task, f function, left func(func(A)), right func(func(B)), emit func(U)) {
		t.Check(flow.Resolve(t, f)((*Task)(t), executor.Seq(t, left), executor.Seq(t, right), emit))
	})
}

// ZipWithIndex pairs each record with its place in the dataset, from 0. It does not shuffle,
// but computes r one more time to count its partitions.
func ZipWithIndex[T any](r RDD[T]) RDD[Pair[T, int64]] {
	return after[Pair[T, int64]](r, "zipWithIndex", func(d *flow.Driver, name string, parent *flow.Node) (*flow.Node, error) {
		counts, err := countPartitions[T](d, name, parent, flow.All(parent)[:max(parent.Partitions-1, 0)])
		if err != nil {
			return nil, err
		}
		starts := slices.Insert(counts, 0, 0)
		for p := 1; p < len(starts); p++ {
			starts[p] += starts[p-1]
		}
		return addStep(d, name, parent, starts, func(t *flow.Task, starts []int64, read func(func(T)), emit func(Pair[T, int64])) {
			index := starts[t.Partition()]
			read(func(record T) {
				emit(mapreduce.NewPair(record, index))
				index++
			})
		}), nil
	})
}
