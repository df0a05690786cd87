package transport

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"
)

const dialTimeout = 20 * time.Second

// Dial makes a plain TCP connection from sourceHost, so that daemons on 127.0.0.1 and
// 127.0.0.2 look like two hosts. The system chooses the source if sourceHost is empty, or
// is a loopback address that could not reach the target.
func Dial(ctx context.Context, sourceHost, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	if target, _, _ := net.SplitHostPort(address); sourceHost != "" && (!IsLoopback(sourceHost) || IsLoopback(target)) {
		source, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(sourceHost, "0"))
		if err != nil {
			return nil, err
		}
		dialer.LocalAddr = source
	}
	return dialer.DialContext(ctx, "tcp", address)
}

// IsLoopback reports whether host, a name or an address, means only the machine that uses it.
func IsLoopback(host string) bool {
	addresses, _ := net.DefaultResolver.LookupNetIP(context.Background(), "ip", host)
	return len(addresses) > 0 && !slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !a.IsLoopback() })
}
