package format

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/compress"
	"github.com/millrace-project/millrace/mapreduce"
)

// A File is the range of one file that a [Decoder] is to read. It is closed when Decode returns.
type File struct {
	// Name is the file's path, as messages show it.
	Name string
	// The range is from Start up to End, in a file of Size bytes as stored. It is the whole
	// file unless the format is splittable and the file is not compressed.
	Start, End, Size int64

	ctx       context.Context
	conf      *conf.Conf
	task      *mapreduce.Task // Nil while the driver plans splits.
	fsys      dfs.FS
	stored    dfs.Reader
	codec     *compress.Codec
	streams   []io.Closer
	text      *textForm
	uncounted int64 // Looking outside the range must not take progress past 100%.
	skipBad   bool
	skipped   int
}

func codecOf(name string, traits Traits) (compress.Codec, bool) {
	codec, ok := compress.ForFile(name)
	return codec, ok && !traits.Raw
}

func open(ctx context.Context, c *conf.Conf, r mapreduce.FileRange, traits Traits) (*File, error) {
	fsys, name, err := dfs.Resolve(ctx, c, r.Path)
	if err != nil {
		return nil, err
	}
	f := &File{
		Name: dfs.Display(fsys, name), Start: r.Start, End: r.Start + r.Length, Size: r.FileSize,
		ctx: ctx, conf: c, fsys: fsys, uncounted: r.Length, skipBad: traits.SkipBad || conf.SkipBadRecords.Get(c),
	}
	if codec, ok := codecOf(name, traits); ok && f.Size > 0 {
		f.codec = &codec
	}
	if f.stored, err = fsys.Open(ctx, name); dfs.IsMissing(err) && fsys == dfs.Local {
		return nil, fmt.Errorf("input %s was there when the job was planned, but this task cannot find it: it was removed, or is not on every host: %w", f.Name, err)
	} else if err != nil {
		return nil, err
	}
	if err := f.checkUnchanged(f.stored.Info(), dfs.Info{Size: r.FileSize, ModTime: r.ModTime, ETag: r.ETag}); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *File) close() {
	for _, s := range f.streams {
		_ = s.Close()
	}
	_ = f.stored.Close()
}

// checkUnchanged keeps one result from being made of two versions of a file.
func (f *File) checkUnchanged(now, was dfs.Info) error {
	if now.SameVersion(was) {
		return nil
	}
	return mapreduce.Permanent(fmt.Errorf("input %s changed after the job was planned: it had %d bytes as of %s, and now has %d as of %s",
		f.Name, was.Size, was.ModTime.Format(time.RFC3339Nano), now.Size, now.ModTime.Format(time.RFC3339Nano)))
}

// checkStillUnchanged catches a write during the read. Only local files are written in place.
func (f *File) checkStillUnchanged() error {
	if f.fsys != dfs.Local {
		return nil
	}
	opened := f.stored.Info()
	now, err := f.fsys.Stat(f.ctx, opened.Name)
	if err != nil {
		return err
	}
	return f.checkUnchanged(now, opened)
}

// Whole reports whether the range is all of the file.
func (f *File) Whole() bool { return f.Start == 0 && f.End == f.Size }

// RecordLimit returns the size of the largest record that the job allows.
func (f *File) RecordLimit() int64 {
	if limit := conf.MaxLineLength.Get(f.conf); limit > 0 {
		return limit
	}
	return 1 << 60
}

// ReadAt reads the file as it is stored, in or out of the range. It is for one goroutine.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := f.stored.ReadAt(p, offset)
	if fresh := min(int64(n), f.uncounted); f.task != nil {
		f.task.AddBytesRead(fresh)
		f.uncounted -= fresh
	}
	if err == io.EOF && offset+int64(n) < f.Size { //nolint:errorlint // Only a bare EOF is the end.
		err = mapreduce.Permanent(errors.New("the file became shorter while it was being read"))
	}
	return n, err
}

// Reader returns the file's content from an offset to the end of the file, not of the range.
// For a compressed file, content and offset are those after decompression. It is not buffered.
func (f *File) Reader(offset int64) io.Reader {
	if f.codec == nil {
		return io.NewSectionReader(f, offset, max(f.Size-offset, 0))
	}
	r := f.codec.NewReader(io.NewSectionReader(f, 0, f.Size))
	f.streams = append(f.streams, r)
	return &skipping{r, offset}
}

// skipping seeks in a stream by reading.
type skipping struct {
	r    io.Reader
	skip int64
}

func (s *skipping) Read(p []byte) (int, error) {
	if s.skip > 0 {
		n, err := io.CopyN(io.Discard, s.r, s.skip)
		if s.skip -= n; err != nil {
			return 0, err
		}
	}
	return s.r.Read(p)
}

// PartitionValues returns what the KEY=VALUE directories above the file say about its records.
// Percent escapes are decoded, and Hive's name for a missing value gives "".
func (f *File) PartitionValues() map[string]string {
	values := map[string]string{}
	for element := range strings.SplitSeq(path.Dir(f.stored.Info().Name), "/") {
		if key, value, _ := strings.Cut(element, "="); isPartition(element) {
			if value == "__HIVE_DEFAULT_PARTITION__" {
				value = ""
			}
			values[unescape(key)] = unescape(value)
		}
	}
	return values
}

func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}
