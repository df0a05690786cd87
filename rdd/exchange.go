package rdd

import (
	"cmp"
	"fmt"
	"sync/atomic"

	"github.com/millrace-project/millrace/internal/flow"
)

// bytesPerPartition weighs hash tables that fit a processor's cache against maps that each
// send most keys again.
const bytesPerPartition = 64 << 20

// choosePartitioning returns the partitioning that a keyed operation on parents works in.
func choosePartitioning(d *flow.Driver, counts []int, parents ...*flow.Node) (*flow.Partitioning, error) {
	asked, err := optional(counts)
	var size, largest int64
	least := 1
	for _, parent := range parents {
		size, largest = size+parent.Size, max(largest, parent.Size)
		least = max(least, min(parent.Partitions, d.Slots()))
	}
	// A few records can fan out into many, so a small input does not narrow the work.
	n := d.Reducers(asked, max(size, int64(least-1)<<20), min(bytesPerPartition, max(d.OperatorLimit(), 8<<20)))
	var known *flow.Partitioning
	for _, parent := range parents {
		p := parent.Partitioning
		if p == nil || cmp.Or(asked, p.Partitions) != p.Partitions || known != nil && p.Partitions <= known.Partitions {
			continue
		}
		// The few partitions of a small input must not squeeze a large one.
		if parent.Size == largest || p.Partitions >= max(min(n, d.Slots()), n/8) {
			known = p
		}
	}
	return cmp.Or(known, &flow.Partitioning{Partitions: n}), err
}

// pairs is the Emitter of a dataset of pairs.
type pairs[K, V any] struct {
	parent flow.Ref[Pair[K, V]]
}

func pairsOf[K, V any](n *flow.Node) pairs[K, V] { return pairs[K, V]{flow.RefTo[Pair[K, V]](n)} }

func (p pairs[K, V]) Emit(t *flow.Task, partition int, emit func(K, V)) {
	p.parent.Read(t, partition, func(pair Pair[K, V]) { emit(pair.Key, pair.Value) })
}

func emitPairs[K, V any](emit func(Pair[K, V])) func(K, V) {
	return func(key K, value V) { emit(Pair[K, V]{Key: key, Value: value}) }
}

func producer[K, V any](t *flow.Task, input flow.Emitter[K, V]) func(func(K, V)) {
	return func(emit func(K, V)) { input.Emit(t, t.Partition(), emit) }
}

func newWriter[K, V any](t *flow.Task, p *flow.Partitioning) *flow.ShuffleWriter[K, V] {
	function, _ := p.Function.(func(K, int) int)
	return flow.NewShuffleWriter(t, flow.Layout[K, V]{Partitioning: p, Partition: flow.Resolve(t, function)})
}

// scatter is the sink that writes pairs to their partitions, unsorted.
type scatter[K, V any] struct {
	input        flow.Emitter[K, V]
	partitioning *flow.Partitioning
}

func (s scatter[K, V]) Drain(t *flow.Task, partition int) []byte {
	w := newWriter[K, V](t, s.partitioning)
	s.input.Emit(t, partition, w.Emit)
	w.Finish()
	return nil
}

// newKeyedNode adds a dataset, still without inputs or an operator, whose keys are in p.
func newKeyedNode(d *flow.Driver, name string, p *flow.Partitioning) *flow.Node {
	return d.Add(&flow.Node{Name: name, Partitions: p.Partitions, Partitioning: p})
}

// feed makes parent's pairs an input of n, through a shuffle unless they are partitioned as n is.
func feed[K, V any](d *flow.Driver, n, parent *flow.Node) flow.Emitter[K, V] {
	n.Size += parent.Size
	if parent.Partitioning.Equal(n.Partitioning) {
		n.Parents = append(n.Parents, flow.Parent{Node: parent})
		return pairsOf[K, V](parent)
	}
	return shuffleInto[K, V](d, n, parent, scatter[K, V]{pairsOf[K, V](parent), n.Partitioning})
}

func shuffleInto[K, V any](d *flow.Driver, n, parent *flow.Node, sink flow.Sink) flow.Emitter[K, V] {
	s := d.NewShuffle(parent, n.Partitions, sink)
	n.Shuffles = append(n.Shuffles, s)
	return flow.Fetched[K, V]{Stage: s.ID()}
}

// A keyedStep computes a partition from all the pairs whose keys belong in it.
type keyedStep[K, V, A, U any] func(t *flow.Task, arg A, read func(func(K, V)), emit func(U))

type keyedOperator[K, V, A, U any] struct {
	input flow.Emitter[K, V]
	arg   A
	step  keyedStep[K, V, A, U]
}

func (o keyedOperator[K, V, A, U]) Run(t *flow.Task, _ int, emit func(U)) {
	o.step(t, o.arg, producer(t, o.input), emit)
}

// A layout chooses the partitioning of a keyed operation.
type layout func(d *flow.Driver, name string, parent *flow.Node) (*flow.Partitioning, error)

