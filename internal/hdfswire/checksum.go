package hdfswire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// The types of checksum, as the protocol numbers them.
const (
	CRC32  = 1
	CRC32C = 2
)

// SumSize is the size of one chunk's checksum.
const SumSize = 4

const maxChunkSize = 1 << 20

// ErrChecksum marks data that does not match its checksum.
var ErrChecksum = errors.New("checksum mismatch")

// A Checksum says how a block is summed: one big-endian CRC for each chunk.
type Checksum struct {
	Type      uint32
	ChunkSize int
}

// DefaultChecksum is what Hadoop's clients use unless told otherwise.
var DefaultChecksum = Checksum{CRC32C, 512}

// NewChecksum checks a client's or a file's description of a checksum.
func NewChecksum(kind, chunkSize uint32) (Checksum, error) {
	if kind != CRC32 && kind != CRC32C {
		return Checksum{}, fmt.Errorf("checksum type %d is not supported; set dfs.checksum.type to CRC32C", kind)
	}
	if chunkSize == 0 || chunkSize > maxChunkSize {
		return Checksum{}, fmt.Errorf("dfs.bytes-per-checksum is %d; want 1 to %d", chunkSize, maxChunkSize)
	}
	return Checksum{kind, int(chunkSize)}, nil
}

// Proto returns c as a message.
func (c Checksum) Proto() *pb.Checksum {
	return &pb.Checksum{Type: &c.Type, ChunkSize: new(uint32(c.ChunkSize))}
}

// Table returns the table of c's polynomial.
func (c Checksum) Table() *crc32.Table {
	if c.Type == CRC32 {
		return crc32.IEEETable
	}
	return crc32.MakeTable(crc32.Castagnoli)
}

// Chunks returns the number of chunks that cover length bytes.
func (c Checksum) Chunks(length int64) int64 {
	return (length + int64(c.ChunkSize) - 1) / int64(c.ChunkSize)
}

// Align returns the start of the chunk that holds offset.
func (c Checksum) Align(offset int64) int64 { return offset - offset%int64(c.ChunkSize) }

// Append appends the checksums of data, which starts a chunk.
func (c Checksum) Append(sums, data []byte) []byte {
	table := c.Table()
	for ; len(data) > 0; data = data[min(c.ChunkSize, len(data)):] {
		sums = binary.BigEndian.AppendUint32(sums, crc32.Checksum(data[:min(c.ChunkSize, len(data))], table))
	}
	return sums
}

// Matching returns the length of the longest run of chunks at the start of data that match sums.
func (c Checksum) Matching(sums, data []byte) int {
	table, done := c.Table(), 0
	for ; done < len(data) && len(sums) >= SumSize; sums = sums[SumSize:] {
		chunk := data[done:min(done+c.ChunkSize, len(data))]
		if crc32.Checksum(chunk, table) != binary.BigEndian.Uint32(sums) {
			break
		}
		done += len(chunk)
	}
	return done
}

// Verify checks that sums are exactly those of data, which is at offset in its block.
func (c Checksum) Verify(sums, data []byte, offset int64) error {
	if good := c.Matching(sums, data); good < len(data) || int64(len(sums)) != SumSize*c.Chunks(int64(len(data))) {
		return fmt.Errorf("%w at offset %d", ErrChecksum, offset+int64(good))
	}
	return nil
}

// Compose returns the CRC of length bytes, given those of their chunks. It depends on neither
// chunk nor block size, which is what Hadoop's COMPOSITE_CRC is for.
func (c Checksum) Compose(sums []byte, length int64) (crc uint32) {
	polynomial := c.Table()[128]
	whole := shiftBy(int64(c.ChunkSize), polynomial)
	for ; length > 0; length, sums = length-int64(c.ChunkSize), sums[SumSize:] {
		shift := whole
		if length < int64(c.ChunkSize) {
			shift = shiftBy(length, polynomial)
		}
		crc = multiply(crc, shift, polynomial) ^ binary.BigEndian.Uint32(sums)
	}
	return crc
}

// shiftBy returns x to the power of 8*bytes, by which a CRC is multiplied when that many bytes follow.
func shiftBy(bytes int64, polynomial uint32) uint32 {
	result, power := uint32(1<<31), uint32(1<<23)
	for ; bytes > 0; bytes >>= 1 {
		if bytes&1 == 1 {
			result = multiply(result, power, polynomial)
		}
		power = multiply(power, power, polynomial)
	}
	return result
}

// multiply multiplies modulo the polynomial. As in a CRC, the top bit is the lowest power.
func multiply(a, b, polynomial uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b & -(a >> 31)
		b = b>>1 ^ polynomial&-(b&1)
	}
	return product
}
