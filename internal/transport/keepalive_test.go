package transport

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/yamux"
)

// The peer never answers a ping, as when its answers queue behind data.
func TestOnlySilenceEndsASession(t *testing.T) {
	ours, theirs := net.Pipe()
	defer theirs.Close()
	session, err := yamux.Client(ours, nil)
	must(t, err)
	var heard atomic.Bool
	ticks := make(chan time.Time)
	go keepAlive(session, &heard, ticks)
	for range 10 * pings {
		heard.Store(true)
		select {
		case ticks <- time.Time{}:
		case <-session.CloseChan():
			t.Fatal("a peer that sends data was dropped")
		}
	}
	for silent := 0; !session.IsClosed(); silent++ {
		select {
		case ticks <- time.Time{}:
			if silent > pings {
				t.Fatal("a silent peer was kept")
			}
		case <-session.CloseChan():
		}
	}
}
