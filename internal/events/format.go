package events

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/transport"
)

// A history file is the line "millrace history 1\n", where 1 is the version, and then blocks:
//
//	+-----------+---------------+----------+-----------+
//	| length: 4 | a batch, CBOR | CRC32: 4 | length: 4 |     integers are big-endian
//	+-----------+---------------+----------+-----------+
//
// ProgramStarted is alone in the first block, and ProgramEnded in the last, so that a listing
// reads just the two ends. Nothing is synced: a torn last block is where the file ends.
const (
	headerPrefix  = "millrace history "
	header        = headerPrefix + "1\n"
	blockOverhead = 12
)

// A batch is a run of events. Attempts, which may be millions, are rows of numbers that
// refer to the batch's tables. Named fields may be added within a version; a row is fixed.
type batch struct {
	Base     int64 // Unix microseconds
	Words    []string
	Counters []plan.Counter
	Rows     []row
	Others   []other
}

type other struct {
	// Before is the index of the row that the event precedes.
	Before int
	Event  plan.Event
}

// A row is an AttemptEnded or, if its State is "running", an AttemptStarted.
type row struct {
	_                              struct{} `cbor:",toarray"`
	Time, Took                     int64    // microseconds since Base, and since the start
	Epoch, Seq                     uint64
	Job, Stage, Index, Try         int
	State, Host, Tracker, Locality int // indexes of Words
	Speculative                    bool
	Input                          string
	Size                           int64
	Counts                         []int64 // pairs of an index of Counters and a sum
	Extra                          *extra
}

type extra struct {
	Error, Stack, Log string             `cbor:",omitempty"`
	Cached            []plan.CachedBlock `cbor:",omitempty"`
	HotKey            plan.HotKey        `cbor:",omitzero"`
}

// extraOf returns nil for the many attempts that have nothing but numbers to tell.
func extraOf(a *plan.AttemptEnded) *extra {
	if a.Error == "" && a.Stack == "" && a.Log == "" && len(a.Cached) == 0 && a.HotKey.Records == 0 {
		return nil
	}
	return &extra{a.Error, a.Stack, a.Log, a.Cached, a.HotKey}
}

// A table numbers values in the order they are first seen.
type table[T comparable] struct {
	values []T
	index  map[T]int
}

func (t *table[T]) add(value T) int {
	i, known := t.index[value]
	if !known {
		if t.index == nil {
			t.index = map[T]int{}
		}
		i = len(t.values)
		t.index[value], t.values = i, append(t.values, value)
	}
	return i
}

func appendBlock(dst []byte, events []plan.Event) ([]byte, error) {
	b := batch{Base: events[0].Time.UnixMicro(), Rows: make([]row, 0, len(events))}
	var words table[string]
	var counters table[plan.Counter]
	for _, e := range events {
		a := e.AttemptEnded
		if e.AttemptStarted != nil {
			a = &plan.AttemptEnded{AttemptInfo: e.AttemptStarted.AttemptInfo, Started: e.Time, State: plan.Running}
		} else if a == nil {
			b.Others = append(b.Others, other{len(b.Rows), e})
			continue
		}
		r := row{
			Time: e.Time.UnixMicro() - b.Base, Took: e.Time.UnixMicro() - a.Started.UnixMicro(),
			Epoch: a.Attempt.Epoch, Seq: a.Attempt.Seq, Job: int(a.Job), Stage: int(a.Stage), Index: a.Index, Try: a.Try,
			State: words.add(string(a.State)), Host: words.add(a.Host), Tracker: words.add(a.Tracker), Locality: words.add(string(a.Locality)),
			Speculative: a.Speculative, Input: a.Input, Size: a.Size, Counts: make([]int64, 0, 2*len(a.Counters)), Extra: extraOf(a),
		}
		for counter, n := range a.Counters {
			r.Counts = append(r.Counts, int64(counters.add(counter)), n)
		}
		b.Rows = append(b.Rows, r)
	}
	b.Words, b.Counters = words.values, counters.values
	payload, err := transport.Marshal(b)
	if err != nil {
		return dst, err
	}
	dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(payload))), payload...)
	dst = binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(payload))
	return binary.BigEndian.AppendUint32(dst, uint32(len(payload))), nil
}

var errMalformed = errors.New("malformed block")

