package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/vfs"
)

// A checksum file is a header, and then one CRC for each chunk. Numbers are big-endian:
//
//	"MRBS" | version: 2 | checksum type: 2 | chunk size: 4 | synced length: 8 | tail CRC: 4 | CRC32C of all before: 4
//
// The CRC of a partial chunk is overwritten as the chunk grows, and a crash can keep the new
// CRC but lose the new bytes. So the header, which is written only once the bytes are
// durable, has its own copy for the length that was last synced.
const (
	sumsMagic   = "MRBS"
	sumsVersion = 1
	headerSize  = 28

	finalizedSuffix = ".meta"
	openSuffix      = ".open"
)

var errNewerFormat = errors.New("written in a later format: run a newer Millrace")

type header struct {
	checksum hdfswire.Checksum
	synced   int64
	tail     uint32
}

func headerChecksum(encoded []byte) uint32 {
	return crc32.Checksum(encoded[:headerSize-4], hdfswire.DefaultChecksum.Table())
}

func (h header) encode() []byte {
	out := binary.BigEndian.AppendUint16(append(make([]byte, 0, headerSize), sumsMagic...), sumsVersion)
	out = binary.BigEndian.AppendUint16(out, uint16(h.checksum.Type))
	out = binary.BigEndian.AppendUint32(out, uint32(h.checksum.ChunkSize))
	out = binary.BigEndian.AppendUint64(out, uint64(h.synced))
	out = binary.BigEndian.AppendUint32(out, h.tail)
	return binary.BigEndian.AppendUint32(out, headerChecksum(out))
}

func decodeHeader(in []byte) (h header, err error) {
	if [headerSize]byte(in) == [headerSize]byte{} {
		return h, io.EOF // It never reached the disk.
	} else if string(in[:4]) != sumsMagic || binary.BigEndian.Uint32(in[headerSize-4:]) != headerChecksum(in) {
		return h, fmt.Errorf("%w in the header", hdfswire.ErrChecksum)
	} else if binary.BigEndian.Uint16(in[4:]) > sumsVersion {
		return h, errNewerFormat
	}
	h.checksum, err = hdfswire.NewChecksum(uint32(binary.BigEndian.Uint16(in[6:])), binary.BigEndian.Uint32(in[8:]))
	h.synced, h.tail = int64(binary.BigEndian.Uint64(in[12:])), binary.BigEndian.Uint32(in[20:])
	if err != nil {
		return h, fmt.Errorf("%w in the header: %w", hdfswire.ErrChecksum, err)
	}
	return h, nil
}

func dataName(id uint64) string { return fmt.Sprintf("blk_%d", id) }

func (r *replica) dataPath() string { return filepath.Join(r.volume.dirOf(r.ID), dataName(r.ID)) }

func (r *replica) sumsPath() string { return r.sumsPathFor(r.Stamp, r.State) }

func (r *replica) sumsPathFor(stamp uint64, state hdfswire.ReplicaState) string {
	suffix := openSuffix
	if state == hdfswire.Finalized {
		suffix = finalizedSuffix
	}
	return fmt.Sprintf("%s_%d%s", r.dataPath(), stamp, suffix)
}

// relabel durably gives a replica another stamp and state.
func (s *Store) relabel(r *replica, stamp uint64, state hdfswire.ReplicaState) error {
	if from, to := r.sumsPath(), r.sumsPathFor(stamp, state); from != to {
		if err := s.Disk.Rename(from, to); err != nil {
			return err
		}
	}
	r.Stamp, r.State = stamp, state
	err := s.Disk.SyncDir(r.volume.dirOf(r.ID))
	r.corrupt = r.corrupt || err != nil // It must not count as safe.
	return err
}

// A filePair is a replica's open files, and how far they go.
type filePair struct {
	data, sums vfs.File
	checksum   hdfswire.Checksum
	length     int64
	tail       uint32 // The CRC of the last chunk, if that is partial.
	scratch    []byte
}

func openFiles(disk vfs.FS, dataPath, sumsPath string, flag int) (*filePair, error) {
	// In this order, a crash never leaves new bytes without their checksum file.
	sums, err := disk.OpenFile(sumsPath, flag)
	if err != nil {
		return nil, err
	}
	data, err := disk.OpenFile(dataPath, flag)
	if err != nil {
		sums.Close()
		return nil, err
	}
	return &filePair{data: data, sums: sums}, nil
}

