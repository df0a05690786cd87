package shuffle

import (
	"encoding/binary"
	"sync"
)

const (
	// longMark starts a record whose lengths take four bytes each, instead of one.
	longMark = 0xFF
	// recordOverhead is the most that a record's lengths take.
	recordOverhead = 9
)

// frameRoom leaves space for the next header, so that reading a frame back allocates whole pages.
const frameRoom = frameSize - headerSize

func appendRecord[K string | []byte](frame []byte, key K, value []byte) []byte {
	if len(key) < longMark && len(value) <= 0xFF {
		frame = append(frame, byte(len(key)), byte(len(value)))
	} else {
		frame = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(append(frame, longMark), uint32(len(key))), uint32(len(value)))
	}
	return append(append(frame, key...), value...)
}

// bounds returns where the key of the first record in data starts and ends, and where its value ends.
func bounds[B ~[]byte](data B) (keyStart, keyEnd, end int) {
	k, v := int(data[0]), int(data[1])
	if keyStart = 2; k == longMark {
		keyStart, k, v = recordOverhead, int(binary.LittleEndian.Uint32(data[1:])), int(binary.LittleEndian.Uint32(data[5:]))
	}
	return keyStart, keyStart + k, keyStart + k + v
}

// FromValue returns a frame from the value of its first record on. Like bounds it is generic so that
// it is inlined in operators, which are compiled in the user's package.
func FromValue[B ~[]byte](frame B) B {
	_, keyEnd, _ := bounds(frame)
	return frame[keyEnd:]
}

// A bucket collects one partition's records in frames.
type bucket struct {
	tail    []byte
	full    [][]byte
	records int
}

// grow makes room for n more bytes, and returns how much more memory the bucket holds.
// The first frame doubles up to full size, so that thousands of small buckets stay small.
func (b *bucket) grow(n int) int {
	if need := len(b.tail) + n; len(b.full) == 0 && need <= frameRoom {
		before := cap(b.tail)
		b.tail = append(newFrame(max(2*need, 256)), b.tail...)
		return cap(b.tail) - before
	}
	b.seal()
	if b.tail = newFrame(frameRoom); n > frameRoom {
		b.tail = make([]byte, 0, n)
	}
	return cap(b.tail)
}

func (b *bucket) seal() [][]byte {
	if len(b.tail) > 0 {
		b.full = append(b.full, b.tail)
	}
	b.tail = nil
	return b.full
}

// recycle empties a bucket whose frames no Reader has seen.
func (b *bucket) recycle() {
	for _, frame := range b.seal() {
		if cap(frame) == frameRoom {
			framePool.Put((*[frameRoom]byte)(frame[:frameRoom]))
		}
	}
	*b = bucket{}
}

var framePool = sync.Pool{New: func() any { return new([frameRoom]byte) }}

func newFrame(size int) []byte {
	if size < frameRoom {
		return make([]byte, 0, size)
	}
	return framePool.Get().(*[frameRoom]byte)[:0]
}
