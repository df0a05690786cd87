package transport

import (
	"errors"
	"io"
	"net"
)

// A Stream sends messages of type Out and receives ones of type In. Raw bytes may go
// between messages, with Write and Read.
//
// Any number of goroutines may send at once, and one may receive. A sender blocks once the
// peer has a window's worth unread, so an event loop should send through a queue of its own.
type Stream[Out, In any] struct {
	pipe *pipe
}

// Send sends a message without waiting for the peer. Once the peer's handler has failed,
// it returns that error.
func (s *Stream[Out, In]) Send(message Out) error {
	data, err := Marshal(message)
	if err != nil {
		return err
	}
	if len(data) > s.pipe.maxMessage {
		return s.pipe.tooLarge()
	}
	return s.pipe.write(frameMessagePart, frameMessage, data)
}

// Recv returns the next message. The error is [io.EOF] only at a clean end: the client has
// called CloseSend, or the handler has returned nil.
func (s *Stream[Out, In]) Recv() (In, error) {
	data, err := s.pipe.readMessage()
	if err != nil {
		var zero In
		return zero, err
	}
	message, err := Unmarshal[In](data)
	if err != nil {
		err = errors.Join(ErrIncompatible, errors.New(err.Error())) // Never to be taken for io.EOF.
	}
	return message, err
}

// Write sends raw bytes. Each call makes at least one frame, so buffer small writes.
func (s *Stream[Out, In]) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	if err := s.pipe.write(frameBytes, frameBytes, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// ReadFrom lets [io.Copy] send whole frames.
func (s *Stream[Out, In]) ReadFrom(r io.Reader) (int64, error) {
	buffer := frameBuffers.Get().(*frameBuffer)
	defer frameBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{s}, struct{ io.Reader }{r}, buffer[:maxFrameSize])
}

// Read receives raw bytes. It returns [io.EOF] where a message or a clean end follows them,
// and never for a transfer that was cut short.
func (s *Stream[Out, In]) Read(buffer []byte) (int, error) {
	data, err := s.pipe.peekBytes()
	if err != nil {
		return 0, err
	}
	n := copy(buffer, data)
	s.pipe.head.payload = data[n:]
	return n, nil
}

// WriteTo lets [io.Copy] receive without a copy.
func (s *Stream[Out, In]) WriteTo(w io.Writer) (total int64, err error) {
	for {
		data, err := s.pipe.peekBytes()
		if errors.Is(err, io.EOF) {
			return total, nil
		} else if err != nil {
			return total, err
		}
		n, err := w.Write(data)
		s.pipe.head.payload = data[n:]
		if total += int64(n); err != nil {
			return total, err
		}
	}
}

// CloseSend tells the handler that the client has sent everything. A handler just returns.
func (s *Stream[Out, In]) CloseSend() error { return s.pipe.write(frameEnd, frameEnd, nil) }

// Close abandons the stream, which cancels the handler's context. It may be called at any
// time, from any goroutine. To know that the handler got everything, first call CloseSend
// and receive until [io.EOF].
func (s *Stream[Out, In]) Close() error {
	s.pipe.close(ErrClosed)
	return nil
}

// RemoteAddr returns the peer's end of the connection.
func (s *Stream[Out, In]) RemoteAddr() net.Addr { return s.pipe.conn.RemoteAddr() }
