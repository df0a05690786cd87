package commit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-project/millrace/dfs"
)

// The workspace of the output OUT is .OUT.millrace-commit beside it, or OUT/.millrace-commit:
//
//	lock, or claim.OWNER   the claim
//	made.N                 says that N directories above were made for it
//	manifest               the steps of a commit that is under way
//	job-ID/ATTEMPT.N       an attempt's file, or the note of its pending upload
//	job-ID/new/...         the winners' files under their final names
//	job-ID/old/N           what step N moved out of the output
const (
	workspaceName = ".millrace-commit"
	manifestName  = "manifest"
	madeFormat    = "made.%d"
	jobPrefix     = "job-"
)

// An output is a directory in a store.
type output struct {
	fsys  dfs.FS
	name  string
	lease time.Duration
	// anyUser lets it finish another user's commit, whose steps are then taken with this user's rights.
	anyUser bool
}

func (o output) String() string { return dfs.Display(o.fsys, o.name) }

func (o output) isObjects() bool {
	_, ok := o.fsys.(dfs.ObjectStore)
	return ok
}

func (o output) inside() string { return path.Join(o.name, workspaceName) }
func (o output) beside() string {
	return path.Join(path.Dir(o.name), "."+path.Base(o.name)+workspaceName)
}

// places returns where the output's workspace may be.
func (o output) places() []string {
	if o.isObjects() || o.name == "/" {
		return []string{o.inside()}
	}
	return []string{o.beside(), o.inside()}
}

// ownerOf returns the output to which a workspace belongs.
func ownerOf(workspace string) string {
	dir, base := path.Split(workspace)
	return path.Join(dir, strings.TrimPrefix(strings.TrimSuffix(base, workspaceName), "."))
}

func (o output) mkdirAll(ctx context.Context, dir string) error {
	if o.isObjects() {
		return nil
	}
	return o.fsys.MkdirAll(ctx, dir)
}

// checkExisting reports whether the output exists, and refuses it if mode does.
func (o output) checkExisting(ctx context.Context, mode Mode) (bool, error) {
	info, err := o.fsys.Stat(ctx, o.name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case !info.IsDir():
		return true, fmt.Errorf("is a file, and an output is a directory: %w", fs.ErrExist)
	case mode != Create:
		return true, nil
	case o.isObjects(): // The workspace alone makes the directory seem to exist.
		entries, err := o.entries(ctx, ".")
		if err != nil || len(entries) == 0 {
			return false, err
		}
	}
	return true, existsError{}
}

// entries lists a directory of the output, without the output's workspace.
func (o output) entries(ctx context.Context, dir string) ([]dfs.Info, error) {
	entries, err := o.fsys.List(ctx, path.Join(o.name, dir))
	return slices.DeleteFunc(entries, func(e dfs.Info) bool { return e.Name == o.inside() }), err
}

// settle cleans up after dead jobs, and refuses if a live one has a workspace other than own.
// It reports whether it finished a commit.
func (o output) settle(ctx context.Context, own ...string) (finished bool, _ error) {
	for _, dir := range o.places() {
		if slices.Contains(own, dir) {
			continue
		}
		if exists, err := dfs.Exists(ctx, o.fsys, dir); err != nil {
			return false, err
		} else if !exists {
			continue
		}
		w, err := o.open(ctx, dir)
		if err != nil {
			return false, err
		}
		if err := w.release(context.WithoutCancel(ctx)); err != nil {
			return false, err
		}
		finished = finished || w.finished
	}
	return finished, nil
}

// claim opens the job's workspace. It goes beside an output that one rename will replace or
// make, and otherwise inside, which asks for no rights over the parent.
func (o output) claim(ctx context.Context, mode Mode, exists bool) (w *workspace, err error) {
	beside := len(o.places()) == 2 && (!exists || mode == Overwrite && !o.isMountPoint())
	if beside {
		w, err = o.open(ctx, o.beside())
	}
	if !beside || exists && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)) {
		w, err = o.open(ctx, o.inside())
	}
	if err != nil {
		return nil, err
	}
	// Of two jobs that chose different places, at least one sees the other here.
	if _, err = o.settle(ctx, w.dir); err == nil {
		err = o.settleAbove(ctx)
	}
	if err == nil && mode == Overwrite { // The other modes know what they change only at commit.
		err = o.settleBelow(ctx, func(string) bool { return true })
	}
	if err != nil {
		return nil, errors.Join(err, w.release(context.WithoutCancel(ctx)))
	}
	return w, nil
}

// isMountPoint asks for the rename of a name that never exists: Linux compares mounts first.
func (o output) isMountPoint() bool {
	const never = workspaceName + "-probe"
	return dfs.IsLocal(o.fsys) &&
		errors.Is(os.Rename(path.Join(o.name, never), path.Join(path.Dir(o.name), never)), syscall.EXDEV)
}

// A workspace is where an output's claim, unpublished files and manifest are kept.
type workspace struct {
	output
	dir   string
	claim claim
	made  int      // How many directories above dir were made for it.
	notes []string // The files that say so.

	finished bool // Opening it finished a dead job's commit.
}

func (w *workspace) jobDir(id string) string { return path.Join(w.dir, jobPrefix+id) }

