package replicas

import (
	"slices"

	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/internal/hdfsadmin"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

// A Condition is how well a finished block is kept, by the nodes that are connected now.
type Condition struct {
	// Whole counts its good replicas, and Live those of them on nodes that are staying.
	Whole, Live int
	Corrupt     int
}

// Condition returns the condition of a finished block.
func (m *Map) Condition(b *namespace.Block) (c Condition) {
	for _, r := range b.Replicas {
		switch n := m.nodes[r.Node]; {
		case !n.Connected:
		case r.State == hdfswire.Corrupt:
			c.Corrupt++
		case good(b, r):
			if c.Whole++; !n.Excluded {
				c.Live++
			}
		}
	}
	return c
}

// Health returns the counts for one finished block in that condition.
func (c Condition) Health(b *namespace.Block) hdfsadmin.BlockHealth {
	h := hdfsadmin.BlockHealth{Blocks: 1, Corrupt: int64(min(c.Corrupt, 1))}
	if c.Whole == 0 {
		h.Missing = 1
	} else if c.Live < int(b.File.Replication) {
		h.UnderReplicated = 1
	}
	return h
}

// Health visits every block.
func (m *Map) Health() (h hdfsadmin.BlockHealth) {
	for b := range m.ns.Blocks() {
		if !b.Building() {
			h.Add(m.Condition(b).Health(b))
		}
	}
	return h
}

// Reported returns how many blocks are finished, and how many of those some datanode has.
func (m *Map) Reported() (reported, total int) {
	for b := range m.ns.Blocks() {
		if !b.Building() {
			total++
			reported += min(len(b.Replicas), 1)
		}
	}
	return reported, total
}

// CheckDecommissions marks the excluded nodes on which no block depends any more, and returns them.
func (m *Map) CheckDecommissions() (finished []*Node) {
	leaving := slices.DeleteFunc(slices.Clone(m.nodes), func(n *Node) bool { return !n.Excluded || n.Decommissioned || !n.Connected })
	if len(leaving) == 0 {
		return nil
	}
	for _, n := range leaving {
		n.Unsafe = 0
	}
	// A block can have no more replicas than there are nodes to stay.
	staying := 0
	for _, n := range m.nodes {
		if !n.Excluded && !n.Dead {
			staying++
		}
	}
	for b := range m.ns.Blocks() {
		for _, n := range leaving {
			if b.Building() {
				if slices.Contains(b.File.Lease.Pipeline, n.UUID) || m.find(b, n) != nil {
					n.Unsafe++
				}
			} else if m.find(b, n) != nil && m.Condition(b).Live < max(1, min(int(b.File.Replication), staying)) {
				n.Unsafe++
			}
		}
	}
	finished = slices.DeleteFunc(leaving, func(n *Node) bool { return n.Unsafe > 0 })
	for _, n := range finished {
		n.Decommissioned = true
	}
	return finished
}
