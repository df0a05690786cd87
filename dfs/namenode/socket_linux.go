package namenode

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// socketOwner returns the account that holds this machine's TCP socket from one address to another.
func socketOwner(from, to netip.AddrPort) (uid int, err error) {
	// An IPv6 socket, as Java's are, can make an IPv4 connection.
	tables := []string{"/proc/net/tcp", "/proc/net/tcp6"}
	if from.Addr().Is6() {
		tables = tables[1:]
	}
	for _, table := range tables {
		f, err := os.Open(table)
		if err != nil {
			return 0, err
		}
		wide := strings.HasSuffix(table, "6")
		uid, found := findSocket(f, procAddress(from, wide), procAddress(to, wide))
		f.Close()
		if found {
			return uid, nil
		}
	}
	return 0, errors.New("its socket is not established in this network namespace")
}

// findSocket accepts only an established socket with an inode, as a closed one shows uid 0.
func findSocket(table io.Reader, from, to string) (uid int, found bool) {
	const established = "01"
	wanted := ": " + from + " " + to + " " + established + " "
	for lines := bufio.NewScanner(table); lines.Scan(); {
		if line := lines.Text(); strings.Contains(line, wanted) {
			if fields := strings.Fields(line); len(fields) > 9 && fields[9] != "0" {
				uid, err := strconv.Atoi(fields[7])
				return uid, err == nil
			}
		}
	}
	return 0, false
}

// procAddress writes an address as the kernel does: in 32-bit words of the machine's byte order.
func procAddress(address netip.AddrPort, wide bool) string {
	ip := address.Addr().AsSlice()
	if wide {
		ip = new(address.Addr().As16())[:]
	}
	var text strings.Builder
	for ; len(ip) > 0; ip = ip[4:] {
		fmt.Fprintf(&text, "%08X", binary.NativeEndian.Uint32(ip))
	}
	return fmt.Sprintf("%s:%04X", text.String(), address.Port())
}
