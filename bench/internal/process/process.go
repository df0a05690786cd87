// Package process runs the programs that the benchmark builds, installs and times.
package process

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Command returns a command that gets time to clean up when ctx is cancelled.
func Command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 30 * time.Second
	return cmd
}

// Run runs cmd to its end. It shows what cmd printed only if it fails.
func Run(cmd *exec.Cmd) error {
	if printed, err := cmd.CombinedOutput(); err != nil {
		return Failure(cmd, err, string(printed))
	}
	return nil
}

// Time is Run that returns how long the whole process took.
func Time(cmd *exec.Cmd) (time.Duration, error) {
	start := time.Now()
	err := Run(cmd)
	return time.Since(start), err
}

// Failure returns the error of a command, with the end of what it printed.
func Failure(cmd *exec.Cmd, err error, printed string) error {
	return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, strings.TrimSpace(printed[max(0, len(printed)-8000):]))
}
