package shuffle

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"runtime"
	"slices"
)

// An entry stands for a record while it is sorted, so that most comparisons stay in cache.
type entry struct {
	// prefix is eight bytes of the key, from the depth being sorted on.
	prefix uint64
	frame  uint32
	// place is the record's offset in its frame, above four bits that count the key's bytes
	// from that depth, up to longer.
	place uint32
}

const (
	entrySize = 16
	longer    = 9
)

func (e entry) rest() uint32 { return e.place & 15 }
func (e entry) offset() int  { return int(e.place >> 4) }

// KeyPrefix returns the first eight bytes of key as a number, padded with zeros.
func KeyPrefix(key []byte) uint64 {
	if cap(key) >= 8 {
		// Shifting the excess away costs less than branching on the length.
		return binary.BigEndian.Uint64(key[:8]) &^ (^uint64(0) >> (8 * uint(min(len(key), 8))))
	}
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:])
}

// A sorter orders one bucket at a time by key, stably, with a most-significant-digit radix sort.
type sorter struct {
	frames         [][]byte
	entries, spare []entry
}

// sort returns the bucket's records in order. The result is valid until the next call.
// Unless fresh is set, each of its frames overwrites the one before.
func (s *sorter) sort(b *bucket, fresh bool) Frames {
	s.frames = b.seal()
	entries := slices.Grow(s.entries[:0], b.records)
	size := 0
	for f, frame := range s.frames {
		size += len(frame)
		for offset := 0; offset < len(frame); {
			keyStart, keyEnd, end := bounds(frame[offset:])
			key := frame[offset+keyStart : offset+keyEnd]
			entries = append(entries, entry{KeyPrefix(key), uint32(f), uint32(offset<<4 | min(len(key), longer))})
			offset += end
		}
	}
	s.entries, s.spare = entries, slices.Grow(s.spare[:0], len(entries))[:len(entries)]
	s.byPrefix(entries, 0)
	return s.gather(entries, size, fresh)
}

func (s *sorter) byPrefix(entries []entry, depth int) {
	if len(entries) <= 24 {
		s.few(entries, depth)
		return
	}
	var differing uint64
	for _, e := range entries {
		differing |= e.prefix ^ entries[0].prefix
	}
	if differing == 0 {
		s.ties(entries, depth)
		return
	}
	top := bits.Len64(differing)
	if len(entries) < 1024 {
		var counts [1 << 8]uint32
		s.distribute(entries, depth, top, counts[:1<<min(8, bits.Len(uint(len(entries))))])
	} else {
		s.distributeWide(entries, depth, top)
	}
}

//go:noinline
func (s *sorter) distributeWide(entries []entry, depth, top int) {
	var counts [1 << 11]uint32 // In its own frame, so that small sorts do not clear it.
	s.distribute(entries, depth, top, counts[:])
}

// distribute sorts on the digit that ends at bit top, and then within each digit.
func (s *sorter) distribute(entries []entry, depth, top int, counts []uint32) {
	mask := uint64(len(counts) - 1)
	shift := uint(max(top-bits.Len64(mask), 0)) & 63
	for _, e := range entries {
		counts[e.prefix>>shift&mask]++
	}
	sum := uint32(0)
	for digit, n := range counts {
		counts[digit], sum = sum, sum+n
	}
	spare := s.spare[:len(entries)]
	for _, e := range entries {
		next := &counts[e.prefix>>shift&mask]
		spare[*next] = e
		*next++
	}
	copy(entries, spare)
	start := uint32(0)
	for _, end := range counts {
		if end-start > 1 {
			s.byPrefix(entries[start:end], depth)
		}
		start = end
	}
}

func (s *sorter) few(entries []entry, depth int) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && entries[j-1].prefix > e.prefix; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
	for start, end := 0, 1; end <= len(entries); end++ {
		if end == len(entries) || entries[end].prefix != entries[start].prefix {
			if end-start > 1 {
				s.ties(entries[start:end], depth)
			}
			start = end
		}
	}
}

// ties orders entries whose prefixes are equal. It loops rather than recurses while they
// stay equal, because keys can be megabytes long.
func (s *sorter) ties(entries []entry, depth int) {
	for again := false; ; again = true {
		rest := entries[0].rest()
		if slices.ContainsFunc(entries, func(e entry) bool { return e.rest() != rest }) {
			// Zero bytes look like padding, so the shorter key goes first.
			for i := range entries {
				entries[i].prefix = uint64(entries[i].rest())
			}
			break
		}
		if rest < longer {
			return
		}
		if depth += 8; again { // One pass finds the end of a long common prefix.
			depth += s.commonLength(entries, depth)
		}
		var differing uint64
		for i := range entries {
			e := &entries[i]
			key := s.key(*e)[depth:]
			e.prefix, e.place = KeyPrefix(key), e.place&^15|uint32(min(len(key), longer))
			differing |= e.prefix ^ entries[0].prefix
		}
		if differing != 0 {
			break
		}
	}
	s.byPrefix(entries, depth)
}

func (s *sorter) key(e entry) []byte {
	record := s.frames[e.frame][e.offset():]
	keyStart, keyEnd, _ := bounds(record)
	return record[keyStart:keyEnd]
}

// commonLength returns how many bytes from depth on all the keys share.
func (s *sorter) commonLength(entries []entry, depth int) int {
	common := s.key(entries[0])[depth:]
	for _, e := range entries {
		if key := s.key(e)[depth:]; !bytes.HasPrefix(key, common) {
			n := 0
			for n < len(key) && key[n] == common[n] {
				n++
			}
			if common = common[:n]; n == 0 {
				break
			}
		}
	}
	return len(common)
}

// gather copies the records, size bytes in all, into frames in the order of their entries.
func (s *sorter) gather(entries []entry, size int, fresh bool) Frames {
	const batch = 32
	var frame []byte
	frames, done := s.frames, 0
	return func() []byte {
		if done == len(entries) {
			return nil
		}
		if fresh || frame == nil {
			frame = newFrame(size)
		}
		out, i := frame, done
		for ; i < len(entries); i++ {
			if i%batch == 0 {
				touch(frames, entries[i:min(i+batch, len(entries))])
			}
			record := frames[entries[i].frame][entries[i].offset():]
			_, _, end := bounds(record)
			if len(out)+end > cap(out) && len(out) > 0 {
				break
			}
			out = append(out, record[:end]...)
		}
		done, size = i, size-len(out)
		return out
	}
}

// touch loads the records' first cache lines in a loop with no dependent branch, so that
// the misses overlap.
func touch(frames [][]byte, entries []entry) {
	var sum byte
	for _, e := range entries {
		frame := frames[e.frame]
		sum += frame[e.offset()] + frame[min(e.offset()+64, len(frame)-1)]
	}
	runtime.KeepAlive(sum)
}
