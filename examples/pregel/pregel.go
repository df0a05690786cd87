// Package pregel runs vertex programs on a graph. It shows how a library built on rdd takes
// a user's functions: it passes them through mapreduce.Bind.
package pregel

import (
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/rdd"
)

// A Program says what vertices do. They have states S, and send each other messages M.
type Program[S, M any] struct {
	// Send returns what a vertex whose state has changed tells its neighbours.
	Send func(state S) M
	// Merge combines two messages to one vertex.
	Merge func(a, b M) M
	// Receive returns a vertex's next state, and whether it has changed.
	Receive func(state S, message M) (S, bool)
}

type vertex[I, S any] struct {
	state      S
	neighbours []I
	active     bool
}

// Run runs p in rounds, from the given states, until none changes. edges go from key to value.
// If checkpoints is not empty, the lineage is cut there every twenty rounds.
func Run[I, S, M any](states rdd.RDD[rdd.Pair[I, S]], edges rdd.RDD[rdd.Pair[I, I]], p Program[S, M], checkpoints string) (rdd.RDD[rdd.Pair[I, S]], error) {
	graph := rdd.MapValues(rdd.LeftOuterJoin(states, rdd.GroupByKey(edges)), func(row rdd.Joined[S, rdd.Optional[rdd.Group[I]]]) vertex[I, S] {
		return vertex[I, S]{row.Left, row.Right.Value.Slice(), true}
	}).Cache()
	partitions, err := graph.Partitions()
	for round, active := 1, int64(1); err == nil && active > 0 && partitions > 0; round++ {
		messages := rdd.ReduceByKey(rdd.Values(graph).FlatMap(mapreduce.Bind(p, send[I, S, M])), p.Merge, partitions)
		next := rdd.MapValues(rdd.LeftOuterJoin(graph, messages), mapreduce.Bind(p, receive[I, S, M]))
		if checkpoints != "" && round%20 == 0 {
			if next, err = next.Checkpoint(checkpoints); err != nil {
				break
			}
		}
		active, err = next.Cache().Filter(func(v rdd.Pair[I, vertex[I, S]]) bool { return v.Value.active }).Count()
		graph.Unpersist()
		graph = next
	}
	return rdd.MapValues(graph, func(v vertex[I, S]) S { return v.state }), err
}

func send[I, S, M any](p Program[S, M]) func(vertex[I, S], func(rdd.Pair[I, M])) {
	return func(v vertex[I, S], emit func(rdd.Pair[I, M])) {
		if v.active {
			message := p.Send(v.state)
			for _, neighbour := range v.neighbours {
				emit(mapreduce.NewPair(neighbour, message))
			}
		}
	}
}

func receive[I, S, M any](p Program[S, M]) func(rdd.Joined[vertex[I, S], rdd.Optional[M]]) vertex[I, S] {
	return func(row rdd.Joined[vertex[I, S], rdd.Optional[M]]) vertex[I, S] {
		v := row.Left
		if v.active = false; row.Right.Present {
			v.state, v.active = p.Receive(v.state, row.Right.Value)
		}
		return v
	}
}
