package format

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/commit"
	"github.com/millrace-project/millrace/internal/fspath"
)

// listers is how many directories are listed at once: in a remote store each is a round trip.
const listers = 16

// An inputFile is a file that a user's path led to.
type inputFile struct {
	path string // Means the same on any host.
	dfs.Info
}

// list returns the files that paths lead to: in the order of paths, and then of names.
func list(ctx context.Context, c *conf.Conf, paths []string) ([]inputFile, error) {
	if len(paths) == 0 {
		return nil, errors.New("no input path was given")
	}
	var found []inputFile
	for _, p := range paths {
		if p == "" {
			return nil, errors.New("an input path is empty")
		}
		fsys, name, err := dfs.Resolve(ctx, c, p)
		if err != nil {
			return nil, err
		}
		infos, err := lister{ctx, fsys, conf.RecursiveInput.Get(c)}.expand(name)
		if err != nil {
			return nil, err
		}
		for _, info := range infos {
			found = append(found, inputFile{fsys.URI() + info.Name, info})
		}
	}
	return found, nil
}

type lister struct {
	ctx       context.Context
	fsys      dfs.FS
	recursive bool
}

// expand replaces directories by their entries, a level at a time, until only files are left.
func (l lister) expand(pattern string) ([]dfs.Info, error) {
	_, located := l.fsys.(dfs.Locator)
	level, err := l.match(pattern)
	for more := true; more && err == nil; more = slices.ContainsFunc(level, dfs.Info.IsDir) {
		below := make([][]dfs.Info, len(level))
		problems := make([]error, len(level))
		var group errgroup.Group
		group.SetLimit(listers)
		for i, info := range level {
			if info.IsDir() || located && info.Blocks == nil && info.Size > 0 {
				group.Go(func() error {
					below[i], problems[i] = l.open(info)
					return problems[i]
				})
			} else {
				below[i] = level[i : i+1]
			}
		}
		if group.Wait() != nil { // Report the same one on every run.
			return nil, problems[slices.IndexFunc(problems, func(err error) bool { return err != nil })]
		}
		level = slices.Concat(below...)
	}
	return level, err
}

func (l lister) match(pattern string) ([]dfs.Info, error) {
	if err := commit.CheckFinished(l.ctx, l.fsys, pattern); err != nil {
		return nil, err
	}
	matches, err := dfs.Glob(l.ctx, l.fsys, pattern)
	if err != nil {
		return nil, err
	}
	shown := dfs.Display(l.fsys, pattern)
	if len(matches) == 0 && !fspath.HasGlob(pattern) {
		return nil, missingError("input path " + shown + " does not exist")
	}
	alternatives, _ := fspath.Alternatives(pattern) // Glob has accepted it.
	matches = slices.DeleteFunc(matches, func(m dfs.Info) bool { return hiddenFrom(alternatives, m.Name) })
	if len(matches) == 0 {
		return nil, missingError("input pattern " + shown + " matches no file")
	}
	for _, m := range matches {
		if err := l.checkKind(m); err != nil {
			return nil, err
		}
	}
	return matches, nil
}

type missingError string

func (e missingError) Error() string { return string(e) }
func (e missingError) Unwrap() error { return fs.ErrNotExist }

// open returns the visible entries of a directory, or a file with its blocks.
func (l lister) open(info dfs.Info) ([]dfs.Info, error) {
	if !info.IsDir() {
		info, err := dfs.Locate(l.ctx, l.fsys, info)
		return []dfs.Info{info}, err
	}
	entries, err := dfs.ListLocated(l.ctx, l.fsys, info.Name)
	if err != nil {
		return nil, err
	}
	if err := commit.CheckListing(l.ctx, l.fsys, entries); err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e dfs.Info) bool { return hidden(e.Base()) })
	for _, e := range entries {
		if err := l.checkKind(e); err != nil {
			return nil, err
		}
		if e.IsDir() && !l.recursive && !isPartition(e.Base()) {
			return nil, fmt.Errorf("input directory %s holds the directory %s: name the files with a glob, or read every subdirectory with -D %s=true",
				dfs.Display(l.fsys, info.Name), e.Base(), conf.RecursiveInput.Key)
		}
		if e.IsDir() && e.Link && leadsUp(e.Name) {
			return nil, fmt.Errorf("input %s is a link to a directory that holds it", e.Name)
		}
	}
	return entries, nil
}

func (l lister) checkKind(info dfs.Info) error {
	switch shown := dfs.Display(l.fsys, info.Name); {
	case info.IsDir() || info.Mode.IsRegular():
		return nil
	case info.Mode&fs.ModeSymlink != 0:
		return missingError("input " + shown + " is a link to a file that does not exist")
	default:
		return fmt.Errorf("input %s is a pipe, socket or device, which cannot be read twice if a task is retried: save it to a file first", shown)
	}
}

// leadsUp reports whether a local link to a directory closes a loop.
func leadsUp(link string) bool {
	target, err := os.Stat(link)
	for dir := link; err == nil && dir != "/"; {
		dir = path.Dir(dir)
		if above, err := os.Stat(dir); err == nil && os.SameFile(above, target) {
			return true
		}
	}
	return false
}

func isPartition(name string) bool { return strings.IndexByte(name, '=') > 0 }

// hidden reports whether a name is that of a marker, a checksum or an unfinished upload.
// A partition's key may start with an underscore.
func hidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !isPartition(name) ||
		strings.HasSuffix(name, "._COPYING_") || strings.HasSuffix(name, "_$folder$")
}

// hiddenFrom reports whether only a wildcard matched a hidden element of name. An
// element that a pattern spells out, or at least its leading mark, was asked for.
func hiddenFrom(patterns []string, name string) bool {
	elements := strings.Split(name, "/")
	return slices.ContainsFunc(elements, hidden) && !slices.ContainsFunc(patterns, func(pattern string) bool {
		return slices.EqualFunc(strings.Split(path.Clean(pattern), "/"), elements, func(p, e string) bool {
			return p == e || fspath.MatchElement(p, e) && (!hidden(e) || p[0] == e[0] && hidden(e[:1]))
		})
	})
}
