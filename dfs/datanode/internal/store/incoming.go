package store

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"time"

	"github.com/millrace-project/millrace/internal/hdfswire"
)

// An Incoming is a copy of another datanode's replica. It takes the place of any replica
// here only once it is whole.
type Incoming struct {
	store     *Store
	volume    *volume
	files     *filePair
	path      string
	replica   hdfswire.Replica
	installed bool
}

// Receive starts a copy of a replica, which is to be Finalized or Interrupted.
func (s *Store) Receive(described hdfswire.Replica, checksum hdfswire.Checksum) (*Incoming, error) {
	in := &Incoming{store: s, replica: described}
	err := s.onSomeVolume(described.Length, func(v *volume) (err error) {
		in.volume, in.path = v, filepath.Join(v.incomingDir(), dataName(described.ID)+"_"+rand.Text())
		in.files, err = createPair(s.Disk, in.path, in.path+openSuffix, checksum)
		return err
	})
	return in, err
}

// Write adds a verified packet.
func (in *Incoming) Write(p *hdfswire.Packet, sentWith hdfswire.Checksum) error {
	if err := in.store.admit(in.volume, p); err != nil {
		return err
	}
	return in.files.write(p.Offset, p.Data, p.Sums, sentWith)
}

// Acknowledge does nothing, as nobody reads a copy before it is whole.
func (in *Incoming) Acknowledge(int64) {}

// Sync makes the bytes durable, which matters only once the copy is finalized.
func (in *Incoming) Sync() error { return in.files.sync() }

// Finalize durably installs the copy, unless the replica here is as good or newer.
func (in *Incoming) Finalize() error {
	s, arrived := in.store, in.replica
	if in.files.length != arrived.Length {
		return fmt.Errorf("a copy of block %d ended after %d of %d bytes", arrived.ID, in.files.length, arrived.Length)
	} else if err := in.Sync(); err != nil {
		return err
	} else if err := in.volume.makeDirOf(s.Disk, arrived.ID); err != nil {
		return err
	}
	r := s.lock(arrived.ID)
	defer s.unlock(r)
	if r.State != hdfswire.Gone {
		if r.describe() == arrived {
			return nil
		} else if r.Stamp > arrived.Stamp || r.Stamp == arrived.Stamp && !r.corrupt && (r.Length > arrived.Length || r.writer != nil) {
			return fmt.Errorf("block %d is newer here than its copy", r.ID)
		}
		// The old files must be gone for good, or a crash could pair one of them with a new one.
		if err := s.remove(r); err != nil {
			return err
		} else if err := s.Disk.SyncDir(r.volume.dirOf(r.ID)); err != nil {
			return err
		}
	}
	r.volume = in.volume
	if err := s.Disk.Rename(in.path+openSuffix, r.sumsPathFor(arrived.Stamp, arrived.State)); err != nil {
		return err
	} else if err := s.Disk.Rename(in.path, r.dataPath()); err != nil {
		return err
	}
	in.installed = true
	r.Replica, r.visible, r.tail, r.verified = arrived, arrived.Length, in.files.tail, time.Now().Unix()
	return s.relabel(r, r.Stamp, r.State)
}

// Close discards a copy that was not installed.
func (in *Incoming) Close() {
	in.files.close()
	if !in.installed {
		_, _ = in.store.Disk.Remove(in.path), in.store.Disk.Remove(in.path+openSuffix)
	}
}
