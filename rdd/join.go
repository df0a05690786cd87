package rdd

import (
	"errors"
	"fmt"
	"sync"

	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/mapreduce"
)

// A Joined holds what the two sides of a join or a [Cogroup] have for one key.
type Joined[V, W any] struct {
	Left  V
	Right W
}

// An Optional is the side of an outer join that may have no record.
type Optional[T any] struct {
	Value   T
	Present bool
}

// Or returns the value, or fallback if there is none.
func (o Optional[T]) Or(fallback T) T {
	if o.Present {
		return o.Value
	}
	return fallback
}

func optionalOf[T any](p *T) Optional[T] {
	if p == nil {
		return Optional[T]{}
	}
	return Optional[T]{*p, true}
}

// sides are the two inputs of a keyed operation.
type sides[K, V, W any] struct {
	left        flow.Emitter[K, V]
	right       flow.Emitter[K, W]
	leftSmaller bool
	// depth counts the joins that run within this operation's inputs.
	depth int
}

// keyedByBoth is keyedBy for two datasets.
func keyedByBoth[K, V, W, U any](a RDD[Pair[K, V]], b RDD[Pair[K, W]], operation string, partitions []int, operator func(sides[K, V, W]) flow.Operator[U]) RDD[U] {
	return newRDD[U](a.d, operation, []Dataset{a, b}, func(d *flow.Driver, name string, parents []*flow.Node) (*flow.Node, error) {
		left, right := parents[0], parents[1]
		p, err := choosePartitioning(d, partitions, left, right)
		if err := errors.Join(err, flow.CheckPair[K, V](), flow.CheckValue[W]()); err != nil {
			return nil, named(name, err)
		}
		n := newKeyedNode(d, name, p)
		inputs := sides[K, V, W]{left: feed[K, V](d, n, left), right: feed[K, W](d, n, right), leftSmaller: left.Size < right.Size}
		inputs.depth = d.Joins(n)
		n.Op = operator(inputs)
		n.Size = max(left.Size, right.Size) // A sum would double in each round of a loop.
		return n, nil
	})
}

// A joining is any kind of join. Its rows function turns emit into a taker of partners, either of which may be nil.
type joining[K, V, W, U any] struct {
	sides[K, V, W]
	keepLeft, keepRight bool
	rows                func(emit func(U)) func(K, *V, *W)
}

// HoldsOneSide marks the operator for flow.Driver.Joins.
func (joining[K, V, W, U]) HoldsOneSide() {}

// Run indexes the side that seems smaller, and streams the other past it.
func (j joining[K, V, W, U]) Run(t *flow.Task, _ int, emit func(U)) {
	left, right, pair := producer(t, j.left), producer(t, j.right), j.rows(emit)
	if j.leftSmaller {
		swapped := func(key K, w *W, v *V) { pair(key, v, w) }
		flow.Join[K, W, V]{KeepProbe: j.keepRight, KeepBuild: j.keepLeft, Depth: j.depth, Emit: swapped}.Run(t, right, left)
	} else {
		flow.Join[K, V, W]{KeepProbe: j.keepLeft, KeepBuild: j.keepRight, Depth: j.depth, Emit: pair}.Run(t, left, right)
	}
}

func join[K, V, W, U any](a RDD[Pair[K, V]], b RDD[Pair[K, W]], operation string, partitions []int, keepLeft, keepRight bool, rows func(func(U)) func(K, *V, *W)) RDD[U] {
	return keyedByBoth(a, b, operation, partitions, func(inputs sides[K, V, W]) flow.Operator[U] {
		return joining[K, V, W, U]{inputs, keepLeft, keepRight, rows}
	})
}

func innerRows[K, V, W any](emit func(Pair[K, Joined[V, W]])) func(K, *V, *W) {
	return func(key K, v *V, w *W) { emit(row(key, *v, *w)) }
}

func row[K, V, W any](key K, left V, right W) Pair[K, Joined[V, W]] {
	return Pair[K, Joined[V, W]]{Key: key, Value: Joined[V, W]{left, right}}
}

// Join pairs each value in a with each value in b that has the same key. If one of them has
// a known partitioning it stays where it is; whichever is not partitioned so is shuffled.
func Join[K, V, W any](a RDD[Pair[K, V]], b RDD[Pair[K, W]], partitions ...int) RDD[Pair[K, Joined[V, W]]] {
	return join(a, b, "join", partitions, false, false, innerRows[K, V, W])
}

