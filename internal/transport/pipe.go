package transport

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

// A pipe is one end of an untyped stream.
//
// A goroutine reads ahead by a few frames, so that the end or loss of the peer is noticed
// even while this side only writes or computes. Closing a yamux stream is a half-close, so
// after close that goroutine discards what still arrives, and the peer never blocks.
type pipe struct {
	conn net.Conn
	// ctx ends when this side may no longer write, and its cause says why.
	ctx    context.Context
	cancel context.CancelCauseFunc

	frames  chan frame // closed after readErr is set
	readErr error
	head    frame // taken from frames, and not yet used up

	closed    chan struct{} // closed after closeErr is set
	closeErr  error
	closeOnce sync.Once

	writeMu    sync.Mutex
	endSent    bool
	maxMessage int
}

// newPipe takes over conn. A client stops writing at the server's end mark, since that
// means that the handler has returned.
func newPipe(ctx context.Context, conn net.Conn, isClient bool) *pipe {
	p := &pipe{conn: conn, frames: make(chan frame, 2), closed: make(chan struct{}), maxMessage: MaxMessageSize}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	context.AfterFunc(p.ctx, func() { _ = conn.SetWriteDeadline(time.Unix(1, 0)) })
	go p.readAhead(isClient)
	return p
}

func (p *pipe) readAhead(isClient bool) {
	if stream, ok := p.conn.(*yamux.Stream); ok {
		defer stopReadingAtShutdown(stream)()
	}
	r := bufio.NewReader(p.conn)
	p.readErr = p.queueFrames(r)
	if !errors.Is(p.readErr, io.EOF) {
		p.cancel(p.readErr)
	} else if isClient {
		p.cancel(ErrClosed)
	}
	close(p.frames)
	_, _ = io.Copy(io.Discard, r)
	p.cancel(p.lost())
}

// stopReadingAtShutdown ends a read that would otherwise spin from when its session starts to close
// until it has. Hundreds of those starve the closing itself. Data that has arrived is still read.
func stopReadingAtShutdown(stream *yamux.Stream) (release func()) {
	done := make(chan struct{})
	go func() {
		select {
		case <-stream.Session().CloseChan():
			_ = stream.SetReadDeadline(time.Unix(1, 0))
		case <-done:
		}
	}()
	return func() { close(done) }
}

func (p *pipe) lost() error { return fmt.Errorf("%s: %w", p.conn.RemoteAddr(), ErrLost) }

// queueFrames returns io.EOF only for an end mark.
func (p *pipe) queueFrames(r io.Reader) error {
	for {
		f, err := readFrame(r)
		switch {
		case errors.Is(err, ErrTooLarge), errors.Is(err, ErrIncompatible):
			return err
		case err != nil:
			return p.lost()
		case f.kind == frameEnd:
			return io.EOF
		case f.kind == frameError:
			remote, err := Unmarshal[RemoteError](f.payload)
			if err != nil {
				return fmt.Errorf("%w: %s", ErrIncompatible, err.Error())
			}
			return &remote
		}
		select {
		case p.frames <- f:
		case <-p.closed:
			return p.closeErr
		}
	}
}

// peek makes head the next frame that is not used up.
func (p *pipe) peek() error {
	select {
	case <-p.closed:
		return p.closeErr
	default:
	}
	if p.head.kind != 0 {
		return nil
	}
	select {
	case f, ok := <-p.frames:
		if !ok {
			return p.readErr
		}
		p.head = f
		return nil
	case <-p.closed:
		return p.closeErr
	}
}

func (p *pipe) advance() {
	p.head.release()
	p.head = frame{}
}

func (p *pipe) readMessage() ([]byte, error) {
	var message []byte
	for {
		if err := p.peek(); errors.Is(err, io.EOF) && message != nil {
			return nil, p.lost()
		} else if err != nil {
			return nil, err
		}
		f := p.head
		switch {
		case f.kind != frameMessage && f.kind != frameMessagePart:
			return nil, fmt.Errorf("%w: want a message, got a frame of kind %d", ErrIncompatible, f.kind)
		case len(message)+len(f.payload) > p.maxMessage:
			err := p.tooLarge()
			p.close(err)
			return nil, err
		case message == nil && f.buffer == nil:
			message = f.payload
		default:
			message = append(message, f.payload...)
		}
		if p.advance(); f.kind == frameMessage {
			return message, nil
		}
	}
}

func (p *pipe) tooLarge() error {
	return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, p.maxMessage)
}

// peekBytes returns the unread part of a frame of raw bytes, or io.EOF if something else comes next.
func (p *pipe) peekBytes() ([]byte, error) {
	for {
		if err := p.peek(); err != nil {
			return nil, err
		}
		if p.head.kind != frameBytes {
			return nil, io.EOF
		}
		if len(p.head.payload) > 0 {
			return p.head.payload, nil
		}
		p.advance()
	}
}

// write sends data as frames of kind part, and a last one of kind last.
func (p *pipe) write(part, last frameKind, data []byte) error {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	if p.endSent {
		return ErrClosed
	}
	p.endSent = last == frameEnd || last == frameError
	for p.ctx.Err() == nil {
		kind, n := last, min(len(data), maxFrameSize)
		if n < len(data) {
			kind = part
		}
		if err := writeFrame(p.conn, kind, data[:n]); err != nil {
			p.cancel(p.lost()) // The frame may be half sent, so nothing can follow it.
		} else if data = data[n:]; len(data) == 0 {
			return nil
		}
	}
	return context.Cause(p.ctx)
}

// finish tells the client how the handler ended.
func (p *pipe) finish(result error) {
	// A write fails only if nobody is left to tell.
	if result == nil {
		_ = p.write(frameEnd, frameEnd, nil)
	} else if payload, err := Marshal(toRemote(result)); err == nil {
		_ = p.write(frameError, frameError, payload)
	}
	p.close(ErrClosed)
}

// close makes reads and writes, also those in progress, fail with cause.
func (p *pipe) close(cause error) {
	p.closeOnce.Do(func() {
		p.closeErr = cause
		close(p.closed)
		p.cancel(cause)
		go p.conn.Close() // It waits for a congested connection.
	})
}
