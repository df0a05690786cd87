package shuffle

import (
	"fmt"

	"github.com/millrace-project/millrace/internal/plan"
)

// A Buffer takes records for a number of partitions, and gives each partition back in key
// order or in arrival order. What exceeds the limit waits on disk.
type Buffer struct {
	env     *Env
	sorted  bool
	buckets []bucket
	// room is how many more bytes of limit may be held before overflow is called.
	limit, room int64
	perRecord   int64
	overflow    func()

	sorter sorter
	file   *spillFile
	merged *spillFile // of the partition being read
	runs   [][]extent // by spill, then by partition

	// Records and Bytes count what has been added.
	Records, Bytes int64
}

// NewBuffer returns an empty Buffer.
func NewBuffer(env *Env, partitions int, sorted bool) *Buffer {
	b := &Buffer{env: env, sorted: sorted, buckets: make([]bucket, partitions), limit: env.Limit, room: env.Limit}
	b.overflow = b.spill
	if sorted {
		b.perRecord = 2 * entrySize
	}
	return b
}

// Add copies a record into a partition.
func (b *Buffer) Add(partition int, key string, value []byte) {
	bucket := &b.buckets[partition]
	n := len(key) + len(value)
	if n+recordOverhead > cap(bucket.tail)-len(bucket.tail) {
		b.grow(bucket, n)
	}
	bucket.tail = appendRecord(bucket.tail, key, value)
	bucket.records++
	b.room -= b.perRecord
	b.Records++
	b.Bytes += int64(n)
}

func (b *Buffer) grow(bucket *bucket, n int) {
	if n > MaxRecord {
		b.env.Fail(fmt.Errorf("a record takes %d bytes, and the limit is 2 GiB", n))
	}
	b.env.Tick()
	if b.room < 0 {
		b.overflow()
	}
	b.room -= int64(bucket.grow(n + recordOverhead))
}

// Park frees the memory of a Buffer that is complete, but will not be read for a while.
func (b *Buffer) Park() {
	b.spill()
	b.sorter = sorter{}
}

// spill moves what is held to disk.
func (b *Buffer) spill() {
	if b.file == nil {
		b.file = b.env.newSpillFile()
	}
	run := make([]extent, len(b.buckets))
	for p := range b.buckets {
		b.env.Counters[plan.SpilledRecords] += int64(b.buckets[p].records)
		run[p] = b.file.add(b.held(p, false))
		b.buckets[p].recycle()
	}
	b.runs = append(b.runs, run)
	b.room = b.limit
}

// held returns the part of a partition that is in memory.
func (b *Buffer) held(p int, fresh bool) Frames {
	if b.sorted {
		return b.sorter.sort(&b.buckets[p], fresh)
	}
	return framesOf(b.buckets[p].seal())
}

// partition returns all of a partition. It is valid until the next call.
func (b *Buffer) partition(p int, fresh bool) *Reader {
	var segments []segment
	for _, run := range b.runs {
		if run[p].length > 0 {
			segments = append(segments, segment{frames: b.file.read(run[p])})
		}
	}
	segments = append(segments, segment{frames: b.held(p, fresh || len(segments) > 0), resident: true})
	if b.sorted {
		b.merged.close()
		var reader *Reader
		reader, b.merged = b.env.merge(segments)
		return reader
	}
	return NewReader(concat(segments))
}

// Read returns a partition's records. Nothing may be added afterwards, and the Reader is
// valid until the next call.
func (b *Buffer) Read(partition int) *Reader { return b.partition(partition, true) }

// Close frees the Buffer's disk and memory. Records that were read from it stay valid.
func (b *Buffer) Close() {
	b.file.close()
	b.merged.close()
	if b.sorted { // Readers saw only copies.
		for p := range b.buckets {
			b.buckets[p].recycle()
		}
	}
	b.buckets, b.sorter = nil, sorter{}
}