func createPair(disk vfs.FS, dataPath, sumsPath string, checksum hdfswire.Checksum) (*filePair, error) {
	p, err := openFiles(disk, dataPath, sumsPath, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	if err == nil {
		p.checksum = checksum
		if err = p.writeHeader(); err != nil {
			p.close()
		}
	}
	if err != nil {
		_, _ = disk.Remove(dataPath), disk.Remove(sumsPath)
		return nil, err
	}
	return p, nil
}

// openPair opens a replica's files, as of their last sync.
func (s *Store) openPair(r *replica, flag int) (*filePair, error) {
	p, err := openFiles(s.Disk, r.dataPath(), r.sumsPath(), flag)
	if err != nil {
		return nil, err
	}
	var h header
	encoded := make([]byte, headerSize)
	if _, err = p.sums.ReadAt(encoded, 0); err == nil {
		h, err = decodeHeader(encoded)
	}
	if err != nil {
		p.close()
		return nil, fmt.Errorf("%s: %w", r.sumsPath(), err)
	}
	p.checksum, p.length, p.tail = h.checksum, h.synced, h.tail
	return p, nil
}

// open opens a replica's files as they are now, and marks it corrupt if they are lost or damaged.
func (s *Store) open(r *replica, flag int) (*filePair, error) {
	p, err := s.openPair(r, flag)
	if err == nil && r.State != hdfswire.Finalized {
		p.length, p.tail = r.Length, r.tail
	} else if err == nil && p.length != r.Length {
		p.close()
		err = fmt.Errorf("%w: %s has %d bytes, and should have %d", hdfswire.ErrChecksum, r.dataPath(), r.Length, p.length)
	}
	if err != nil {
		if r.Length > 0 || r.State == hdfswire.Finalized { // Otherwise a crash may have taken its header, and nothing is lost.
			s.suspect(r, err)
		}
		return nil, err
	}
	return p, nil
}

func (s *Store) suspect(r *replica, err error) {
	if isDiskFault(err) && !r.corrupt {
		r.corrupt = true
		s.Log.Error("a replica is corrupt", "path", r.dataPath(), "error", err)
	}
}

func (p *filePair) close() {
	p.data.Close()
	p.sums.Close()
}

func (p *filePair) writeHeader() error {
	_, err := p.sums.WriteAt(header{p.checksum, p.length, p.tail}.encode(), 0)
	return err
}

// sumOffset returns where the CRC of the chunk that holds offset is.
func (p *filePair) sumOffset(offset int64) int64 {
	return headerSize + offset/int64(p.checksum.ChunkSize)*hdfswire.SumSize
}

// write adds what is new of data, which starts at offset and has been verified against sums.
func (p *filePair) write(offset int64, data, sums []byte, sentWith hdfswire.Checksum) error {
	if offset > p.length {
		return fmt.Errorf("a packet starts at byte %d of a replica that has %d", offset, p.length)
	}
	resent := min(p.length-offset, int64(len(data)))
	if data = data[resent:]; len(data) == 0 {
		return nil
	}
	if partial := int(p.length - p.checksum.Align(p.length)); partial > 0 || resent > 0 || sentWith != p.checksum {
		// The old CRC is extended, and not recomputed from the disk, so that it cannot bless a flipped bit.
		sums = p.scratch[:0]
		fill := 0
		if partial > 0 {
			fill = min(len(data), p.checksum.ChunkSize-partial)
			sums = binary.BigEndian.AppendUint32(sums, crc32.Update(p.tail, p.checksum.Table(), data[:fill]))
		}
		sums = p.checksum.Append(sums, data[fill:])
		p.scratch = sums
	}
	if _, err := p.data.WriteAt(data, p.length); err != nil {
		return err
	}
	if _, err := p.sums.WriteAt(sums, p.sumOffset(p.length)); err != nil {
		return err
	}
	const step = 4 << 20
	before := p.length
	p.length, p.tail = before+int64(len(data)), binary.BigEndian.Uint32(sums[len(sums)-hdfswire.SumSize:])
	if from, to := before/step*step, p.length/step*step; from < to {
		p.data.WriteBack(from, to-from)
	}
	return nil
}

// sync writes the header last, so that anything wrong within its length is damage, and no crash's doing.
func (p *filePair) sync() error {
	if err := errors.Join(p.data.Sync(), p.sums.Sync()); err != nil {
		return err
	}
	if err := p.writeHeader(); err != nil {
		return err
	}
	return p.sums.Sync()
}

// read fills data from offset, which starts a chunk, and returns their CRCs, unverified.
func (p *filePair) read(offset int64, data []byte) (sums []byte, err error) {
	size := int(p.checksum.Chunks(int64(len(data)))) * hdfswire.SumSize
	if cap(p.scratch) < size {
		p.scratch = make([]byte, size)
	}
	sums, stored := p.scratch[:size], size
	if end := offset + int64(len(data)); end == p.length && p.checksum.Align(end) != end {
		// A writer may have overwritten this one since the files were opened.
		stored -= hdfswire.SumSize
		binary.BigEndian.PutUint32(sums[stored:], p.tail)
	}
	if _, err := p.data.ReadAt(data, offset); err != nil {
		return nil, err
	}
	_, err = p.sums.ReadAt(sums[:stored], p.sumOffset(offset))
	return sums, err
}

// cut durably makes the replica end at length, and drops whatever a failed write left beyond.
func (p *filePair) cut(length int64) error {
	start := p.checksum.Align(length)
	if length < p.length && start < length {
		chunk := make([]byte, min(int64(p.checksum.ChunkSize), p.length-start))
		sums, err := p.read(start, chunk)
		if err == nil {
			err = p.checksum.Verify(sums, chunk, start)
		}
		if err != nil {
			return err
		}
		p.tail = crc32.Checksum(chunk[:length-start], p.checksum.Table())
	}
	// The header goes first, so that at every step a restart finds at least this much.
	p.length = length
	if err := p.sync(); err != nil {
		return err
	}
	if start < length {
		if _, err := p.sums.WriteAt(binary.BigEndian.AppendUint32(nil, p.tail), p.sumOffset(length)); err != nil {
			return err
		}
	}
	if err := errors.Join(p.data.Truncate(length), p.sums.Truncate(headerSize+p.checksum.Chunks(length)*hdfswire.SumSize)); err != nil {
		return err
	}
	return p.sync()
}
