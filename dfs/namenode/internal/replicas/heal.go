package replicas

import (
	"cmp"
	"slices"

	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

// One call of Heal holds the namenode's lock, so its work is bounded.
const (
	maxExamined = 20_000
	maxDeferred = 100
)

// A copying is a replica on its way to a node. It lasts until the target reports it.
type copying struct {
	target *Node
	// evict is the node that the balancer is moving the block from.
	evict *Node
	// sent says that the source has finished, and age counts the calls of Expire since then.
	sent bool
	age  int
}

// A queue holds each block at most once.
type queue struct {
	order  []*namespace.Block
	queued map[*namespace.Block]struct{}
}

func (q *queue) push(b *namespace.Block) {
	if _, queued := q.queued[b]; !queued {
		if q.queued == nil {
			q.queued = map[*namespace.Block]struct{}{}
		}
		q.order, q.queued[b] = append(q.order, b), struct{}{}
	}
}

func (q *queue) pop() *namespace.Block {
	b := q.order[0]
	delete(q.queued, b)
	if q.order = q.order[1:]; len(q.order) == 0 {
		*q = queue{}
	}
	return b
}

// BlockChanged queues a block, unless it plainly needs nothing.
func (m *Map) BlockChanged(b *namespace.Block) {
	if m.rescan || b.File == nil || b.Building() {
		return
	}
	whole, spread := 0, b.File.Replication == 1
	for _, r := range b.Replicas {
		if n := m.nodes[r.Node]; good(b, r) && !n.Excluded {
			whole++
			spread = spread || n.Rack != m.nodes[b.Replicas[0].Node].Rack
		}
	}
	if whole == len(b.Replicas) && whole == int(b.File.Replication) && m.copies[b] == nil && (spread || oneRack(m.nodes)) {
		return
	}
	if whole <= 1 {
		m.urgent.push(b)
	} else {
		m.routine.push(b)
	}
}

// Rescan has the next Heal look at every block. It is due when nodes change racks, roles or space.
func (m *Map) Rescan() { m.rescan = true }

// Purge orders the deletion of replicas that belong to no file. Like Heal, it must not be
// called while the namespace is in doubt.
func (m *Map) Purge() {
	for _, n := range m.nodes {
		if len(n.orphans) > 0 {
			orders := n.Order()
			orders.Delete, n.orphans = append(orders.Delete, n.orphans...), nil
		}
	}
}

// Heal orders copies and deletions for queued blocks, and reports whether to call it again at once.
func (m *Map) Heal() (more bool) {
	if m.rescan {
		m.rescan = false
		for b := range m.ns.Blocks() {
			m.BlockChanged(b)
		}
	}
	for _, q := range []*queue{&m.urgent, &m.routine} {
		waiting, deferred := len(q.order), 0
		for i := 0; i < min(waiting, maxExamined) && deferred < maxDeferred; i++ {
			if b := q.pop(); !m.heal(b) {
				q.push(b)
				deferred++
			}
		}
		more = more || waiting > maxExamined && deferred < maxDeferred
	}
	return more
}

// heal returns false if the block must wait for busy nodes. One that nothing can be done
// for leaves the queue, until a report or a rescan brings it back.
func (m *Map) heal(b *namespace.Block) bool {
	if b.File == nil || b.Building() {
		return true
	}
	if slices.ContainsFunc(b.Replicas, func(r namespace.Replica) bool {
		return r.State == hdfswire.Writing && r.Stamp == b.Stamp && m.nodes[r.Node].Connected
	}) {
		return true // The rest of its pipeline is about to report.
	}
	counted := m.Having(b, func(r namespace.Replica) bool { return good(b, r) && !m.nodes[r.Node].Excluded })
	evict := m.landCopies(b, counted)
	m.trim(b, evict)
	for _, c := range m.copies[b] {
		counted = append(counted, c.target)
	}
	return m.replenish(b, counted)
}

// landCopies forgets the copies that have arrived, and returns the node that one replaces.
func (m *Map) landCopies(b *namespace.Block, holders []*Node) (evict *Node) {
	m.dropCopies(b, func(c *copying) bool {
		arrived := slices.Contains(holders, c.target)
		if arrived {
			evict = c.evict
		}
		return arrived
	})
	return evict
}

func (m *Map) dropCopies(b *namespace.Block, drop func(*copying) bool) {
	if rest := slices.DeleteFunc(m.copies[b], drop); len(rest) > 0 {
		m.copies[b] = rest
	} else {
		delete(m.copies, b)
	}
}

// trim deletes what a block does not need. It relies only on nodes that are connected now,
// and keeps even a bad replica until there are enough good ones.
func (m *Map) trim(b *namespace.Block, evict *Node) {
	sure := slices.DeleteFunc(m.Holders(b), func(n *Node) bool { return n.Excluded })
	if len(sure) < int(b.File.Replication) {
		return
	}
	for _, n := range m.Having(b, func(r namespace.Replica) bool { return !good(b, r) && r.Stamp <= b.Stamp }) {
		m.doom(b, n)
	}
	for len(sure) > int(b.File.Replication) {
		victim := evict
		if !slices.Contains(sure, victim) {
			victim = slices.MaxFunc(sure, func(a, b *Node) int {
				return cmp.Or(cmp.Compare(onRack(sure, a.Rack), onRack(sure, b.Rack)), cmp.Compare(a.utilization(), b.utilization()))
			})
		}
		m.doom(b, victim)
		sure = slices.DeleteFunc(sure, func(n *Node) bool { return n == victim })
	}
}

func (m *Map) doom(b *namespace.Block, n *Node) {
	if n.Connected {
		r, orders := m.find(b, n), n.Order()
		r.Doomed = true
		orders.Delete = append(orders.Delete, hdfswire.Replica{ID: b.ID, Stamp: r.Stamp})
	}
}

// replenish starts the copies that a block lacks. A node with a bad replica may get one, which replaces it.
func (m *Map) replenish(b *namespace.Block, counted []*Node) bool {
	wish := Wish{Count: int(b.File.Replication) - len(counted), Size: b.Length, Existing: counted}
	needsRack := wish.Count <= 0 && len(counted) > 1 && b.File.Replication > 1 && oneRack(counted) && !oneRack(m.nodes)
	if needsRack {
		wish.Count = 1
	}
	sources := m.Holders(b)
	if wish.Count <= 0 || len(sources) == 0 {
		return true
	}
	wish.Avoid = func(n *Node) bool {
		r := m.find(b, n)
		return r != nil && (r.Doomed || r.Stamp > b.Stamp) || needsRack && n.Rack == counted[0].Rack
	}
	started := true
	for _, target := range m.Place(wish) {
		source := slices.MinFunc(sources, func(a, b *Node) int { return a.copies - b.copies })
		if source.copies >= m.maxCopies || target.copies >= m.maxCopies {
			started = false
			continue
		}
		m.copy(b, source, &copying{target: target})
	}
	return started
}

// Doomed reports whether n has been told to delete its replica of b, and so cannot take a new one.
func (m *Map) Doomed(b *namespace.Block, n *Node) bool {
	r := m.find(b, n)
	return r != nil && r.Doomed
}

func (m *Map) copy(b *namespace.Block, source *Node, c *copying) {
	m.copies[b] = append(m.copies[b], c)
	source.copies++
	c.target.copies++
	t := hdfswire.Task{Kind: hdfswire.Copy, Replica: hdfswire.Replica{ID: b.ID, Stamp: b.Stamp, Length: b.Length}, Target: c.target.Address()}
	m.Assign(source, t, func(hdfswire.Answer) {
		source.copies--
		c.target.copies--
		c.sent = true
	})
}

// Expire is called at a steady pace. It gives up on copies that ended without a replica to
// show for it, so that they are tried again after a pause.
func (m *Map) Expire() {
	const patience = 3
	for b := range m.copies {
		m.dropCopies(b, func(c *copying) bool {
			if c.sent {
				c.age++
			}
			if c.age > patience {
				m.BlockChanged(b)
			}
			return c.age > patience
		})
	}
}