// open claims the workspace in dir, and finishes or discards whatever was left there.
func (o output) open(ctx context.Context, dir string) (*workspace, error) {
	w := &workspace{output: o, dir: dir}
	for parent := path.Dir(dir); !o.isObjects() && parent != "/"; parent = path.Dir(parent) {
		if exists, err := dfs.Exists(ctx, o.fsys, parent); err != nil {
			return nil, err
		} else if exists {
			break
		}
		w.made++
	}
	var err error
	if dfs.IsLocal(o.fsys) {
		w.claim, err = takeLock(ctx, o.fsys, dir)
	} else {
		w.claim, err = takeLease(ctx, o, dir)
	}
	if err != nil {
		if !errors.Is(err, ErrBusy) {
			w.removeIfEmpty(context.WithoutCancel(ctx))
		}
		return nil, err
	}
	if err := w.recover(ctx); err != nil {
		return nil, errors.Join(err, w.release(context.WithoutCancel(ctx)))
	}
	return w, nil
}

func (w *workspace) recover(ctx context.Context) error {
	entries, err := w.fsys.List(ctx, w.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		var made int
		if _, err := fmt.Sscanf(entry.Base(), madeFormat, &made); err == nil {
			w.made, w.notes = max(w.made, made), append(w.notes, entry.Name)
		}
	}
	if w.made > 0 && w.notes == nil {
		w.notes = []string{path.Join(w.dir, fmt.Sprintf(madeFormat, w.made))}
		if err := dfs.WriteFile(ctx, w.fsys, w.notes[0], nil); err != nil {
			return err
		}
	}
	if stored, found := manifestAmong(entries); found {
		if err := w.checkOwn(ctx, stored); err != nil {
			return err
		}
		m, err := readManifest(ctx, w.fsys, w.dir)
		if err == nil {
			err = w.publisher().apply(ctx, m)
		}
		if err == nil {
			err = w.forget(ctx, m)
		}
		if err != nil {
			return fmt.Errorf("%w, and what is in %s cannot be published: %w", ErrUnfinished, dfs.Display(w.fsys, w.dir), err)
		}
		w.finished = true
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Base(), jobPrefix) {
			if err := w.publisher().discard(ctx, entry.Name, nil); err != nil {
				return fmt.Errorf("cleaning up after an earlier job: %w", err)
			}
		}
	}
	return nil
}

func manifestAmong(entries []dfs.Info) (stored dfs.Info, found bool) {
	if i := slices.IndexFunc(entries, func(e dfs.Info) bool { return e.Base() == manifestName }); i >= 0 {
		return entries[i], true
	}
	return stored, false
}

// checkOwn refuses another user's manifest. Mounts and Kerberos rename users, so it makes a directory
// to learn what the store calls this one. Should that be left behind, it passes for a dead job's.
func (w *workspace) checkOwn(ctx context.Context, stored dfs.Info) error {
	if w.anyUser || w.isObjects() {
		return nil
	}
	probe := w.jobDir(rand.Text())
	if err := w.fsys.MkdirAll(ctx, probe); err != nil {
		return err
	}
	own, err := w.fsys.Stat(ctx, probe)
	if err = errors.Join(err, w.fsys.Remove(ctx, probe)); err == nil && own.Owner != stored.Owner {
		return w.anothersCommit(stored)
	}
	return err
}

func (o output) anothersCommit(stored dfs.Info) error {
	return fmt.Errorf("%w, and belongs to the user %s; to finish it, run: millrace fs -recover %s", ErrUnfinished, stored.Owner, o)
}

// forget removes m from the workspace, if it is there.
func (w *workspace) forget(ctx context.Context, m manifest) error {
	stored, err := readManifest(ctx, w.fsys, w.dir)
	if dfs.IsMissing(err) || err == nil && stored.job != m.job {
		return nil
	} else if err != nil {
		return err
	}
	if err := w.fsys.Remove(ctx, path.Join(w.dir, manifestName)); err != nil {
		return err
	}
	// Were the manifest to outlive the old data, its steps would retire the new.
	return dfs.SyncDir(w.fsys, w.dir)
}

// release gives up the claim, and removes the workspace if nothing is left in it.
func (w *workspace) release(ctx context.Context) error {
	for _, note := range w.notes {
		_ = w.fsys.Remove(ctx, note)
	}
	err := w.claim.release(ctx)
	w.removeIfEmpty(ctx)
	return err
}

// removeIfEmpty stops at the first directory that holds anything, which may be another job's.
func (w *workspace) removeIfEmpty(ctx context.Context) {
	for dir, n := w.dir, 0; !w.isObjects() && n <= w.made; dir, n = path.Dir(dir), n+1 {
		if dfs.IsLocal(w.fsys) && isLink(dir) {
			return
		}
		if err := w.fsys.Remove(ctx, dir); err != nil && !dfs.IsMissing(err) {
			return
		}
	}
}

// A publisher is the part of the protocol that depends on the kind of store.
type publisher interface {
	// prepare returns the steps that publish files, which are in name order. It leaves the
	// output as it is.
	prepare(ctx context.Context, j *Job, files []File) ([]step, error)
	// record stores the manifest, atomically and durably.
	record(ctx context.Context, m manifest) error
	// apply takes those of the steps that have not been taken.
	apply(ctx context.Context, m manifest) error
	// undo takes back those that have, if the store allows.
	undo(ctx context.Context, m manifest) error
	// discard removes a job's directory, and any unpublished files that it stands for.
	discard(ctx context.Context, jobDir string, published []File) error
}

func (w *workspace) publisher() publisher {
	if store, ok := w.fsys.(dfs.ObjectStore); ok {
		return uploader{w, store}
	}
	return renamer{w}
}

// forEach overlaps the round trips of n independent operations.
func forEach(n int, do func(i int) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(16)
	for i := 0; i < n && failed.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
