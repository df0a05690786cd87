package shuffle

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/internal/plan"
)

// A Level says where an output may be kept.
type Level uint8

// The levels. The zero Level keeps nothing.
const (
	// Memory output is dropped when there is no room.
	Memory Level = iota + 1
	MemoryAndDisk
	Disk
)

// A Writer is a Buffer whose content ends up in the Store: a task's shuffle output, or a cached partition.
type Writer struct {
	*Buffer
	// Note is kept with a cached partition, and returned with it.
	Note []byte

	name  Name
	level Level
	// reserved is the part of the Store's memory that the writer has grown into.
	reserved int64
	dropped  bool
	hash     xxh3.Hasher
	sizes    []uint64
}

// cacheStep is how much of a cached partition is held before the Store is asked for room. It is
// small because a task may be filling any number of them at once.
const cacheStep = 512 << 10

// NewWriter returns a Writer of the named output. At level Memory, fill its partitions in turn.
func NewWriter(env *Env, name Name, partitions int, sorted bool, level Level) *Writer {
	w := &Writer{Buffer: NewBuffer(env, partitions, sorted), name: name, level: level, sizes: make([]uint64, partitions)}
	w.overflow = w.makeRoom
	if name.Stage == 0 {
		w.limit = min(w.limit, cacheStep)
		w.room = w.limit
	}
	env.track((*reservation)(w))
	return w
}

// A reservation gives a Writer's share of the Store back, also when its task is cut short.
type reservation Writer

func (r *reservation) Close() error {
	r.env.Store.unreserve(r.reserved)
	r.reserved = 0
	return nil
}

// reserve moves what is held from the task's account to the Store's.
func (w *Writer) reserve(n int64) bool {
	if w.level == Disk || w.file != nil || w.dropped || !w.env.Store.reserve(w.env, w.name, n) {
		return false
	}
	w.reserved += n
	return true
}

func (w *Writer) makeRoom() {
	switch {
	case !w.sorted && w.reserve(w.limit-w.room):
		w.room = w.limit
		return
	case w.level == Memory:
		w.drop()
	default:
		w.spill()
	}
	_ = (*reservation)(w).Close()
}

// Finish puts the output in the Store, and returns a hash of its records and whether it was kept.
func (w *Writer) Finish() (fingerprint uint64, kept bool) {
	defer w.Close()
	defer w.env.close((*reservation)(w))
	out := &output{name: w.name, level: w.level, parts: len(w.buckets), note: w.Note}
	switch inMemory := w.reserve(w.limit - w.room - w.perRecord*w.Records); {
	case inMemory:
		out.partitions = make([][][]byte, len(w.buckets))
		for p := range w.buckets {
			frames := w.hashed(p, true)
			for frame := frames(); frame != nil; frame = frames() {
				out.partitions[p] = append(out.partitions[p], frame)
				out.size += int64(cap(frame))
			}
		}
	case w.level == Memory:
		w.drop()
		return w.fingerprint(), false
	default:
		path, size, err := w.env.Store.writeFile(w.name, len(w.buckets), w.env.Compress, func(p int) Frames { return w.env.metered(w.hashed(p, false)) })
		w.env.check(err)
		out.path = path
		w.env.countWritten(w.name, size)
	}
	out.fingerprint, out.bytes = w.fingerprint(), w.Bytes
	w.env.Store.put(out)
	return out.fingerprint, true
}

// hashed returns a partition's frames, and adds them to the fingerprint as they pass.
// Only their bytes count, since spills move the boundaries between frames.
func (w *Writer) hashed(p int, fresh bool) Frames {
	frames := w.partition(p, fresh).Frames()
	return func() []byte {
		w.env.Tick()
		frame := frames()
		_, _ = w.hash.Write(frame)
		if w.sizes[p] += uint64(len(frame)); frame == nil && (w.sorted || !fresh) {
			w.buckets[p].recycle()
		}
		return frame
	}
}

// drop discards what is held of an output that will not be kept, but still needs its fingerprint.
func (w *Writer) drop() {
	for p := range w.buckets {
		for frames := w.hashed(p, false); frames() != nil; {
		}
	}
	w.dropped, w.room = true, w.limit
}

func (w *Writer) fingerprint() uint64 {
	_ = binary.Write(&w.hash, binary.LittleEndian, w.sizes)
	return w.hash.Sum64()
}

func (e *Env) countWritten(name Name, size int64) {
	if name.Stage != 0 {
		e.Counters[plan.ShuffleDiskBytes] += size
	}
}
