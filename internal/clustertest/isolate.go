package clustertest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const isolatedVariable = "CLUSTERTEST_ISOLATED"

// unshare starts a process that is root only in namespaces of its own, so that it cannot
// change the machine's interfaces, rules or mounts. They go when its last descendant has.
var unshare = []string{"unshare", "--map-root-user", "--net", "--mount"}

// CanIsolate returns the reason, if this machine cannot run an isolated test.
func CanIsolate() error {
	const probe = "ip link add name one type bridge && ip link add name two type veth && mount -t tmpfs none /tmp && " +
		"nft 'add table bridge t; add chain bridge t c; add rule bridge t c numgen random mod 2 0 drop' && nsenter --version"
	if err := run(exec.Command(unshare[0], slices.Concat(unshare[1:], []string{"sh", "-c", probe})...)); err != nil {
		return fmt.Errorf("this needs Linux with user, network and mount namespaces, iproute2 and nftables: %w", err)
	}
	return nil
}

// Isolate runs the calling test again, in a process with a network and mounts of its own.
// There it returns true. In the first process it passes the result on, and returns false.
func Isolate(t *testing.T) bool {
	t.Helper()
	if os.Getenv(isolatedVariable) != "" {
		if err := run(exec.Command("ip", "link", "set", "lo", "up")); err != nil {
			t.Fatal(err)
		}
		return true
	}
	if err := CanIsolate(); err != nil {
		t.Skip(err)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	only := "-test.run=^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	args := slices.Concat(unshare[1:], []string{self}, os.Args[1:], []string{only, "-test.count=1", "-test.v=true", "-test.testlogfile=", "-test.coverprofile="})
	cmd := exec.Command(unshare[0], args...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1", raceOptions)
	output, err := cmd.CombinedOutput()
	passed := err == nil && bytes.Contains(output, []byte("--- PASS: "+t.Name()+" "))
	t.Log(regexp.MustCompile(`(?m)^\s*(===|---|PASS|FAIL).*\n`).ReplaceAllString(string(output), ""))
	if !passed {
		t.Errorf("the isolated test did not pass: %v", err)
	}
	return false
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd.Args[0], err, bytes.TrimSpace(output))
	}
	return nil
}

// A Disk is a file system that is small enough to fill.
type Disk struct{ dir string }

// SmallDisk restarts a daemon with a new Disk at dir, which is one of its own. The test must have called [Isolate].
func (d *Daemon) SmallDisk(t *testing.T, dir string) Disk {
	t.Helper()
	if os.Getenv(isolatedVariable) == "" {
		t.Fatal("a disk needs an isolated test")
	}
	if err := errors.Join(d.Stop(), run(exec.Command("mount", "-t", "tmpfs", "-o", "size=64m", "none", dir)), d.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := run(exec.Command("umount", "--lazy", dir)); err != nil {
			t.Error(err)
		}
	})
	return Disk{dir}
}

// Fill takes all the room that is left, until free is called.
func (d Disk) Fill() (free func() error, err error) {
	filler, err := os.Create(filepath.Join(d.dir, "filler"))
	if err != nil {
		return nil, err
	}
	err = os.Remove(filler.Name())
	for zeros := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(zeros)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		return nil, errors.Join(err, filler.Close())
	}
	return filler.Close, nil
}
