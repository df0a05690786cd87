package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/millrace-project/millrace/conf"
)

// MaxBulkStreams is how many [Bulk] streams a client has open to one address. With the
// window, it bounds the memory that one peer can fill.
const MaxBulkStreams = 256

// A Client is a pool of connections to any number of servers. It is safe for concurrent use.
type Client struct {
	// Dial may be replaced before first use, as by tests without sockets.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Timeout is how long a server may take to accept a connection, or be silent on one. If it is
	// set, before first use, it replaces the default of 30 seconds.
	Timeout time.Duration

	tls      *tls.Config
	versions hello
	ctx      context.Context // ends at Close
	cancel   context.CancelFunc

	mu    sync.Mutex
	links map[route]*link
}

type route struct {
	address string
	bulk    bool
}

// A link is a connection, or the attempt to make one, which all who need it share.
type link struct {
	ready   chan struct{} // closed once session or err is set
	session *yamux.Session
	err     error
	streams chan struct{} // a token for each open bulk stream
}

// NewClient returns a client that dials from sourceHost, as [Dial] does.
func NewClient(secret Secret, sourceHost string) *Client {
	c := &Client{tls: secret.tlsConfig(), versions: thisRelease, links: map[route]*link{}}
	c.Dial = func(ctx context.Context, address string) (net.Conn, error) { return Dial(ctx, sourceHost, address) }
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Close ends every connection and stream.
func (c *Client) Close() error {
	c.cancel()
	c.mu.Lock()
	links := c.links
	c.links = map[route]*link{}
	c.mu.Unlock()
	for _, l := range links {
		if <-l.ready; l.session != nil {
			l.session.Close()
		}
	}
	return nil
}

func (c *Client) open(ctx context.Context, to route, name string) (*pipe, error) {
	l, err := c.link(ctx, to)
	if err != nil {
		return nil, err
	}
	release := func() {}
	if to.bulk {
		select {
		case l.streams <- struct{}{}:
			release = func() { <-l.streams }
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	conn, err := l.session.OpenStream()
	if err != nil {
		release()
		l.session.Close() // It is broken, or out of stream numbers.
		return nil, fmt.Errorf("%s: %w", to.address, ErrLost)
	}
	p := newPipe(ctx, conn, true)
	stop := context.AfterFunc(ctx, func() { p.close(context.Cause(ctx)) })
	go func() {
		<-p.closed
		stop()
		release()
	}()
	if err := p.write(frameOpen, frameOpen, []byte(name)); err != nil {
		p.close(err)
		return nil, err
	}
	return p, nil
}

func (c *Client) link(ctx context.Context, to route) (*link, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	if c.ctx.Err() != nil {
		c.mu.Unlock()
		return nil, ErrClosed
	}
	l := c.links[to]
	if l == nil || l.dead() {
		l = &link{ready: make(chan struct{}), streams: make(chan struct{}, MaxBulkStreams)}
		c.links[to] = l
		go c.maintain(to, l)
	}
	c.mu.Unlock()
	select {
	case <-l.ready:
		return l, l.err
	case <-ctx.Done():
		return nil, fmt.Errorf("connecting to %s: %w", to.address, ctx.Err())
	}
}

func (l *link) dead() bool {
	select {
	case <-l.ready:
		return l.err != nil || l.session.IsClosed()
	default:
		return false
	}
}

// maintain connects a link, and forgets it once it is dead.
func (c *Client) maintain(to route, l *link) {
	l.session, l.err = c.connect(to)
	if close(l.ready); l.err == nil {
		<-l.session.CloseChan()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links[to] == l {
		delete(c.links, to)
	}
}

func (c *Client) connect(to route) (*yamux.Session, error) {
	timeout := cmp.Or(c.Timeout, defaultTimeout)
	dialing, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	raw, err := c.Dial(dialing, to.address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(c.ctx, func() { raw.Close() })()
	ours := c.versions
	ours.Bulk = to.bulk
	session, err := establish(raw, c.tls, ours, true, timeout)
	switch {
	case err == nil:
		return session, nil
	case errors.Is(err, ErrWrongSecret):
		return nil, fmt.Errorf("%s: %w: copy the master's secret file, and name it in %s", to.address, err, conf.SecretFile.Key)
	case errors.As(err, new(tls.RecordHeaderError)):
		return nil, fmt.Errorf("%s: %w: this is not the port of a Millrace daemon", to.address, ErrIncompatible)
	case errors.Is(err, ErrIncompatible):
		return nil, fmt.Errorf("%s: %w", to.address, err)
	default:
		return nil, fmt.Errorf("%s: %w while connecting: %s", to.address, ErrLost, err.Error())
	}
}
