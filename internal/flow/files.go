package flow

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/millrace-project/millrace/internal/commit"
	"github.com/millrace-project/millrace/internal/compress"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/plan"
)

// An Output is where a job's tasks write files, and how.
type Output struct {
	Target commit.Target
	// Codec names the compression, if any, and Suffix goes before its extension.
	Codec, Suffix string
}

type fileAccess struct {
	output  *Output
	discard bool
}

// taskFiles are the files of one attempt.
type taskFiles struct {
	attempt *commit.Attempt
	open    []*File
}

func filesOf(t *Task) *taskFiles {
	return executor.State(t, (*taskFiles)(nil), func() *taskFiles { return new(taskFiles) })
}

// A File is an output file being written. It is published only if its attempt wins.
type File struct {
	io.Writer
	// Flush, if set, is called before the file is closed.
	Flush func() error

	task    *Task
	early   bytes.Buffer
	closers []io.Closer
}

// NewFile returns a file of the job's output. It holds what is written until it is given a
// name, which may depend on its encoder. It is closed when the task ends, if not before.
func NewFile(t *Task) *File {
	f := &File{task: t}
	f.Writer = &f.early
	filesOf(t).open = append(filesOf(t).open, f)
	return f
}

// Create names the file. A file whose format
// compresses its own content is not compressed again.
func (f *File) Create(name string, compressed bool) {
	t := f.task
	access, files := codeOf(t).files, filesOf(t)
	if access.discard {
		f.Writer = io.Discard
		return
	}
	if access.output == nil || codeOf(t).datasets[t.Dataset()].skippable {
		t.Fail(executor.Permanent(errors.New("a named output can be written only by a job that is being saved, and in an RDD only after its last shuffle and its last cached dataset")))
	}
	if files.attempt == nil {
		files.attempt = commit.NewAttempt(t.Context(), t.Config().Conf, access.output.Target, t.Assignment().Attempt.String())
		t.OnFailure(files.attempt.Abort)
	}
	create := func(name string) {
		file, err := files.attempt.Create(name)
		t.Check(err)
		f.Writer, f.closers = countingWriter{file, t}, []io.Closer{file}
	}
	if access.output.Codec == "" || compressed {
		create(name)
	} else {
		packer, err := compress.ByName(access.output.Codec)
		t.Check(err)
		create(name + packer.Extension)
		packed := packer.NewWriter(f.Writer)
		f.Writer, f.closers = packed, append([]io.Closer{packed}, f.closers...)
	}
	_, err := f.early.WriteTo(f.Writer)
	t.Check(err)
}

// Suffix returns what ends the name of a file whose format has the given extension.
func Suffix(t *Task, extension string) string {
	if output := codeOf(t).files.output; output != nil {
		return cmp.Or(output.Suffix, extension)
	}
	return extension
}

// Close makes the file durable.
func (f *File) Close() {
	if flush := f.Flush; flush != nil {
		f.Flush = nil
		f.task.Check(flush())
	}
	for _, c := range f.closers {
		f.task.Check(c.Close())
	}
	f.Writer, f.closers = closedFile{}, nil
}

func closeFiles(t *Task) []commit.File {
	files := filesOf(t)
	for _, f := range files.open {
		f.Close()
	}
	if files.attempt == nil {
		return nil
	}
	return files.attempt.Files()
}

type closedFile struct{}

func (closedFile) Write([]byte) (int, error) {
	return 0, fmt.Errorf("write output: %w", io.ErrClosedPipe)
}

type countingWriter struct {
	w    io.Writer
	task *Task
}

func (c countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.task.Beat()
	c.task.Env().Counters[plan.BytesWritten] += int64(n)
	return n, err
}
