package child

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// guardScript leads the program's process group, and kills the group when its own input
	// ends. That happens if this process dies, even by SIGKILL, when nothing else could.
	guardScript = `trap '' HUP INT TERM; read -r _; kill -s KILL 0`
	// linger is how long what the program left running may keep its pipes open in silence.
	linger = 5 * time.Second
)

// A process is a program in a process group of its own.
type process struct {
	cmd, guard            *exec.Cmd
	stdin, stdout, stderr *pipe
	exited                chan struct{}
	linger                time.Duration
}

func start(c Command) (_ *process, err error) {
	env := append(os.Environ(), c.Env...)
	path, err := find(c.Args, c.Dir, env)
	if err != nil {
		return nil, err
	}
	p := &process{guard: exec.Command("/bin/sh", "-c", guardScript), exited: make(chan struct{}), linger: cmp.Or(c.linger, linger)}
	p.guard.Env, p.guard.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	if _, err := p.guard.StdinPipe(); err != nil {
		return nil, err
	}
	if err := p.guard.Start(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.kill()
			p.release()
		}
	}()
	var theirs [3]*os.File
	for i, ours := range []**pipe{&p.stdin, &p.stdout, &p.stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		if *ours, theirs[i] = (&pipe{file: r, progress: c.Progress}), w; i == 0 {
			*ours, theirs[i] = &pipe{file: w}, r
		}
		defer theirs[i].Close()
	}
	enlarge(theirs[0])
	enlarge(theirs[1])
	try := func(path string, args []string) error {
		p.cmd = &exec.Cmd{
			Path: path, Args: args, Dir: c.Dir, Env: env, Stdin: theirs[0], Stdout: theirs[1], Stderr: theirs[2],
			SysProcAttr: &syscall.SysProcAttr{Setpgid: true, Pgid: p.guard.Process.Pid},
		}
		return p.cmd.Start()
	}
	if err = try(path, c.Args); errors.Is(err, syscall.ENOEXEC) { // A script without #!, which execvp gives to sh too.
		err = try("/bin/sh", slices.Concat([]string{"sh", path}, c.Args[1:]))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot start %s: the interpreter on its first line does not exist, or that line ends with CRLF", c.Args[0])
	} else if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", c.Args[0], err)
	}
	return p, nil
}

// ErrNotFound is matched by the error for a program that does not exist.
var ErrNotFound = errors.New("no such program in the task's directory or on the PATH")

// find is exec.LookPath for the child's own directory and PATH.
func find(args []string, dir string, env []string) (string, error) {
	if len(args) == 0 {
		return "", errors.New("the command is empty")
	}
	name, places := args[0], []string{"."}
	for _, variable := range env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok && !strings.Contains(name, "/") {
			places = append(places[:1], filepath.SplitList(path)...)
		}
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	problem := ErrNotFound
	for _, place := range places {
		path := name
		if !filepath.IsAbs(path) {
			path = filepath.Join(place, name)
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if _, err := exec.LookPath(path); err == nil {
			return path, nil
		} else if errors.Is(err, fs.ErrPermission) {
			problem = err
		}
	}
	return "", fmt.Errorf("cannot start %s: %w", name, problem)
}

func (p *process) wait() {
	_ = p.cmd.Wait() // ProcessState has the outcome.
	p.stdin.limitSilence(p.linger)
	p.stdout.limitSilence(p.linger)
	close(p.exited)
}

// kill ends the group. Its number cannot have been reused, as the guard has not been reaped.
func (p *process) kill() {
	_ = syscall.Kill(-p.guard.Process.Pid, syscall.SIGKILL)
	if p.cmd != nil && p.cmd.Process != nil {
		_ = p.cmd.Process.Kill() // It may have left the group.
		_ = p.stdin.Close()
		_ = p.stdout.Close()
		p.stderr.limitSilence(100 * time.Millisecond)
	}
}

func (p *process) release() {
	_ = p.guard.Wait()
	for _, end := range []*pipe{p.stdin, p.stdout, p.stderr} {
		if end != nil {
			_ = end.Close()
		}
	}
}

// errHeldOpen fails a run, since killing that process might lose what it was about to print.
var errHeldOpen = errors.New("the program ended, but a process that it started still holds its output open: wait for that process, or redirect its output")

// A pipe is our end of one. Something that the program started may hold the other end open
// after the program has gone, so from then on a long silence ends it with errHeldOpen.
type pipe struct {
	file     *os.File
	progress func()

	mu      sync.Mutex
	silence time.Duration
}

func (p *pipe) limitSilence(limit time.Duration) {
	p.mu.Lock()
	p.silence = limit
	p.mu.Unlock()
	p.renew()
}

func (p *pipe) renew() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.silence > 0 {
		_ = p.file.SetDeadline(time.Now().Add(p.silence))
	}
}

func (p *pipe) Read(b []byte) (int, error) {
	p.renew()
	n, err := p.file.Read(b)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		n, err = p.readWhatIsThere(b)
	} else if errors.Is(err, os.ErrClosed) {
		err = io.EOF
	}
	if n > 0 && p.progress != nil {
		p.progress()
	}
	return n, err
}

// readWhatIsThere keeps a stall of our own, during which the deadline passed, from losing output.
func (p *pipe) readWhatIsThere(b []byte) (n int, err error) {
	if raw, err := p.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), b) })
	}
	switch {
	case n < 0:
		return 0, errHeldOpen
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

func (p *pipe) Write(b []byte) (int, error) {
	p.renew()
	return p.file.Write(b)
}

func (p *pipe) Close() error { return p.file.Close() }