func byHash(counts []int) layout {
	return func(d *flow.Driver, name string, parent *flow.Node) (*flow.Partitioning, error) {
		p, err := choosePartitioning(d, counts, parent)
		return p, named(name, err)
	}
}

func named(name string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// byKey is keyedBy for a step.
func byKey[K, V, A, U any](r RDD[Pair[K, V]], operation string, choose layout, arg A, step keyedStep[K, V, A, U]) RDD[U] {
	return keyedBy(r, operation, choose, func(input flow.Emitter[K, V]) flow.Operator[U] {
		return keyedOperator[K, V, A, U]{input, arg, step}
	})
}

// keyedBy brings each key's pairs to one partition, and applies an operator that leaves keys as they are.
func keyedBy[U, K, V any](r RDD[Pair[K, V]], operation string, choose layout, operator func(flow.Emitter[K, V]) flow.Operator[U]) RDD[U] {
	return after[U](r, operation, func(d *flow.Driver, name string, parent *flow.Node) (*flow.Node, error) {
		if err := flow.CheckPair[K, V](); err != nil {
			return nil, named(name, err)
		}
		p, err := choose(d, name, parent)
		if err != nil {
			return nil, err
		}
		n := newKeyedNode(d, name, p)
		n.Op = operator(feed[K, V](d, n, parent))
		return n, nil
	})
}

func unchanged[K, V any](_ *flow.Task, _ none, read func(func(K, V)), emit func(Pair[K, V])) {
	read(emitPairs(emit))
}

// PartitionBy brings the pairs of each key to one partition. It shuffles, unless that is so
// already. Cache the result, and later joins and aggregations will not shuffle it again.
func PartitionBy[K, V any](r RDD[Pair[K, V]], partitions ...int) RDD[Pair[K, V]] {
	return byKey(r, "partitionBy", byHash(partitions), none{}, unchanged[K, V])
}

// A Partitioner is a user's own way to assign keys to partitions. Datasets partitioned by
// the same Partitioner value are joined without a shuffle.
type Partitioner[K any] struct {
	partitioning flow.Partitioning
}

var partitioners atomic.Int64

// NewPartitioner returns a Partitioner whose function chooses from 0 to partitions-1.
func NewPartitioner[K any](partitions int, partition func(key K, partitions int) int) Partitioner[K] {
	return Partitioner[K]{flow.Partitioning{Scheme: flow.Custom, Partitions: partitions, Function: partition, Identity: partitioners.Add(1)}}
}

// PartitionWith is [PartitionBy] with a user's Partitioner. It shuffles, unless p partitioned r.
func PartitionWith[K, V any](r RDD[Pair[K, V]], p Partitioner[K]) RDD[Pair[K, V]] {
	return byKey(r, "partitionBy", func(_ *flow.Driver, name string, _ *flow.Node) (*flow.Partitioning, error) {
		_, err := optional([]int{p.partitioning.Partitions})
		return &p.partitioning, named(name, err)
	}, none{}, unchanged[K, V])
}

// Repartition deals the records evenly into n partitions. It shuffles; to reduce their number,
// [RDD.Coalesce] is cheaper.
func (r RDD[T]) Repartition(n int) RDD[T] {
	return after[T](r, "repartition", func(d *flow.Driver, name string, parent *flow.Node) (*flow.Node, error) {
		if _, err := optional([]int{n}); err != nil {
			return nil, named(name, err)
		}
		return deal[T](d, name, parent, n, 0)
	})
}

// deal shuffles records without keys: in turn or, if perGroup is positive, all the records
// of that many neighbouring partitions to one.
func deal[T any](d *flow.Driver, name string, parent *flow.Node, partitions, perGroup int) (*flow.Node, error) {
	n := d.Add(&flow.Node{Name: name, Partitions: partitions, Size: parent.Size})
	n.Op = dealt[T]{shuffleInto[none, T](d, n, parent, dealer[T]{flow.RefTo[T](parent), partitions, perGroup})}
	return n, named(name, flow.CheckValue[T]())
}

type dealer[T any] struct {
	parent               flow.Ref[T]
	partitions, perGroup int
}

func (s dealer[T]) Drain(t *flow.Task, partition int) []byte {
	next := partition // Maps start at different places, so that small ones spread too.
	w := flow.NewShuffleWriter(t, flow.Layout[none, T]{
		Partitioning: &flow.Partitioning{Scheme: flow.Custom, Partitions: s.partitions},
		Partition: func(_ none, n int) int {
			if s.perGroup > 0 {
				return partition / s.perGroup
			}
			next++
			return next % n
		},
	})
	s.parent.Read(t, partition, func(record T) { w.Emit(none{}, record) })
	w.Finish()
	return nil
}

type dealt[T any] struct {
	input flow.Emitter[none, T]
}

func (o dealt[T]) Run(t *flow.Task, partition int, emit func(T)) {
	o.input.Emit(t, partition, func(_ none, record T) { emit(record) })
}
