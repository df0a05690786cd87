package fsshell

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/fscopy"
)

func (s *shell) cp(args []string) error            { return s.copy(args, s.conf, s.conf, false) }
func (s *shell) get(args []string) error           { return s.copy(args, s.conf, s.localConf(), false) }
func (s *shell) moveFromLocal(args []string) error { return s.copy(args, s.localConf(), s.conf, true) }

func (s *shell) put(args []string) error {
	if args[0] != "-" || len(args) > 2 {
		return s.copy(args, s.localConf(), s.conf, false)
	}
	dst, err := s.destination(s.conf, args)
	if err != nil {
		return err
	}
	target, err := dst.targetOf(s, item{Name: "-"})
	if err := cmp.Or(err, dst.check(s, 1), s.checkTarget(target)); err != nil {
		return err
	}
	return s.writeWhole(target, s.wholeOptions(), func(w io.Writer, progress func(int64)) error {
		return fscopy.Copy(s.ctx, w, s.in, progress)
	})
}

// A destination is the last operand of a command that copies or moves.
type destination struct {
	item
	namesDir bool // Whether it was written so that only a directory will do.
}

// destination reads the last of args, or takes the working directory if that is the only one.
func (s *shell) destination(c *conf.Conf, args []string) (destination, error) {
	arg := orHere(args[max(1, len(args)-1):])[0]
	matches, err := s.expand(c, arg)
	if err != nil {
		return destination{}, err
	} else if len(matches) > 1 {
		return destination{}, refusal{arg, phrase("Too many matches")}
	}
	if !matches[0].exists {
		matches[0].shown = arg
	}
	return destination{matches[0], strings.HasSuffix(arg, "/") || path.Base(arg) == "." || path.Base(arg) == ".."}, nil
}

// check refuses a destination that cannot take so many sources.
func (d destination) check(s *shell, sources int) error {
	switch {
	case d.exists && !d.IsDir() && (sources > 1 || d.namesDir):
		return d.refuse(dfs.ErrNotDir)
	case d.exists && !d.IsDir() && !s.has("f"):
		return d.refuse(syscall.EEXIST)
	case !d.exists && sources > 1:
		return d.refuse(syscall.ENOENT)
	case !d.exists && d.namesDir:
		return d.missing()
	case !d.exists:
		return s.checkParent(d.item)
	}
	return nil
}

func (it item) missing() error {
	return it.refuse(fmt.Errorf("%s: `%s'", describe(syscall.ENOENT), it.uri()))
}

// checkParent refuses a new name whose directory does not exist.
func (s *shell) checkParent(it item) error {
	if _, noDirectories := it.fsys.(dfs.ObjectStore); noDirectories {
		return nil
	}
	exists, err := dfs.Exists(s.ctx, it.fsys, path.Dir(it.Name))
	if err == nil && !exists {
		return it.missing()
	}
	return err
}

// targetOf returns where src goes: into the destination if that is a directory.
func (d destination) targetOf(s *shell, src item) (item, error) {
	if d.IsDir() {
		return s.look(d.child(dfs.Info{Name: path.Join(d.Name, src.Base())}))
	}
	return d.item, nil
}

func (s *shell) checkTarget(target item) error {
	if target.exists && !s.has("f") {
		return target.refuse(syscall.EEXIST)
	} else if target.IsDir() {
		return target.refuse(dfs.ErrIsDir)
	}
	return nil
}

func (s *shell) wholeOptions() dfs.WholeOptions {
	options := dfs.WholeOptions{Replace: s.has("f")}
	if s.has("l") {
		options.Replication = 1
	}
	return options
}

func (s *shell) writeWhole(target item, options dfs.WholeOptions, write func(w io.Writer, progress func(int64)) error) error {
	w, err := dfs.CreateWhole(s.ctx, target.fsys, target.Name, options)
	if err != nil {
		return err
	}
	defer w.Abort()
	progress := s.showProgress()
	defer progress.stop()
	if err := write(w, progress.add); err != nil {
		return err
	}
	return w.Close()
}

// A copier plans a whole copy before it starts, so that it knows the total, and never finds
// its own copies among the sources.
type copier struct {
	*shell
	dirs, files []transfer
	targets     map[string]bool
	met         []item // Every source, even one that is refused.
}

type transfer struct {
	src, target item
	// moved is set if the source is to be removed, as what lies behind a link never is.
	moved bool
}

