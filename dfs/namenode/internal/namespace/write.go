package namespace

import (
	"fmt"

	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

func (ns *Namespace) create(r request, c *edits.Create) (*Inode, error) {
	p, err := ns.resolve(r.user, r.Path)
	if err != nil {
		return nil, err
	}
	old := p.node()
	if old != nil && old.IsDir() {
		return nil, hdfswire.AlreadyExists.Errorf("%s already exists as a directory", r.Path)
	} else if old != nil {
		p.deepest, p.missing = old.parent, []string{old.Name}
	}
	if err := p.checkCreate(r.user, c.CreateParents); err != nil {
		return nil, err
	}
	if old != nil {
		if !c.Overwrite {
			if err := checkClosed(old); err != nil {
				return old, err
			}
			return nil, hdfswire.AlreadyExists.Errorf("%s already exists", r.Path)
		}
		if err := r.user.Check(old, Write); err != nil {
			return nil, err
		}
		if err := r.user.checkRemove(old); err != nil {
			return nil, err
		}
		ns.destroy(old, r.Time)
	}
	file := ns.add(r, p, c.Mode)
	file.Replication, file.BlockSize, file.Accessed = uint16(c.Replication), c.BlockSize, r.Time
	ns.lease(file, &Lease{Holder: r.Client, User: r.User})
	return file, nil
}

// checkClosed refuses a file that has a lease. Its callers return the file with the error,
// so that the namenode can see whether that lease has run out.
func checkClosed(file *Inode) error {
	switch {
	case file.Lease == nil:
		return nil
	case file.Lease.Holder == "":
		return hdfswire.RecoveryInProgress.Errorf("%s is being recovered; try again later", file.Path())
	}
	return hdfswire.AlreadyBeingCreated.Errorf("%s is being written by %s, which holds its lease", file.Path(), file.Lease.Holder)
}

func (ns *Namespace) lease(file *Inode, lease *Lease) {
	file.Lease = lease
	ns.open[file.ID] = file
}

func (ns *Namespace) close(file *Inode, now int64) {
	file.Lease, file.Modified = nil, now
	delete(ns.open, file.ID)
}

func (ns *Namespace) append(r request, a *edits.Append) (*Inode, error) {
	file, err := ns.Find(r.user, r.Path, Write)
	if err != nil {
		return nil, err
	} else if file.IsDir() {
		return nil, hdfswire.AlreadyExists.Errorf("Cannot append to directory %s; already exists as a directory.", r.Path)
	}
	if err := checkClosed(file); err != nil {
		return file, err
	}
	lease := &Lease{Holder: r.Client, User: r.User}
	if last := file.LastBlock(); last != nil && last.Length < file.BlockSize && !a.NewBlock {
		if !last.is(a.Last) || last.Length != a.Last.Length {
			return nil, hdfswire.Retriable.Errorf("%s changed while it was being opened; try again", r.Path)
		} else if len(a.Pipeline) == 0 {
			return nil, fmt.Errorf("cannot append to %s: no running datanode has its last block", r.Path)
		}
		lease.Building, lease.Pipeline = true, a.Pipeline
	}
	ns.lease(file, lease)
	return file, nil
}

func (b *Block) is(other *edits.Block) bool {
	return b.ID == other.GetId() && b.Stamp == other.GetStamp()
}

// Held returns the open file with that id, or if id is 0 at that path, if client holds its
// lease. Client names are no secret, so u must also be one who could have opened the file.
func (ns *Namespace) Held(u User, id uint64, path, client string) (*Inode, error) {
	file := ns.open[id]
	if id == 0 {
		file, _ = ns.Lookup(u, path)
	}
	if file == nil || file.Lease == nil || file.Lease.Holder != client || client == "" {
		return nil, hdfswire.LeaseExpired.Errorf("No lease on %s (inode %d) for %s: the file was closed, deleted or recovered", path, id, client)
	}
	if u.Name != file.Lease.User && !u.Super {
		return nil, hdfswire.AccessDenied.Errorf("Permission denied: user=%s did not open inode %d", u.Name, file.ID)
	}
	return file, nil
}

func (ns *Namespace) held(r request) (*Inode, error) {
	return ns.Held(r.user, r.File, r.Path, r.Client)
}

// finishBlock gives the file's last block the length that its writer says it has.
func (ns *Namespace) finishBlock(file *Inode, written *edits.Block) error {
	last := file.LastBlock()
	switch {
	case written == nil && !file.Lease.Building:
		return nil
	case last == nil || !last.is(written):
		return fmt.Errorf("block %d with stamp %d is not the last block of %s", written.GetId(), written.GetStamp(), file.Path())
	case !file.Lease.Building:
		return nil
	case written.Length < last.Length || written.Length > file.BlockSize:
		return fmt.Errorf("block %d of %s cannot have %d bytes", last.ID, file.Path(), written.Length)
	}
	ns.settle(file, written)
	return nil
}

// settle ends the building of a file's last block. A block is never left empty.
func (ns *Namespace) settle(file *Inode, outcome *edits.Block) {
	file.Lease.Building, file.Lease.Pipeline = false, nil
	if outcome.Length == 0 {
		ns.dropBlocks(file, len(file.Blocks)-1)
		return
	}
	last := file.LastBlock()
	last.Stamp, last.Length = outcome.Stamp, outcome.Length
	ns.changed(last)
}

func (ns *Namespace) addBlock(r request, a *edits.AddBlock) (*Inode, error) {
	file, err := ns.held(r)
	if err != nil {
		return nil, err
	}
	if b, n := file.Building(), len(file.Blocks); b != nil && b.Length == 0 && (a.Previous == nil || n > 1 && file.Blocks[n-2].is(a.Previous)) {
		return file, nil // The client did not hear the answer to its last call.
	}
	if err := ns.finishBlock(file, a.Previous); err != nil {
		return nil, err
	}
	b := &Block{ID: ns.epoch().BlockBase + ns.index, Stamp: ns.index << StampShift, File: file}
	ns.blocks[b.ID] = b
	file.Blocks = append(file.Blocks, b)
	file.Lease.Building, file.Lease.Pipeline = true, a.Pipeline
	return file, nil
}

func (ns *Namespace) abandonBlock(r request, a *edits.AbandonBlock) error {
	file, err := ns.held(r)
	if err != nil {
		return err
	}
	b := file.Building()
	if b == nil || b.ID != a.Block {
		return nil
	} else if b.Length > 0 {
		return fmt.Errorf("cannot abandon block %d of %s: it holds %d bytes that were already safe", b.ID, file.Path(), b.Length)
	}
	ns.settle(file, &edits.Block{})
	return nil
}

// HeldBlock returns the unfinished block with that id, if client is writing it.
func (ns *Namespace) HeldBlock(u User, id uint64, client string) (*Block, error) {
	b := ns.blocks[id]
	if b == nil || !b.Building() {
		return nil, fmt.Errorf("block %d does not exist or is not under construction", id)
	}
	_, err := ns.Held(u, b.File.ID, "its file", client)
	return b, err
}

func (ns *Namespace) updatePipeline(r request, u *edits.UpdatePipeline) error {
	b, err := ns.HeldBlock(r.user, u.Block.GetId(), r.Client)
	if err != nil {
		return err
	}
	if b.Stamp != u.OldStamp || u.Block.Stamp <= b.Stamp || u.Block.Stamp>>StampShift >= ns.index || len(u.Pipeline) == 0 {
		return fmt.Errorf("block %d has stamp %d, and cannot go from %d to %d on %d datanodes", b.ID, b.Stamp, u.OldStamp, u.Block.Stamp, len(u.Pipeline))
	}
	b.Stamp, b.File.Lease.Pipeline = u.Block.Stamp, u.Pipeline
	b.grow(u.Block.Length)
	return nil
}

func (b *Block) grow(length int64) { b.Length = max(b.Length, min(length, b.File.BlockSize)) }

func (ns *Namespace) sync(r request, s *edits.Sync) error {
	file, err := ns.held(r)
	if err == nil && file.Building() != nil {
		file.Building().grow(s.LastBlockLength)
	}
	return err
}

func (ns *Namespace) complete(r request, c *edits.Complete) error {
	file, err := ns.held(r)
	if err != nil {
		if ns.Completed(r.user, r.File, r.Path, c.Last) {
			return nil
		}
		return err
	}
	if err := ns.finishBlock(file, c.Last); err != nil {
		return err
	}
	ns.close(file, r.Time)
	return nil
}

// Completed reports whether a file is closed and ends with that block, as it does when its
// writer repeats a call to complete. Recovery changes the stamp, so it cannot pass for that.
func (ns *Namespace) Completed(u User, id uint64, path string, last *edits.Block) bool {
	file, _ := ns.Lookup(u, path)
	if file == nil || file.IsDir() || file.Lease != nil || id != 0 && id != file.ID {
		return false
	}
	if b := file.LastBlock(); b != nil {
		return b.is(last) && b.Length == last.Length
	}
	return last == nil
}

func (ns *Namespace) truncate(r request, t *edits.Truncate) (*Inode, error) {
	if t.Length < 0 {
		return nil, hdfswire.IllegalArgument.Errorf("Cannot truncate to a negative file size: %d.", t.Length)
	}
	file, err := ns.FindFile(r.user, r.Path, Write)
	if err != nil {
		return nil, err
	}
	length := file.Length()
	if file.Lease != nil && file.Lease.Truncating && length == t.Length {
		return file, nil
	}
	if err := checkClosed(file); err != nil {
		return file, err
	}
	if t.Length > length {
		return nil, hdfswire.IllegalArgument.Errorf("Cannot truncate to a larger file size. Current size: %d, truncate size: %d.", length, t.Length)
	} else if t.Length == length {
		return file, nil
	}
	keep, kept := 0, int64(0)
	for ; kept < t.Length; keep++ {
		kept += file.Blocks[keep].Length
	}
	ns.dropBlocks(file, keep)
	file.Modified = r.Time
	if kept > t.Length {
		file.LastBlock().Length -= kept - t.Length
		ns.lease(file, &Lease{Building: true, Truncating: true})
	}
	return file, nil
}

// beginRecovery takes a file from its writer, and returns it if its last block needs recovery.
func (ns *Namespace) beginRecovery(r request, b *edits.BeginRecovery) *Inode {
	file := ns.open[r.File]
	if file == nil || file.Lease.Holder != b.Holder {
		return nil
	} else if !file.Lease.Building {
		ns.close(file, r.Time)
		return nil
	}
	file.Lease.Holder, file.Lease.RecoveryStamp = "", ns.index<<StampShift
	return file
}

func (ns *Namespace) endRecovery(r request, e *edits.EndRecovery) error {
	file := ns.open[r.File]
	if file == nil || file.Building() == nil || file.Building().ID != e.Block.GetId() || file.Lease.RecoveryStamp != e.Block.GetStamp() {
		return fmt.Errorf("the recovery of block %d was overtaken", e.Block.GetId())
	}
	ns.settle(file, e.Block)
	ns.close(file, r.Time)
	return nil
}
