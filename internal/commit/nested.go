package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/millrace-project/millrace/dfs"
)

// Outputs may nest, as /t and /t/dt=1 do, and the commit of either would then change the other.
// So a job that holds its claim looks for workspaces above its output, and in as much of it as
// it changes. Each claims before it looks, so of two live jobs at least one sees the other. A
// dead job's commit is finished first, as finishing it later would undo the newer one.

// settleAbove cleans up after dead jobs whose outputs hold this one, and refuses if one lives.
func (o output) settleAbove(ctx context.Context) error {
	var places []string
	for outer := o; outer.name != "/"; {
		outer.name = path.Dir(outer.name)
		places = append(outer.places(), places...) // Finishing an outer commit may move the others.
	}
	found := make([]bool, len(places))
	err := forEach(len(places), func(i int) (err error) {
		if found[i], err = dfs.Exists(ctx, o.fsys, places[i]); outOfReach(err) {
			return nil
		}
		return err
	})
	for i, place := range places {
		if err == nil && found[i] {
			err = o.settleNested(ctx, place, "lies inside")
		}
	}
	return err
}

// outOfReach reports whether err says that a name is not there for this user, who often has no
// rights over the directories around an output.
func outOfReach(err error) bool {
	return dfs.IsMissing(err) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENAMETOOLONG)
}

// settleBelow is settleAbove for the outputs within this one, whose relative names changes accepts.
func (o output) settleBelow(ctx context.Context, changes func(name string) bool) error {
	relative := func(name string) string { return strings.TrimPrefix(name[len(o.name):], "/") }
	places, err := o.workspacesBelow(ctx, func(dir string) bool { return changes(relative(dir)) })
	for _, place := range places {
		if owner := ownerOf(place); err == nil && len(owner) > len(o.name) && changes(relative(owner)) {
			err = o.settleNested(ctx, place, "holds")
		}
	}
	return err
}

// workspacesBelow may leave out those in the directories that enter refuses.
func (o output) workspacesBelow(ctx context.Context, enter func(dir string) bool) (places []string, err error) {
	if store, ok := o.fsys.(dfs.ObjectStore); ok {
		objects, err := store.Objects(ctx, o.name)
		for _, object := range objects {
			if dir, _, found := strings.Cut(object, "/"+workspaceName+"/"); found {
				places = append(places, dir+"/"+workspaceName)
			}
		}
		return slices.Compact(places), err
	}
	for dirs := []string{o.name}; len(dirs) > 0 && err == nil; {
		listings := make([][]dfs.Info, len(dirs))
		err = forEach(len(dirs), func(i int) error {
			entries, err := o.fsys.List(ctx, dirs[i])
			if outOfReach(err) {
				return nil
			}
			listings[i] = slices.Clone(slices.DeleteFunc(entries, func(e dfs.Info) bool { return !e.IsDir() || e.Link }))
			return err
		})
		dirs = nil
		for _, entry := range slices.Concat(listings...) {
			if IsWorkspace(entry) {
				places = append(places, entry.Name)
			} else if enter(entry.Name) {
				dirs = append(dirs, entry.Name)
			}
		}
	}
	return places, err
}

func (o output) settleNested(ctx context.Context, place, relation string) error {
	o.name = ownerOf(place)
	_, err := o.settle(ctx)
	if errors.Is(err, fs.ErrPermission) && !errors.Is(err, ErrUnfinished) {
		err = o.inspect(ctx, place)
	}
	if err != nil {
		return fmt.Errorf("it %s the output %s: %w", relation, o, err)
	}
	return nil
}

// inspect is settle for a workspace that this user may not change. A dead job that had not
// begun its commit will never touch the output, so it is no obstacle.
func (o output) inspect(ctx context.Context, place string) error {
	entries, err := o.fsys.List(ctx, place)
	if dfs.IsMissing(err) {
		return nil
	}
	for _, entry := range entries {
		if entry.Base() == lockName && dfs.IsLocal(o.fsys) && isLocked(entry.Name) {
			return ErrBusy
		}
		if strings.HasPrefix(entry.Base(), leasePrefix) {
			if err := watch(ctx, o, entry); err != nil && !dfs.IsMissing(err) {
				return err
			}
		}
	}
	if stored, found := manifestAmong(entries); found {
		return o.anothersCommit(stored)
	}
	return err
}

// changedBy returns a test of whether publishing files may change what has a name, or is below it.
func changedBy(mode Mode, files []File) func(name string) bool {
	written, replaced := map[string]bool{}, map[string]bool{}
	for _, f := range files {
		replaced[path.Dir(f.Name)] = mode == ReplaceDirs
		for name := f.Name; name != "." && !written[name]; name = path.Dir(name) {
			written[name] = true
		}
	}
	return func(name string) bool {
		for dir := name; dir != "." && dir != "/"; dir = path.Dir(dir) {
			if replaced[dir] {
				return true
			}
		}
		return written[name]
	}
}
