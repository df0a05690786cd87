package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/pprof"
	"time"

	"github.com/google/renameio/v2"
)

// A local program has no port, so requests reach it as empty files beside its record. Only
// the owner of the history can make them.
const (
	killSuffix = ".kill"
	// The program profiles itself for as long as this file exists, and then writes the next.
	profilingSuffix = ".profiling"
	profileSuffix   = ".pprof"
)

// An inbox is the program's side of requests.
type inbox struct {
	history *History
	id      string
	kill    func()
	checked time.Time
	profile *bytes.Buffer // set while profiling
}

func (in *inbox) path(suffix string) string {
	path, _ := in.history.path(in.id, suffix) // The id is the program's own.
	return path
}

func (in *inbox) check() {
	if time.Since(in.checked) < flushInterval/2 {
		return
	}
	if in.checked = time.Now(); os.Remove(in.path(killSuffix)) == nil {
		in.kill()
	}
	if _, err := os.Stat(in.path(profilingSuffix)); err != nil {
		in.finishProfile()
	} else if in.profile == nil {
		if profile := new(bytes.Buffer); pprof.StartCPUProfile(profile) == nil {
			in.profile = profile
		}
	}
}

func (in *inbox) finishProfile() {
	if in.profile != nil {
		pprof.StopCPUProfile()
		// Whoever asked reports a profile that does not come.
		_ = renameio.WriteFile(in.path(profileSuffix), in.profile.Bytes(), 0o600, renameio.WithTempDir(in.history.dir))
		in.profile = nil
	}
}

func (in *inbox) close() { in.finishProfile() }

func (h *History) isLive(id string) (bool, error) {
	file, err := h.open(id)
	if err != nil {
		return false, err
	}
	defer file.Close()
	return file.live, nil
}

// request makes a request's file, and returns a function that withdraws it.
func (h *History) request(id, suffix string) (withdraw func(), err error) {
	if live, err := h.isLive(id); err != nil {
		return nil, err
	} else if !live {
		return nil, fmt.Errorf("%s is not running", id)
	}
	path, _ := h.path(id, suffix)
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s has such a request already; if that is stale, delete %s", id, path)
	} else if err != nil {
		return nil, err
	}
	return func() { os.Remove(path) }, f.Close()
}

// await polls until done or the program's end, for at most limit, and reports whether done.
func (h *History) await(ctx context.Context, id string, limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !done() {
		if live, _ := h.isLive(id); !live || ctx.Err() != nil {
			return done()
		}
		time.Sleep(20 * time.Millisecond)
	}
	return true
}

const answerTimeout = 10 * time.Second

// Kill asks a running local program to end.
func (h *History) Kill(ctx context.Context, id string) error {
	withdraw, err := h.request(id, killSuffix)
	if err != nil {
		return err
	}
	defer withdraw()
	path, _ := h.path(id, killSuffix)
	taken := func() bool {
		_, err := os.Stat(path)
		return err != nil
	}
	if !h.await(ctx, id, answerTimeout, taken) {
		return fmt.Errorf("%s did not answer", id)
	}
	return nil
}

// Profile returns a CPU profile of a running local program, for about the given time or until it ends.
func (h *History) Profile(ctx context.Context, id string, duration time.Duration) (profile []byte, err error) {
	withdraw, err := h.request(id, profilingSuffix)
	if err != nil {
		return nil, err
	}
	path, _ := h.path(id, profileSuffix)
	os.Remove(path)
	defer os.Remove(path)
	arrived := func() bool {
		profile, err = os.ReadFile(path)
		return err == nil
	}
	h.await(ctx, id, duration, arrived)
	withdraw()
	if !h.await(context.WithoutCancel(ctx), id, answerTimeout, arrived) {
		return nil, fmt.Errorf("%s sent no profile: it has ended, or is already profiling itself", id)
	}
	return profile, nil
}