func (s *shell) copy(args []string, from, to *conf.Conf, move bool) error {
	threads, err := strconv.Atoi(cmp.Or(s.flags["t"], "8"))
	if err != nil || threads < 1 {
		return usagef("-t wants a number of threads")
	}
	dst, err := s.destination(to, args)
	if err != nil {
		return err
	}
	sources := s.sources(from, args[:max(1, len(args)-1)])
	if err := dst.check(s, len(sources)); err != nil {
		return err
	}
	c := &copier{shell: s, targets: map[string]bool{}, met: slices.Clone(sources)}
	_ = s.each(sources, func(src item) error {
		target, err := dst.targetOf(s, src)
		if err != nil {
			return err
		}
		if fscopy.Contains(s.ctx, src.fsys, src.Name, target.fsys, target.Name) {
			if fscopy.Contains(s.ctx, target.fsys, target.Name, src.fsys, src.Name) {
				return fmt.Errorf("`%s' to `%s': are identical", src.shown, target.shown)
			}
			return fmt.Errorf("`%s' to `%s': is a subdirectory of itself", src.shown, target.shown)
		}
		src.Link = dfs.IsLocal(src.fsys) && dfs.RealName(src.fsys, src.Name) != path.Join(dfs.RealName(src.fsys, path.Dir(src.Name)), src.Base())
		return c.plan(src, target, move)
	})
	var targets []item
	for _, t := range slices.Concat(c.files, c.dirs) {
		targets = append(targets, t.target)
	}
	if err := s.checkApart(c.met, targets...); err != nil {
		return err
	}
	c.run(threads)
	return nil
}

// checkApart refuses a target that is also a source, by whatever name. The targets are in one store.
func (s *shell) checkApart(sources []item, targets ...item) error {
	var doomed fscopy.Doomed
	for _, target := range targets {
		if target.exists {
			doomed.Add(target.fsys, target.Name)
		}
	}
	for _, src := range sources {
		if name, found := doomed.Holds(s.ctx, src.fsys, src.Name); found {
			target := targets[slices.IndexFunc(targets, func(t item) bool { return t.Name == name })]
			return target.refuse(phrase("Is both a source and a target"))
		}
	}
	return nil
}

func (c *copier) plan(src, target item, move bool) error {
	if !src.IsDir() {
		if c.targets[target.Name] {
			return target.refuse(phrase("Two sources have this name"))
		} else if err := c.checkTarget(target); err != nil {
			return err
		}
		c.files, c.targets[target.Name] = append(c.files, transfer{src, target, move}), true
		return nil
	}
	if target.exists && !target.IsDir() {
		return target.refuse(dfs.ErrNotDir)
	}
	children, err := c.contents(src)
	if err != nil {
		return err
	}
	present := map[string]item{}
	if target.exists {
		entries, err := c.children(target)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			present[entry.Base()] = entry
		}
	}
	c.dirs, c.met = append(c.dirs, transfer{src, target, move}), append(c.met, children...)
	return c.each(children, func(child item) error {
		if err := fscopy.CheckCopyable(child.fsys, child.Info); err != nil {
			return child.refuse(err)
		}
		below, ok := present[child.Base()]
		if !ok {
			below = target.child(dfs.Info{Name: path.Join(target.Name, child.Base())})
			below.exists = false
		}
		return c.plan(child, below, move && !src.Link)
	})
}

func (c *copier) run(threads int) {
	for _, dir := range c.dirs {
		c.report(dir.target.fsys.MkdirAll(c.ctx, dir.target.Name))
	}
	progress := c.showProgress()
	for _, file := range c.files {
		progress.total.Add(file.src.Size)
	}
	var group errgroup.Group
	group.SetLimit(threads)
	for _, file := range c.files {
		group.Go(func() error {
			if c.ctx.Err() == nil {
				c.report(c.copyFile(file.src, file.target, file.moved, progress))
			}
			return nil
		})
	}
	_ = group.Wait()
	progress.stop()
	// Children come first, since filling a directory changes its time.
	for _, dir := range slices.Backward(c.dirs) {
		if c.has("p") {
			c.report(dfs.CopyAttributes(c.ctx, dir.target.fsys, dir.target.Name, fscopy.WithNames(dir.src.fsys, dir.src.Info)))
		}
		if dir.moved && !c.failed && c.ctx.Err() == nil {
			c.report(dir.src.fsys.Remove(c.ctx, dir.src.Name))
		}
	}
}

func (c *copier) copyFile(src, target item, move bool, progress *progress) error {
	options := c.wholeOptions()
	if options.Durable = c.command.name == "moveFromLocal"; c.has("p") {
		options.Like = new(fscopy.WithNames(src.fsys, src.Info))
	}
	if move {
		return fscopy.MoveFile(c.ctx, target.fsys, target.Name, src.fsys, src.Name, options, progress.add)
	}
	return fscopy.CopyFile(c.ctx, target.fsys, target.Name, src.fsys, src.Name, options, progress.add)
}
