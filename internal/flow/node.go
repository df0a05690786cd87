package flow

import (
	"runtime"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/shuffle"
)

// Task is the running attempt that operators are given.
type Task = executor.Task

// An Operator computes the partitions of a dataset. It is shipped to executors and shared
// by their tasks, so it holds only plain data, [Ref]s and shippable functions.
type Operator[T any] interface {
	Run(t *Task, partition int, emit func(T))
}

// A Recipe makes a dataset's Node when an action first needs it. Nothing is read before then.
// Its fields are unexported because public types are defined as this one.
type Recipe[T any] struct {
	paths []string
	build func(*Driver) (*Node, error)
}

// NewRecipe returns a Recipe for a Node whose operator is an Operator[T].
// paths are the inputs that it will read, which an output must stay clear of.
func NewRecipe[T any](paths []string, build func(*Driver) (*Node, error)) Recipe[T] {
	return Recipe[T]{paths, build}
}

// Paths returns the inputs that the dataset reads.
func (r Recipe[T]) Paths() []string { return r.paths }

// Build follows the Recipe.
func (r Recipe[T]) Build(d *Driver) (*Node, error) { return r.build(d) }

// A Node is a dataset whose partitions are known. It lives on the driver, and keeps its
// lineage alive: a shuffle or cached dataset is released when no Node leads to it.
type Node struct {
	// Name is the operation and the user's line, as in "map at main.go:12".
	Name       string
	Partitions int
	// Op is an Operator of the dataset's record type.
	Op any
	// Parents are computed in the same task. Shuffles are read by it.
	Parents  []Parent
	Shuffles []*Shuffle
	// Splits, in a source, has one element for each partition.
	Splits []Split
	// Partitioning, if known, says which partition each key is in.
	Partitioning *Partitioning
	// Size estimates the bytes in all partitions.
	Size int64

	id    plan.DatasetID
	level shuffle.Level
	// watched says that the cached partitions will be released once the Node is unreachable.
	watched bool
	// filled says that a job has been planned which caches it.
	filled bool
	joins  *int
}

// A Parent is a narrow dependency.
type Parent struct {
	*Node
	// Needs lists the parent's partitions that one partition reads. If nil, it is the same one.
	Needs func(partition int) []int
}

// A Split is what one partition of a source reads.
type Split struct {
	Data        []byte
	Description string
	Size        int64
	Hosts       []string
}

// Add gives n its identity in the program, and returns it.
func (d *Driver) Add(n *Node) *Node {
	n.id = plan.DatasetID(d.NewID())
	runtime.AddCleanup(n, d.p.ledger.retire, n.id)
	return n
}

// AddSource is Add for a Node that has no parents, and whose Size is known.
func (d *Driver) AddSource(n *Node) *Node {
	d.p.sourceBytes.Add(n.Size)
	return d.Add(n)
}

// Plausible bounds an estimate by the size of all the program's sources. A loop that unites a
// dataset with itself would otherwise double it in each round.
func (d *Driver) Plausible(size int64) int64 { return min(size, 4*d.p.sourceBytes.Load()) }

// Joins returns the most joins and cogroups that are under way at once while the inputs of n are
// computed, counting back as far as shuffles and datasets that an earlier job has cached.
func (d *Driver) Joins(n *Node) int {
	d.p.defining.Lock()
	defer d.p.defining.Unlock()
	return n.joinsBelow()
}

// joinsBelow remembers its answer, so that planning a chain takes time in proportion to its length.
func (n *Node) joinsBelow() int {
	if n.joins == nil {
		most := 0
		for _, parent := range n.Parents {
			if parent.filled {
				continue
			}
			if _, joins := parent.Op.(interface{ HoldsOneSide() }); joins {
				most = max(most, parent.joinsBelow()+1)
			} else {
				most = max(most, parent.joinsBelow())
			}
		}
		n.joins = &most
	}
	return *n.joins
}

// Derive adds a Node whose partitions each come from the same partition of parent.
func (d *Driver) Derive(name string, parent *Node, op any) *Node {
	return d.Add(&Node{Name: name, Op: op, Partitions: parent.Partitions, Parents: []Parent{{Node: parent}}, Size: parent.Size})
}

// Concat adds a Node, still without an operator, that has the partitions of each parent in
// turn. It also returns where each parent's start, for [Locate].
func (d *Driver) Concat(name string, parents []*Node) (n *Node, starts []int) {
	n = d.Add(&Node{Name: name})
	for _, parent := range parents {
		start, count := n.Partitions, parent.Partitions
		starts = append(starts, start)
		n.Parents = append(n.Parents, Parent{parent, func(p int) []int {
			if p < start || p >= start+count {
				return nil
			}
			return []int{p - start}
		}})
		n.Partitions += count
		n.Size = d.Plausible(n.Size + parent.Size)
	}
	return n, starts
}

// Locate returns which parent of a concatenation a partition is from, and its number there.
func Locate(starts []int, partition int) (parent, local int) {
	for parent = len(starts) - 1; starts[parent] > partition; parent-- {
	}
	return parent, partition - starts[parent]
}

// ID returns the dataset's identity.
func (n *Node) ID() plan.DatasetID { return n.id }

// Level returns where n is cached.
func (d *Driver) Level(n *Node) shuffle.Level {
	d.p.defining.Lock()
	defer d.p.defining.Unlock()
	return n.level
}

// SetLevel starts to cache n or, at level zero, stops and frees what is cached.
func (d *Driver) SetLevel(n *Node, level shuffle.Level) {
	d.p.defining.Lock()
	defer d.p.defining.Unlock()
	release := plan.Release{Datasets: []plan.DatasetID{n.id}}
	if level == 0 && n.level != 0 {
		n.filled = false
		d.p.session.Release(release)
	}
	if n.level = level; level != 0 && !n.watched {
		n.watched = true
		runtime.AddCleanup(n, d.p.session.Release, release)
	}
}
