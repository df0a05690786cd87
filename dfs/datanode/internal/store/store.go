// Package store keeps a datanode's replicas on its disks.
//
// A replica is two files: its bytes, and their checksums. The checksum file's name carries
// the stamp and says whether the replica is finalized, so one rename changes both at once.
// Whatever a method reports as done by Sync, Finalize or a change of stamp survives a crash.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"sync"

	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/vfs"
)

// ErrNotFound means that the store has no replica of a block.
var ErrNotFound = hdfswire.ReplicaNotFound.Errorf("replica not found")

// Config says where a store is.
type Config struct {
	Disk vfs.FS
	Dirs []string
	// Reserved is the space to leave free on each disk.
	Reserved int64
	Log      *slog.Logger
}

// A Store is the replicas in some directories. It is safe for concurrent use.
type Store struct {
	Config
	volumes []*volume
	changed chan struct{}

	remembering sync.Mutex // Held while identity files are written.

	mu       sync.Mutex
	identity Identity
	replicas map[uint64]*replica
	// unreported has the blocks that changed, and for each, whether it was ordered deleted.
	unreported map[uint64]bool
	turn       int
}

type replica struct {
	// published is the replica as of its last unlock. It is under Store.mu, so that reports
	// never wait for a disk.
	published hdfswire.Replica
	charged   *volume // The volume whose usage counts published.

	// mu is held across I/O, and guards the rest. It is taken before Store.mu.
	mu sync.Mutex
	hdfswire.Replica
	volume  *volume
	writer  *Writer
	corrupt bool
	// forgotten says that this entry has left the map.
	forgotten bool
	// tail is the checksum of the last partial chunk of a replica that is not finalized.
	tail uint32
	// visible is how much of a replica that is not finalized its whole pipeline has.
	visible int64
	// fence is the lowest stamp with which a writer may open it, after recovery began.
	fence uint64
	// rewrites counts the times that stored bytes were cut or replaced.
	rewrites uint32
	verified int64 // When the scanner last read it, in seconds since 1970.
}

func (r *replica) describe() hdfswire.Replica {
	described := r.Replica
	if r.corrupt && r.State != hdfswire.Gone {
		described.State = hdfswire.Corrupt
	}
	return described
}

// Open locks the directories and finds their replicas. It starts those that are empty, and
// refuses any that holds something else.
func Open(c Config) (_ *Store, err error) {
	s := &Store{Config: c, changed: make(chan struct{}, 1), replicas: map[uint64]*replica{}, unreported: map[uint64]bool{}}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	for _, dir := range c.Dirs {
		v, err := openVolume(c.Disk, dir)
		if err != nil {
			return nil, err
		}
		s.volumes = append(s.volumes, v)
	}
	if err := s.agreeOnIdentity(); err != nil {
		return nil, err
	}
	for _, v := range s.volumes {
		if err := s.load(v); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Close releases the directories. Every Writer and Reader must be closed first.
func (s *Store) Close() (err error) {
	for _, v := range s.volumes {
		err = errors.Join(err, v.lock.Close())
	}
	return err
}

// lock returns the block's entry, locked. If there is no replica, its state is Gone.
func (s *Store) lock(id uint64) *replica {
	for {
		s.mu.Lock()
		r := s.replicas[id]
		if r == nil {
			r = &replica{ID: id}
			r.published = r.Replica
			s.replicas[id] = r
		}
		s.mu.Unlock()
		r.mu.Lock()
		if !r.forgotten {
			return r
		}
		r.mu.Unlock()
	}
}

// unlock publishes what has changed.
func (s *Store) unlock(r *replica) {
	defer r.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	now := r.describe()
	if now.State != r.published.State || now.Stamp != r.published.Stamp || now.Length != r.published.Length && now.State != hdfswire.Writing {
		s.markUnreported(r.ID, false)
	}
	if r.charged != nil {
		r.charged.used -= footprint(r.published.Length)
	}
	if r.published, r.charged = now, r.volume; r.State == hdfswire.Gone {
		r.forgotten = true
		delete(s.replicas, r.ID)
	} else {
		r.volume.used += footprint(r.Length)
		s.identity.Seen.Block = max(s.identity.Seen.Block, r.ID)
	}
}

// footprint is the space that a replica takes with the usual checksums.
func footprint(length int64) int64 {
	return length + headerSize + hdfswire.SumSize*hdfswire.DefaultChecksum.Chunks(length)
}

func (s *Store) markUnreported(id uint64, deleted bool) {
	s.unreported[id] = s.unreported[id] || deleted
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Changed returns a channel that is signalled when Changes has something.
func (s *Store) Changed() <-chan struct{} { return s.changed }

// All returns every replica. Changes starts afresh from here.
func (s *Store) All() []hdfswire.Replica {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.unreported)
	all := make([]hdfswire.Replica, 0, len(s.replicas))
	for _, r := range s.replicas {
		if r.published.State != hdfswire.Gone {
			all = append(all, r.published)
		}
	}
	return all
}

// Changes returns the replicas that have changed since it or All was last called. One that
// was ordered deleted is first listed as Gone, even if it is there now.
func (s *Store) Changes() (changes []hdfswire.Replica) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, deleted := range s.unreported {
		r := s.replicas[id]
		if r == nil || deleted {
			changes = append(changes, hdfswire.Replica{ID: id})
		}
		if r != nil {
			changes = append(changes, r.published)
		}
	}
	s.unreported = map[uint64]bool{}
	return changes
}

// Count returns the number of replicas.
func (s *Store) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.replicas)
}

