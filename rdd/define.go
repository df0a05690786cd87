package rdd

import (
	"fmt"
	"iter"
	"slices"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/mapreduce"
)

// A Partition describes one partition of a dataset made by [Define].
type Partition struct {
	// Needs lists what its computation may read with [ReadParent].
	Needs []Need
	// Data is for the computation's own use.
	Data []byte
	// Hosts are where it is best computed.
	Hosts []string
}

// A Need is one partition of one parent, both counted from 0.
type Need struct {
	Parent, Partition int
}

// Define returns a new kind of dataset. layout runs on the driver, at the first action, and
// is given the number of partitions of each parent. compute runs in a task for each of the
// partitions that layout returns. It does not shuffle. For a source with no parents,
// implementing [mapreduce.Input] serves MapReduce jobs too.
func Define[T any](
	d *mapreduce.Driver, name string, parents []Dataset,
	layout func(parentPartitions []int) ([]Partition, error),
	compute func(t *Task, p Partition, emit func(T)) error,
) RDD[T] {
	return newRDD[T]((*flow.Driver)(d), name, slices.Clone(parents), func(d *flow.Driver, name string, parents []*flow.Node) (*flow.Node, error) {
		op, n := defined[T]{compute: compute}, &flow.Node{Name: name}
		counts := make([]int, len(parents))
		for i, parent := range parents {
			counts[i] = parent.Partitions
			n.Size = d.Plausible(n.Size + parent.Size)
			op.parents = append(op.parents, parent.ID())
		}
		partitions, err := layout(slices.Clone(counts))
		if err != nil {
			return nil, named(name, err)
		}
		needs := map[Need][]int{} // by parent and partition of this dataset
		for p, partition := range partitions {
			for _, need := range partition.Needs {
				if need.Parent < 0 || need.Parent >= len(counts) || need.Partition < 0 || need.Partition >= counts[need.Parent] {
					return nil, fmt.Errorf("%s: partition %d needs %+v, but the parents have %v partitions", name, p, need, counts)
				}
				needs[Need{need.Parent, p}] = append(needs[Need{need.Parent, p}], need.Partition)
			}
			n.Splits = append(n.Splits, flow.Split{Data: flow.Encode(partition), Hosts: partition.Hosts})
		}
		for i, parent := range parents {
			n.Parents = append(n.Parents, flow.Parent{Node: parent, Needs: func(p int) []int { return needs[Need{i, p}] }})
		}
		n.Op, n.Partitions = op, len(partitions)
		return d.Add(n), nil
	})
}

type parentIDs struct {
	parents []plan.DatasetID
}

func (p parentIDs) parentID(i int) plan.DatasetID { return p.parents[i] }

type defined[T any] struct {
	parentIDs
	compute func(*Task, Partition, func(T)) error
}

func (o defined[T]) Run(t *flow.Task, _ int, emit func(T)) {
	t.Check(flow.Resolve(t, o.compute)((*Task)(t), flow.Decode[Partition](flow.SplitData(t)), emit))
}

// ReadParent returns the records of a parent's partition, within the compute function of [Define].
// They can be walked once, and breaking off stops their computation. The task fails unless need is
// one that the partition listed, and P the type of that parent's records.
func ReadParent[P any](t *Task, need Need) iter.Seq[P] {
	task := (*flow.Task)(t)
	op, ok := flow.OperatorOf(task).(interface{ parentID(int) plan.DatasetID })
	if !ok || !slices.Contains(flow.Decode[Partition](flow.SplitData(task)).Needs, need) {
		task.Fail(mapreduce.Permanent(fmt.Errorf("ReadParent: %+v is not among the Needs of the partition being computed", need)))
	}
	parent := flow.RefByID[P](op.parentID(need.Parent))
	if !parent.Holds(task) {
		task.Fail(mapreduce.Permanent(fmt.Errorf("ReadParent: the records of parent %d do not have type %T", need.Parent, *new(P))))
	}
	return executor.Seq(task, func(emit func(P)) { parent.Owning().Read(task, need.Partition, emit) })
}
