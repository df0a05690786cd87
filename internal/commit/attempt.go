package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/fspath"
)

// A Target tells a task where to write. It is plain data.
type Target struct {
	// Store is the store's URI; Output and Dir are the output and the job's directory in it.
	Store, Output, Dir string
	// Suffix goes into each file's name, before any extension.
	Suffix string
}

// A File is an attempt's file, not yet published. It is plain data.
type File struct {
	// Name is relative to the output.
	Name   string
	Size   int64
	Closed bool
	// Temp is the name in the job's directory of the file, or of the note of its Upload.
	Temp   string
	Upload dfs.Upload
}

// An Attempt writes the files of one attempt at a task. It is safe for concurrent use.
type Attempt struct {
	ctx    context.Context
	fsys   dfs.FS
	err    error
	target Target
	id     string

	mu      sync.Mutex
	created int
	files   []*attemptFile
}

// NewAttempt returns an attempt, whose id no other attempt of the job may have.
func NewAttempt(ctx context.Context, c *conf.Conf, target Target, attemptID string) *Attempt {
	fsys, _, err := dfs.Resolve(ctx, c, target.Store+"/")
	return &Attempt{ctx: ctx, fsys: fsys, err: err, target: target, id: url.QueryEscape(attemptID)}
}

// Create starts the file that will have that name below the output. Close makes it durable.
func (a *Attempt) Create(name string) (io.WriteCloser, error) {
	if a.err != nil {
		return nil, a.err
	}
	name, err := a.target.finalName(name)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	a.created++
	f := &attemptFile{Name: name, Temp: fmt.Sprintf("%s.%d", a.id, a.created)}
	a.mu.Unlock()

	// Nothing here makes a directory, so a straggler cannot bring a workspace back.
	temp := path.Join(a.target.Dir, f.Temp)
	if store, ok := a.fsys.(dfs.ObjectStore); ok {
		f.w, err = startUpload(a.ctx, store, path.Join(a.target.Output, name), temp)
	} else {
		f.w, err = a.fsys.Create(a.ctx, temp, dfs.CreateOptions{Durable: true})
	}
	if errors.Is(err, fs.ErrNotExist) && dfs.IsLocal(a.fsys) {
		return nil, fmt.Errorf("%w: either the job has ended, or this host does not share that directory with the driver's (use hdfs:// or s3a://)", err)
	} else if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.files = append(a.files, f)
	return f, nil
}

func (t Target) finalName(name string) (string, error) {
	clean := path.Clean(name)
	if path.IsAbs(name) || clean == "." || strings.HasSuffix(name, "/") || strings.ContainsRune(name, 0) ||
		slices.Contains(strings.Split(name, "/"), "..") {
		return "", fmt.Errorf("output file %q: want a relative file name without .. in it", name)
	}
	if strings.Contains(clean, workspaceName) || fspath.Within(clean, successName) {
		return "", fmt.Errorf("output file %q: the name is reserved", name)
	}
	dir, base := path.Split(clean)
	stem := len(base)
	if dot := strings.IndexByte(base[1:], '.'); dot >= 0 {
		stem = 1 + dot
	}
	return dir + base[:stem] + t.Suffix + base[stem:], nil
}

// Files returns the attempt's files. Call it after closing them all.
func (a *Attempt) Files() []File {
	a.mu.Lock()
	defer a.mu.Unlock()
	files := make([]File, len(a.files))
	for i, f := range a.files {
		files[i] = f.File
	}
	return files
}

// Abort removes the attempt's files, open or closed. What it cannot remove goes with the job.
func (a *Attempt) Abort() {
	a.mu.Lock()
	defer a.mu.Unlock()
	ctx := context.WithoutCancel(a.ctx)
	for _, f := range a.files {
		f.w.Abort()
		if store, ok := a.fsys.(dfs.ObjectStore); ok && store.AbortUpload(ctx, f.w.(dfs.UploadWriter).Upload()) != nil {
			continue // The note stays, for the job to try again.
		}
		_ = a.fsys.Remove(ctx, path.Join(a.target.Dir, f.Temp))
	}
	a.files = nil
}

type attemptFile struct {
	File
	w   dfs.Writer
	err error // The first failure, after which the file can never be committed.
}

func (f *attemptFile) Write(p []byte) (n int, err error) {
	if f.err == nil {
		n, f.err = f.w.Write(p)
		f.Size += int64(n)
	}
	return n, f.err
}

func (f *attemptFile) Close() error {
	if f.err == nil && !f.Closed {
		f.err = f.w.Close()
		f.Closed = f.err == nil
		if upload, ok := f.w.(dfs.UploadWriter); ok {
			f.Upload = upload.Upload()
		}
	}
	if f.err != nil {
		f.w.Abort()
	}
	return f.err
}
