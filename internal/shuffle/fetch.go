package shuffle

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

// A FetchError says that a map's output could not be read, so that map must run again.
type FetchError struct {
	plan.FetchFailure
	Err error
}

func (e *FetchError) Error() string {
	return fmt.Sprintf("fetch the output of task %d of stage %d: %v", e.Index, e.Stage, e.Err)
}

func (e *FetchError) Unwrap() error { return e.Err }

// ErrUnreachable marks a Fetcher's failure to connect.
var ErrUnreachable = errors.New("out of reach")

const fetchTries = 3

// Fetch returns one partition of a stage's outputs: merged by key if they are sorted, and
// otherwise one after another. Either way, the maps' order decides, not their arrival.
//
// Remote segments are all copied here first, to memory and then to disk. So no stream
// waits on user code, and a damaged one is fetched again before any of it is used.
func (e *Env) Fetch(stage plan.StageID, outputs []plan.MapOutput, partition int, sorted bool) *Reader {
	f := fetch{env: e, stage: stage, outputs: outputs, partition: partition, segments: make([]segment, len(outputs)), room: e.Limit}
	remote := map[string][]int{}
	for i, output := range outputs {
		if output.Address != e.Store.Address {
			remote[output.Address] = append(remote[output.Address], i)
		} else {
			f.local(i)
		}
	}
	addresses := slices.Sorted(maps.Keys(remote))
	for i := range addresses {
		address := addresses[(i+partition)%len(addresses)] // Reducers start at different hosts.
		f.remote(address, remote[address])
	}
	segments := slices.DeleteFunc(f.segments, func(s segment) bool { return s.frames == nil })
	if sorted {
		reader, _ := e.merge(segments) // Its file is closed with the Env.
		return reader
	}
	return NewReader(concat(segments))
}

type fetch struct {
	env       *Env
	stage     plan.StageID
	outputs   []plan.MapOutput
	partition int
	segments  []segment
	room      int64
	file      *spillFile
}

// ownShortages keep this process from reading, and say nothing about the output or its host.
var ownShortages = []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, syscall.ENOBUFS, syscall.ENOMEM}

func (f *fetch) fail(index int, err error) {
	f.env.Tick() // A task that was killed blames nobody.
	if errno, _ := errors.AsType[syscall.Errno](err); slices.Contains(ownShortages, errno) {
		f.env.Fail(fmt.Errorf("fetch the output of stage %d: %w", f.stage, err))
	}
	f.env.Fail(&FetchError{plan.FetchFailure{Stage: f.stage, Index: index, Output: f.outputs[index], Unreachable: errors.Is(err, ErrUnreachable)}, err})
}

func (f *fetch) local(index int) {
	f.env.Tick()
	out := f.env.Store.find(Name{Stage: f.stage, Attempt: f.outputs[index].Attempt})
	s, size := f.env.segment(out, f.partition, func(err error) { f.fail(index, err) })
	if size == 0 {
		return
	}
	f.env.Counters[plan.ReduceShuffleBytes] += size
	if !s.resident && size < frameSize && size <= f.room {
		s = f.hold(s.frames) // Many small segments would otherwise need several merge passes.
	}
	f.segments[index] = s
}

// hold reads a segment into memory, or to disk once there is no more room.
func (f *fetch) hold(frames Frames) segment {
	var held [][]byte
	for frame := frames(); frame != nil; frame = frames() {
		f.env.Tick()
		held = append(held, frame)
		if f.room -= int64(len(frame)); f.room < 0 {
			if f.file == nil {
				f.file = f.env.newSpillFile()
			}
			f.room += encodedSize(held) - headerSize*int64(len(held))
			return segment{frames: f.file.read(f.file.add(concat([]segment{{frames: framesOf(held)}, {frames: frames}})))}
		}
	}
	return segment{frames: framesOf(held), resident: true}
}

func (f *fetch) remote(address string, indexes []int) {
	for tries := 1; ; tries++ {
		done, err := f.request(address, indexes)
		if err == nil {
			return
		}
		if indexes = indexes[done:]; done > 0 {
			tries = 1
		}
		if tries == fetchTries {
			f.fail(indexes[0], fmt.Errorf("from %s: %w", address, err))
		}
		select {
		case <-time.After(time.Duration(tries) * 50 * time.Millisecond):
		case <-f.env.Context.Done():
			f.env.Fail(f.env.Context.Err())
		}
	}
}

// request copies the given maps' segments from one host, and returns how many arrived whole.
func (f *fetch) request(address string, indexes []int) (done int, err error) {
	request := Request{Stage: f.stage, Partition: f.partition}
	for _, i := range indexes {
		request.Attempts = append(request.Attempts, f.outputs[i].Attempt)
	}
	stream, err := f.env.Store.Fetch(f.env.Context, address, request)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	for done, i := range indexes {
		if err := f.receive(stream, i); err != nil {
			return done, err
		}
	}
	return len(indexes), nil
}

func (f *fetch) receive(stream io.Reader, index int) error {
	header := make([]byte, segmentHeaderSize)
	if err := readFull(stream, header); err != nil {
		return err
	}
	length := int64(binary.LittleEndian.Uint64(header))
	if checksum(header[:8], nil) != binary.LittleEndian.Uint32(header[8:]) {
		return ErrCorrupt
	}
	if length == 0 {
		return nil
	}
	var err error
	reader := frameReader{r: stream, left: length}
	s := f.hold(func() (frame []byte) {
		frame, err = reader.next()
		return frame
	})
	if err == nil {
		f.segments[index] = s
		f.env.Counters[plan.ReduceShuffleBytes] += length
		f.env.Counters[plan.RemoteShuffleBytes] += length
	}
	return err
}
