package store

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/millrace-project/millrace/internal/hdfswire"
)

var errStopped = errors.New("recovery or another writer has taken the replica")

// A Writer adds to a replica, until it is closed or the replica is taken from it.
type Writer struct {
	store   *Store
	replica *replica
	files   *filePair
	// interrupt is called when the replica is taken. It must not block.
	interrupt func()
	// listed says that the replica's directory entries are durable.
	listed bool
}

// Create starts a replica that may grow to size bytes.
func (s *Store) Create(id, stamp uint64, size int64, checksum hdfswire.Checksum, interrupt func()) (*Writer, error) {
	r := s.lock(id)
	defer s.unlock(r)
	if r.State != hdfswire.Gone {
		// A client that failed to set up a pipeline may start over under a new stamp.
		if r.Length > 0 || r.Stamp > stamp || r.fence > stamp {
			return nil, fmt.Errorf("block %d is already here, with stamp %d", id, r.Stamp)
		} else if err := s.remove(r); err != nil {
			return nil, err
		}
	}
	w := &Writer{store: s, replica: r, interrupt: interrupt}
	if err := s.onSomeVolume(size, func(v *volume) (err error) {
		r.volume = v
		if err = v.makeDirOf(s.Disk, id); err == nil {
			w.files, err = createPair(s.Disk, r.dataPath(), r.sumsPathFor(stamp, hdfswire.Writing), checksum)
		}
		return err
	}); err != nil {
		return nil, err
	}
	r.Stamp, r.State, r.visible, r.writer = stamp, hdfswire.Writing, 0, w
	return w, nil
}

// A Reopening is what a client knows of a replica that it wants to go on writing.
type Reopening struct {
	ID, OldStamp, NewStamp uint64
	MinLength, MaxLength   int64
}

// Reopen takes a replica from any earlier writer, and gives it the new stamp.
func (s *Store) Reopen(want Reopening, interrupt func()) (*Writer, error) {
	r := s.lock(want.ID)
	defer s.unlock(r)
	if err := r.checkStamp(want.OldStamp); err != nil {
		return nil, err
	} else if want.NewStamp < max(r.Stamp, r.fence) {
		return nil, fmt.Errorf("block %d has been recovered or reopened since stamp %d", r.ID, want.NewStamp)
	}
	r.stopWriter()
	if r.corrupt {
		return nil, fmt.Errorf("block %d is corrupt here", r.ID)
	} else if r.Length < want.MinLength || r.Length > want.MaxLength {
		return nil, fmt.Errorf("block %d has %d bytes here, and should have %d to %d", r.ID, r.Length, want.MinLength, want.MaxLength)
	}
	files, err := s.openToChange(r, r.Length)
	if err != nil {
		return nil, err
	}
	if err := s.relabel(r, want.NewStamp, hdfswire.Interrupted); err != nil {
		files.close()
		return nil, err
	}
	r.State, r.writer = hdfswire.Writing, &Writer{store: s, replica: r, files: files, interrupt: interrupt, listed: true}
	return r.writer, nil
}

// openToChange opens a replica for writing, with its files ending at length.
func (s *Store) openToChange(r *replica, length int64) (*filePair, error) {
	files, err := s.open(r, os.O_RDWR)
	if err != nil {
		return nil, err
	}
	whole := r.State == hdfswire.Finalized && length == r.Length
	r.tail, r.visible = files.tail, r.Length
	if whole {
		return files, nil
	}
	if length < r.Length {
		r.rewrites++
	}
	if r.State == hdfswire.Finalized {
		err = s.relabel(r, r.Stamp, hdfswire.Interrupted)
	}
	if err == nil {
		err = files.cut(length)
		r.Length, r.visible, r.tail = files.length, files.length, files.tail
	}
	if err != nil {
		files.close()
		s.suspect(r, err)
		return nil, err
	}
	return files, nil
}

func (r *replica) stopWriter() {
	if w := r.writer; w != nil {
		w.release()
		w.interrupt()
	}
}

func (w *Writer) release() {
	w.files.close()
	if w.replica.writer = nil; w.replica.State == hdfswire.Writing {
		w.replica.State = hdfswire.Interrupted
	}
}

// do runs step if the replica is still this writer's.
func (w *Writer) do(step func(*replica) error) error {
	r := w.replica
	r.mu.Lock()
	if r.writer != w {
		r.mu.Unlock()
		return errStopped
	}
	defer w.store.unlock(r)
	return step(r)
}

// Write adds a verified packet, less any part of it that the replica has.
func (w *Writer) Write(p *hdfswire.Packet, sentWith hdfswire.Checksum) error {
	return w.do(func(r *replica) error {
		if err := w.store.admit(r.volume, p); err != nil {
			return err
		}
		err := w.files.write(p.Offset, p.Data, p.Sums, sentWith)
		r.Length, r.tail = w.files.length, w.files.tail
		return err
	})
}

// Acknowledge lets readers see up to length, which the rest of the pipeline has too.
func (w *Writer) Acknowledge(length int64) {
	r := w.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.writer == w {
		r.visible = max(r.visible, min(length, r.Length))
	}
}

// sync condemns the replica if it fails, as the kernel may then have dropped what it could not write.
func (w *Writer) sync() error {
	err := w.files.sync()
	w.replica.corrupt = w.replica.corrupt || err != nil
	return err
}

// Sync makes what was written durable.
func (w *Writer) Sync() error {
	return w.do(func(r *replica) error {
		err := w.sync()
		if err == nil && !w.listed {
			err = w.store.relabel(r, r.Stamp, r.State)
			w.listed = err == nil
		}
		return err
	})
}

// Finalize durably finishes the replica, and closes the writer.
func (w *Writer) Finalize() error {
	return w.do(func(r *replica) error {
		defer w.release()
		if err := w.sync(); err != nil {
			return err
		}
		r.verified = time.Now().Unix()
		return w.store.relabel(r, r.Stamp, hdfswire.Finalized)
	})
}

// Close leaves an unfinished replica as it is, for recovery.
func (w *Writer) Close() {
	_ = w.do(func(*replica) error {
		w.release()
		return nil
	})
}

// Freeze stops a replica's writer, refuses any with a stamp below the given one, and describes
// the replica. Freezing under stamp 0 only stops the writer.
func (s *Store) Freeze(id, stamp uint64) hdfswire.Replica {
	r := s.lock(id)
	defer s.unlock(r)
	r.stopWriter()
	r.fence = max(r.fence, stamp)
	return r.describe()
}

// Seal cuts a replica that was frozen under goal's stamp to goal's length, and finalizes it.
func (s *Store) Seal(goal hdfswire.Replica) error {
	r := s.lock(goal.ID)
	defer s.unlock(r)
	if r.State == hdfswire.Gone || r.corrupt || r.fence != goal.Stamp || r.Stamp > goal.Stamp || r.Length < goal.Length {
		return fmt.Errorf("block %d has changed since its recovery began", goal.ID)
	}
	r.stopWriter()
	files, err := s.openToChange(r, goal.Length)
	if err != nil {
		return err
	}
	files.close()
	return s.relabel(r, goal.Stamp, hdfswire.Finalized)
}
