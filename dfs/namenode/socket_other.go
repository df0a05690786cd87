//go:build !linux

package namenode

import (
	"errors"
	"net/netip"
)

func socketOwner(from, to netip.AddrPort) (uid int, err error) {
	return 0, errors.New("the namenode needs Linux for that")
}
