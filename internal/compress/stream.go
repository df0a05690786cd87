package compress

import (
	"bufio"
	"compress/bzip2"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

func newGzipReader(source *bufio.Reader, old io.Reader) (io.Reader, error) {
	if old == nil {
		z := new(gzip.Reader)
		old = &members{z, source, func() error {
			defer z.Multistream(false)
			return z.Reset(source)
		}}
	}
	return old, old.(*members).next()
}

func newZlibReader(source *bufio.Reader, old io.Reader) (io.Reader, error) {
	if old != nil {
		return old, old.(*members).next()
	}
	z, err := zlib.NewReader(source)
	return &members{z, source, func() error { return z.(zlib.Resetter).Reset(source, nil) }}, err
}

// members reads streams that follow each other. The input may end only between two.
type members struct {
	io.Reader
	source *bufio.Reader
	next   func() error
}

func (m *members) Read(p []byte) (int, error) {
	for {
		n, err := m.Reader.Read(p)
		if err == io.EOF { //nolint:errorlint // Only a bare EOF is the end.
			if _, err = m.source.Peek(1); err == nil {
				err = noEOF(m.next())
			}
		}
		if n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
	}
}

func noEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // Only a bare EOF is the end.
		return io.ErrUnexpectedEOF
	}
	return err
}

func newZstdReader(source *bufio.Reader, old io.Reader) (io.Reader, error) {
	if old != nil {
		return old, old.(*zstd.Decoder).Reset(source)
	}
	// Tasks already fill the cores, so it starts no goroutine. The window is the largest that `zstd --long` writes.
	return zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false), zstd.WithDecoderMaxWindow(1<<31))
}

func newBzip2Reader(source *bufio.Reader, _ io.Reader) (io.Reader, error) {
	return bzip2.NewReader(source), nil
}

func newGzipWriter(w io.Writer) Writer {
	b := bufio.NewWriterSize(w, 256<<10)
	return flushing{gzip.NewWriter(b), b}
}

func newZlibWriter(w io.Writer) Writer {
	b := bufio.NewWriterSize(w, 256<<10)
	return flushing{zlib.NewWriter(b), b}
}

// flushing gathers the writes of deflate, which are a few hundred bytes each.
type flushing struct {
	Writer
	buffer *bufio.Writer
}

func (f flushing) Close() error {
	if err := f.Writer.Close(); err != nil {
		return err
	}
	return f.buffer.Flush()
}

func (f flushing) Reset(w io.Writer) {
	f.buffer.Reset(w)
	f.Writer.Reset(f.buffer)
}

func newZstdWriter(w io.Writer) Writer {
	z, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2<<20), zstd.WithZeroFrames(true)) // Only bad options fail.
	return z
}
