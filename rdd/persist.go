package rdd

import (
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/internal/shuffle"
)

// A Level says where a persisted dataset's partitions may be kept.
type Level uint8

// The levels. When memory is full, the least recently used partitions of other datasets leave it.
const (
	// Memory computes again the partitions for which there is no room.
	Memory = Level(shuffle.Memory)
	// MemoryAndDisk writes them to local disk.
	MemoryAndDisk = Level(shuffle.MemoryAndDisk)
	// Disk writes all of them there.
	Disk = Level(shuffle.Disk)
)

// Cache is Persist(MemoryAndDisk).
func (r RDD[T]) Cache() RDD[T] { return r.Persist(MemoryAndDisk) }

// Persist keeps each partition of r, once it has been computed, for later actions. It returns r.
//
// Partitions are kept encoded, and each read gets its own records, so changing one never
// affects a later read. One that is lost is computed again from its lineage. They are freed
// by [RDD.Unpersist], or once no dataset leads to r.
func (r RDD[T]) Persist(level Level) RDD[T] {
	if level < Memory || level > Disk {
		return failed[T](r.d, "persist", fmt.Errorf("there is no level %d", level))
	}
	if err := flow.CheckValue[T](); err != nil {
		return failed[T](r.d, "persist", err)
	}
	r.setLevel(r.d, shuffle.Level(level))
	return r
}

// Unpersist frees r's cached partitions. r can still be used, and is computed again if it is.
func (r RDD[T]) Unpersist() { r.setLevel(r.d, 0) }

func (s *dataset) setLevel(d *flow.Driver, level shuffle.Level) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.level = level; s.built != nil {
		d.SetLevel(s.built, level)
	}
}

// DebugString draws r's lineage, from r down to its sources. Each "+-" starts a stage that
// ends in a shuffle, and gives its number of partitions. It plans r as [RDD.Partitions] does.
func (r RDD[T]) DebugString() (string, error) {
	root, err := r.node(r.d)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	seen := map[*flow.Node]bool{}
	var draw func(n *flow.Node, lead, indent string)
	draw = func(n *flow.Node, lead, indent string) {
		out.WriteString(lead + n.Name)
		if r.d.Level(n) != 0 {
			out.WriteString(" [cached]")
		}
		if seen[n] {
			out.WriteString(" (as above)\n")
			return
		}
		seen[n] = true
		out.WriteString("\n")
		for _, s := range n.Shuffles {
			draw(s.Over(), fmt.Sprintf("%s+-(%d) ", indent, s.Over().Partitions), indent+"   ")
		}
		for _, parent := range n.Parents {
			draw(parent.Node, indent+"|  ", indent)
		}
	}
	draw(root, fmt.Sprintf("(%d) ", root.Partitions), " ")
	return out.String(), nil
}
