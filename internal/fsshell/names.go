package fsshell

import (
	"errors"
	"fmt"
	"path"
	"syscall"

	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/commit"
	"github.com/millrace-project/millrace/internal/fspath"
)

func (s *shell) mkdir(args []string) error {
	return s.each(s.items(s.conf, args), func(it item) error {
		switch {
		case it.exists && !it.IsDir():
			return it.refuse(dfs.ErrNotDir)
		case it.exists && !s.has("p"):
			return it.refuse(syscall.EEXIST)
		case !s.has("p"):
			parent := item{Name: path.Dir(it.Name), fsys: it.fsys}
			if parent, err := s.look(parent); err != nil {
				return err
			} else if !parent.exists {
				return refusal{parent.uri(), syscall.ENOENT}
			}
		}
		return it.fsys.MkdirAll(s.ctx, it.Name)
	})
}

func (s *shell) touchz(args []string) error {
	return s.each(s.items(s.conf, args), filesOnly(func(it item) error {
		if it.Size > 0 {
			return it.refuse(phrase("Not a zero-length file"))
		} else if it.exists {
			return it.fsys.Touch(s.ctx, it.Name)
		} else if err := s.checkParent(it); err != nil {
			return err
		}
		return dfs.WriteFile(s.ctx, it.fsys, it.Name, nil)
	}))
}

func (s *shell) mv(args []string) error {
	dst, err := s.destination(s.conf, args)
	if err != nil {
		return err
	}
	sources := s.existing(s.conf, args[:len(args)-1])
	if err := dst.check(s, len(sources)); err != nil {
		return err
	}
	return s.each(sources, func(src item) error {
		target, err := dst.targetOf(s, src)
		switch {
		case err != nil:
			return err
		case src.fsys.URI() != target.fsys.URI():
			return src.refuse(phrase("Does not match target filesystem"))
		case target.exists:
			return target.refuse(syscall.EEXIST)
		case fspath.Within(target.Name, src.Name):
			return fmt.Errorf("`%s' to `%s': is a subdirectory of itself", src.shown, target.shown)
		}
		return s.keepingParent(src, src.fsys.Rename(s.ctx, src.Name, target.Name))
	})
}

// keepingParent follows the removal of an item, as in S3 a directory goes with its last object.
func (s *shell) keepingParent(it item, err error) error {
	if _, ok := it.fsys.(dfs.ObjectStore); ok && err == nil {
		_ = it.fsys.MkdirAll(s.ctx, path.Dir(it.Name)) // The user may have the right only to delete.
	}
	return err
}

func (s *shell) rm(args []string) error {
	return s.each(s.items(s.conf, args), func(it item) error {
		switch {
		case !it.exists && s.has("f"):
			return nil
		case !it.exists:
			return it.refuse(syscall.ENOENT)
		case it.IsDir() && !s.has("r", "R"):
			return it.refuse(dfs.ErrIsDir)
		case it.Name == "/":
			return it.refuse(phrase("The root cannot be removed"))
		}
		if !s.has("skipTrash") {
			if moved, err := s.moveToTrash(it); err != nil {
				return fmt.Errorf("%s; -skipTrash removes it for good", describe(err))
			} else if moved {
				return s.keepingParent(it, nil)
			}
		}
		err := s.keepingParent(it, dfs.Delete(s.ctx, it.fsys, it.Info))
		if err == nil {
			s.printf("Deleted %s\n", it.shown)
		}
		return err
	})
}

func (s *shell) rmdir(args []string) error {
	return s.each(s.existing(s.conf, args), func(it item) error {
		if !it.IsDir() {
			return it.refuse(dfs.ErrNotDir)
		}
		err := s.keepingParent(it, it.fsys.Remove(s.ctx, it.Name))
		if !errors.Is(err, dfs.ErrNotEmpty) {
			return err
		} else if s.has("-ignore-fail-on-non-empty") {
			return nil
		}
		return it.refuse(dfs.ErrNotEmpty)
	})
}

func (s *shell) recover(args []string) error {
	return s.each(s.items(s.conf, args), func(it item) error {
		if err := commit.Recover(s.ctx, s.conf, it.fsys, it.Name); err != nil {
			return it.refuse(err)
		}
		return nil
	})
}
