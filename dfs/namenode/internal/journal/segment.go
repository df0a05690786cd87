package journal

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/encoding/protowire"
)

// A segment of the log is a preamble, then frames, then zeros. A frame is one batch of entries:
//
//	frameMagic | size of the entries: 4 | index of the first: 8 | entries | CRC32C of all before: 4
//
// and an entry is its term and type as varints, and then its data with a varint length.
//
// Each frame is synced before the next is written, so a crash can tear only the last. A frame
// that fails its checksum with a whole one after it was therefore damaged later.
const (
	frameMagic      = "\xfeEDT"
	frameHeaderSize = 16
)

func appendFrame(dst []byte, entries []*raft.Log) []byte {
	dst = binary.BigEndian.AppendUint64(append(dst[:0], frameMagic+"size"...), entries[0].Index)
	for _, entry := range entries {
		dst = protowire.AppendVarint(dst, entry.Term)
		dst = protowire.AppendVarint(dst, uint64(entry.Type))
		dst = protowire.AppendBytes(dst, entry.Data)
	}
	binary.BigEndian.PutUint32(dst[len(frameMagic):], uint32(min(len(dst)-frameHeaderSize, math.MaxUint32)))
	return appendChecksum(dst)
}

// cutFrame reads the frame at the start of data, if a whole one is there.
func cutFrame(data []byte) (first uint64, entries, rest []byte, whole bool) {
	if len(data) < frameHeaderSize || string(data[:len(frameMagic)]) != frameMagic {
		return 0, nil, nil, false
	}
	end := frameHeaderSize + int(binary.BigEndian.Uint32(data[len(frameMagic):])) + 4
	if end > len(data) {
		return 0, nil, nil, false
	}
	frame, err := cutChecksum(data[:end])
	if err != nil {
		return 0, nil, nil, false
	}
	return binary.BigEndian.Uint64(frame[8:]), frame[frameHeaderSize:], data[end:], true
}

// parseSegment appends the entries of the segment that starts at index first. They point into data.
func parseSegment(parsed []raft.Log, data []byte, first uint64) ([]raft.Log, error) {
	if err := checkPreamble(data, logMagic); err != nil {
		return nil, err
	}
	next, unread := first, data[preambleSize:]
	for {
		index, entries, rest, whole := cutFrame(unread)
		if !whole {
			break
		} else if index != next {
			return nil, fmt.Errorf("%w: it has entry %d where %d belongs", errDamaged, index, next)
		}
		for unread = rest; len(entries) > 0; next++ {
			term, a := protowire.ConsumeVarint(entries)
			kind, b := protowire.ConsumeVarint(entries[max(a, 0):])
			body, c := protowire.ConsumeBytes(entries[max(a, 0)+max(b, 0):])
			if min(a, b, c) < 0 {
				return nil, fmt.Errorf("%w: entry %d is malformed", errDamaged, next)
			}
			parsed = append(parsed, raft.Log{Index: next, Term: term, Type: raft.LogType(kind), Data: body})
			entries = entries[a+b+c:]
		}
	}
	for torn := len(data) - len(unread); ; unread = unread[1:] {
		at := bytes.Index(unread, []byte(frameMagic))
		if at < 0 {
			return parsed, nil
		}
		unread = unread[at:]
		if index, _, _, whole := cutFrame(unread); whole && index > next {
			return nil, fmt.Errorf("%w at byte %d, where entry %d should be", errDamaged, torn, next)
		}
	}
}
