// Package testport gives tests ports that must be named before a daemon listens on them, and that
// stay free while it restarts. It works on Linux.
package testport

import (
	"net"
	"strconv"
	"testing"
)

// Reserve returns a free port of 127.0.0.1, which no other test is given until t ends. It is below
// the range from which the system picks the ports of outgoing connections.
func Reserve(t testing.TB) string {
	t.Helper()
	for n := 21000; n < 32000; n++ {
		port := strconv.Itoa(n)
		// An abstract socket is a lock among processes that leaves nothing behind.
		lock, err := net.Listen("unix", "@millrace-test-port-"+port)
		if err != nil {
			continue
		}
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			listener.Close()
			t.Cleanup(func() { lock.Close() })
			return port
		}
		lock.Close()
	}
	t.Fatal("no port is free")
	return ""
}
