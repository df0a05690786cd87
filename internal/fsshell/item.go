package fsshell

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/commit"
	"github.com/millrace-project/millrace/internal/fspath"
)

// An item is a path that a command acts on.
type item struct {
	dfs.Info
	fsys   dfs.FS
	exists bool
	// required makes each report the item in its turn, and skip it, if it does not exist.
	required bool
	// shown keeps the form that the user chose: a URI, an absolute path or a relative one.
	shown string
}

func (it item) uri() string { return it.fsys.URI() + it.Name }

func (it item) child(info dfs.Info) item {
	shown := strings.TrimSuffix(it.shown, "/") + "/" + info.Base()
	if it.shown == "." {
		shown = info.Base()
	}
	return item{Info: info, fsys: it.fsys, exists: true, shown: shown}
}

// A refusal is an error about an item, in Hadoop's form.
type refusal struct {
	shown string
	cause error
}

func (r refusal) Error() string { return fmt.Sprintf("`%s': %s", r.shown, describe(r.cause)) }
func (r refusal) Unwrap() error { return r.cause }

func (it item) refuse(cause error) error { return refusal{it.shown, cause} }

// phrase is an error in Hadoop's words.
type phrase string

func (p phrase) Error() string { return string(p) }

var phrases = map[syscall.Errno]string{
	syscall.ENOENT:    "No such file or directory",
	syscall.EEXIST:    "File exists",
	syscall.EISDIR:    "Is a directory",
	syscall.ENOTDIR:   "Is not a directory",
	syscall.ENOTEMPTY: "Directory is not empty",
	syscall.EACCES:    "Permission denied",
}

//nolint:errorlint // Only the outermost layer is reworded.
func describe(err error) string {
	switch e := err.(type) {
	case syscall.Errno:
		if text, ok := phrases[e]; ok {
			return text
		}
	case *fs.PathError:
		if _, plain := e.Err.(syscall.Errno); !plain && strings.HasPrefix(e.Err.Error(), "Permission denied:") {
			return e.Err.Error() // The namenode has named the path.
		}
		return refusal{e.Path, e.Err}.Error()
	}
	return err.Error()
}

// resolve returns the item that arg names literally, without looking at it.
func (s *shell) resolve(c *conf.Conf, arg string) (item, error) {
	fsys, name, err := dfs.Resolve(s.ctx, c, arg)
	shown := path.Clean(arg)
	if scheme, _, isURI := strings.Cut(arg, ":/"); isURI && !strings.Contains(scheme, "/") && err == nil {
		shown = fsys.URI() + name
		if strings.HasPrefix(arg, scheme+":///") {
			shown = scheme + "://" + name
		}
	}
	return item{Name: name, fsys: fsys, shown: shown}, err
}

// look fills in whether an item exists, and what it is.
func (s *shell) look(it item) (item, error) {
	info, err := it.fsys.Stat(s.ctx, it.Name)
	if it.exists = err == nil; it.exists {
		it.Info = info
	} else if dfs.IsMissing(err) {
		it.Info, err = dfs.Info{Name: it.Name}, nil
	}
	return it, err
}

// expand returns the items that arg matches. If none does, it returns arg as a missing item.
func (s *shell) expand(c *conf.Conf, arg string) ([]item, error) {
	given, err := s.resolve(c, arg)
	if err != nil {
		return nil, err
	}
	matches, err := dfs.Glob(s.ctx, given.fsys, given.Name)
	if err != nil || len(matches) == 0 {
		return []item{given}, err
	}
	// The pattern and what is shown share their ends, so a match needs only the front replaced.
	front, shownFront := given.Name, given.shown
	for fspath.HasGlob(shownFront) && path.Base(front) == path.Base(shownFront) && front != "/" {
		front, shownFront = path.Dir(front), shownFront[:strings.LastIndexByte(shownFront, '/')+1]
		if fspath.HasGlob(shownFront) {
			shownFront = strings.TrimSuffix(shownFront, "/")
		}
	}
	items := make([]item, len(matches))
	for i, match := range matches {
		items[i] = item{Info: match, fsys: given.fsys, exists: true, shown: dfs.Display(given.fsys, match.Name)}
		if fspath.Within(match.Name, front) {
			items[i].shown = shownFront + strings.TrimPrefix(match.Name[len(front):], "/")
		}
	}
	return items, nil
}

// localConf takes paths without a scheme as local.
func (s *shell) localConf() *conf.Conf {
	c, _ := s.conf.With(map[string]string{conf.DefaultFS.Key: "file:///"})
	return c
}

// items expands all of args before anything is changed, and reports those that cannot be.
func (s *shell) items(c *conf.Conf, args []string) (items []item) {
	for _, arg := range args {
		matches, err := s.expand(c, arg)
		if s.report(err); err == nil {
			items = append(items, matches...)
		}
	}
	return items
}

// existing is items, for a command that needs them to exist.
func (s *shell) existing(c *conf.Conf, args []string) []item {
	items := s.items(c, args)
	for i := range items {
		items[i].required = true
	}
	return items
}

// sources is existing for paths whose contents will be read, so must not be in mid-commit.
func (s *shell) sources(c *conf.Conf, args []string) (items []item) {
	for _, arg := range args {
		given, err := s.resolve(c, arg)
		if err == nil {
			err = commit.CheckFinished(s.ctx, given.fsys, given.Name)
		}
		if s.report(err); err == nil {
			items = append(items, s.existing(c, []string{arg})...)
		}
	}
	return items
}

// each does something to every item, reporting failures, until the shell is interrupted.
func (s *shell) each(items []item, do func(item) error) error {
	for _, it := range items {
		if it.required && !it.exists {
			s.report(it.refuse(syscall.ENOENT))
		} else if s.ctx.Err() == nil {
			s.report(do(it))
		}
	}
	return nil
}

// recursively makes do apply to all below a directory too. Links below it are not entered.
func (s *shell) recursively(do func(item) error) func(item) error {
	var visit func(item) error
	visit = func(it item) error {
		if err := do(it); err != nil || !it.IsDir() || it.Link {
			return err
		}
		children, err := s.children(it)
		return cmp.Or(err, s.each(children, visit))
	}
	return visit
}

func (s *shell) children(dir item) ([]item, error) {
	entries, err := dir.fsys.List(s.ctx, dir.Name)
	entries = slices.DeleteFunc(entries, func(entry dfs.Info) bool { return dfs.IsChecksum(dir.fsys, entry) })
	return dir.childrenOf(entries), err
}

func (it item) childrenOf(entries []dfs.Info) []item {
	children := make([]item, len(entries))
	for i, entry := range entries {
		children[i] = it.child(entry)
	}
	return children
}

// contents is children for a directory that is read whole.
func (s *shell) contents(dir item) ([]item, error) {
	entries, err := commit.ListFinished(s.ctx, dir.fsys, dir.Name)
	return dir.childrenOf(entries), err
}

func orHere(args []string) []string {
	if len(args) == 0 {
		return []string{"."}
	}
	return args
}

// ability returns an item's store as T, or an error that says it is not one.
func ability[T any](it item) (T, error) {
	able, ok := it.fsys.(T)
	if !ok {
		return able, it.refuse(fmt.Errorf("%s does not support this", it.fsys.URI()))
	}
	return able, nil
}
