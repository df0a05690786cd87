package hdfswire

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// Accept gives each connection to serve, with its first byte, which tells the protocols that
// share a port apart and is still to be read. It closes the listener and every connection
// when ctx ends, and returns once they are all served.
func Accept(ctx context.Context, listener net.Listener, log *slog.Logger, serve func(conn net.Conn, first byte) error) {
	var connections sync.WaitGroup
	defer connections.Wait()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	defer listener.Close()
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			// Running out of file descriptors passes, and must not end a daemon.
			log.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		connections.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			first := make([]byte, 1)
			_ = conn.SetReadDeadline(time.Now().Add(handshakeTimeout))
			if _, err := io.ReadFull(conn, first); err != nil {
				return
			}
			_ = conn.SetReadDeadline(time.Time{})
			err := serve(&peekedConn{conn, first}, first[0])
			if _, hungUp := errors.AsType[*net.OpError](err); err != nil && !hungUp {
				log.Warn("dropped a connection", "from", conn.RemoteAddr().String(), "error", err)
			}
		})
	}
}

type peekedConn struct {
	net.Conn
	unread []byte
}

func (c *peekedConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// WriteBoth writes two buffers with one system call, and without copying them.
func WriteBoth(conn net.Conn, head, body []byte) error {
	if peeked, ok := conn.(*peekedConn); ok {
		conn = peeked.Conn // net.Buffers knows only the real thing.
	}
	_, err := (&net.Buffers{head, body}).WriteTo(conn)
	return err
}

// AddrPort returns a TCP address in the form that compares equal however it was written.
func AddrPort(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap().WithZone(""), tcp.AddrPort().Port())
}

// Listed reports whether ip is in any of the networks.
func Listed(networks []netip.Prefix, ip netip.Addr) bool {
	return slices.ContainsFunc(networks, func(p netip.Prefix) bool { return p.Contains(ip) })
}
