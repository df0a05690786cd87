package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/dfs"
)

// A renamer publishes in a file system. Every step is a rename between the output and a
// name in the job's directory, so whether that name exists tells if the step was taken.
type renamer struct{ *workspace }

func (r renamer) prepare(ctx context.Context, j *Job, files []File) ([]step, error) {
	steps, err := r.plan(ctx, j.mode, files)
	if err != nil {
		return nil, err
	}
	staged := path.Join(j.dir(), "new")
	dirSet := map[string]bool{staged: true}
	for _, f := range files {
		for dir := path.Dir(f.Name); dir != "."; dir = path.Dir(dir) {
			dirSet[path.Join(staged, dir)] = true
		}
	}
	dirs := slices.Sorted(maps.Keys(dirSet))
	if len(steps) > 1 {
		dirs = append(dirs, path.Join(j.dir(), "old"))
	}
	if err := r.claim.check(ctx); err != nil {
		return nil, err // Making directories would bring back a workspace that was removed.
	}
	for _, dir := range dirs {
		if err := r.fsys.MkdirAll(ctx, dir); err != nil {
			return nil, err
		}
	}
	err = forEach(len(files), func(i int) error {
		return r.fsys.Rename(ctx, path.Join(j.dir(), files[i].Temp), path.Join(staged, files[i].Name))
	})
	if err != nil {
		return nil, err
	}
	if err := dfs.WriteFile(ctx, r.fsys, path.Join(staged, successName), nil); err != nil {
		return nil, err
	}
	return steps, r.syncDirs(dirs)
}

func (r renamer) plan(ctx context.Context, mode Mode, files []File) ([]step, error) {
	whole := step{verb: publish, name: "."}
	exists, err := dfs.Exists(ctx, r.fsys, r.name)
	if err != nil || !exists {
		return []step{whole}, err
	}
	if mode == Overwrite && r.dir == r.beside() {
		return []step{{verb: retire, name: "."}, whole}, nil
	}
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = f.Name
	}
	steps, err := r.merge(ctx, mode, ".", names)
	if err != nil {
		return nil, err
	}
	// While the output is in flux, it has no _SUCCESS.
	if marked, err := dfs.Exists(ctx, r.fsys, path.Join(r.name, successName)); err != nil {
		return nil, err
	} else if marked {
		steps = slices.Insert(steps, 0, step{verb: retire, name: successName})
	}
	return append(steps, step{verb: publish, name: successName}), nil
}

// merge returns the steps that put names, which are relative to dir, into that existing
// directory of the output. A directory that is new or replaced moves as a whole.
func (r renamer) merge(ctx context.Context, mode Mode, dir string, names []string) ([]step, error) {
	below := map[string][]string{} // For each child that the job wrote, the names in it: none for a file.
	for _, name := range names {
		if child, rest, deeper := strings.Cut(name, "/"); deeper {
			below[child] = append(below[child], rest)
		} else {
			below[child] = nil
		}
	}
	entries, err := r.entries(ctx, dir)
	if err != nil {
		return nil, err
	}
	var steps []step
	for _, old := range entries {
		name := path.Join(dir, old.Base())
		inside, written := below[old.Base()]
		switch {
		case name == successName:
		case mode == Overwrite,
			mode == ReplaceDirs && old.IsDir() && hasFile(inside),
			mode == ReplaceDirs && !old.IsDir() && hasFile(names):
			steps = append(steps, step{verb: retire, name: name})
		case !written:
		case old.IsDir() && inside != nil:
			more, err := r.merge(ctx, mode, name, inside)
			if err != nil {
				return nil, err
			}
			steps = append(steps, more...)
			delete(below, old.Base())
		default:
			return nil, inTheWay(name)
		}
	}
	for _, child := range slices.Sorted(maps.Keys(below)) {
		steps = append(steps, step{verb: publish, name: path.Join(dir, child)})
	}
	return steps, nil
}

func hasFile(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return !strings.Contains(name, "/") })
}

func inTheWay(name string) error {
	return fmt.Errorf("%s is in the way of what the job wrote: %w", name, fs.ErrExist)
}

func (r renamer) record(ctx context.Context, m manifest) error {
	// The draft is in the job's directory, which whoever takes over the claim removes. So a
	// driver that stalled and lost its claim cannot commit.
	draft := path.Join(r.jobDir(m.job), manifestName)
	if err := dfs.WriteFile(ctx, r.fsys, draft, m.encode()); err != nil {
		return err
	}
	if err := dfs.SyncDir(r.fsys, r.jobDir(m.job)); err != nil {
		return err
	}
	if err := r.fsys.Rename(ctx, draft, path.Join(r.dir, manifestName)); err != nil {
		return err
	}
	return r.syncDirs([]string{r.dir, path.Dir(r.dir)})
}

// move returns the rename that step i stands for, and whether it has been done.
func (r renamer) move(ctx context.Context, m manifest, i int) (from, to string, done bool, err error) {
	s := m.steps[i]
	if s.verb == retire {
		to = path.Join(r.jobDir(m.job), "old", strconv.Itoa(i))
		done, err = r.holds(ctx, to)
		return path.Join(r.name, s.name), to, done, err
	}
	from = path.Join(r.jobDir(m.job), "new", s.name)
	pending, err := r.holds(ctx, from)
	return from, path.Join(r.name, s.name), !pending, err
}

// holds also sees a symbolic link that has been moved away from its target.
func (r renamer) holds(ctx context.Context, name string) (bool, error) {
	if dfs.IsLocal(r.fsys) && isLink(name) {
		return true, nil
	}
	return dfs.Exists(ctx, r.fsys, name)
}

func (r renamer) apply(ctx context.Context, m manifest) error {
	// Without its directory, every publishing step would seem to have been taken.
	if _, err := r.fsys.Stat(ctx, r.jobDir(m.job)); err != nil {
		return err
	}
	for i, s := range m.steps {
		from, to, done, err := r.move(ctx, m, i)
		if err == nil && !done {
			err = r.fsys.Rename(ctx, from, to)
			if s.verb == retire && errors.Is(err, fs.ErrNotExist) {
				// Somebody has removed the old data. A stand-in records that the step is done.
				err = r.fsys.MkdirAll(ctx, to)
			}
		}
		if err != nil {
			return err
		}
	}
	return r.syncChanged(m)
}

// undo works backwards, so that at any moment apply could still finish the commit.
func (r renamer) undo(ctx context.Context, m manifest) error {
	for i := range slices.Backward(m.steps) {
		from, to, done, err := r.move(ctx, m, i)
		if err == nil && done {
			err = r.fsys.Rename(ctx, to, from)
		}
		if err != nil {
			return err
		}
	}
	return r.syncChanged(m)
}

func (r renamer) syncChanged(m manifest) error {
	changed := map[string]bool{}
	for _, s := range m.steps {
		changed[path.Dir(path.Join(r.name, s.name))] = true
	}
	for dir, n := path.Dir(r.dir), 0; n < r.made; n++ {
		dir = path.Dir(dir)
		changed[dir] = true
	}
	return r.syncDirs(slices.Collect(maps.Keys(changed)))
}

func (r renamer) syncDirs(dirs []string) error {
	return forEach(len(dirs), func(i int) error { return dfs.SyncDir(r.fsys, dirs[i]) })
}

func (r renamer) discard(ctx context.Context, jobDir string, _ []File) (err error) {
	// An attempt that has lost may yet add a file while the directory is being emptied.
	for range 3 {
		if err = r.fsys.RemoveAll(ctx, jobDir); !errors.Is(err, dfs.ErrNotEmpty) {
			break
		}
	}
	return err
}
