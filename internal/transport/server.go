package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"time"
)

// A Server runs handlers for peers that know its secret.
type Server struct {
	// Timeout is as [Client.Timeout], for clients.
	Timeout time.Duration

	name     string
	log      *slog.Logger
	tls      *tls.Config
	handlers map[string]func(*pipe) error
}

// NewServer returns a server without handlers. Its name, such as "jobtracker", is for
// clients that came to the wrong port. log may be nil.
func NewServer(secret Secret, name string, log *slog.Logger) *Server {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	return &Server{name: name, log: log, tls: secret.tlsConfig(), handlers: map[string]func(*pipe) error{}}
}

func (s *Server) register(name string, handler func(*pipe) error) {
	if s.handlers[name] != nil {
		panic("transport: " + name + " has two handlers")
	}
	s.handlers[name] = handler
}

// Serve accepts connections until ctx ends or the listener is closed. It then closes the
// listener and every connection, and returns nil once all handlers have returned.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	var connections sync.WaitGroup
	defer connections.Wait()
	defer listener.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		conn, err := listener.Accept()
		if err == nil {
			connections.Go(func() { s.ServeConn(ctx, conn) })
			continue
		}
		if ctx.Err() != nil || errors.Is(err, net.ErrClosed) {
			return nil
		}
		// Running out of file descriptors passes, and must not end a daemon.
		s.log.Warn("cannot accept a connection", "error", err)
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

type peerKey struct{}

// PeerHost returns, given a handler's context, the IP address that its client connected from.
func PeerHost(ctx context.Context) string {
	host, _ := ctx.Value(peerKey{}).(string)
	return host
}

// ServeConn serves one connection until it or ctx ends, and waits for its handlers. It is for
// a port shared with another protocol; a connection of ours starts with the byte 0x16.
func (s *Server) ServeConn(ctx context.Context, conn net.Conn) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	session, err := establish(conn, s.tls, thisRelease, false, cmp.Or(s.Timeout, defaultTimeout))
	if err != nil {
		if !errors.Is(err, io.EOF) && ctx.Err() == nil { // Probes connect and say nothing.
			s.log.Warn("refused a connection", "from", conn.RemoteAddr().String(), "error", err)
		}
		return
	}
	var streams sync.WaitGroup
	defer streams.Wait()
	defer session.Close()
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, peerKey{}, host))
	defer cancel(ErrLost)
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return
		}
		streams.Go(func() {
			p := newPipe(ctx, stream, false)
			p.finish(s.dispatch(p))
		})
	}
}

func (s *Server) dispatch(p *pipe) (err error) {
	if err := p.peek(); err != nil {
		return err
	}
	name := string(p.head.payload)
	handler := s.handlers[name]
	if handler == nil || p.head.kind != frameOpen {
		return fmt.Errorf("%w %.100q: the %s at %s is another kind of daemon, or an older release", ErrUnknownMethod, name, s.name, p.conn.LocalAddr())
	}
	p.advance()
	defer func() {
		if problem := recover(); problem != nil {
			s.log.Error("handler panicked", "request", name, "panic", problem, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error in the %s, handling %s: %v", s.name, name, problem)
		}
	}()
	return handler(p)
}
