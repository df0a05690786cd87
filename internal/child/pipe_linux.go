package child

import (
	"os"

	"golang.org/x/sys/unix"
)

// enlarge lets a pipe hold whole blocks, so that its two ends take turns less often. A user
// over the kernel's allowance for pipes keeps the usual size.
func enlarge(theirs *os.File) { _, _ = unix.FcntlInt(theirs.Fd(), unix.F_SETPIPE_SZ, 2*blockSize) }
