package compress

import (
	"bufio"
	"compress/bzip2"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// The decompressors take bytes one at a time, and are fastest at it from a bufio.Reader.
func buffered(r io.Reader) *bufio.Reader { return bufio.NewReaderSize(r, 64<<10) }

func newGzipReader(r io.Reader) (io.ReadCloser, error) {
	source := buffered(r)
	z, err := gzip.NewReader(source)
	if err != nil {
		return nil, err
	}
	z.Multistream(false)
	return &members{z, source, func() error {
		defer z.Multistream(false)
		return z.Reset(source)
	}}, nil
}

func newZlibReader(r io.Reader) (io.ReadCloser, error) {
	source := buffered(r)
	z, err := zlib.NewReader(source)
	if err != nil {
		return nil, err
	}
	return &members{z, source, func() error { return z.(zlib.Resetter).Reset(source, nil) }}, nil
}

// members reads streams that follow each other. The input may end only between two.
type members struct {
	io.ReadCloser
	source *bufio.Reader
	next   func() error
}

func (m *members) Read(p []byte) (int, error) {
	for {
		n, err := m.ReadCloser.Read(p)
		if err == io.EOF {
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
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

func newZstdReader(r io.Reader) (io.ReadCloser, error) {
	// Tasks already fill the cores. The window is the largest that `zstd --long` writes.
	z, err := zstd.NewReader(buffered(r), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false), zstd.WithDecoderMaxWindow(1<<31))
	if err != nil {
		return nil, err
	}
	return z.IOReadCloser(), nil
}

func newBzip2Reader(r io.Reader) (io.ReadCloser, error) {
	return io.NopCloser(bzip2.NewReader(buffered(r))), nil
}

func newGzipWriter(w io.Writer) io.WriteCloser {
	b := bufio.NewWriterSize(w, 256<<10)
	return flushing{gzip.NewWriter(b), b}
}

func newZlibWriter(w io.Writer) io.WriteCloser {
	b := bufio.NewWriterSize(w, 256<<10)
	return flushing{zlib.NewWriter(b), b}
}

// flushing gathers the writes of deflate, which are a few hundred bytes each.
type flushing struct {
	io.WriteCloser
	buffer *bufio.Writer
}

func (f flushing) Close() error {
	if err := f.WriteCloser.Close(); err != nil {
		return err
	}
	return f.buffer.Flush()
}

func newZstdWriter(w io.Writer) io.WriteCloser {
	z, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2<<20), zstd.WithZeroFrames(true)) // Only bad options fail.
	return z
}
