package transport

import (
	"bufio"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxBatch     = 256 << 10
	flushTimeout = time.Second
)

// A batchingConn saves system calls. yamux writes each header and body apart, and TLS each
// 16 KiB record; here whatever is written during one system call goes out in the next.
type batchingConn struct {
	net.Conn
	reader *bufio.Reader
	heard  atomic.Bool // Set by each read.

	mu       sync.Mutex
	changed  sync.Cond
	pending  []byte
	spare    []byte
	flushing bool
	err      error
}

func newBatchingConn(conn net.Conn) *batchingConn {
	c := &batchingConn{Conn: conn, reader: bufio.NewReader(conn)}
	c.changed.L = &c.mu
	return c
}

// readAhead enlarges the read buffer. No read may be in progress.
func (c *batchingConn) readAhead(size int) { c.reader = bufio.NewReaderSize(c.reader, size) }

func (c *batchingConn) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	c.heard.Store(true)
	return n, err
}

func (c *batchingConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && len(c.pending) >= maxBatch {
		c.changed.Wait()
	}
	if c.err != nil {
		return 0, c.err
	}
	c.pending = append(c.pending, p...)
	if !c.flushing {
		c.flushing = true
		go c.flush()
	}
	return len(p), nil
}

func (c *batchingConn) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && len(c.pending) > 0 {
		batch := c.pending
		c.pending, c.spare = c.spare[:0], batch
		c.changed.Broadcast()
		c.mu.Unlock()
		_, err := c.Conn.Write(batch)
		c.mu.Lock()
		if err != nil {
			c.err = err
			c.Conn.Close() // The writer was told of success, so the reader must bring the news.
		}
	}
	c.flushing = false
	c.changed.Broadcast()
}

// SetWriteDeadline does nothing: TLS calls it on closing, to cut short the writes that Close finishes.
func (c *batchingConn) SetWriteDeadline(time.Time) error { return nil }

// Close first sends what is pending, if the peer takes it promptly.
func (c *batchingConn) Close() error {
	_ = c.Conn.SetWriteDeadline(time.Now().Add(flushTimeout))
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.flushing {
		c.changed.Wait()
	}
	c.err = net.ErrClosed
	c.changed.Broadcast()
	return c.Conn.Close()
}
