// Package replicas knows which datanode has which block, and decides what to do about it:
// where new blocks go, what is copied, and what is deleted.
//
// A Map has no goroutine, lock, clock or I/O. Reports and the time go in, and orders pile up
// for each datanode. None of it is stored: datanodes tell it again whenever they join.
//
// It records what each datanode said of a replica, and judges that against the block only
// when asked. So reports and edits may arrive in any order.
package replicas

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

// A Node is a datanode that has joined since the namenode started.
type Node struct {
	hdfswire.NodeID
	Rack        string
	Usage       hdfswire.Usage
	LastContact time.Time
	Replicas    int
	// A node that is neither Connected nor Dead gets no work, but its replicas still count.
	Connected, Dead bool
	// Excluded says that the node is being emptied, and Decommissioned that it can be stopped.
	Excluded, Decommissioned bool
	// Unlisted says that the file of datanodes did not name the node when last it was read.
	Unlisted bool
	// Unsafe is how many blocks still depend on an excluded node.
	Unsafe int

	index   int32
	copies  int // To or from it.
	orphans []hdfswire.Replica
	orders  hdfswire.Orders
	pending chan struct{}
}

// Pending returns the channel that is signalled when this session of the node has orders.
func (n *Node) Pending() <-chan struct{} { return n.pending }

// Order returns the orders that the node gets next, for adding to.
func (n *Node) Order() *hdfswire.Orders {
	select {
	case n.pending <- struct{}{}:
	default:
	}
	return &n.orders
}

// TakeOrders returns the node's orders and forgets them.
func (n *Node) TakeOrders() (orders hdfswire.Orders) {
	orders, n.orders = n.orders, hdfswire.Orders{}
	return orders
}

func (n *Node) usable() bool { return n.Connected && !n.Excluded }

// A Map is the datanodes and their replicas.
type Map struct {
	ns        *namespace.Namespace
	maxCopies int
	nodes     []*Node
	byUUID    map[string]*Node

	lastTask uint64
	tasks    map[uint64]task
	copies   map[*namespace.Block][]*copying
	// Blocks that may need work. One copy from being lost is urgent.
	urgent, routine queue
	// rescan says that Heal is to look at every block, so none need be queued.
	rescan bool
}

type task struct {
	node *Node
	done func(hdfswire.Answer)
}

// New returns a map of the namespace's blocks, on which a datanode makes at most maxCopies at once.
func New(ns *namespace.Namespace, maxCopies int) *Map {
	m := &Map{ns: ns, maxCopies: maxCopies, byUUID: map[string]*Node{}, tasks: map[uint64]task{}, copies: map[*namespace.Block][]*copying{}}
	ns.Observer = m
	return m
}

// Nodes returns every node, in the order in which they first joined.
func (m *Map) Nodes() []*Node { return m.nodes }

// Node returns the node with that UUID, or nil.
func (m *Map) Node(uuid string) *Node { return m.byUUID[uuid] }

// Join starts a session of a datanode, whose report replaces all that was known of it.
func (m *Map) Join(id hdfswire.NodeID, rack string, excluded bool, all hdfswire.Report, now time.Time) *Node {
	n := m.byUUID[id.UUID]
	if n == nil {
		n = &Node{index: int32(len(m.nodes))}
		m.nodes, m.byUUID[id.UUID] = append(m.nodes, n), n
	}
	m.Rescan()
	for _, old := range m.nodes {
		// Another node at the same address had its disks replaced.
		if old == n || old.Address() == id.Address() {
			m.Bury(old)
		}
	}
	n.NodeID, n.Rack, n.Excluded, n.Decommissioned = id, rack, excluded, n.Decommissioned && excluded
	n.Unlisted = n.Unlisted && excluded // It is back in service.
	n.Connected, n.Dead, n.pending = true, false, make(chan struct{}, 1)
	m.Report(n, all, now)
	return n
}

// Leave ends a node's session, and fails its tasks.
func (m *Map) Leave(n *Node) {
	n.Connected, n.orders, n.orphans, n.pending = false, hdfswire.Orders{}, nil, nil
	for id, t := range m.tasks {
		if t.node == n {
			m.answer(n, hdfswire.Answer{Task: id, Error: "the datanode disconnected"})
		}
	}
}

// Bury gives a node up for dead, and forgets its replicas.
func (m *Map) Bury(n *Node) {
	m.Leave(n)
	if n.Dead = true; n.Replicas > 0 {
		for b := range m.ns.Blocks() {
			if m.find(b, n) != nil {
				m.record(n, b, hdfswire.Replica{State: hdfswire.Gone})
			}
		}
	}
}

