package shuffle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// keptOpen is short, since a deleted file holds its space while it is open.
const keptOpen = time.Second

// mostKeptOpen leaves most of the process's descriptors to others.
var mostKeptOpen = sync.OnceValue(func() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // At 0, nothing is kept.
	return int(min(limit.Cur/4, 16<<10))
})

// Files opens shuffle outputs. It keeps them open for a moment, because every reducer reads from
// every one, and opening costs more than reading a small segment. The zero value is ready for use.
type Files struct {
	mu   sync.Mutex
	kept map[fileKey]*sharedFile
}

// A fileKey tells programs apart by their first directory.
type fileKey struct {
	dir  string
	name Name
}

// A sharedFile is closed by its last user.
type sharedFile struct {
	*os.File
	owner *Files
	users int
}

func (f *sharedFile) Close() error {
	f.owner.mu.Lock()
	f.users--
	last := f.users == 0
	f.owner.mu.Unlock()
	if last {
		return f.File.Close()
	}
	return nil
}

// open returns the file of a stage's output, from whichever directory has it.
func (c *Files) open(dirs []string, name Name) (*sharedFile, error) {
	key := fileKey{dirs[0], name}
	c.mu.Lock()
	kept := c.kept[key]
	if kept != nil {
		kept.users++
	}
	c.mu.Unlock()
	if kept != nil {
		return kept, nil
	}
	failure := fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	for _, dir := range dirs {
		if file, err := c.openPath(filepath.Join(dir, name.String())); err == nil {
			c.keep(key, file)
			return file, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
	}
	return nil, failure
}

func (c *Files) openPath(path string) (*sharedFile, error) {
	file, err := os.Open(path)
	return &sharedFile{file, c, 1}, err
}

// keep evicts nothing when it is full: reducers go round the outputs, so they would then find none.
func (c *Files) keep(key fileKey, file *sharedFile) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kept == nil {
		c.kept = map[fileKey]*sharedFile{}
		time.AfterFunc(keptOpen, c.letGo)
	}
	if c.kept[key] == nil && len(c.kept) < mostKeptOpen() {
		c.kept[key] = file
		file.users++
	}
}

func (c *Files) letGo() {
	c.mu.Lock()
	kept := c.kept
	c.kept = nil
	c.mu.Unlock()
	for _, file := range kept {
		_ = file.Close() // It was only read.
	}
}
