package dfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"
)

// ErrChanged is what reading gives once the file has been replaced or shortened, and what
// copying it gives after any change.
var ErrChanged = errors.New("the file changed while it was being read")

const (
	// maxSkip is the gap that is cheaper to read through than to open a new stream for.
	maxSkip = 256 << 10
	// maxIdleStreams allows for the columns of a Parquet file being read side by side.
	maxIdleStreams = 16
	readTries      = 5
)

// A remoteReader reads a file through streams that are costly to open and may break. It
// keeps them between calls, so that reads which follow each other share one.
type remoteReader struct {
	ctx  context.Context
	path string
	info Info
	size int64
	// open starts a stream at offset. The stream may end once it has given want bytes.
	open     func(offset, want int64) (io.ReadCloser, error)
	position int64

	mu     sync.Mutex
	idle   []*stream
	closed bool
}

type stream struct {
	body          io.ReadCloser // nil until it is needed.
	start, offset int64
}

func (s *stream) drop() {
	if s.body != nil {
		s.body.Close()
		s.body = nil
	}
}

func (r *remoteReader) Info() Info { return r.info }

func (r *remoteReader) Read(p []byte) (int, error) {
	n, err := r.ReadAt(p, r.position)
	r.position += int64(n)
	if n > 0 && errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func (r *remoteReader) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += r.position
	case io.SeekEnd:
		offset += r.size
	}
	if offset < 0 {
		return r.position, pathError("seek", r.path, fs.ErrInvalid)
	}
	r.position = offset
	return offset, nil
}

func (r *remoteReader) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, pathError("read", r.path, fs.ErrInvalid)
	} else if offset >= r.size {
		return 0, io.EOF
	}
	s, err := r.take(offset)
	if err != nil {
		return 0, pathError("read", r.path, err)
	}
	defer r.keep(s)
	n, err := r.fill(s, p[:min(int64(len(p)), r.size-offset)])
	if err == nil && n < len(p) {
		return n, io.EOF
	}
	return n, pathError("read", r.path, err)
}

func (r *remoteReader) fill(s *stream, p []byte) (done int, err error) {
	for failures := 0; done < len(p); {
		if r.ctx.Err() != nil {
			return done, context.Cause(r.ctx)
		}
		n, fresh := 0, s.body == nil
		if err = nil; fresh {
			// The longer a run of reads has been, the longer it is likely to go on.
			s.body, err = r.open(s.offset, max(int64(len(p)-done), 4*(s.offset-s.start)))
		}
		if err == nil {
			n, err = s.body.Read(p[done:])
		}
		done += n
		s.offset += int64(n)
		if n > 0 {
			failures = 0
		}
		if err == nil {
			continue
		}
		if s.drop(); n > 0 || !fresh {
			continue
		}
		if failures++; failures == readTries || errors.Is(err, ErrChanged) || IsMissing(err) || errors.Is(err, fs.ErrPermission) {
			return done, err
		}
		if err := sleep(r.ctx, backoff(failures)); err != nil {
			return done, err
		}
	}
	return done, nil
}

// take returns a stream at offset, for one caller's use.
func (r *remoteReader) take(offset int64) (*stream, error) {
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return nil, fs.ErrClosed
	}
	s, best := &stream{start: offset, offset: offset}, -1
	for i, idle := range r.idle {
		if gap := offset - idle.offset; gap >= 0 && gap <= maxSkip && (best < 0 || idle.offset > s.offset) {
			s, best = idle, i
		}
	}
	if best >= 0 {
		r.idle = slices.Delete(r.idle, best, best+1)
	}
	r.mu.Unlock()
	if s.body != nil && s.offset < offset {
		if _, err := io.CopyN(io.Discard, s.body, offset-s.offset); err != nil {
			s.drop()
		}
	}
	s.offset = offset
	return s, nil
}

func (r *remoteReader) keep(s *stream) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.idle = append(r.idle, s); r.closed || len(r.idle) > maxIdleStreams {
		r.idle[0].drop()
		r.idle = slices.Delete(r.idle, 0, 1)
	}
}

func (r *remoteReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.idle {
		s.drop()
	}
	r.idle, r.closed = nil, true
	return nil
}

// backoff is the pause after so many failures in a row.
func backoff(failures int) time.Duration {
	return min(25*time.Millisecond<<min(failures, 10), 2*time.Second)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
