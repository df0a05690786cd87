package journal

import (
	"runtime"

	"google.golang.org/protobuf/encoding/protowire"
)

// One raft entry holds a batch of edits, each with a varint length. raft batches entries too,
// but it starts a sync for the first of a burst alone, and the rest then wait for two.
const (
	maxQueued    = 1024
	maxBatchSize = 1 << 20
)

type submission[R any] struct {
	edit   []byte
	result R
	done   chan error
}

// Submit makes an edit durable, applies it, and returns the machine's result. After an error
// the edit may or may not be found at the next start.
func (j *Journal[R]) Submit(edit []byte) (R, error) {
	s := &submission[R]{edit: edit, done: make(chan error, 1)}
	j.queue <- s
	err := <-s.done
	return s.result, err
}

// commit turns whatever is queued into one entry, until the queue is closed.
func (j *Journal[R]) commit() {
	var batch []*submission[R]
	for first := range j.queue {
		batch = append(batch[:0], first)
		entry := protowire.AppendBytes(make([]byte, 0, 2048), first.edit)
		for len(entry) < maxBatchSize {
			if len(j.queue) == 0 {
				// Calls that have already arrived get to join, at no cost to a lone one.
				if runtime.Gosched(); len(j.queue) == 0 {
					break
				}
			}
			next := <-j.queue
			batch, entry = append(batch, next), protowire.AppendBytes(entry, next.edit)
		}
		future := j.raft.Apply(entry, 0)
		err := j.explain(future.Error())
		for i, s := range batch {
			if err == nil {
				s.result = future.Response().([]R)[i]
			}
			s.done <- err
		}
	}
}

// applyBatch applies each edit of an entry.
func applyBatch[R any](machine Machine[R], entry []byte) (results []R, err error) {
	for len(entry) > 0 {
		edit, n := protowire.ConsumeBytes(entry)
		if n < 0 {
			return nil, protowire.ParseError(n)
		}
		result, err := machine.Apply(edit)
		if err != nil {
			return nil, err
		}
		results, entry = append(results, result), entry[n:]
	}
	return results, nil
}
