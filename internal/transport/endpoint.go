package transport

import (
	"context"
	"errors"
	"io"
)

// A Method names a call: one request and one reply.
type Method[Request, Reply any] string

// Handle registers the method's handler, before the server starts. Each call has a goroutine
// of its own, and a context that ends if the caller gives up or is lost.
func (m Method[Request, Reply]) Handle(s *Server, handler func(context.Context, Request) (Reply, error)) {
	Duplex[Request, Reply](m).Handle(s, func(ctx context.Context, stream *Stream[Reply, Request]) error {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		reply, err := handler(ctx, request)
		if err != nil {
			return err
		}
		return stream.Send(reply)
	})
}

// Call sends a request to the server at address, and waits for the reply.
func (m Method[Request, Reply]) Call(ctx context.Context, c *Client, address string, request Request) (reply Reply, err error) {
	stream, err := Duplex[Request, Reply](m).Open(ctx, c, address)
	if err != nil {
		return reply, err
	}
	defer stream.Close()
	if err := stream.Send(request); err != nil {
		return reply, err
	}
	if reply, err = stream.Recv(); errors.Is(err, io.EOF) {
		err = stream.pipe.lost()
	}
	return reply, err
}

// A Duplex names a stream on which the client sends Up messages and the server Down messages.
type Duplex[Up, Down any] string

// Handle registers the stream's handler, before the server starts. The stream ends when the
// handler returns. Its context ends if the client closes the stream or is lost.
func (d Duplex[Up, Down]) Handle(s *Server, handler func(context.Context, *Stream[Down, Up]) error) {
	s.register(string(d), func(p *pipe) error { return handler(p.ctx, &Stream[Down, Up]{p}) })
}

// Open starts a stream to the server at address. It lasts until it is closed or ctx ends.
// A refusal shows on its first use.
func (d Duplex[Up, Down]) Open(ctx context.Context, c *Client, address string) (*Stream[Up, Down], error) {
	return openStream[Up, Down](ctx, c, route{address: address}, string(d))
}

// A Bulk is a [Duplex] for much data. It uses a connection apart from all other traffic, with
// a window of 2 MiB a stream.
type Bulk[Up, Down any] string

// Handle is like [Duplex.Handle].
func (b Bulk[Up, Down]) Handle(s *Server, handler func(context.Context, *Stream[Down, Up]) error) {
	Duplex[Up, Down](b).Handle(s, handler)
}

// Open is like [Duplex.Open], but waits while the client has [MaxBulkStreams] open to address.
func (b Bulk[Up, Down]) Open(ctx context.Context, c *Client, address string) (*Stream[Up, Down], error) {
	return openStream[Up, Down](ctx, c, route{address: address, bulk: true}, string(b))
}

func openStream[Up, Down any](ctx context.Context, c *Client, to route, name string) (*Stream[Up, Down], error) {
	p, err := c.open(ctx, to, name)
	if err != nil {
		return nil, err
	}
	return &Stream[Up, Down]{p}, nil
}
