package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/vfs"
)

func (s *Store) load(v *volume) error {
	if err := errors.Join(vfs.MkdirAll(s.Disk, v.blocksDir()), vfs.MkdirAll(s.Disk, v.incomingDir())); err != nil {
		return err
	}
	unfinished, err := s.Disk.List(v.incomingDir())
	if err != nil {
		return err
	}
	for _, name := range unfinished {
		_ = s.Disk.Remove(filepath.Join(v.incomingDir(), name))
	}
	dirs, err := s.Disk.List(v.blocksDir())
	if err != nil {
		return err
	}
	for _, name := range dirs {
		if _, err := strconv.ParseUint(name, 16, 8); err != nil {
			continue
		}
		if err := s.loadDir(v, filepath.Join(v.blocksDir(), name)); err != nil {
			return err
		}
	}
	return nil
}

// parseName reads the name of a replica's file. The state is Gone for that of its bytes.
func parseName(name string) (r hdfswire.Replica, ours bool) {
	name, ours = strings.CutPrefix(name, "blk_")
	id, label, labelled := strings.Cut(name, "_")
	var err error
	if r.ID, err = strconv.ParseUint(id, 10, 64); err != nil || !labelled {
		return r, ours && err == nil
	}
	suffix := filepath.Ext(label)
	r.State = map[string]hdfswire.ReplicaState{finalizedSuffix: hdfswire.Finalized, openSuffix: hdfswire.Restarted}[suffix]
	r.Stamp, err = strconv.ParseUint(strings.TrimSuffix(label, suffix), 10, 64)
	return r, ours && err == nil && r.State != hdfswire.Gone
}

func (s *Store) loadDir(v *volume, dir string) error {
	// The last process may have died between a rename and its sync.
	if err := s.Disk.SyncDir(dir); err != nil {
		return err
	}
	names, err := s.Disk.List(dir)
	if err != nil {
		return err
	}
	found, hasData := map[uint64]hdfswire.Replica{}, map[uint64]bool{}
	for _, name := range names {
		r, ours := parseName(name)
		switch {
		case !ours || v.dirOf(r.ID) != dir:
		case r.State == hdfswire.Gone:
			hasData[r.ID] = true
		case r.Stamp >= found[r.ID].Stamp:
			found[r.ID] = r
		}
	}
	for id, described := range found {
		if !hasData[id] { // A deletion was cut short.
			_ = s.Disk.Remove((&replica{Replica: described, volume: v}).sumsPath())
		}
	}
	for id := range hasData {
		described, summed := found[id]
		if !summed {
			described = hdfswire.Replica{ID: id, State: hdfswire.Restarted}
		}
		if err := s.loadReplica(v, described, summed); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) loadReplica(v *volume, described hdfswire.Replica, summed bool) (err error) {
	r := s.lock(described.ID)
	defer s.unlock(r)
	if r.State != hdfswire.Gone && r.Stamp >= described.Stamp {
		return nil // Another disk has it too. This one turns up again once that is deleted.
	}
	r.Replica, r.volume, r.corrupt = described, v, false
	if r.Length, err = s.Disk.Size(r.dataPath()); err == nil && r.State == hdfswire.Restarted && r.Length > 0 {
		if !summed {
			r.corrupt = true // Its bytes may be the last there are, so they stay until the namenode decides.
			return nil
		}
		err = s.salvage(r)
	}
	if isDiskFault(err) {
		s.suspect(r, err)
		return nil
	}
	return err
}

// salvage finds how much of an unfinished replica came through the stop of its datanode.
func (s *Store) salvage(r *replica) error {
	size := r.Length
	r.Length = 0
	p, err := s.openPair(r, os.O_RDWR)
	if errors.Is(err, io.EOF) {
		return nil // Even its header was never synced.
	} else if err != nil {
		return err
	}
	defer p.close()
	synced := header{p.checksum, p.length, p.tail}
	if p.length, p.tail, err = p.validPrefix(size, synced); err != nil {
		return err
	}
	r.Length, r.visible, r.tail = p.length, p.length, p.tail
	if p.length < synced.synced {
		return fmt.Errorf("%w at offset %d, which was synced", hdfswire.ErrChecksum, p.length)
	}
	return nil
}

// validPrefix returns the length of the longest start of the data that its CRCs vouch for.
func (p *filePair) validPrefix(size int64, synced header) (length int64, tail uint32, err error) {
	c := p.checksum
	data := make([]byte, max(c.Align(1<<20), int64(c.ChunkSize)))
	for length < size {
		data = data[:min(int64(len(data)), size-length)]
		sums := make([]byte, c.Chunks(int64(len(data)))*hdfswire.SumSize)
		if _, err := p.data.ReadAt(data, length); err != nil {
			return 0, 0, err
		}
		n, err := p.sums.ReadAt(sums, p.sumOffset(length))
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, 0, err
		}
		// Only whole chunks are passed here, so that a partial one gets its tail below.
		good := c.Align(int64(c.Matching(sums[:n], data)))
		if length += good; good == int64(len(data)) {
			continue
		}
		stored := sums[:n][min(n, int(c.Chunks(good))*hdfswire.SumSize):]
		chunk, start, crc := data[good:min(len(data), int(good)+c.ChunkSize)], length, uint32(0)
		for i := range chunk {
			crc = crc32.Update(crc, c.Table(), chunk[i:i+1])
			end := start + int64(i) + 1
			if len(stored) >= hdfswire.SumSize && crc == binary.BigEndian.Uint32(stored) || end == synced.synced && crc == synced.tail {
				length, tail = end, crc
			}
		}
		break
	}
	return length, tail, nil
}
