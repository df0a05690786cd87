package store

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/vfs"
)

// A volume is a directory on one disk:
//
//	VERSION                       the Identity, as JSON
//	blocks/XX/blk_ID              a replica's bytes, where XX is from its id
//	blocks/XX/blk_ID_STAMP.meta   their checksums, or .open until the replica is finalized
//	incoming/                     copies that have not fully arrived
type volume struct {
	dir      string
	lock     io.Closer
	identity Identity // As stored. Under Store.remembering.
	used     int64    // Under Store.mu.
	failed   atomic.Bool
	// made has the subdirectories of blocks that are known to be durable.
	made [subdirectories]atomic.Bool

	admitting sync.Mutex
	allowance int64 // What may be written before free space is measured again. Under admitting.
}

const (
	layoutVersion  = 1
	identityName   = "VERSION"
	subdirectories = 256
)

// An Identity says whose blocks a store holds.
type Identity struct {
	// Cluster is empty until the datanode has joined one.
	Cluster, UUID string
	Seen          hdfswire.Mark
}

type identityFile struct {
	Version  int    `json:"version"`
	Cluster  string `json:"cluster"`
	Datanode string `json:"datanode"`
	Epoch    uint64 `json:"epoch,string"`
	Index    uint64 `json:"index"`
}

func (v *volume) blocksDir() string   { return filepath.Join(v.dir, "blocks") }
func (v *volume) incomingDir() string { return filepath.Join(v.dir, "incoming") }

// subdirectory scatters ids, which rise in regular steps.
func subdirectory(id uint64) int { return int(id * 0x9E3779B97F4A7C15 >> 56) }

func (v *volume) dirOf(id uint64) string {
	return filepath.Join(v.blocksDir(), fmt.Sprintf("%02x", subdirectory(id)))
}

func (v *volume) makeDirOf(disk vfs.FS, id uint64) error {
	if made := &v.made[subdirectory(id)]; !made.Load() {
		if err := vfs.MkdirAll(disk, v.dirOf(id)); err != nil {
			return err
		}
		made.Store(true)
	}
	return nil
}

func openVolume(disk vfs.FS, dir string) (v *volume, err error) {
	if err := vfs.MkdirAll(disk, dir); err != nil {
		return nil, err
	}
	v = &volume{dir: dir}
	if v.lock, err = disk.Lock(dir); err != nil {
		return nil, err
	}
	if err := v.readIdentity(disk); err != nil {
		v.lock.Close()
		return nil, err
	}
	return v, nil
}

func (v *volume) readIdentity(disk vfs.FS) error {
	path := filepath.Join(v.dir, identityName)
	data, err := vfs.ReadFile(disk, path)
	if errors.Is(err, fs.ErrNotExist) {
		names, err := disk.List(v.dir)
		if err == nil && !vfs.Unused(names) {
			return fmt.Errorf("%s is not empty, but has no %s file, and Millrace never formats over anything: choose another directory with dfs.datanode.data.dir", v.dir, identityName)
		}
		return err
	} else if err != nil {
		return err
	}
	var stored identityFile
	err = json.Unmarshal(data, &stored)
	if stored.Version > layoutVersion {
		return fmt.Errorf("%s was written in format version %d, and this release reads up to %d: run a newer Millrace", v.dir, stored.Version, layoutVersion)
	} else if err != nil || stored.Version < 1 || stored.Datanode == "" {
		return fmt.Errorf("%s is damaged: copy it from another of this datanode's directories, or move this directory aside", path)
	}
	v.identity = Identity{stored.Cluster, stored.Datanode, hdfswire.Mark{Epoch: stored.Epoch, Index: stored.Index}}
	return nil
}

func (s *Store) agreeOnIdentity() error {
	var first *volume
	for _, v := range s.volumes {
		if v.identity.UUID == "" {
			continue
		}
		first = cmp.Or(first, v)
		// A disk may move between the datanodes of one cluster, but never to another cluster.
		if cluster := v.identity.Cluster; cluster != "" && s.identity.Cluster != "" && cluster != s.identity.Cluster {
			return fmt.Errorf("%s and %s belong to different clusters: take one out of dfs.datanode.data.dir", first.dir, v.dir)
		}
		s.identity.UUID, s.identity.Cluster = first.identity.UUID, cmp.Or(s.identity.Cluster, v.identity.Cluster)
		if v.identity.Seen.Index > s.identity.Seen.Index {
			s.identity.Seen = v.identity.Seen
		}
	}
	s.identity.UUID = cmp.Or(s.identity.UUID, rand.Text())
	for _, v := range s.volumes {
		// A full disk must not keep a datanode that has joined from starting.
		if err := s.writeIdentity(v, s.identity); err != nil && v.identity.UUID == "" {
			return err
		}
	}
	return nil
}

func (s *Store) writeIdentity(v *volume, identity Identity) error {
	if identity.Seen.Block = 0; identity == v.identity {
		return nil
	}
	data, err := json.Marshal(identityFile{layoutVersion, identity.Cluster, identity.UUID, identity.Seen.Epoch, identity.Seen.Index})
	if err == nil {
		err = vfs.WriteFile(s.Disk, filepath.Join(v.dir, identityName), append(data, '\n'))
	}
	if err == nil {
		v.identity = identity
	}
	return err
}

// Identity returns whose blocks the store holds, and how much history it has witnessed.
func (s *Store) Identity() Identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identity
}

// Remember durably records the store's cluster, and how far its namenode has come. It fails
// only if the cluster is new and could not be recorded, as the rest is tried again with each call.
func (s *Store) Remember(cluster string, seen hdfswire.Mark) error {
	s.remembering.Lock()
	defer s.remembering.Unlock()
	identity := s.Identity()
	identity.Cluster, identity.Seen = cluster, seen
	for _, v := range s.volumes {
		if err := s.writeIdentity(v, identity); err != nil && v.identity.Cluster == "" {
			return err
		} else if err != nil && !v.failed.Load() {
			s.Log.Warn("cannot record the namenode's progress", "error", err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.identity.Cluster, s.identity.Seen.Epoch, s.identity.Seen.Index = cluster, seen.Epoch, seen.Index
	return nil
}

// CheckDisks takes a disk that has failed or vanished out of use until the next start, and
// gives up its replicas so that they are replaced. It returns an error once no disk is left.
func (s *Store) CheckDisks() error {
	working := 0
	for _, v := range s.volumes {
		if v.failed.Load() {
			continue
		}
		_, err := s.Disk.Size(filepath.Join(v.dir, identityName))
		if !isDiskFault(err) {
			working++
			continue
		}
		s.Log.Error("a disk has failed; its blocks will be replaced", "dir", v.dir, "error", err)
		v.failed.Store(true)
		for _, id := range s.idsOn(v) {
			r := s.lock(id)
			if r.volume == v {
				r.stopWriter()
				r.Replica = hdfswire.Replica{ID: id}
			}
			s.unlock(r)
		}
	}
	if working == 0 {
		return errors.New("every data directory has failed")
	}
	return nil
}

// isDiskFault tells lost data from passing trouble, such as a lack of file descriptors.
func isDiskFault(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO) || errors.Is(err, io.EOF) || errors.Is(err, hdfswire.ErrChecksum)
}

func (s *Store) idsOn(v *volume) (ids []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, r := range s.replicas {
		if r.charged == v {
			ids = append(ids, id)
		}
	}
	return ids
}