// LeftOuterJoin is [Join] with the pairs of a that have no partner too. It shuffles as Join does.
func LeftOuterJoin[K, V, W any](a RDD[Pair[K, V]], b RDD[Pair[K, W]], partitions ...int) RDD[Pair[K, Joined[V, Optional[W]]]] {
	return join(a, b, "leftOuterJoin", partitions, true, false, func(emit func(Pair[K, Joined[V, Optional[W]]])) func(K, *V, *W) {
		return func(key K, v *V, w *W) { emit(row(key, *v, optionalOf(w))) }
	})
}

// RightOuterJoin is [Join] with the pairs of b that have no partner too. It shuffles as Join does.
func RightOuterJoin[K, V, W any](a RDD[Pair[K, V]], b RDD[Pair[K, W]], partitions ...int) RDD[Pair[K, Joined[Optional[V], W]]] {
	return join(a, b, "rightOuterJoin", partitions, false, true, func(emit func(Pair[K, Joined[Optional[V], W]])) func(K, *V, *W) {
		return func(key K, v *V, w *W) { emit(row(key, optionalOf(v), *w)) }
	})
}

// FullOuterJoin is [Join] with the pairs of both that have no partner too. It shuffles as Join does.
func FullOuterJoin[K, V, W any](a RDD[Pair[K, V]], b RDD[Pair[K, W]], partitions ...int) RDD[Pair[K, Joined[Optional[V], Optional[W]]]] {
	return join(a, b, "fullOuterJoin", partitions, true, true, func(emit func(Pair[K, Joined[Optional[V], Optional[W]]])) func(K, *V, *W) {
		return func(key K, v *V, w *W) { emit(row(key, optionalOf(v), optionalOf(w))) }
	})
}

// BroadcastJoin is [Join] without a shuffle: small is collected, and sent whole to every
// executor. It must fit in their memory, and within millrace.driver.max.result.size.
func BroadcastJoin[K, V, W any](large RDD[Pair[K, V]], small RDD[Pair[K, W]]) RDD[Pair[K, Joined[V, W]]] {
	return newRDD[Pair[K, Joined[V, W]]](large.d, "broadcastJoin", []Dataset{large, small}, func(d *flow.Driver, name string, parents []*flow.Node) (*flow.Node, error) {
		if err := flow.CheckPair[K, W](); err != nil {
			return nil, named(name, err)
		}
		result, err := flow.CollectLists[Pair[K, W]](d, flow.Action{Name: name, Node: parents[1], Partitions: flow.All(parents[1])})
		if err != nil {
			return nil, err
		}
		size := 0
		for _, list := range result.Values {
			size += len(list) + 4*flow.List(list).Len()
		}
		if size >= flow.MaxIndexSize {
			return nil, fmt.Errorf("%s: the small side takes %d bytes, and the limit is 4 GiB: use Join", name, size)
		}
		// As one string behind Bind, it reaches each executor once and needs no check for changes.
		lists := mapreduce.Bind(string(flow.Encode(result.Values)), func(lists string) func() string { return func() string { return lists } })
		n := addStep(d, name, parents[0], &broadcast{lists: lists}, func(t *flow.Task, b *broadcast, read func(func(Pair[K, V])), emit func(Pair[K, Joined[V, W]])) {
			probeBroadcast(t, indexBroadcast[K, W](t, b), read, emit)
		})
		n.Partitioning = parents[0].Partitioning
		return n, nil
	})
}

// placed is a value with where the task was reading when it came. Lookups wait for a batch to
// fill, and by then the task has read on.
type placed[V any] struct {
	value  V
	file   int
	offset int64
}

func probeBroadcast[K, V, W any](t *flow.Task, index *flow.Index, read func(func(Pair[K, V])), emit func(Pair[K, Joined[V, W]])) {
	files := []string{""}
	flow.Join[K, placed[V], W]{Emit: func(key K, p *placed[V], w *W) {
		file, offset := t.Position()
		t.SetPosition(files[p.file], p.offset)
		emit(row(key, p.value, *w))
		t.SetPosition(file, offset)
	}}.Probe(t, index, func(emit func(K, placed[V])) {
		read(func(p Pair[K, V]) {
			file, offset := t.Position()
			if file != files[len(files)-1] {
				files = append(files, file)
			}
			emit(p.Key, placed[V]{p.Value, len(files) - 1, offset})
		})
	})
}

// A broadcast is shared by a stage's tasks on one executor. The first of them indexes it.
type broadcast struct {
	lists func() string
	mu    sync.Mutex
	index *flow.Index
}

func indexBroadcast[K, W any](t *flow.Task, b *broadcast) *flow.Index {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.index == nil {
		b.index = flow.IndexOf(t, func(emit func(K, W)) {
			for _, list := range flow.Decode[[][]byte]([]byte(flow.Resolve(t, b.lists)())) {
				flow.ReadList(list, func(p Pair[K, W]) { emit(p.Key, p.Value) })
			}
		})
	}
	return b.index
}