// decodeBatch passes on a batch's events. An attempt's Counters are valid only during the call.
func decodeBatch(payload []byte, apply func(plan.Event)) error {
	b, err := transport.Unmarshal[batch](payload)
	if err != nil {
		return err
	}
	counters := plan.Counters{}
	for i, r := range b.Rows {
		for ; len(b.Others) > 0 && b.Others[0].Before <= i; b.Others = b.Others[1:] {
			apply(b.Others[0].Event)
		}
		if min(r.State, r.Host, r.Tracker, r.Locality) < 0 || max(r.State, r.Host, r.Tracker, r.Locality) >= len(b.Words) {
			return errMalformed
		}
		clear(counters)
		for ; len(r.Counts) >= 2; r.Counts = r.Counts[2:] {
			if uint64(r.Counts[0]) >= uint64(len(b.Counters)) {
				return errMalformed
			}
			counters[b.Counters[r.Counts[0]]] = r.Counts[1]
		}
		apply(b.event(r, counters))
	}
	for _, o := range b.Others {
		apply(o.Event)
	}
	return nil
}

func (b *batch) event(r row, counters plan.Counters) plan.Event {
	e := plan.Event{Time: time.UnixMicro(b.Base + r.Time)}
	info := plan.AttemptInfo{
		Attempt: plan.AttemptID{Epoch: r.Epoch, Seq: r.Seq}, Job: plan.JobID(r.Job), Stage: plan.StageID(r.Stage), Index: r.Index, Try: r.Try,
		Host: b.Words[r.Host], Tracker: b.Words[r.Tracker], Locality: plan.Locality(b.Words[r.Locality]),
		Speculative: r.Speculative, Input: r.Input, Size: r.Size,
	}
	state := plan.State(b.Words[r.State])
	if state == plan.Running {
		e.AttemptStarted = &plan.AttemptStarted{AttemptInfo: info}
		return e
	}
	a := &plan.AttemptEnded{AttemptInfo: info, Started: time.UnixMicro(b.Base + r.Time - r.Took), State: state, Counters: counters}
	if x := r.Extra; x != nil {
		a.Error, a.Stack, a.Log, a.Cached, a.HotKey = x.Error, x.Stack, x.Log, x.Cached, x.HotKey
	}
	e.AttemptEnded = a
	return e
}

func checkHeader(file io.ReaderAt) error {
	start := make([]byte, len(header))
	n, _ := file.ReadAt(start, 0)
	switch {
	case bytes.HasPrefix([]byte(header), start[:n]): // Its writer may have only just made it.
		return nil
	case bytes.HasPrefix(start, []byte(headerPrefix)):
		return errors.New("it was recorded by a newer release of Millrace")
	}
	return errors.New("it is not a history file")
}

// readBlock returns the batch at offset in a file of the given size, or nil if no whole block is there.
func readBlock(file io.ReaderAt, offset, size int64) []byte {
	length, ok := readLength(file, offset)
	if !ok || length == 0 || offset+length+blockOverhead > size {
		return nil
	}
	block := make([]byte, length+blockOverhead-4)
	if _, err := file.ReadAt(block, offset+4); err != nil || binary.BigEndian.Uint32(block[length:]) != crc32.ChecksumIEEE(block[:length]) {
		return nil
	}
	return block[:length]
}

func readLength(file io.ReaderAt, offset int64) (int64, bool) {
	var word [4]byte
	_, err := file.ReadAt(word[:], offset)
	return int64(binary.BigEndian.Uint32(word[:])), err == nil
}

// replay applies the events from offset on, and returns where the whole blocks end.
func replay(file io.ReaderAt, offset, size int64, apply func(plan.Event)) (int64, error) {
	if err := checkHeader(file); err != nil {
		return offset, err
	}
	for offset = max(offset, int64(len(header))); ; {
		payload := readBlock(file, offset, size)
		if payload == nil {
			return offset, nil
		}
		if apply != nil {
			if err := decodeBatch(payload, apply); err != nil {
				return offset, fmt.Errorf("at byte %d: %w", offset, err)
			}
		}
		offset += int64(len(payload)) + blockOverhead
	}
}

// replayEnds applies only the first and the last block.
func replayEnds(file io.ReaderAt, size int64, apply func(plan.Event)) error {
	if err := checkHeader(file); err != nil {
		return err
	}
	offsets := []int64{int64(len(header))}
	if length, ok := readLength(file, size-4); ok && size-length-blockOverhead > offsets[0] {
		offsets = append(offsets, size-length-blockOverhead)
	}
	for _, offset := range offsets {
		if payload := readBlock(file, offset, size); payload != nil {
			if err := decodeBatch(payload, apply); err != nil {
				return err
			}
		}
	}
	return nil
}
