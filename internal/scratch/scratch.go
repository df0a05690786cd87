// Package scratch hands out working directories that are removed even if their owner is
// killed: each is locked while in use, and the next claim sweeps away those that are not.
package scratch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/millrace-project/millrace/conf"
)

const (
	prefix   = "scratch-"
	lockName = ".lock"
)

// A Space is one directory on each scratch disk.
type Space struct {
	Dirs  []string
	locks []*flock.Flock
}

// Claim makes a Space in the directories that c names, or else under fallback. Disks that
// do not work are left out, unless none does.
func Claim(c *conf.Conf, fallback string) (*Space, error) {
	var roots []string
	for _, dir := range conf.ScratchDirs.Get(c) {
		roots = append(roots, filepath.Join(dir, "millrace-"+strconv.Itoa(os.Getuid())))
	}
	if roots == nil {
		roots = []string{fallback}
	}
	s := &Space{}
	var failures []error
	for _, root := range roots {
		failures = append(failures, s.claimIn(root))
	}
	if len(s.Dirs) == 0 {
		return nil, fmt.Errorf("no scratch directory: %w; set %s to one that you can write", errors.Join(failures...), conf.ScratchDirs.Key)
	}
	return s, nil
}

func (s *Space) claimIn(root string) error {
	root, err := filepath.Abs(root)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return err
	}
	// The root's lock keeps a sweep from finding a directory that is made but not yet locked.
	rootLock := flock.New(filepath.Join(root, lockName))
	if err := rootLock.Lock(); err != nil {
		return err
	}
	abandoned := lockAbandoned(root)
	defer abandoned.Remove()
	defer rootLock.Close()

	dir, err := os.MkdirTemp(root, prefix)
	if err != nil {
		return err
	}
	return s.lock(dir)
}

func (s *Space) lock(dir string) error {
	lock := flock.New(filepath.Join(dir, lockName))
	locked, err := lock.TryLock()
	if locked {
		s.Dirs, s.locks = append(s.Dirs, dir), append(s.locks, lock)
	}
	return err
}

func lockAbandoned(root string) *Space {
	abandoned := &Space{}
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
			_ = abandoned.lock(filepath.Join(root, entry.Name())) // Its owner may be removing it.
		}
	}
	return abandoned
}

// Sub returns the path of name in each directory.
func (s *Space) Sub(name ...string) []string {
	paths := make([]string, len(s.Dirs))
	for i, dir := range s.Dirs {
		paths[i] = filepath.Join(dir, filepath.Join(name...))
	}
	return paths
}

// Remove deletes the directories. What it cannot delete is left to a later sweep.
func (s *Space) Remove() {
	for i, dir := range s.Dirs {
		_ = os.RemoveAll(dir)
		_ = s.locks[i].Close()
	}
}
