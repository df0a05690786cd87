package tasktracker

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/ship"
)

type childOptions struct {
	dir            string
	args, env      []string
	stdout, stderr io.Writer
	files          []*os.File
}

// startChild starts a program, whose files are here, as the leader of a new process group.
func (t *tracker) startChild(spec *protocol.Program, o childOptions) (*exec.Cmd, error) {
	for tries := 1; ; tries++ {
		child := exec.Command(t.artifacts.Path(spec.Executable), o.args...)
		child.Args[0] = "millrace-" + spec.ID
		child.Dir, child.Stdout, child.Stderr, child.ExtraFiles = o.dir, o.stdout, o.stderr, o.files
		child.Env = append(append(child.Environ(), o.env...), ship.PluginVariable+"="+t.artifacts.Path(spec.Plugin))
		child.SysProcAttr = childAttributes()
		child.WaitDelay = time.Second // A process that has left the group may hold its output open.
		// A file that was just written is busy until every process forked meanwhile has called exec.
		if err := child.Start(); !errors.Is(err, syscall.ETXTBSY) || tries == 100 {
			return child, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func killGroup(child *exec.Cmd) {
	_ = syscall.Kill(-child.Process.Pid, syscall.SIGKILL) // They may all have ended.
}

const (
	streamSocket   = syscall.SOCK_STREAM
	datagramSocket = syscall.SOCK_DGRAM
)

// connPair returns two connected sockets: one to use here, and one to hand to another process.
func connPair(kind int) (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, kind, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn.(*net.UnixConn), theirs, nil
}
