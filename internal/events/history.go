package events

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/plan"
)

const (
	eventsSuffix = ".events"
	// sweepInterval spares most short programs the listing of the directory.
	sweepInterval = time.Minute
	programsKept  = 4
)

// A History is a directory with a file for each program. It is safe for concurrent use, and
// any number of processes may share it.
type History struct {
	dir         string
	maxAge      time.Duration
	maxPrograms int
	maxSize     int64

	mu        sync.Mutex
	nextSweep time.Time
	ended     map[string]Summary // of files that will not change again
	followed  []*follower        // the last one viewed comes first
}

// Open returns the history that c names. It touches no file.
func Open(c *conf.Conf) *History {
	return &History{
		dir: conf.HistoryDir.Get(c), maxAge: conf.HistoryMaxAge.Get(c),
		maxPrograms: conf.HistoryMaxPrograms.Get(c), maxSize: conf.HistoryMaxSize.Get(c),
	}
}

// Dir returns the history's directory.
func (h *History) Dir() string { return h.dir }

func (h *History) path(id, suffix string) (string, error) {
	if id == "" || strings.ContainsAny(id, "/\x00") {
		return "", notFound(id)
	}
	return filepath.Join(h.dir, id+suffix), nil
}

type notFound string

func (id notFound) Error() string {
	return fmt.Sprintf("there is no job %q in the history", string(id))
}
func (notFound) Unwrap() error { return fs.ErrNotExist }

// A source is a program's file, open for reading.
type source struct {
	*os.File
	size int64
	// live says that its writer still has it.
	live bool
}

func (h *History) open(id string) (source, error) {
	path, err := h.path(id, eventsSuffix)
	if err != nil {
		return source{}, err
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return source{}, notFound(id)
	} else if err != nil {
		return source{}, err
	}
	// The lock is tried before the size is taken, so that a file that is not live is read whole.
	live := errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	info, err := f.Stat()
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN) // Close would, but only after a long read.
	if err != nil {
		f.Close()
		return source{}, err
	}
	return source{f, info.Size(), live}, nil
}

// List describes every program, newest first. A file that cannot be read is listed with the reason.
func (h *History) List() ([]Summary, error) {
	entries, err := os.ReadDir(h.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	h.mu.Lock()
	known := h.ended
	h.mu.Unlock()
	all, ended := []Summary{}, map[string]Summary{}
	for _, entry := range entries {
		id, isEvents := strings.CutSuffix(entry.Name(), eventsSuffix)
		if !isEvents {
			continue
		}
		summary, isKnown := known[id]
		if !isKnown {
			if summary, err = h.summarize(id); errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				summary = Summary{ID: id, State: plan.Lost, Error: "cannot be read: " + err.Error()}
			}
		}
		if all = append(all, summary); summary.State != plan.Running && summary.State != plan.Lost {
			ended[id] = summary
		}
	}
	h.mu.Lock()
	h.ended = ended
	h.mu.Unlock()
	slices.SortFunc(all, func(a, b Summary) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(b.ID, a.ID)) })
	return all, nil
}

func (h *History) summarize(id string) (Summary, error) {
	file, err := h.open(id)
	if err != nil {
		return Summary{}, err
	}
	defer file.Close()
	p := NewProgram(id)
	err = replayEnds(file, file.size, p.Apply)
	p.abandoned = !file.live
	return p.Summary(), err
}

// A follower is a program replayed up to some offset of its file.
type follower struct {
	mu      sync.Mutex
	id      string
	program *Program
	offset  int64
}

// View calls look with a program as it now stands, which look must not keep. Only what was
// recorded since the last view is read.
func (h *History) View(id string, look func(*Program)) error {
	f := h.follow(id)
	f.mu.Lock()
	defer f.mu.Unlock()
	file, err := h.open(id)
	if err != nil {
		return err
	}
	defer file.Close()
	if f.program == nil {
		f.program, f.offset = NewProgram(id), 0
	}
	if f.offset, err = replay(file, f.offset, file.size, f.program.Apply); err != nil {
		f.program = nil
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	f.program.abandoned = !file.live
	look(f.program)
	return nil
}

func (h *History) follow(id string) *follower {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := &follower{id: id}
	if i := slices.IndexFunc(h.followed, func(f *follower) bool { return f.id == id }); i >= 0 {
		f = h.followed[i]
		h.followed = slices.Delete(h.followed, i, i+1)
	}
	h.followed = append([]*follower{f}, h.followed[:min(len(h.followed), programsKept-1)]...)
	return f
}

// sweepIfDue sweeps unless some process has done so lately.
func (h *History) sweepIfDue() {
	h.mu.Lock()
	due := time.Now().After(h.nextSweep)
	if due {
		h.nextSweep = time.Now().Add(sweepInterval)
	}
	h.mu.Unlock()
	if !due {
		return
	}
	stamp := filepath.Join(h.dir, ".swept")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()).Abs() < sweepInterval {
		return
	}
	if os.WriteFile(stamp, []byte{'\n'}, 0o600) == nil {
		h.sweep()
	}
}

// sweep deletes the oldest programs that are past a limit, but never a running one.
func (h *History) sweep() {
	entries, _ := os.ReadDir(h.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), eventsSuffix) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for i, info := range files {
		if total += info.Size(); i < h.maxPrograms && total <= h.maxSize && time.Since(info.ModTime()) <= h.maxAge {
			continue
		}
		if file, err := h.open(strings.TrimSuffix(info.Name(), eventsSuffix)); err == nil {
			if !file.live {
				_ = os.Remove(file.Name()) // The next sweep tries again.
			}
			file.Close()
		}
	}
}

// Report describes a program, with its last hundred stages.
func (h *History) Report(id string) (report Report, err error) {
	err = h.View(id, func(p *Program) { report = p.Report(100) })
	return report, err
}
