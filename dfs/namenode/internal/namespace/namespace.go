// Package namespace is the namenode's replicated state: the tree of files, their blocks, and
// who is writing them.
//
// It is a deterministic state machine with no clock, lock or I/O. Only Apply changes it, and
// the same edits always give the same state and the same results. So the meaning of an edit
// is part of the stored format: a change to what one does needs a new field or a new edit.
package namespace

import (
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
)

// rootID is the number that Hadoop gives the root.
const rootID = 16385

// StampShift places an edit's index in a generation stamp. The bits below it are left for the
// stamps that the namenode hands out between two edits.
const StampShift = 20

// ErrUnknownEdit means that the log was written by a later release.
var ErrUnknownEdit = errors.New("the log holds an edit that this release does not know; run the release that wrote it")

// An Observer hears of changes to blocks, so that it can bring their replicas in line.
type Observer interface {
	// BlockChanged is called when a block is finished, or wants another number of replicas.
	BlockChanged(*Block)
	BlockRemoved(*Block)
}

// A Namespace is a whole file system's metadata.
type Namespace struct {
	// Observer may be nil.
	Observer Observer

	cluster   string
	index     uint64 // Of the last edit applied.
	epochs    []*edits.Epoch
	root      *Inode
	lastInode uint64
	inodes    int64
	blocks    map[uint64]*Block
	open      map[uint64]*Inode // The files that have a lease.
	retries   retryCache
	owners    map[Ownership]*Ownership // Interned, as few are distinct.
}

// New returns a namespace with only its root.
func New(cluster string, root Ownership, now int64) *Namespace {
	ns := empty(cluster, 0, 0)
	ns.lastInode = rootID - 1
	ns.root = ns.newInode("", root, 0o755, now)
	ns.root.children = new(children)
	return ns
}

func empty(cluster string, index, blocks uint64) *Namespace {
	return &Namespace{
		cluster: cluster, index: index,
		blocks: make(map[uint64]*Block, blocks), open: map[uint64]*Inode{}, owners: map[Ownership]*Ownership{},
	}
}

// Cluster returns the name that the file system got when it was formatted.
func (ns *Namespace) Cluster() string { return ns.cluster }

// Index returns the number of the last edit, counting those that were refused.
func (ns *Namespace) Index() uint64 { return ns.index }

// Inodes returns the number of files and directories.
func (ns *Namespace) Inodes() int64 { return ns.inodes }

// Block returns the block with that id, or nil.
func (ns *Namespace) Block(id uint64) *Block { return ns.blocks[id] }

// Blocks returns every block, in no order.
func (ns *Namespace) Blocks() iter.Seq[*Block] { return maps.Values(ns.blocks) }

// BlockCount returns the number of blocks.
func (ns *Namespace) BlockCount() int { return len(ns.blocks) }

// OpenFiles returns the files that have a lease, in no order.
func (ns *Namespace) OpenFiles() iter.Seq[*Inode] { return maps.Values(ns.open) }

// OpenFile returns the file with that id if it has a lease, or nil.
func (ns *Namespace) OpenFile(id uint64) *Inode { return ns.open[id] }

// Apply makes a change, or returns why not and changes nothing but the index.
// It returns the inode that the edit was about, where there is one.
func (ns *Namespace) Apply(e *edits.Edit) (*Inode, error) {
	if e.GetStart() != nil && len(ns.epochs) > 0 {
		ns.epoch().LastIndex = ns.index
	}
	ns.index++
	if id, repeated := ns.retries.lookup(e.RetryKey); repeated {
		return ns.open[id], nil
	}
	node, err := ns.dispatch(e)
	if err == nil && e.RetryKey != nil {
		retry := &edits.Retry{Key: e.RetryKey, Time: e.Time}
		if node != nil {
			retry.Inode = node.ID
		}
		ns.retries.add(retry)
	}
	return node, err
}

func (ns *Namespace) dispatch(e *edits.Edit) (*Inode, error) {
	r := request{Edit: e, user: User{Name: e.User, Groups: e.Groups, Super: e.Superuser}}
	switch change := e.Change.(type) {
	case *edits.Edit_Start:
		ns.start(r, change.Start)
		return nil, nil
	case *edits.Edit_Mkdirs:
		return nil, ns.mkdirs(r, change.Mkdirs)
	case *edits.Edit_Create:
		return ns.create(r, change.Create)
	case *edits.Edit_Delete:
		return nil, ns.delete(r, change.Delete)
	case *edits.Edit_Rename:
		return nil, ns.rename(r, change.Rename)
	case *edits.Edit_Concat:
		return nil, ns.concat(r, change.Concat)
	case *edits.Edit_Truncate:
		return ns.truncate(r, change.Truncate)
	case *edits.Edit_SetMode:
		return nil, ns.setMode(r, change.SetMode)
	case *edits.Edit_SetOwner:
		return nil, ns.setOwner(r, change.SetOwner)
	case *edits.Edit_SetTimes:
		return nil, ns.setTimes(r, change.SetTimes)
	case *edits.Edit_SetReplication:
		return nil, ns.setReplication(r, change.SetReplication)
	case *edits.Edit_SetXAttr:
		return nil, ns.setXAttr(r, change.SetXAttr)
	case *edits.Edit_RemoveXAttr:
		return nil, ns.removeXAttr(r, change.RemoveXAttr)
	case *edits.Edit_Append:
		return ns.append(r, change.Append)
	case *edits.Edit_AddBlock:
		return ns.addBlock(r, change.AddBlock)
	case *edits.Edit_AbandonBlock:
		return nil, ns.abandonBlock(r, change.AbandonBlock)
	case *edits.Edit_UpdatePipeline:
		return nil, ns.updatePipeline(r, change.UpdatePipeline)
	case *edits.Edit_Sync:
		return nil, ns.sync(r, change.Sync)
	case *edits.Edit_Complete:
		return nil, ns.complete(r, change.Complete)
	case *edits.Edit_BeginRecovery:
		return ns.beginRecovery(r, change.BeginRecovery), nil
	case *edits.Edit_EndRecovery:
		return nil, ns.endRecovery(r, change.EndRecovery)
	}
	return nil, ErrUnknownEdit
}

type request struct {
	*edits.Edit
	user User
}

// start begins an epoch. A block's id is its epoch's base plus the index of the edit that
// added it. The base follows the clock, so that a namespace restored from a backup does not
// give out ids that the history it lost had used.
func (ns *Namespace) start(r request, s *edits.Start) {
	base := uint64(max(r.Time, 0)) * 1000
	if len(ns.epochs) > 0 {
		base = max(base, ns.epoch().BlockBase)
	}
	ns.epochs = append(ns.epochs, &edits.Epoch{Id: s.Epoch, BlockBase: base})
}

func (ns *Namespace) epoch() *edits.Epoch { return ns.epochs[len(ns.epochs)-1] }

// Epoch returns the id of the current run of the namenode.
func (ns *Namespace) Epoch() uint64 { return ns.epoch().Id }

// Includes reports whether this namespace's history has everything that a datanode has
// witnessed: the given epoch, as far as index and as far as the edit that added block.
// If not, this is an older or a diverged copy, which cannot tell what is safe to delete.
func (ns *Namespace) Includes(epoch, index, block uint64) bool {
	i := slices.IndexFunc(ns.epochs, func(e *edits.Epoch) bool { return e.Id == epoch })
	if i < 0 {
		return false
	}
	last := ns.index
	if i+1 < len(ns.epochs) {
		last = ns.epochs[i].LastIndex
	}
	return index <= last && block <= ns.epochs[i].BlockBase+last
}
