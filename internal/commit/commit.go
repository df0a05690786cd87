// Package commit makes a job's output appear whole or not at all, in any store.
//
// # Protocol
//
//  1. The driver claims the output's workspace, a hidden directory beside or inside it, and
//     cleans up after any job that died holding it.
//  2. Attempts write under their own ids in the workspace. In an object store they start
//     uploads to the final names instead, and leave them pending.
//  3. From the winners' files the driver works out the steps that publish them, and records
//     the steps in a manifest. That is the commit point.
//  4. It takes the steps, of which the last makes _SUCCESS appear, and removes the manifest.
//     Only then is old data in a file system deleted.
//
// # Invariants
//
//   - Only the claim's holder changes the output, or what is within it.
//   - Without a manifest, the output is whole, and all that is in the workspace is waste.
//   - With one, readers refuse the output, and taking every step again finishes the commit,
//     however many were taken before.
//
// A new output in a file system is published by a single rename, which needs no manifest.
package commit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
)

// A Mode says what becomes of an output that exists.
type Mode int

const (
	// Create refuses it.
	Create Mode = iota
	// Overwrite replaces all of it.
	Overwrite
	// Append adds files to it, with the job's id in their names.
	Append
	// ReplaceDirs replaces the directories in which the job writes a file, and keeps the rest.
	// Of the output's own top level it replaces only the files.
	ReplaceDirs
)

// A Spec describes a job's output.
type Spec struct {
	Path string
	Mode Mode
	// Inputs are the paths and patterns that the job reads.
	Inputs []string
}

// Reasons for a refusal, besides [fs.ErrExist].
var (
	ErrBusy       = errors.New("another job is writing it")
	ErrUnfinished = errors.New("its commit is unfinished")
	ErrOverlap    = errors.New("input and output overlap")
)

const successName = "_SUCCESS"

// A Job holds the claim on an output, until Commit or Abort.
type Job struct {
	ctx    context.Context // Never cancelled, so that clean-up outlasts an interrupt.
	id     string
	mode   Mode
	inputs []input
	space  *workspace

	mu    sync.Mutex
	ended bool
}

// Begin claims an output.
func Begin(ctx context.Context, c *conf.Conf, spec Spec) (*Job, error) {
	fsys, name, err := dfs.Resolve(ctx, c, spec.Path)
	if err != nil {
		return nil, fmt.Errorf("output: %w", err)
	}
	j, err := begin(ctx, c, fsys, name, spec)
	if err != nil {
		return nil, fmt.Errorf("output %s: %w", dfs.Display(fsys, name), err)
	}
	return j, nil
}

func begin(ctx context.Context, c *conf.Conf, fsys dfs.FS, name string, spec Spec) (*Job, error) {
	out := output{fsys: fsys, name: dfs.RealName(fsys, name), lease: conf.OutputLease.Get(c)}
	if spec.Mode < Create || spec.Mode > ReplaceDirs {
		return nil, fmt.Errorf("unknown mode %d", spec.Mode)
	} else if out.name == "/" && spec.Mode == Overwrite {
		return nil, errors.New("the root of a store cannot be overwritten")
	}
	j := &Job{ctx: context.WithoutCancel(ctx), id: newID(), mode: spec.Mode}
	var err error
	if j.inputs, err = findInputs(ctx, c, out, spec); err != nil {
		return nil, err
	}
	if err := checkOverlap(j.inputs, out.name, spec.Mode); err != nil {
		return nil, err
	}
	if err := out.settleAbove(ctx); err != nil {
		return nil, err
	}
	if finished, err := out.settle(ctx); err != nil {
		return nil, err
	} else if finished && spec.Mode == Append {
		return nil, errors.New("an earlier job died while it published, and its files are now all there. " +
			"If this is a rerun of that job, it would add the records twice; if not, start it again")
	}
	// The first look refuses without changing anything. The second, under the claim, is sure.
	exists, err := out.checkExisting(ctx, spec.Mode)
	if err != nil {
		return nil, err
	}
	if j.space, err = out.claim(ctx, spec.Mode, exists); err != nil {
		return nil, err
	}
	if _, err = out.checkExisting(ctx, spec.Mode); err == nil {
		err = out.mkdirAll(ctx, j.dir())
	}
	if err != nil {
		return nil, errors.Join(err, j.Abort())
	}
	return j, nil
}

