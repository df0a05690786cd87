package fsshell

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/fspath"
)

// The trash has Hadoop's layout, so that Apache's namenode empties it. HOME/.Trash/Current
// mirrors the paths of what was removed, and is renamed from time to time to a checkpoint.
const (
	trashCurrent     = "Current"
	checkpointLayout = "060102150405"
)

// trash returns the user's trash directory in a store, and how long things stay there.
func (s *shell) trash(fsys dfs.FS) (dir string, keep time.Duration, err error) {
	home := dfs.Home(s.conf)
	if cluster, ok := fsys.(dfs.HDFS); ok {
		keep, err = cluster.TrashInterval(s.ctx)
	}
	if keep = cmp.Or(keep, conf.TrashInterval.Get(s.conf)); dfs.IsLocal(fsys) {
		if home, err = os.UserHomeDir(); keep == 0 && err != nil {
			return "", 0, nil
		}
	}
	return path.Join(home, ".Trash"), keep, err
}

// moveToTrash reports false if there is no trash, or if the item is already in it.
func (s *shell) moveToTrash(it item) (bool, error) {
	trash, keep, err := s.trash(it.fsys)
	if err != nil || keep == 0 || fspath.Within(it.Name, trash) {
		return false, err
	} else if fspath.Within(trash, it.Name) {
		return false, it.refuse(phrase("Cannot be moved to the trash, as it holds the trash"))
	}
	if exists, _ := dfs.Exists(s.ctx, it.fsys, trash); !exists {
		err = it.fsys.MkdirAll(s.ctx, trash)
		if editor, ok := it.fsys.(dfs.Editor); ok && err == nil {
			err = editor.Chmod(s.ctx, trash, 0o700)
		}
		if err != nil {
			return false, err
		}
	}
	target, err := s.placeInTrash(it, path.Join(trash, trashCurrent))
	if err == nil {
		err = it.fsys.MkdirAll(s.ctx, path.Dir(target))
	}
	if err == nil {
		err = it.fsys.Rename(s.ctx, it.Name, target)
	}
	if err == nil {
		fmt.Fprintf(s.errOut, "Moved: '%s' to trash at: %s\n", it.uri(), it.fsys.URI()+target)
	}
	return err == nil, err
}

// placeInTrash mirrors an item's name below dir, adding the time to any element that is taken.
func (s *shell) placeInTrash(it item, dir string) (string, error) {
	elements := strings.Split(it.Name[1:], "/")
	for i, element := range elements {
		for name, stamp := element, time.Now().UnixMilli(); ; name, stamp = fmt.Sprint(element, stamp), stamp+1 {
			info, err := it.fsys.Stat(s.ctx, path.Join(dir, name))
			if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() && i < len(elements)-1 {
				dir = path.Join(dir, name)
				break
			} else if err != nil {
				return "", err
			}
		}
	}
	return dir, nil
}

func (s *shell) expunge(args []string) error {
	if len(args) > 0 {
		return usagef("Too many arguments: expected 0 but got %d", len(args))
	}
	root, err := s.resolve(s.conf, "/")
	if err != nil {
		return err
	}
	trash, keep, err := s.trash(root.fsys)
	if err != nil || trash == "" {
		return err
	}
	entries, err := root.fsys.List(s.ctx, trash)
	if dfs.IsMissing(err) {
		return nil
	}
	for _, entry := range entries {
		stamp, _, _ := strings.Cut(entry.Base(), "-")
		made, notCheckpoint := time.ParseInLocation(checkpointLayout, stamp, time.Local)
		switch current := entry.Base() == trashCurrent; {
		case current && !s.has("immediate"):
			checkpoint := path.Join(trash, time.Now().Format(checkpointLayout))
			err := root.fsys.Rename(s.ctx, entry.Name, checkpoint)
			for n := 1; errors.Is(err, fs.ErrExist); n++ {
				err = root.fsys.Rename(s.ctx, entry.Name, fmt.Sprint(checkpoint, "-", n))
			}
			s.report(err)
		case current, notCheckpoint == nil && (s.has("immediate") || time.Since(made) > keep):
			s.report(root.fsys.RemoveAll(s.ctx, entry.Name))
		}
	}
	return err
}