// Report takes in a node's news.
func (m *Map) Report(n *Node, report hdfswire.Report, now time.Time) {
	n.Usage, n.LastContact = report.Usage, now
	for _, r := range report.Replicas {
		if b := m.ns.Block(r.ID); b != nil {
			m.record(n, b, r)
		} else if r.State != hdfswire.Gone {
			n.orphans = append(n.orphans, hdfswire.Replica{ID: r.ID, Stamp: math.MaxUint64})
		}
	}
	for _, answer := range report.Answers {
		m.answer(n, answer)
	}
}

func (m *Map) find(b *namespace.Block, n *Node) *namespace.Replica {
	for i := range b.Replicas {
		if b.Replicas[i].Node == n.index {
			return &b.Replicas[i]
		}
	}
	return nil
}

func (m *Map) record(n *Node, b *namespace.Block, r hdfswire.Replica) {
	switch old := m.find(b, n); {
	case old == nil && r.State == hdfswire.Gone:
		return
	case old == nil:
		b.Replicas = append(slices.Grow(b.Replicas, max(0, min(int(b.File.Replication), 3)-len(b.Replicas))), namespace.Replica{Node: n.index, Stamp: r.Stamp, Length: r.Length, State: r.State})
		n.Replicas++
	case r.State == hdfswire.Gone:
		b.Replicas = slices.DeleteFunc(b.Replicas, func(r namespace.Replica) bool { return r.Node == n.index })
		n.Replicas--
	default:
		// An order to delete stands until it is carried out, or a higher stamp voids it.
		old.Doomed = old.Doomed && r.Stamp <= old.Stamp
		old.Stamp, old.Length, old.State = r.Stamp, r.Length, r.State
	}
	m.BlockChanged(b)
}

// BlockRemoved schedules the deletion of a block's replicas.
func (m *Map) BlockRemoved(b *namespace.Block) {
	for _, r := range b.Replicas {
		n := m.nodes[r.Node]
		if n.Replicas--; n.Connected {
			n.orphans = append(n.orphans, hdfswire.Replica{ID: b.ID, Stamp: math.MaxUint64})
		}
	}
	b.Replicas = nil
}

// Assign gives a connected node a task. done is called once, from a later call to the map.
func (m *Map) Assign(n *Node, t hdfswire.Task, done func(hdfswire.Answer)) {
	m.lastTask++
	t.ID = m.lastTask
	m.tasks[t.ID] = task{n, done}
	orders := n.Order()
	orders.Tasks = append(orders.Tasks, t)
}

func (m *Map) answer(n *Node, answer hdfswire.Answer) {
	if t := m.tasks[answer.Task]; t.node == n {
		delete(m.tasks, answer.Task)
		t.done(answer)
	}
}

// good reports whether r is a whole copy of the finished block b.
func good(b *namespace.Block, r namespace.Replica) bool {
	return r.State == hdfswire.Finalized && r.Stamp == b.Stamp && r.Length == b.Length && !r.Doomed
}

// Having returns the nodes whose replica of b satisfies keep.
func (m *Map) Having(b *namespace.Block, keep func(namespace.Replica) bool) (nodes []*Node) {
	for _, r := range b.Replicas {
		if !r.Doomed && keep(r) {
			nodes = append(nodes, m.nodes[r.Node])
		}
	}
	return nodes
}

// Holders returns the connected nodes that have a whole copy of a finished block.
func (m *Map) Holders(b *namespace.Block) []*Node {
	return m.Having(b, func(r namespace.Replica) bool { return good(b, r) && m.nodes[r.Node].Connected })
}

// Pipeline returns those of the named nodes that are known and not dead.
func (m *Map) Pipeline(uuids []string) (nodes []*Node) {
	for _, uuid := range uuids {
		if n := m.byUUID[uuid]; n != nil && !n.Dead {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// Sources returns where a block can be read, and whether only corrupt replicas are left.
// A stamp is never shared by different contents, so any replica with b's is safe to offer.
func (m *Map) Sources(b *namespace.Block) (nodes []*Node, corrupt bool) {
	if b.Building() && !b.File.Lease.Truncating {
		return m.Pipeline(b.File.Lease.Pipeline), false
	}
	if nodes = m.Holders(b); len(nodes) == 0 {
		nodes = m.Having(b, func(r namespace.Replica) bool {
			return r.State != hdfswire.Corrupt && (r.Stamp == b.Stamp || r.Stamp > b.Stamp && b.Building())
		})
	}
	if len(nodes) > 0 {
		return nodes, false
	}
	nodes = m.Having(b, func(r namespace.Replica) bool { return r.Stamp == b.Stamp })
	return nodes, len(nodes) > 0
}

// UUIDs returns the nodes' permanent names.
func UUIDs(nodes []*Node) []string {
	uuids := make([]string, len(nodes))
	for i, n := range nodes {
		uuids[i] = n.UUID
	}
	return uuids
}

func (n *Node) utilization() float64 {
	return float64(n.Usage.Used) / float64(cmp.Or(n.Usage.Capacity, 1))
}
