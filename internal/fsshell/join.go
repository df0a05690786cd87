package fsshell

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/fscopy"
	"github.com/millrace-project/millrace/internal/fspath"
)

func (s *shell) getmerge(args []string) error {
	target, err := s.resolve(s.localConf(), args[len(args)-1])
	if err == nil {
		target, err = s.look(target)
	}
	if err != nil {
		return err
	} else if target.IsDir() {
		return target.refuse(dfs.ErrIsDir)
	}
	var files []item
	_ = s.each(s.sources(s.conf, args[:len(args)-1]), func(src item) (err error) {
		children := []item{src}
		if src.IsDir() {
			children, err = s.contents(src)
		}
		files = append(files, slices.DeleteFunc(children, func(it item) bool {
			return it.IsDir() || it.Size == 0 && s.has("skip-empty-file")
		})...)
		return err
	})
	if s.failed {
		return nil
	} else if err := s.checkApart(files, target); err != nil && target.Mode.IsRegular() { // A terminal may be both.
		return err
	}
	separator := ""
	if s.has("nl") {
		separator = "\n"
	}
	if target.exists && !target.Mode.IsRegular() || dfs.IsLocal(target.fsys) && fspath.Within(target.Name, "/dev") {
		return s.appendAll(target, files, separator) // Such as /dev/stdout, which must not be replaced.
	}
	if err := target.fsys.MkdirAll(s.ctx, path.Dir(target.Name)); err != nil {
		return err
	}
	return s.writeWhole(target, dfs.WholeOptions{Replace: true}, func(w io.Writer, progress func(int64)) error {
		return s.join(w, files, separator, progress)
	})
}

// join writes files one after another. An item without a store stands for standard input.
func (s *shell) join(w io.Writer, files []item, separator string, progress func(int64)) error {
	copyFile := s.reading(func(file item, r dfs.Reader) error {
		if err := fscopy.Copy(s.ctx, w, io.MultiReader(r, strings.NewReader(separator)), progress); err != nil {
			return err
		}
		return fscopy.CheckUnchanged(s.ctx, file.fsys, r.Info())
	})
	for _, file := range files {
		if file.fsys == nil {
			return fscopy.Copy(s.ctx, w, s.in, progress)
		} else if err := copyFile(file); err != nil {
			return err
		}
	}
	return nil
}

func (s *shell) appendToFile(args []string) error {
	dst, err := s.destination(s.conf, args)
	if err != nil {
		return err
	}
	files := []item{{}}
	if names := args[:len(args)-1]; !slices.Contains(names, "-") {
		files = s.sources(s.localConf(), names)
	} else if len(names) > 1 {
		return phrase("stdin (-) must be the sole input argument when present")
	}
	_ = s.each(append(files, dst.item), filesOnly(func(item) error { return nil }))
	if slices.ContainsFunc(files, func(it item) bool {
		return it.fsys != nil && fscopy.Contains(s.ctx, it.fsys, it.Name, dst.fsys, dst.Name)
	}) {
		return dst.refuse(phrase("A file cannot be appended to itself"))
	}
	if s.failed {
		return nil
	} else if dst.exists {
		return s.appendAll(dst.item, files, "")
	} else if err := dst.fsys.MkdirAll(s.ctx, path.Dir(dst.Name)); err != nil {
		return err
	}
	return s.writeWhole(dst.item, dfs.WholeOptions{}, func(w io.Writer, progress func(int64)) error { return s.join(w, files, "", progress) })
}

func (s *shell) appendAll(target item, files []item, separator string) error {
	editor, err := ability[dfs.Editor](target)
	if err != nil {
		return err
	}
	w, err := editor.Append(s.ctx, target.Name)
	if err != nil {
		return err
	}
	defer w.Abort()
	var appended int64
	if err := s.join(w, files, separator, func(n int64) { appended += n }); err != nil {
		if appended > 0 && target.Mode.IsRegular() {
			// It is not done here, as others may have appended to a local file meanwhile.
			return fmt.Errorf("%v; part was appended, so before trying again, if nobody else has appended, run: millrace fs -truncate %d %s", err, target.Size, target.uri()) //nolint:errorlint // The shell would print only the cause.
		}
		return err
	}
	return w.Close()
}
