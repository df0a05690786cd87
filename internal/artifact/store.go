package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
)

// A Hash names a file by its content. It guards against accidents only: whoever can send a
// file to a cluster can already run code there.
type Hash string

var validHash = regexp.MustCompile(`^[0-9a-f]{32}$`)

func hashOf(r io.Reader) (Hash, error) {
	hasher := xxh3.New()
	_, err := io.CopyBuffer(hasher, struct{ io.Reader }{r}, make([]byte, 256<<10))
	return Hash(fmt.Sprintf("%x", hasher.Sum128().Bytes())), err
}

// HashFile returns the hash of a file.
func HashFile(path string) (Hash, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return hashOf(file)
}

// A Store is a directory of files named by their hashes. It is safe for concurrent use.
type Store struct {
	dir string
	// arriving has a channel for each hash that Ensure is fetching, closed when that ends.
	arriving sync.Map
}

const partialPrefix = "partial-"

// OpenStore opens a Store that no other process is using, and deletes unfinished files.
func OpenStore(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), partialPrefix) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return &Store{dir: dir}, err
}

// Path returns where the file with a hash is, if it is there. Text that is no hash gives "".
func (s *Store) Path(hash Hash) string {
	if !validHash.MatchString(string(hash)) {
		return ""
	}
	return filepath.Join(s.dir, string(hash))
}

// Has reports whether the file is there and undamaged, and marks it as used.
func (s *Store) Has(hash Hash) bool {
	now := time.Now()
	if os.Chtimes(s.Path(hash), now, now) != nil {
		return false
	}
	actual, err := HashFile(s.Path(hash))
	return err == nil && actual == hash
}

// Ensure calls fetch, which must Put the file, unless it is there. Of the callers that want the same
// file at once, one fetches it while the rest wait, and another takes over if that one fails.
func (s *Store) Ensure(ctx context.Context, hash Hash, fetch func() error) error {
	ours := make(chan struct{})
	defer close(ours)
	for !s.Has(hash) {
		theirs, taken := s.arriving.LoadOrStore(hash, ours)
		if !taken {
			defer s.arriving.Delete(hash)
			if s.Has(hash) { // It has arrived since the first look.
				return nil
			}
			return fetch()
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Put stores content, which must have the given hash.
func (s *Store) Put(hash Hash, content io.Reader) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(s.dir, partialPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	actual, err := hashOf(io.TeeReader(content, file))
	if err := errors.Join(err, file.Chmod(0o500), file.Close()); err != nil {
		return err
	}
	if actual != hash {
		return errors.New("the file has changed since the program started")
	}
	return os.Rename(file.Name(), s.Path(hash))
}

// Prune deletes the files that were used longest ago, until those not in use fit in limit.
func (s *Store) Prune(limit int64, inUse map[Hash]bool) {
	// A file this new may be for a program that is still being submitted.
	const protected = 10 * time.Minute
	var idle []os.FileInfo
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !inUse[Hash(entry.Name())] {
			idle = append(idle, info)
		}
	}
	slices.SortFunc(idle, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range idle {
		if limit -= info.Size(); limit < 0 && time.Since(info.ModTime()) > protected {
			_ = os.Remove(filepath.Join(s.dir, info.Name())) // The next Prune tries again.
		}
	}
}
