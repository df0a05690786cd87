package tasktracker

import "syscall"

// childAttributes has the child told when its tracker dies, even if it is not yet listening.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
