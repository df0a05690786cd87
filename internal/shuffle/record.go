package shuffle

import (
	"encoding/binary"
	"sync"
)

// recordOverhead is the most that a record's two lengths take.
const recordOverhead = 2 * binary.MaxVarintLen32

// frameRoom leaves space for the next header, so that reading a frame back allocates whole pages.
const frameRoom = frameSize - headerSize

func appendRecord[K string | []byte](frame []byte, key K, value []byte) []byte {
	if len(key)|len(value) < 0x80 {
		frame = append(frame, byte(len(key)), byte(len(value)))
	} else {
		frame = binary.AppendUvarint(binary.AppendUvarint(frame, uint64(len(key))), uint64(len(value)))
	}
	return append(append(frame, key...), value...)
}

// bounds returns where the key of the first record in data starts and ends, and where its value ends.
func bounds(data []byte) (keyStart, keyEnd, end int) {
	if k, v := int(data[0]), int(data[1]); k|v < 0x80 {
		return 2, 2 + k, 2 + k + v
	}
	return longBounds(data)
}

func longBounds(data []byte) (keyStart, keyEnd, end int) {
	k, n := binary.Uvarint(data)
	v, m := binary.Uvarint(data[n:])
	return n + m, n + m + int(k), n + m + int(k+v)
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