// newID returns an id that sorts by time, as the names of appended files then do.
func newID() string {
	return time.Now().UTC().Format("20060102T150405") + "-" + strings.ToLower(rand.Text()[:8])
}

func (j *Job) dir() string { return j.space.jobDir(j.id) }

// Target returns what tasks need to write the job's files.
func (j *Job) Target() Target {
	t := Target{Store: j.space.fsys.URI(), Output: j.space.name, Dir: j.dir()}
	if j.mode == Append {
		t.Suffix = "-" + j.id
	}
	return t
}

// Commit publishes the files of the winning attempts, and ends the job either way. After an
// error the output is as it was, unless the error is [ErrUnfinished].
func (j *Job) Commit(ctx context.Context, files []File) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.ended {
		return fmt.Errorf("output %s: the job has already ended", j.space.output)
	}
	j.ended = true
	err := j.commit(ctx, files)
	switch {
	case errors.Is(err, ErrUnfinished):
		_ = j.space.release(j.ctx) // The next job takes over a claim that stays.
	case err != nil:
		err = errors.Join(err, j.leave(nil))
	default:
		// Failing now would invite a second run of a job that has published.
		if err := j.leave(files); err != nil {
			slog.Warn("the output is complete, but its workspace could not be removed", "error", err)
		}
		return nil
	}
	return fmt.Errorf("output %s: %w", j.space.output, err)
}

func (j *Job) commit(ctx context.Context, files []File) error {
	files = slices.SortedFunc(slices.Values(files), func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	if err := checkFiles(files); err != nil {
		return err
	}
	if _, err := j.space.checkExisting(ctx, j.mode); err != nil {
		return err
	}
	if j.mode == Append || j.mode == ReplaceDirs {
		if err := j.space.settleBelow(ctx, changedBy(j.mode, files)); err != nil {
			return err
		}
	}
	how := j.space.publisher()
	steps, err := how.prepare(ctx, j, files)
	if err != nil {
		return err
	}
	for _, s := range steps {
		if s.verb == retire {
			if err := checkSpared(j.inputs, path.Join(j.space.name, s.name)); err != nil {
				return err
			}
		}
	}
	if err := errors.Join(context.Cause(ctx), j.space.claim.check(ctx)); err != nil {
		return err
	}

	ctx = j.ctx
	m := manifest{job: j.id, steps: steps}
	started := false
	if !m.atomic() {
		err = how.record(ctx, m)
	}
	if err == nil {
		started = true
		if err = how.apply(ctx, m); err == nil {
			if m.atomic() {
				return nil
			}
			return unfinished(j.space.forget(ctx, m))
		}
	}
	if started && how.undo(ctx, m) != nil || j.space.forget(ctx, m) != nil {
		return unfinished(err)
	}
	return err
}

func unfinished(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w, and the next job to write it will finish it: %w", ErrUnfinished, cause)
}

func checkFiles(files []File) error {
	names := make(map[string]bool, len(files))
	for _, f := range files {
		if !f.Closed {
			return fmt.Errorf("%s was not closed", f.Name)
		} else if names[f.Name] {
			return fmt.Errorf("%s was written twice; give each task's files names of their own", f.Name)
		}
		names[f.Name] = true
	}
	for _, f := range files {
		for dir := path.Dir(f.Name); dir != "."; dir = path.Dir(dir) {
			if names[dir] {
				return fmt.Errorf("%s was written both as a file and as a directory", dir)
			}
		}
	}
	return nil
}

// Abort removes all that the job made and gives up the claim. After Commit it does nothing.
func (j *Job) Abort() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.ended {
		return nil
	}
	j.ended = true
	return j.leave(nil)
}

func (j *Job) leave(published []File) error {
	err := j.space.publisher().discard(j.ctx, j.dir(), published)
	return errors.Join(err, j.space.release(j.ctx))
}

type existsError struct{}

func (existsError) Is(target error) bool { return target == fs.ErrExist }
func (existsError) Error() string {
	return "already exists; remove it, choose another path, or have the job overwrite or append"
}
