//go:build !linux

package hdfstest

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
