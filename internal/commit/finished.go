package commit

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/fspath"
)

// CheckFinished refuses a name or pattern that an unfinished commit is changing, even if
// nothing has that name for the moment. Readers call it for each path that a user gave.
func CheckFinished(ctx context.Context, fsys dfs.FS, pattern string) error {
	patterns, err := fspath.Alternatives(pattern)
	if err != nil {
		return err
	}
	for _, p := range patterns {
		p = dfs.RealName(fsys, path.Clean(p))
		for dir := p; ; dir = path.Dir(dir) {
			for _, place := range (output{fsys: fsys, name: dir}).places() {
				if err := checkPlace(ctx, fsys, place, elements(p)); err != nil {
					return err
				}
			}
			if dir == "/" {
				break
			}
		}
	}
	return nil
}

// checkPlace looks for manifests in the workspaces that match place.
func checkPlace(ctx context.Context, fsys dfs.FS, place string, reading []string) error {
	workspaces := []dfs.Info{{Name: place}}
	if fspath.HasGlob(place) {
		workspaces, _ = dfs.Glob(ctx, fsys, place) // The reader's own glob reports any failure.
	}
	for _, w := range workspaces {
		if err := checkWorkspace(ctx, fsys, w.Name, reading); err != nil {
			return err
		}
	}
	return nil
}

// CheckListing refuses a directory, given its entries, that holds an unfinished commit.
// Readers call it for each directory that they read whole. It is free for most.
func CheckListing(ctx context.Context, fsys dfs.FS, entries []dfs.Info) error {
	for _, entry := range entries {
		if !IsWorkspace(entry) {
			continue
		}
		// In an object store, claiming a new output is enough to make its directory appear.
		if out := (output{fsys: fsys, name: ownerOf(entry.Name)}); len(entries) == 1 && out.isObjects() {
			return refuse(out)
		}
		if err := checkWorkspace(ctx, fsys, entry.Name, nil); err != nil {
			return err
		}
	}
	return nil
}

// IsWorkspace reports whether a directory holds a job's unpublished files.
func IsWorkspace(entry dfs.Info) bool {
	return entry.IsDir() && strings.HasPrefix(entry.Base(), ".") && strings.HasSuffix(entry.Name, workspaceName)
}

func checkWorkspace(ctx context.Context, fsys dfs.FS, workspace string, reading []string) error {
	m, err := readManifest(ctx, fsys, workspace)
	if outOfReach(err) {
		return nil
	} else if err != nil {
		return err
	}
	out := output{fsys: fsys, name: ownerOf(workspace)}
	if slices.ContainsFunc(m.steps, func(s step) bool { return meets(reading, path.Join(out.name, s.name)) }) {
		return refuse(out)
	}
	return nil
}

func refuse(out output) error {
	return fmt.Errorf("%s cannot be read, as %w; wait for the job that writes it, or if that has died, run it again or run: millrace fs -recover %[1]s", out, ErrUnfinished)
}

// Recover finishes or discards what a dead job left of an output, as the next job to write
// it would, and also if it was another user's.
func Recover(ctx context.Context, c *conf.Conf, fsys dfs.FS, name string) error {
	_, err := output{fsys: fsys, name: dfs.RealName(fsys, name), lease: conf.OutputLease.Get(c), anyUser: true}.settle(ctx)
	return err
}

// ListFinished lists a directory that is to be copied whole. It refuses an unfinished commit,
// and leaves out what jobs and copies are still writing, and Hadoop's local checksum files.
func ListFinished(ctx context.Context, fsys dfs.FS, dir string) ([]dfs.Info, error) {
	entries, err := fsys.List(ctx, dir)
	if err == nil {
		err = CheckListing(ctx, fsys, entries)
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(entries, func(e dfs.Info) bool { return IsWorkspace(e) || dfs.IsDraft(e) || dfs.IsChecksum(fsys, e) }), nil
}
