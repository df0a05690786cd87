package commit

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"os"
	"path"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/millrace-project/millrace/dfs"
)

// A claim is the sole right to a workspace. It does not outlive its process for long.
type claim interface {
	// check fails if the claim has been lost.
	check(ctx context.Context) error
	release(ctx context.Context) error
}

// claimTries bounds the rounds lost to jobs that come and go at the same moment.
const claimTries = 20

// A lock is a claim in the local file system, which the kernel ends with the process.
type lock struct {
	fsys dfs.FS
	file *os.File
}

const lockName = "lock"

func isLocked(name string) bool {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	defer syscall.Flock(int(file.Fd()), syscall.LOCK_UN) //nolint:errcheck // As in release.
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func takeLock(ctx context.Context, fsys dfs.FS, dir string) (claim, error) {
	if isLink(dir) {
		return nil, fmt.Errorf("%s is a symbolic link; remove it", dir)
	}
	var err error
	for range claimTries {
		l := lock{fsys: fsys}
		if err = fsys.MkdirAll(ctx, dir); err == nil {
			l.file, err = os.OpenFile(path.Join(dir, lockName), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o666)
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
			continue // A job that was leaving removed the directory meanwhile.
		} else if err != nil {
			return nil, err
		}
		err = syscall.Flock(int(l.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil && l.check(ctx) == nil {
			return l, nil
		}
		l.file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrBusy
		} else if err != nil {
			return nil, fmt.Errorf("locking %s: %w", l.file.Name(), err)
		}
		err = ErrBusy
	}
	return nil, err
}

func (l lock) check(context.Context) error {
	held, err := l.file.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(l.file.Name()); err != nil || !os.SameFile(held, named) {
		return fmt.Errorf("the job's claim %s was removed", l.file.Name())
	}
	return nil
}

func (l lock) release(ctx context.Context) error {
	defer l.file.Close()
	// A child process that has forked but not yet executed would keep the lock past Close.
	defer syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN) //nolint:errcheck // Close follows.
	if l.check(ctx) != nil {
		return nil
	}
	return l.fsys.Remove(ctx, l.file.Name())
}

// A lease is a claim in a remote store: a file named claim.MACHINE.PID.RANDOM, which its
// holder keeps touching. A job makes its own file and then looks for others, so of two that
// overlap at least one sees the other and withdraws. Names are never reused, so removing a
// dead job's file cannot remove a live one's. Clocks are never compared.
type lease struct {
	fsys dfs.FS
	name string
	stop func()
}

const leasePrefix = "claim."

// heldLeases holds the names of this process's leases.
var heldLeases sync.Map

// machine names the set of processes whose ids this one can look up.
var machine = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(host+string(boot)+namespace)))
})

func takeLease(ctx context.Context, o output, dir string) (claim, error) {
	for try := range claimTries {
		base := fmt.Sprintf("%s%s.%d.%s", leasePrefix, machine(), os.Getpid(), rand.Text()[:10])
		l := &lease{fsys: o.fsys, name: path.Join(dir, base), stop: func() {}}
		heldLeases.Store(base, true)
		rival, err := l.bid(ctx, o)
		if err == nil && rival == nil {
			l.keep(context.WithoutCancel(ctx), min(max(o.lease/10, 10*time.Millisecond), 2*time.Second))
			return l, nil
		}
		if err = errors.Join(err, l.release(context.WithoutCancel(ctx))); err == nil {
			err = outlast(ctx, o, *rival)
		}
		if err != nil && (!errors.Is(err, fs.ErrNotExist) || try == claimTries-1) {
			return nil, err
		}
		time.Sleep(mathrand.N(time.Duration(1+try) * 10 * time.Millisecond))
	}
	return nil, ErrBusy
}

// bid makes the lease's file, and returns another job's if there is one.
func (l *lease) bid(ctx context.Context, o output) (*dfs.Info, error) {
	if err := o.mkdirAll(ctx, path.Dir(l.name)); err != nil {
		return nil, err
	}
	if err := dfs.WriteFile(ctx, l.fsys, l.name, nil); err != nil {
		return nil, err
	}
	entries, err := l.fsys.List(ctx, path.Dir(l.name))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Base(), leasePrefix) && entry.Name != l.name {
			return &entry, nil
		}
	}
	return nil, err
}

// outlast removes a rival's lease once it has expired.
func outlast(ctx context.Context, o output, rival dfs.Info) error {
	if err := watch(ctx, o, rival); err != nil {
		return err
	}
	return o.fsys.Remove(ctx, rival.Name)
}

// watch returns nil when a rival's lease has expired, and an error if it is gone or shows life.
func watch(ctx context.Context, o output, rival dfs.Info) error {
	start := time.Now()
	for wait := 5 * time.Millisecond; !holderIsDead(rival.Base()) && time.Since(start) < o.lease; wait = min(2*wait, time.Second/2) {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(wait):
		}
		now, err := o.fsys.Stat(ctx, rival.Name)
		if err != nil {
			return err
		}
		if now.ModTime.After(rival.ModTime) {
			return ErrBusy
		}
	}
	return nil
}

// holderIsDead spares the wait for a lease that a process on this machine left behind.
func holderIsDead(base string) bool {
	var pid int
	if _, err := fmt.Sscanf(base, leasePrefix+machine()+".%d.", &pid); err != nil || pid <= 0 {
		return false
	}
	if pid == os.Getpid() {
		_, held := heldLeases.Load(base)
		return !held
	}
	return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

func (l *lease) keep(ctx context.Context, every time.Duration) {
	quit, done := make(chan struct{}), make(chan struct{})
	l.stop = func() {
		close(quit)
		<-done
	}
	go func() {
		defer close(done)
		for tick := time.Tick(every); ; {
			select {
			case <-quit:
				return
			case <-tick:
				_ = l.fsys.Touch(ctx, l.name) // check reports a lease that is really lost.
			}
		}
	}()
}

func (l *lease) check(ctx context.Context) error {
	err := l.fsys.Touch(ctx, l.name)
	if dfs.IsMissing(err) {
		return errors.New("the job's claim expired and another job took it over, or it was removed")
	}
	return err
}

func (l *lease) release(ctx context.Context) error {
	l.stop()
	defer heldLeases.Delete(path.Base(l.name))
	return l.fsys.RemoveAll(ctx, l.name)
}
