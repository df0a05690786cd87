package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func shell(script string) Command { return Command{Args: []string{"sh", "-c", script}} }

func run(ctx context.Context, c Command, lines int) (out []string, err error) {
	err = c.Run(ctx, func(in *Input) {
		for i := 0; i < lines && in.Pair("line", " ", strconv.Itoa(i)); i++ {
		}
	}, func(line string) { out = append(out, line) })
	return out, err
}

func TestLinesPassThrough(t *testing.T) {
	const n = 300_000
	out, err := run(t.Context(), Command{Args: []string{"cat"}}, n)
	if err != nil || len(out) != n || out[0] != "line 0" || out[n-1] != fmt.Sprint("line ", n-1) {
		t.Errorf("got %d lines, %v", len(out), err)
	}
}

func TestALineOfAHundredMegabytesIsWhole(t *testing.T) {
	out, err := run(t.Context(), shell("head -c 100000000 /dev/zero; echo; echo next"), 0)
	if err != nil || len(out) != 2 || len(out[0]) != 100_000_000 {
		t.Errorf("got %d lines, %v", len(out), err)
	}
}

func TestEitherOutputCountsAsProgress(t *testing.T) {
	for script, want := range map[string]bool{"echo a": true, "echo a >&2": true, "true": false} {
		var told atomic.Bool
		c := shell(script)
		c.Progress = func() { told.Store(true) }
		if _, err := run(t.Context(), c, 0); err != nil || told.Load() != want {
			t.Errorf("%s: progress %t, %v", script, told.Load(), err)
		}
	}
}

func TestProgramNeedNotReadItsInput(t *testing.T) {
	for script, want := range map[string]string{
		"head -1":                             "line 0",
		"exec >&-; cat >/dev/null":            "",
		`printf 'a\r\nb\rc'`:                  "a b c",
		"(sleep 0.1; echo late) & echo early": "early late",
	} {
		for _, n := range []int{1, 300_000} {
			if out, err := run(t.Context(), shell(script), n); err != nil || strings.Join(out, " ") != want {
				t.Errorf("%s with %d lines: got %q, %v", script, n, out, err)
			}
		}
	}
}

func TestFailures(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"crlf": "#!/bin/sh\r\ncat\r\n", "bare": "exit 7\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for want, c := range map[string]Command{
		"exit status 3; its last lines on standard error:\n\t91\n": shell("seq 100 >&2; exit 3"),
		"signal: killed":          shell("kill -9 $$"),
		"no such program":         {Args: []string{"cat"}, Env: []string{"PATH=" + dir}},
		"CRLF":                    {Args: []string{"crlf"}, Dir: dir},
		"exit status 7":           {Args: []string{"./bare"}, Dir: dir},
		"longer than the limit o": {Args: []string{"cat", "/dev/zero"}, LineLimit: 1000},
	} {
		// The input is without end, so it must be the failure that stops it.
		if _, err := run(t.Context(), c, 1<<60); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", c.Args, err, want)
		}
	}
	tolerant := shell("seq 100000; exit 1")
	tolerant.IgnoreStatus = true
	if out, err := run(t.Context(), tolerant, 0); err != nil || len(out) != 100_000 {
		t.Errorf("got %d lines, %v", len(out), err)
	}
}

// watch returns a script whose background process holds a named pipe, and functions that
// wait until it has started and until it is dead.
func watch(t *testing.T) (script string, started, dead func()) {
	path := filepath.Join(t.TempDir(), "alive")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	opened, closed := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(closed)
		f, err := os.Open(path)
		if close(opened); err == nil {
			_, _ = io.Copy(io.Discard, f)
			f.Close()
		}
	}()
	return "exec 3>'" + path + "'; sleep 100 & ", func() { <-opened }, func() {
		select {
		case <-closed:
		case <-time.After(time.Minute):
			t.Error("a process outlived the run")
		}
	}
}

func TestNothingOutlivesTheRun(t *testing.T) {
	t.Run("success", func(t *testing.T) {
		script, _, dead := watch(t)
		c := shell("exec 9<&0; { " + script + "} <&9 >/dev/null; echo done")
		c.linger = 50 * time.Millisecond
		if out, err := run(t.Context(), c, 300_000); err != nil || !slices.Equal(out, []string{"done"}) {
			t.Errorf("got %q, %v", out, err)
		}
		dead()
	})
	t.Run("output held open", func(t *testing.T) {
		script, _, dead := watch(t)
		c := shell(script + "echo done")
		c.linger = 50 * time.Millisecond
		if _, err := run(t.Context(), c, 1); !errors.Is(err, errHeldOpen) {
			t.Errorf("got %v", err)
		}
		dead()
	})
	t.Run("cancellation", func(t *testing.T) {
		script, started, dead := watch(t)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { started(); cancel() }()
		if _, err := run(ctx, shell(script+"wait"), 1<<60); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		dead()
	})
	t.Run("panic", func(t *testing.T) {
		script, _, dead := watch(t)
		defer dead()
		defer func() { _ = recover() }()
		t.Errorf("got %v", shell(script+"yes").Run(t.Context(), func(*Input) {}, func(string) { panic("enough") }))
	})
	t.Run("death of the caller", func(t *testing.T) {
		script, started, dead := watch(t)
		caller := exec.Command(os.Args[0], "-test.run=^$")
		caller.Env = append(os.Environ(), callerVariable+"="+script+"wait")
		if err := caller.Start(); err != nil {
			t.Fatal(err)
		}
		started()
		_ = caller.Process.Kill()
		_ = caller.Wait()
		dead()
	})
}

const callerVariable = "CHILD_TEST_SCRIPT"

func TestMain(m *testing.M) {
	if script := os.Getenv(callerVariable); script != "" {
		_, _ = run(context.Background(), shell(script), 0)
	}
	m.Run()
}
