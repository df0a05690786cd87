package namespace

import (
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/tidwall/btree"

	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

// An Inode is a file or a directory. Other packages only read it.
type Inode struct {
	ID   uint64
	Name string
	*Ownership
	Modified, Accessed int64 // Milliseconds since 1970.
	Mode               uint16

	Replication uint16
	BlockSize   int64
	Blocks      []*Block
	Lease       *Lease // Nil unless the file is open for writing.

	parent   *Inode
	children *children       // Nil for a file.
	xattrs   *[]*edits.XAttr // A pointer, as few inodes have any.
}

type children = btree.Map[string, *Inode]

// An Ownership is an inode's user and group.
type Ownership struct{ Owner, Group string }

// A Lease is the state of a file that is open for writing.
type Lease struct {
	// Holder is the writing client. It is empty once recovery has taken the file from it.
	Holder string
	// User is who opened the file.
	User string
	// Building says that the last block is unfinished. Its Length is then only a lower bound.
	Building bool
	// Pipeline lists the datanodes that are writing the last block.
	Pipeline []string
	// RecoveryStamp is the stamp that the latest attempt at recovery gives the last block.
	RecoveryStamp uint64
	// Truncating says that recovery must cut the last block to its Length.
	Truncating bool
}

// A Block is a piece of a file.
type Block struct {
	ID, Stamp uint64
	Length    int64
	File      *Inode // Nil once the block is removed.
	// Replicas is what datanodes have reported. It is not replicated state and belongs to the
	// Observer; it is here to spare every block a second map entry.
	Replicas []Replica
}

// A Replica is one datanode's copy of a block, as it last described it.
type Replica struct {
	Stamp  uint64
	Length int64
	Node   int32
	State  hdfswire.ReplicaState
	// Doomed says that the datanode has been told to delete it.
	Doomed bool
}

// Building reports whether the block is still being written or recovered.
func (b *Block) Building() bool { return b.File != nil && b.File.Building() == b }

// IsDir reports whether n is a directory.
func (n *Inode) IsDir() bool { return n.children != nil }

// ChildCount returns the number of entries in a directory, and 0 for a file.
func (n *Inode) ChildCount() int {
	if !n.IsDir() {
		return 0
	}
	return n.children.Len()
}

// Children returns a directory's entries whose names follow after, in byte order.
func (n *Inode) Children(after string) iter.Seq[*Inode] {
	return func(yield func(*Inode) bool) {
		if n.IsDir() {
			n.children.Ascend(after, func(name string, child *Inode) bool { return name == after || yield(child) })
		}
	}
}

// CountAfter returns how many of a directory's entries have names that follow name.
func (n *Inode) CountAfter(name string) int {
	return n.ChildCount() - sort.Search(n.ChildCount(), func(i int) bool {
		other, _, _ := n.children.GetAt(i)
		return other > name
	})
}

// Walk returns n and everything below it, each directory before its children.
func (n *Inode) Walk() iter.Seq[*Inode] {
	return func(yield func(*Inode) bool) { n.walk(yield) }
}

func (n *Inode) walk(yield func(*Inode) bool) bool {
	more := yield(n)
	if more && n.IsDir() {
		n.children.Scan(func(_ string, child *Inode) bool {
			more = child.walk(yield)
			return more
		})
	}
	return more
}

// Path returns the inode's absolute path.
func (n *Inode) Path() string {
	var names []string
	for ; n.parent != nil; n = n.parent {
		names = append(names, n.Name)
	}
	slices.Reverse(names)
	return "/" + strings.Join(names, "/")
}

// Length returns a file's size, with as much of an unfinished block as its writer has declared.
func (n *Inode) Length() (length int64) {
	for _, b := range n.Blocks {
		length += b.Length
	}
	return length
}

// LastBlock returns a file's last block, or nil.
func (n *Inode) LastBlock() *Block {
	if len(n.Blocks) == 0 {
		return nil
	}
	return n.Blocks[len(n.Blocks)-1]
}

// Building returns the file's unfinished block, or nil.
func (n *Inode) Building() *Block {
	if n.Lease == nil || !n.Lease.Building {
		return nil
	}
	return n.LastBlock()
}

func (n *Inode) within(dir *Inode) bool {
	for n != nil && n != dir {
		n = n.parent
	}
	return n != nil
}

func (n *Inode) attach(child *Inode, now int64) {
	child.parent, n.Modified = n, now
	n.children.Set(child.Name, child)
}

func (n *Inode) detach(now int64) {
	n.parent.children.Delete(n.Name)
	n.parent.Modified, n.parent = now, nil
}

func (ns *Namespace) newInode(name string, owner Ownership, mode uint32, now int64) *Inode {
	ns.lastInode++
	ns.inodes++
	// The clone lets go of the path that name was cut from.
	return &Inode{ID: ns.lastInode, Name: strings.Clone(name), Ownership: ns.intern(owner), Mode: uint16(mode & modeMask), Modified: now}
}

func (ns *Namespace) intern(owner Ownership) *Ownership {
	shared := ns.owners[owner]
	if shared == nil {
		shared = new(owner)
		ns.owners[owner] = shared
	}
	return shared
}

// destroy removes an inode and everything below it.
func (ns *Namespace) destroy(top *Inode, now int64) {
	top.detach(now)
	for n := range top.Walk() {
		ns.inodes--
		n.Lease = nil
		delete(ns.open, n.ID)
		ns.dropBlocks(n, 0)
	}
}

// dropBlocks removes all but the first keep blocks of a file.
func (ns *Namespace) dropBlocks(file *Inode, keep int) {
	for _, b := range file.Blocks[keep:] {
		delete(ns.blocks, b.ID)
		b.File = nil
		if ns.Observer != nil {
			ns.Observer.BlockRemoved(b)
		}
	}
	file.Blocks = slices.Delete(file.Blocks, keep, len(file.Blocks))
}

func (ns *Namespace) changed(blocks ...*Block) {
	if ns.Observer != nil {
		for _, b := range blocks {
			ns.Observer.BlockChanged(b)
		}
	}
}
