package seqfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/internal/compress"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

// Options adjust writing.
type Options struct {
	// Compression is gzip, zstd, deflate, snappy or lz4. By default nothing is compressed.
	Compression string
	// ByRecord compresses each value alone, which is larger and slower than compressing blocks.
	ByRecord bool
}

// The bytes between sync marks, as in Hadoop.
const (
	recordSpan = 100 << 10
	blockSpan  = 1_000_000
)

// Write is the format of SequenceFiles that are not compressed.
func Write[K, V any](w io.Writer) mapreduce.Encoder[mapreduce.Pair[K, V]] {
	return writeWith[K, V](Options{})(w)
}

// WriteWith is [Write] with options.
func WriteWith[K, V any](o Options) mapreduce.Format[mapreduce.Pair[K, V]] {
	return mapreduce.Bind(o, writeWith[K, V])
}

func writeWith[K, V any](o Options) mapreduce.Format[mapreduce.Pair[K, V]] {
	return func(w io.Writer) mapreduce.Encoder[mapreduce.Pair[K, V]] {
		e := &encoder[K, V]{}
		var keyErr, valueErr, codecErr error
		e.w = w
		e.keyClass, e.appendKey, keyErr = newAppender(reflect.ValueOf(&e.record.Key).Elem())
		e.valueClass, e.appendValue, valueErr = newAppender(reflect.ValueOf(&e.record.Value).Elem())
		if o.Compression != "" {
			e.codec, e.inBlocks = new(compress.Codec), !o.ByRecord
			*e.codec, codecErr = compress.ByName(o.Compression)
		}
		if err := cmp.Or(keyErr, valueErr, codecErr); err != nil {
			return format.Failed[mapreduce.Pair[K, V]](err)
		}
		return e
	}
}

type encoder[K, V any] struct {
	record mapreduce.Pair[K, V]
	writer
}

func (e *encoder[K, V]) Encode(record mapreduce.Pair[K, V]) error {
	e.record = record
	if e.inBlocks {
		return e.addToBlock()
	}
	return e.addRecord()
}

// A writer gathers what goes between two sync marks, and writes it at once.
type writer struct {
	header
	w                      io.Writer
	appendKey, appendValue func([]byte) []byte

	span   []byte
	parts  [4][]byte // Of a block: key lengths, keys, value lengths, values.
	count  int64
	packer compress.Writer
	packed bytes.Buffer
}

var errTooLarge = mapreduce.Permanent(errors.New("a record is over 1 GiB, which is too large for a SequenceFile"))

func (w *writer) addRecord() error {
	start := len(w.span)
	keyStart := start + 8
	w.span = w.appendKey(binary.BigEndian.AppendUint64(w.span, 0))
	valueStart := len(w.span)
	if w.span = w.appendValue(w.span); w.codec != nil {
		w.span = append(w.span[:valueStart], w.compress(w.span[valueStart:])...)
	}
	binary.BigEndian.PutUint32(w.span[start:], uint32(len(w.span)-keyStart))
	binary.BigEndian.PutUint32(w.span[start+4:], uint32(valueStart-keyStart))
	return w.flushAt(recordSpan, len(w.span))
}

func (w *writer) addToBlock() error {
	p := &w.parts
	keyStart, valueStart := len(p[1]), len(p[3])
	p[1], p[3] = w.appendKey(p[1]), w.appendValue(p[3])
	p[0], p[2] = appendVInt(p[0], int64(len(p[1])-keyStart)), appendVInt(p[2], int64(len(p[3])-valueStart))
	w.count++
	return w.flushAt(blockSpan, len(p[0])+len(p[1])+len(p[3]))
}

func (w *writer) flushAt(full, size int) error {
	if size < full {
		return nil
	} else if size > math.MaxInt32/2 {
		return errTooLarge
	}
	return w.Close()
}

func (w *writer) compress(plain []byte) []byte {
	if w.packer == nil {
		w.packer = w.codec.NewWriter(&w.packed)
	}
	w.packed.Reset()
	w.packer.Reset(&w.packed)
	_, _ = w.packer.Write(plain) // A Buffer takes everything.
	_ = w.packer.Close()
	return w.packed.Bytes()
}

// Close writes what has been gathered.
func (w *writer) Close() error {
	if w.count > 0 {
		w.span = appendVInt(w.span, w.count)
		for i, part := range w.parts {
			packed := w.compress(part)
			w.span = append(appendVInt(w.span, int64(len(packed))), packed...)
			w.parts[i] = part[:0]
		}
		w.count = 0
	}
	first := w.mark == ""
	if first {
		// A mark taken from the content is the same in every attempt, yet differs from that of
		// any SequenceFile that is stored within this one.
		mark := xxh3.Hash128(w.span).Bytes()
		w.mark = string(mark[:])
		if err := w.writeTo(w.w); err != nil {
			return err
		}
	}
	if len(w.span) == 0 {
		return nil
	}
	if w.inBlocks || !first {
		w.span = slices.Insert(w.span, 0, []byte(syncEscape+w.mark)...)
	}
	_, err := w.w.Write(w.span)
	w.span = w.span[:0]
	return err
}

// Compresses keeps the job from compressing the file as a whole, which Hadoop could not read.
func (*writer) Compresses() bool { return true }
