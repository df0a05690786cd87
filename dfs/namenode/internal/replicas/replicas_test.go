package replicas

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

const blockSize = 100

var plenty = hdfswire.Usage{Capacity: 1 << 20, Room: 1 << 20}

// cluster has one node for each letter of racks, which is that node's rack.
func cluster(racks string) *Map {
	ns := namespace.New("test", namespace.Ownership{}, 0)
	_, _ = ns.Apply(&edits.Edit{Change: &edits.Edit_Start{Start: &edits.Start{}}})
	m := New(ns, 2)
	for i, rack := range racks {
		id := hdfswire.NodeID{UUID: fmt.Sprint(i), IP: netip.AddrFrom4([4]byte{10, 0, 0, byte(i)})}
		m.Join(id, string(rack), false, hdfswire.Report{Usage: plenty}, time.Time{})
	}
	m.Heal()
	return m
}

func (m *Map) tell(node int, b *namespace.Block, stamp uint64, state hdfswire.ReplicaState) {
	m.Report(m.nodes[node], hdfswire.Report{Usage: plenty, Replicas: []hdfswire.Replica{{ID: b.ID, Stamp: stamp, Length: blockSize, State: state}}}, time.Time{})
}

// file makes a file of one block, which is on the given nodes.
func (m *Map) file(replication uint32, on ...int) *namespace.Block {
	return m.fileAt(fmt.Sprint("/", m.ns.Index()), replication, on...)
}

func (m *Map) fileAt(path string, replication uint32, on ...int) *namespace.Block {
	e := &edits.Edit{Superuser: true, Client: "c", Path: path}
	e.Change = &edits.Edit_Create{Create: &edits.Create{CreateParents: true, Replication: replication, BlockSize: blockSize}}
	file, _ := m.ns.Apply(e)
	e.Change = &edits.Edit_AddBlock{AddBlock: &edits.AddBlock{}}
	_, _ = m.ns.Apply(e)
	b := file.LastBlock()
	for _, node := range on {
		m.tell(node, b, b.Stamp, hdfswire.Finalized)
	}
	e.Change = &edits.Edit_Complete{Complete: &edits.Complete{Last: &edits.Block{Id: b.ID, Stamp: b.Stamp, Length: blockSize}}}
	_, _ = m.ns.Apply(e)
	return b
}

// obey has the nodes do what they are told until nothing is left, and returns what that was.
func (m *Map) obey() string {
	var done []string
	for before := -1; len(done) > before; {
		before = len(done)
		m.Purge()
		m.Heal()
		for i, n := range m.nodes {
			orders := n.TakeOrders()
			for _, r := range orders.Delete {
				m.Report(n, hdfswire.Report{Usage: plenty, Replicas: []hdfswire.Replica{{ID: r.ID}}}, time.Time{})
				done = append(done, fmt.Sprint("delete ", i))
			}
			for _, task := range orders.Tasks {
				target := slices.IndexFunc(m.nodes, func(n *Node) bool { return n.Address() == task.Target })
				m.Report(n, hdfswire.Report{Usage: plenty, Answers: []hdfswire.Answer{{Task: task.ID}}}, time.Time{})
				m.tell(target, m.ns.Block(task.Replica.ID), task.Replica.Stamp, hdfswire.Finalized)
				done = append(done, fmt.Sprint("copy to ", target))
			}
		}
	}
	return strings.Join(done, ", ")
}

func TestHealing(t *testing.T) {
	for name, test := range map[string]struct {
		racks string
		set   func(*Map)
		want  string
	}{
		"healthy":         {"aaa", func(m *Map) { m.file(2, 0, 1) }, ""},
		"too few nodes":   {"a", func(m *Map) { m.file(3, 0) }, ""},
		"short":           {"aa", func(m *Map) { m.file(2, 0) }, "copy to 1"},
		"only away":       {"aaa", func(m *Map) { m.file(2, 0, 1); m.Leave(m.nodes[1]); m.Rescan() }, ""},
		"dead":            {"aaa", func(m *Map) { m.file(2, 0, 1); m.Bury(m.nodes[1]) }, "copy to 2"},
		"still writing":   {"aa", func(m *Map) { b := m.file(2, 0); m.tell(1, b, b.Stamp, hdfswire.Writing) }, ""},
		"corrupt":         {"aa", func(m *Map) { b := m.file(2, 0, 1); m.tell(1, b, b.Stamp, hdfswire.Corrupt) }, "copy to 1"},
		"last is bad":     {"aa", func(m *Map) { b := m.file(1, 0); m.tell(0, b, b.Stamp, hdfswire.Corrupt) }, ""},
		"stale, spare":    {"aaa", func(m *Map) { b := m.file(2, 0, 1); m.tell(2, b, b.Stamp-1, hdfswire.Finalized) }, "delete 2"},
		"from later on":   {"aaa", func(m *Map) { b := m.file(2, 0, 1); m.tell(2, b, b.Stamp+1, hdfswire.Finalized) }, ""},
		"extra, in doubt": {"aa", func(m *Map) { m.file(1, 0, 1); m.Leave(m.nodes[1]) }, ""},
		"one rack":        {"aab", func(m *Map) { m.file(2, 0, 1) }, "copy to 2, delete 0"},
		"no file":         {"a", func(m *Map) { m.tell(0, &namespace.Block{ID: 9}, 1, hdfswire.Finalized) }, "delete 0"},
		"leaving":         {"aa", func(m *Map) { m.file(1, 0); m.nodes[0].Excluded = true; m.Rescan() }, "copy to 1"},
		"nowhere to fit":  {"aa", func(m *Map) { m.file(2, 0); m.nodes[1].Usage.Room = blockSize - 1 }, ""},
	} {
		m := cluster(test.racks)
		test.set(m)
		if done := m.obey(); done != test.want {
			t.Errorf("%s: did %q, want %q", name, done, test.want)
		}
	}
}

