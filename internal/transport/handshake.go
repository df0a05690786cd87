package transport

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// A hello is the first frame each way, after TLS and before yamux.
type hello struct {
	// The sender speaks the protocol versions from Oldest to Newest. Additions need no new
	// version: Newest rises when a meaning changes, and Oldest when the old one is dropped.
	Oldest, Newest int
	Bulk           bool
}

var thisRelease = hello{Oldest: 1, Newest: 1}

const (
	defaultTimeout = 30 * time.Second
	pings          = 3 // In each time-out.
	controlWindow  = 1 << 20
	bulkWindow     = 2 << 20
)

// greet exchanges hellos. Both ends check, so that both can say what is wrong.
func greet(conn io.ReadWriter, ours hello) (theirs hello, err error) {
	payload, err := Marshal(ours)
	if err != nil {
		return theirs, err
	}
	if err := writeFrame(conn, frameHello, payload); err != nil {
		return theirs, err
	}
	f, err := readFrame(conn)
	if err != nil {
		return theirs, err
	}
	defer f.release()
	if theirs, err = Unmarshal[hello](f.payload); err != nil || f.kind != frameHello {
		return theirs, fmt.Errorf("%w: the peer sent no greeting", ErrIncompatible)
	}
	if theirs.Newest < ours.Oldest || theirs.Oldest > ours.Newest {
		return theirs, fmt.Errorf("%w: the peer speaks versions %d to %d and this program %d to %d; rebuild or upgrade the older one",
			ErrIncompatible, theirs.Oldest, theirs.Newest, ours.Oldest, ours.Newest)
	}
	return theirs, nil
}

// establish turns a new connection into a session, or closes it.
func establish(raw net.Conn, config *tls.Config, ours hello, isClient bool, timeout time.Duration) (*yamux.Session, error) {
	secure, multiplex := tls.Server, yamux.Server
	if isClient {
		secure, multiplex = tls.Client, yamux.Client
	}
	batched := newBatchingConn(raw)
	conn := secure(batched, config)
	_ = raw.SetDeadline(time.Now().Add(timeout))
	theirs, err := greet(conn, ours)
	if err != nil {
		batched.Close()
		return nil, err
	}
	_ = raw.SetDeadline(time.Time{})

	options := yamux.DefaultConfig()
	options.LogOutput = io.Discard
	options.EnableKeepAlive = false
	options.ConnectionWriteTimeout = max(timeout, defaultTimeout)
	options.StreamCloseTimeout = 0 // It would drop data that a slow reader has yet to take.
	options.MaxStreamWindowSize = controlWindow
	if ours.Bulk || theirs.Bulk {
		options.MaxStreamWindowSize = bulkWindow
		batched.readAhead(maxBatch)
	}
	session, err := multiplex(conn, options)
	if err == nil {
		go keepAlive(session, &batched.heard, time.Tick(max(timeout/pings, time.Millisecond)))
	}
	return session, err
}

// keepAlive closes a session on which nothing has arrived for some pings. Unlike yamux's own, it
// takes any byte as a sign of life, since on a slow link an answer queues behind the data. And
// it counts ticks, so time in which this process was frozen is not held against the peer.
func keepAlive(session *yamux.Session, heard *atomic.Bool, ticks <-chan time.Time) {
	for silent := 0; ; {
		select {
		case <-session.CloseChan():
			return
		case <-ticks:
		}
		if heard.Swap(false) {
			silent = 0
		} else if silent++; silent == pings {
			session.Close()
			return
		}
		go func() { _, _ = session.Ping() }() // Its answer sets heard.
	}
}