// Usage returns the space of the disks that work.
func (s *Store) Usage() (usage hdfswire.Usage) {
	for _, v := range s.volumes {
		capacity, remaining := s.space(v)
		usage.Capacity, usage.Remaining, usage.Room = usage.Capacity+capacity, usage.Remaining+remaining, max(usage.Room, room(remaining))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range s.volumes {
		usage.Used += v.used
	}
	return usage
}

func (s *Store) space(v *volume) (capacity, remaining int64) {
	total, free, err := s.Disk.Space(v.dir)
	if err != nil || v.failed.Load() {
		return 0, 0
	}
	return max(0, total-s.Reserved), max(0, free-s.Reserved)
}

// room returns the largest block that fits, with its checksums and the file system's overhead.
func room(remaining int64) int64 { return remaining - remaining/64 }

// admit refuses a packet that would go into v's reserve. Space is not set aside when a replica
// starts, as most never near their block size: 200 small open files would claim 25 GiB.
func (s *Store) admit(v *volume, p *hdfswire.Packet) error {
	const measureEvery = 4 << 20
	size := int64(len(p.Data) + len(p.Sums))
	v.admitting.Lock()
	defer v.admitting.Unlock()
	if v.allowance < size {
		_, remaining := s.space(v)
		if remaining < size {
			return fmt.Errorf("no space left in %s, beyond the %d bytes of dfs.datanode.du.reserved", v.dir, s.Reserved)
		}
		v.allowance = min(remaining, size+measureEvery)
	}
	v.allowance -= size
	return nil
}

// onSomeVolume runs create on the volumes that have room, in turn, until it works on one.
func (s *Store) onSomeVolume(size int64, create func(*volume) error) (err error) {
	s.mu.Lock()
	s.turn++
	first := s.turn
	s.mu.Unlock()
	for i := range s.volumes {
		v := s.volumes[(first+i)%len(s.volumes)]
		if _, remaining := s.space(v); room(remaining) >= max(size, 1) {
			if err = create(v); err == nil {
				return nil
			}
			s.Log.Warn("cannot start a replica", "dir", v.dir, "error", err)
		}
	}
	return cmp.Or(err, fmt.Errorf("no space left for a block of %d bytes on any disk", size))
}

// Visible returns how much of a replica readers may have.
func (s *Store) Visible(id, stamp uint64) (int64, error) {
	r := s.lock(id)
	defer s.unlock(r)
	if err := r.checkStamp(stamp); err != nil {
		return 0, err
	} else if r.corrupt {
		return 0, fmt.Errorf("block %d is corrupt here", id)
	} else if r.State == hdfswire.Finalized {
		return r.Length, nil
	}
	return r.visible, nil
}

func (r *replica) checkStamp(stamp uint64) error {
	if r.State == hdfswire.Gone {
		return fmt.Errorf("block %d: %w", r.ID, ErrNotFound)
	} else if r.Stamp < stamp {
		return fmt.Errorf("block %d has stamp %d here, which is older than %d", r.ID, r.Stamp, stamp)
	}
	return nil
}

// Delete removes a replica, unless its stamp is above the given one.
func (s *Store) Delete(id, stamp uint64) (err error) {
	r := s.lock(id)
	defer s.unlock(r)
	if r.State != hdfswire.Gone && r.Stamp <= stamp {
		err = s.remove(r)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.markUnreported(id, true)
	return err
}

// remove forgets a replica even if its files stay. The next start finds them again.
func (s *Store) remove(r *replica) error {
	r.stopWriter()
	paths := []string{r.dataPath(), r.sumsPath()}
	r.Replica, r.corrupt = hdfswire.Replica{ID: r.ID}, false
	r.rewrites++
	for _, path := range paths {
		if err := s.Disk.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Unverified returns, in random order, the finalized replicas that were not verified since then.
func (s *Store) Unverified(since int64) (ids []uint64) {
	for _, id := range s.finalized() {
		r := s.lock(id)
		if r.verified < since {
			ids = append(ids, r.ID)
		}
		s.unlock(r)
	}
	rand.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids
}

func (s *Store) finalized() (ids []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, r := range s.replicas {
		if r.published.State == hdfswire.Finalized {
			ids = append(ids, id)
		}
	}
	return ids
}
