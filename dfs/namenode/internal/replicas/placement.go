package replicas

import (
	"math/rand/v2"
	"net/netip"
	"slices"
)

// A Wish says where the replicas of a block may go.
type Wish struct {
	Count int
	Size  int64
	// Writer is the address that the data comes from, if the first replica should be there.
	Writer netip.Addr
	// Existing nodes have the block already.
	Existing, Favored []*Node
	Avoid             func(*Node) bool
}

// Place chooses up to w.Count more nodes by Hadoop's rule: the first replica is with the
// writer, the second on another rack, and the third on the second's rack.
func (m *Map) Place(w Wish) []*Node {
	var candidates []*Node
	for _, n := range m.nodes {
		if n.usable() && n.Usage.Room >= w.Size && !slices.Contains(w.Existing, n) && (w.Avoid == nil || !w.Avoid(n)) {
			candidates = append(candidates, n)
		}
	}
	shuffle(candidates)
	chosen := slices.Clone(w.Existing)
	for range min(w.Count, len(candidates)) {
		i := slices.IndexFunc(candidates, func(n *Node) bool { return slices.Contains(w.Favored, n) })
		if i < 0 {
			i = max(0, slices.IndexFunc(candidates, func(n *Node) bool { return suits(n, chosen, w.Writer) }))
		}
		chosen = append(chosen, candidates[i])
		candidates = slices.Delete(candidates, i, i+1)
	}
	return chosen[len(w.Existing):]
}

func suits(n *Node, chosen []*Node, writer netip.Addr) bool {
	switch {
	case len(chosen) == 0:
		return n.IP == writer
	case oneRack(chosen):
		return n.Rack != chosen[0].Rack
	case len(chosen) == 2:
		return n.Rack == chosen[1].Rack
	}
	return onRack(chosen, n.Rack) < 2
}

func onRack(nodes []*Node, rack string) (count int) {
	for _, n := range nodes {
		if n.Rack == rack {
			count++
		}
	}
	return count
}

func oneRack(nodes []*Node) bool {
	return len(nodes) == 0 || onRack(nodes, nodes[0].Rack) == len(nodes)
}

func shuffle(nodes []*Node) {
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
}

// SortFor puts the nodes that are nearest to a reader first, and equals in random order.
func SortFor(nodes []*Node, reader netip.Addr, rack string) {
	distance := func(n *Node) int {
		switch {
		case !n.Connected:
			return 4
		case n.Decommissioned:
			return 3
		case n.IP == reader:
			return 0
		case n.Rack == rack:
			return 1
		}
		return 2
	}
	shuffle(nodes)
	slices.SortStableFunc(nodes, func(a, b *Node) int { return distance(a) - distance(b) })
}

// Usable returns the nodes that can be given blocks.
func (m *Map) Usable() []*Node {
	return slices.DeleteFunc(slices.Clone(m.nodes), func(n *Node) bool { return !n.usable() })
}

// CountUsable returns how many nodes can be given blocks.
func (m *Map) CountUsable() (count int) {
	for _, n := range m.nodes {
		if n.usable() {
			count++
		}
	}
	return count
}
