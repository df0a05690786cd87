package replicas

import (
	"cmp"
	"slices"

	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
)

// maxMoves bounds one round of balancing.
const maxMoves = 2000

// A Move takes a replica from a node that is fuller than the cluster to one that is emptier.
type Move struct {
	block    *namespace.Block
	from, to *Node
}

// Bytes returns the size of the block that moves.
func (v Move) Bytes() int64 { return v.block.Length }

// PlanMoves returns moves that bring each node's used share of its capacity to within
// threshold of the cluster's. A threshold of 0 stands for a tenth of the cluster's share.
// No move leaves a block on fewer racks, or makes the spread worse.
func (m *Map) PlanMoves(threshold float64) (moves []Move) {
	nodes := m.Usable()
	// What the map says a node holds is current, while its own figure trails deletions.
	surplus, used, capacity := map[*Node]float64{}, 0.0, 0.0
	for b := range m.ns.Blocks() {
		for _, r := range b.Replicas {
			if n := m.nodes[r.Node]; n.usable() && !r.Doomed {
				surplus[n] += float64(r.Length)
				used += float64(r.Length)
			}
		}
	}
	for _, n := range nodes {
		capacity += float64(n.Usage.Capacity)
	}
	if capacity == 0 {
		return nil
	}
	threshold = cmp.Or(threshold, used/capacity/10)
	for _, n := range nodes {
		surplus[n] -= used / capacity * float64(n.Usage.Capacity)
	}
	bySurplus := func(a, b *Node) int { return cmp.Compare(surplus[a], surplus[b]) }
	tolerance := func(n *Node) float64 { return threshold * float64(n.Usage.Capacity) }
	for b := range m.ns.Blocks() {
		holders := m.movable(b)
		if holders == nil {
			continue
		}
		from := slices.MaxFunc(holders, bySurplus)
		var to *Node
		for _, n := range nodes {
			if m.find(b, n) == nil && n.Usage.Room >= b.Length && keepsRacks(holders, from, n) && (to == nil || bySurplus(n, to) < 0) {
				to = n
			}
		}
		size := float64(b.Length)
		if to == nil || surplus[from]-surplus[to] <= size || surplus[from] <= tolerance(from) && -surplus[to] <= tolerance(to) {
			continue
		}
		surplus[from] -= size
		surplus[to] += size
		if moves = append(moves, Move{b, from, to}); len(moves) == maxMoves {
			break
		}
	}
	return moves
}

// movable returns the holders of a block that is exactly as it should be, and otherwise nil.
func (m *Map) movable(b *namespace.Block) []*Node {
	if b.File == nil || b.Building() || m.copies[b] != nil || len(b.Replicas) != int(b.File.Replication) || m.Condition(b).Live != len(b.Replicas) {
		return nil
	}
	return m.Holders(b)
}

func keepsRacks(holders []*Node, from, to *Node) bool {
	return from.Rack == to.Rack || onRack(holders, from.Rack) > 1 || onRack(holders, to.Rack) == 0
}

// StartMoves starts those of the moves whose nodes are free, drops those that no longer make
// sense, and returns the rest. The old replica is deleted once the new one has been reported.
func (m *Map) StartMoves(moves []Move) (waiting []Move) {
	return slices.DeleteFunc(moves, func(v Move) bool {
		if v.from.copies >= m.maxCopies || v.to.copies >= m.maxCopies {
			return false
		}
		if slices.Contains(m.movable(v.block), v.from) && v.to.usable() && m.find(v.block, v.to) == nil {
			m.copy(v.block, v.from, &copying{target: v.to, evict: v.from})
		}
		return true
	})
}

// Moving reports whether any of the moves is under way.
func (m *Map) Moving(moves []Move) bool {
	return slices.ContainsFunc(moves, func(v Move) bool { return m.copies[v.block] != nil })
}

// Moved reports whether a move has happened.
func (m *Map) Moved(v Move) bool { return slices.Contains(m.Holders(v.block), v.to) }
