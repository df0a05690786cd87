package seqfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/compress"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

// Read returns the keys and values of SequenceFiles.
func Read[K, V any](paths ...string) mapreduce.Input[mapreduce.Pair[K, V]] {
	return format.Files(decoder[K, V]{}, paths...)
}

// ReadText returns the keys and values of SequenceFiles as Java's toString shows them,
// whichever of the built-in classes they have.
func ReadText(paths ...string) mapreduce.Input[mapreduce.Pair[string, string]] {
	return format.Files(decoder[string, string]{asText: true}, paths...)
}

// WalkText is [ReadText] for one stream, outside any job.
func WalkText(r io.Reader, each func(key, value string) error) error {
	s := &source{r: r, limit: conf.MaxLineLength.Get(nil)}
	h, err := readHeader(s)
	if err != nil {
		return err
	}
	var record mapreduce.Pair[string, string]
	parse, err := decoder[string, string]{asText: true}.parser(h, &record)
	if err != nil {
		return err
	}
	return (&reader{header: h, source: s}).read(math.MaxInt64, func(key, value string) error {
		if err := parse(key, value); err != nil {
			return err
		}
		return each(record.Key, record.Value)
	})
}

type decoder[K, V any] struct{ asText bool }

func (decoder[K, V]) Traits() (format.Traits, error) {
	_, _, keyErr := newAppender(reflect.ValueOf(new(K)).Elem())
	_, _, valueErr := newAppender(reflect.ValueOf(new(V)).Elem())
	return format.Traits{Splittable: true}, cmp.Or(keyErr, valueErr)
}

func (d decoder[K, V]) parser(h header, record *mapreduce.Pair[K, V]) (func(key, value string) error, error) {
	into := newParser
	if d.asText {
		into = newTextParser
	}
	parseKey, err := into(reflect.ValueOf(&record.Key).Elem(), h.keyClass)
	if err != nil {
		return nil, damage{fmt.Errorf("keys: %w", err)}
	}
	parseValue, err := into(reflect.ValueOf(&record.Value).Elem(), h.valueClass)
	if err != nil {
		return nil, damage{fmt.Errorf("values: %w", err)}
	}
	return func(key, value string) error {
		if err := parseKey(key); err != nil {
			return fmt.Errorf("a key: %w", err)
		} else if err := parseValue(value); err != nil {
			return fmt.Errorf("a value: %w", err)
		}
		return nil
	}, nil
}

// Decode gives a range the records that follow each sync mark that starts in it. Those before
// the first mark go to the file's first range.
func (d decoder[K, V]) Decode(t *mapreduce.Task, f *format.File, emit func(mapreduce.Pair[K, V])) (err error) {
	r := &reader{source: &source{r: f.Reader(0), limit: f.RecordLimit()}}
	defer func() {
		if errors.As(err, new(damage)) {
			err = f.Fail(r.at, err)
		}
	}()
	if r.header, err = readHeader(r.source); err != nil {
		return err
	}
	var record mapreduce.Pair[K, V]
	parse, err := d.parser(r.header, &record)
	if err != nil {
		return err
	}
	end := f.End
	if f.Whole() {
		end = math.MaxInt64 // Its content may be longer than the file.
	}
	if f.Start > r.offset() {
		r.source = &source{r: f.Reader(f.Start), end: f.Start, limit: r.limit}
	}
	if f.Start > 0 && !r.skipTo(syncEscape+r.mark, end) {
		return r.err
	}
	return r.read(end, func(key, value string) error {
		t.SetPosition(f.Name, r.at)
		if err := parse(key, value); err != nil {
			return f.Reject(r.at, err)
		}
		emit(record)
		return nil
	})
}

type reader struct {
	header
	*source
	at     int64 // Where the present record or block starts.
	packed strings.Reader
	plain  *compress.Reader
	buffer bytes.Buffer
}

// read passes on the bytes of each record, up to the first sync mark at or after end.
func (r *reader) read(end int64, each func(key, value string) error) (err error) {
	for err == nil && r.err == nil && (r.unread != "" || r.has(1)) {
		r.at = r.offset()
		switch length := r.int(); {
		case length == -1 && r.at >= end:
			return nil
		case length == -1:
			if r.take(markSize) != r.mark {
				r.fail(errors.New("a sync mark is damaged"))
			} else if r.inBlocks && r.has(1) && !r.atSync() {
				err = r.readBlock(each)
			}
		case r.inBlocks:
			r.fail(errors.New("a block has no sync mark"))
		default:
			keyLength := r.int()
			key, value := r.take(keyLength), r.take(length-keyLength)
			if r.codec != nil {
				value = r.decompress(value)
			}
			if r.err == nil {
				err = each(key, value)
			}
		}
	}
	return cmp.Or(err, r.err)
}

// atSync tells a mark that stands alone, which no count of records could be taken for.
func (r *reader) atSync() bool { return r.unread[0] == syncEscape[0] }

func (r *reader) readBlock(each func(key, value string) error) error {
	count := r.vint()
	var parts [4]source // Key lengths, keys, value lengths, values.
	for i := range parts {
		parts[i] = source{unread: r.decompress(r.text()), limit: r.limit}
	}
	for ; count > 0 && r.err == nil; count-- {
		key, value := parts[1].take(parts[0].vint()), parts[3].take(parts[2].vint())
		if parts[0].err != nil || parts[1].err != nil || parts[2].err != nil || parts[3].err != nil {
			r.fail(errors.New("a block holds fewer records than it claims"))
		} else if err := each(key, value); err != nil {
			return err
		}
	}
	if parts[0].unread != "" {
		r.fail(errors.New("a block holds more records than it claims"))
	}
	return nil
}

func (r *reader) decompress(packed string) string {
	if r.plain == nil {
		r.plain = r.codec.NewReader(nil)
	}
	r.packed.Reset(packed)
	r.plain.Reset(&r.packed)
	r.buffer.Reset()
	if n, err := r.buffer.ReadFrom(io.LimitReader(r.plain, r.limit+1)); err != nil {
		r.fail(err)
	} else if n > r.limit {
		r.fail(fmt.Errorf("a record or block is over the limit of %d bytes that %s sets", r.limit, conf.MaxLineLength.Key))
	}
	return r.buffer.String()
}