func TestALostCopyIsTriedAgain(t *testing.T) {
	m := cluster("aa")
	m.file(2, 0)
	m.Heal()
	task := m.nodes[0].TakeOrders().Tasks[0]
	m.Report(m.nodes[0], hdfswire.Report{Usage: plenty, Answers: []hdfswire.Answer{{Task: task.ID, Error: "no"}}}, time.Time{})
	for range 4 {
		if done := m.obey(); done != "" {
			t.Fatalf("did %q without a pause", done)
		}
		m.Expire()
	}
	if done := m.obey(); done != "copy to 1" {
		t.Errorf("did %q", done)
	}
}

func TestDecommissioningWaitsForCopies(t *testing.T) {
	m := cluster("aaa")
	m.file(1, 0)
	m.file(3, 0, 1, 2)
	m.nodes[0].Excluded = true
	if m.Rescan(); len(m.CheckDecommissions()) > 0 || m.nodes[0].Unsafe != 1 {
		t.Errorf("%d blocks were unsafe", m.nodes[0].Unsafe)
	}
	if m.obey(); len(m.CheckDecommissions()) != 1 {
		t.Error("not decommissioned after its blocks were copied")
	}
}

func TestPlacement(t *testing.T) {
	m := cluster("aaabbbccc")
	for range 200 {
		nodes := m.Place(Wish{Count: 3, Writer: m.nodes[4].IP})
		if nodes[0] != m.nodes[4] || nodes[1].Rack == "b" || nodes[2].Rack != nodes[1].Rack || nodes[1] == nodes[2] {
			t.Fatalf("placed on %v", UUIDs(nodes))
		}
		if SortFor(nodes, m.nodes[5].IP, "b"); nodes[0] != m.nodes[4] {
			t.Fatalf("a reader on rack b gets %v", UUIDs(nodes))
		}
		want := nodes[2]
		if SortFor(nodes, want.IP, want.Rack); nodes[0] != want || nodes[2] != m.nodes[4] {
			t.Fatalf("a reader on node %s gets %v", want.UUID, UUIDs(nodes))
		}
	}
}

func TestBalancingKeepsRacksAndReplicas(t *testing.T) {
	m := cluster("abab")
	for range 100 {
		m.file(2, 0, 1)
	}
	for moves := m.PlanMoves(0); len(moves) > 0; m.obey() {
		moves = m.StartMoves(moves)
	}
	for _, n := range m.nodes {
		if n.Replicas < 45 || n.Replicas > 55 {
			t.Errorf("node %s has %d of 200 replicas", n.UUID, n.Replicas)
		}
	}
	for b := range m.ns.Blocks() {
		if holders := m.Holders(b); len(holders) != 2 || oneRack(holders) {
			t.Fatalf("a block is on %v", UUIDs(holders))
		}
	}
	if moves := m.PlanMoves(0); len(moves) > 0 {
		t.Errorf("%d more moves", len(moves))
	}
}

func TestRecoveryChoosesALength(t *testing.T) {
	has := func(state hdfswire.ReplicaState, length int64) Witness {
		return Witness{InPipeline: true, Replica: &hdfswire.Replica{Stamp: 5, Length: length, State: state}}
	}
	const broke, restarted, final = hdfswire.Interrupted, hdfswire.Restarted, hdfswire.Finalized
	silent, dead, none := Witness{InPipeline: true}, Witness{InPipeline: true, Dead: true}, has(hdfswire.Gone, 0)
	outsider, stale := has(final, 10), has(broke, 90)
	outsider.InPipeline, stale.Replica.Stamp = false, 4
	for name, test := range map[string]struct {
		block     Unfinished
		witnesses []Witness
		want      string
	}{
		"shortest that stayed up":      {Unfinished{}, []Witness{has(broke, 50), has(final, 60), has(restarted, 20), silent}, "50 on 2"},
		"longest after a power cut":    {Unfinished{}, []Witness{has(restarted, 20), has(restarted, 40), dead}, "40 on 1"},
		"a better one may come back":   {Unfinished{}, []Witness{has(restarted, 20), silent}, "wait"},
		"a node that missed an append": {Unfinished{Length: 10}, []Witness{outsider, has(broke, 30)}, "30 on 1"},
		"and only that node":           {Unfinished{Length: 10}, []Witness{outsider, silent}, "wait"},
		"an old stamp":                 {Unfinished{}, []Witness{stale, has(broke, 30)}, "30 on 1"},
		"never written":                {Unfinished{}, []Witness{none, dead}, "0 on 0"},
		"written, and not found":       {Unfinished{Length: 10}, []Witness{none}, "wait"},
		"nobody answers":               {Unfinished{}, []Witness{dead}, "wait"},
		"corrupt":                      {Unfinished{}, []Witness{has(hdfswire.Corrupt, 10)}, "wait"},
		"truncating":                   {Unfinished{Length: 15, Truncating: true}, []Witness{outsider, has(final, 60)}, "15 on 1"},
	} {
		test.block.Stamp = 5
		length, keepers, err := test.block.Settle(test.witnesses)
		got := fmt.Sprintf("%d on %d", length, len(keepers))
		if err != nil {
			got = "wait"
		}
		if got != test.want {
			t.Errorf("%s: %s, want %s", name, got, test.want)
		}
	}
}
