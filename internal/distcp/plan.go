package distcp

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/commit"
	"github.com/millrace-project/millrace/internal/fscopy"
)

// A plan is all that a copy will do. Making it finds every conflict, and changes nothing.
type plan struct {
	options
	ctx context.Context
	to  dfs.FS

	files   []file
	dirs    []directory
	read    []source // The source of each of files.
	doomed  fscopy.Doomed
	wanted  map[string]dfs.Info // The source of each target name.
	present map[string]dfs.Info // What is in the target directories now.
}

type directory struct {
	name   string
	source dfs.Info
}

type source struct {
	fsys dfs.FS
	dfs.Info
}

func newPlan(ctx context.Context, c *conf.Conf, o options, patterns []string, dst string) (*plan, error) {
	sources, err := findSources(ctx, c, patterns)
	if err != nil {
		return nil, err
	}
	to, root, err := dfs.Resolve(ctx, c, dst)
	if err != nil {
		return nil, err
	}
	p := &plan{options: o, ctx: ctx, to: to, wanted: map[string]dfs.Info{}, present: map[string]dfs.Info{}}
	existing, err := to.Stat(ctx, root)
	if err == nil {
		p.present[root], p.wanted[root] = existing, dfs.Info{}
		err = p.survey(root)
	}
	if err != nil && !dfs.IsMissing(err) {
		return nil, err
	}
	for _, s := range sources {
		name := path.Join(root, s.Base())
		if s.IsDir() && (o.update || o.overwrite) || len(sources) == 1 && !existing.IsDir() && !strings.HasSuffix(dst, "/") {
			name = root
		} else if existing.Name != "" && !existing.IsDir() {
			return nil, fmt.Errorf("%s is a file, so nothing can be copied into it", dst)
		}
		if fscopy.Contains(ctx, s.fsys, s.Name, to, name) || fscopy.Contains(ctx, to, name, s.fsys, s.Name) || o.delete && fscopy.Contains(ctx, to, root, s.fsys, s.Name) {
			return nil, fmt.Errorf("%s and %s overlap", dfs.Display(s.fsys, s.Name), dfs.Display(to, name))
		}
		if err := p.add(s, name); err != nil {
			return nil, err
		}
	}
	for _, s := range p.read {
		if target, found := p.doomed.Holds(ctx, s.fsys, s.Name); found {
			return nil, fmt.Errorf("%s is both a source and a target", dfs.Display(to, target))
		}
	}
	return p, nil
}

func findSources(ctx context.Context, c *conf.Conf, patterns []string) (sources []source, _ error) {
	for _, given := range patterns {
		fsys, pattern, err := dfs.Resolve(ctx, c, given)
		if err != nil {
			return nil, err
		}
		if err := commit.CheckFinished(ctx, fsys, pattern); err != nil {
			return nil, err
		}
		matches, err := dfs.Glob(ctx, fsys, pattern)
		if err != nil {
			return nil, err
		} else if len(matches) == 0 {
			return nil, fmt.Errorf("the source %s does not exist", given)
		}
		for _, match := range matches {
			sources = append(sources, source{fsys, match})
		}
	}
	return sources, nil
}

// survey notes what a target directory holds, apart from the workspaces of jobs.
func (p *plan) survey(dir string) error {
	entries, err := p.to.List(p.ctx, dir)
	for _, entry := range slices.DeleteFunc(entries, commit.IsWorkspace) {
		p.present[entry.Name] = entry
	}
	return err
}

func (p *plan) add(s source, name string) error {
	from, to := dfs.Display(s.fsys, s.Name), dfs.Display(p.to, name)
	target, exists := p.present[name]
	earlier, seen := p.wanted[name]
	switch err := fscopy.CheckCopyable(s.fsys, s.Info); {
	case err != nil:
		return fmt.Errorf("%s %w", from, err)
	case earlier.Name != "" && (!earlier.IsDir() || !s.IsDir()):
		return fmt.Errorf("%s and %s would both become %s", earlier.Name, s.Name, to)
	case exists && target.IsDir() != s.IsDir():
		return fmt.Errorf("%s cannot replace %s, as only one of them is a directory", from, to)
	case exists && !s.IsDir() && !p.update && !p.overwrite:
		return fmt.Errorf("%s already exists; use -update or -overwrite, and name the copy itself as DST", to)
	case exists && target.Link && target.IsDir() && p.delete:
		return fmt.Errorf("%s is a symbolic link, through which -delete will not go", to)
	}
	p.wanted[name] = s.Info
	if !s.IsDir() {
		f := file{from: s.fsys.URI() + s.Name, to: p.to.URI() + name, source: fscopy.WithNames(s.fsys, s.Info)}
		if exists {
			f.target = &target
			p.doomed.Add(p.to, name)
		}
		p.files, p.read = append(p.files, f), append(p.read, s)
		return nil
	}
	p.dirs = append(p.dirs, directory{name, fscopy.WithNames(s.fsys, s.Info)})
	entries, err := commit.ListFinished(p.ctx, s.fsys, s.Name)
	if err == nil && exists && !seen {
		err = p.survey(name)
	}
	for i := 0; err == nil && i < len(entries); i++ {
		err = p.add(source{s.fsys, entries[i]}, path.Join(name, entries[i].Base()))
	}
	return err
}

// makeDirs spares an object store a marker for each directory that files will imply.
func (p *plan) makeDirs() error {
	_, implied := p.to.(dfs.ObjectStore)
	needed := map[string]bool{}
	for _, dir := range p.dirs {
		needed[dir.name] = true
	}
	for name, source := range p.wanted {
		if source.Name != "" {
			needed[path.Dir(name)] = !implied
		}
	}
	for dir, wanted := range needed {
		if _, exists := p.present[dir]; wanted && !exists {
			if err := p.to.MkdirAll(p.ctx, dir); err != nil {
				return err
			}
		}
	}
	return nil
}

// finish deletes only now, so that a failed copy loses nothing.
func (p *plan) finish() error {
	for name, info := range p.present {
		if _, wanted := p.wanted[name]; p.delete && !wanted {
			if err := dfs.Delete(p.ctx, p.to, info); err != nil {
				return err
			}
		}
	}
	for _, dir := range slices.Backward(p.dirs) {
		if p.preserve {
			if err := dfs.CopyAttributes(p.ctx, p.to, dir.name, dir.source); err != nil {
				return err
			}
		}
	}
	return nil
}
