package flow

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/ship"
)

// A compiler cuts a graph into the stages that the program has not defined yet.
type compiler struct {
	d     *Driver
	files fileAccess
	// sideEffects applies to the shuffles.
	sideEffects bool
	// fresh are the shuffles among the stages, which count as defined once the job is submitted.
	fresh  map[*Shuffle]bool
	stages []*plan.Stage
}

// stage appends the stage that drains the given partitions of root, after any that it reads.
func (c *compiler) stage(s *plan.Stage, root *Node, partitions []int, sink Sink, files fileAccess) error {
	code := &stageCode{program: c.d.ID(), datasets: map[plan.DatasetID]dataset{}, sink: sink, limit: c.d.OperatorLimit(), files: files}
	nodes, skippable := fused(root), map[*Node]bool{}
	for _, n := range slices.Backward(nodes) {
		skippable[n] = skippable[n] || n.level != 0
		for _, parent := range n.Parents {
			skippable[parent.Node] = skippable[parent.Node] || skippable[n]
		}
	}
	for _, n := range nodes {
		n.filled = n.level != 0
		code.datasets[n.id] = dataset{n.Op, n.level, skippable[n]}
		s.Operators = append(s.Operators, plan.Operator{Dataset: n.id, Name: n.Name, Cached: n.level != 0})
		for _, parent := range n.Shuffles {
			if !slices.Contains(s.Parents, parent.id) {
				s.Parents = append(s.Parents, parent.id)
			}
			if err := c.shuffle(parent); err != nil {
				return err
			}
		}
	}
	var err error
	if s.Code, s.Blobs, err = ship.Encode(code); err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	s.Tasks = make([]plan.Task, len(partitions))
	for i, partition := range partitions {
		s.Tasks[i] = newTask(root, partition)
	}
	c.stages = append(c.stages, s)
	return nil
}

func (c *compiler) shuffle(s *Shuffle) error {
	if s.defined || c.fresh[s] {
		return nil
	}
	c.fresh[s] = true
	var files fileAccess
	if s.MayWriteFiles {
		files = c.files
	}
	stage := &plan.Stage{ID: s.id, Name: s.over.Name, Reducers: s.Reducers, Durable: s.Durable, SideEffects: c.sideEffects}
	return c.stage(stage, s.over, All(s.over), s.sink, files)
}

func (c *compiler) submitted() {
	for s := range c.fresh {
		s.defined = true
		runtime.AddCleanup(s, c.d.p.session.Release, plan.Release{Stages: []plan.StageID{s.id}})
		runtime.AddCleanup(s, c.d.p.ledger.retire, plan.DatasetID(s.id))
	}
}

// All lists a Node's partitions.
func All(n *Node) []int {
	partitions := make([]int, n.Partitions)
	for p := range partitions {
		partitions[p] = p
	}
	return partitions
}

// fused returns the nodes that are computed in root's task, parents first.
func fused(root *Node) (nodes []*Node) {
	seen := map[*Node]bool{}
	var visit func(*Node)
	visit = func(n *Node) {
		if !seen[n] {
			seen[n] = true
			for _, parent := range n.Parents {
				visit(parent.Node)
			}
			nodes = append(nodes, n)
		}
	}
	visit(root)
	return nodes
}

// newTask collects the splits and cached partitions that one partition of root may read.
func newTask(root *Node, partition int) (task plan.Task) {
	data := taskData{partition: partition}
	seen := map[plan.BlockID]bool{}
	var visit func(*Node, int)
	visit = func(n *Node, p int) {
		id := plan.BlockID{Dataset: n.id, Partition: p}
		if seen[id] {
			return
		}
		seen[id] = true
		if n.level != 0 {
			task.Blocks = append(task.Blocks, id)
		}
		if n.Splits != nil {
			split := n.Splits[p]
			if data.splits == nil {
				data.splits = map[plan.BlockID][]byte{}
			}
			if task.Input == "" && split.Description != "" {
				task.Input, data.input = split.Description, id
			}
			data.splits[id] = split.Data
			task.Size += split.Size
			task.Hosts = append(task.Hosts, split.Hosts...)
		}
		for _, parent := range n.Parents {
			if parent.Needs == nil {
				visit(parent.Node, p)
				continue
			}
			for _, q := range parent.Needs(p) {
				visit(parent.Node, q)
			}
		}
	}
	visit(root, partition)
	task.Data = Encode(data)
	return task
}
