// Package compress holds the codecs of users' files, framed as Hadoop frames them.
//
// Every reader takes streams that were joined with cat, and reports one that is cut off
// as an error rather than as the end.
package compress

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// A Codec is one way to compress a file.
type Codec struct {
	Name string
	// Extension ends the names of its files, and includes the dot.
	Extension string
	// Class is the Hadoop class for the same format.
	Class string

	aliases []string // Other names, extensions and classes, in lower case.
	// reader starts a stream. It may reuse the state of old, an earlier result of its own or nil.
	reader func(source *bufio.Reader, old io.Reader) (io.Reader, error)
	writer func(io.Writer) Writer
}

// A Writer compresses one stream at a time. Close ends the stream, and leaves its destination open.
type Writer interface {
	io.WriteCloser
	// Reset starts another stream, which is much cheaper than another Writer.
	Reset(io.Writer)
}

const hadoopPackage = "org.apache.hadoop.io.compress."

func codecs() []Codec {
	return []Codec{
		{"gzip", ".gz", hadoopPackage + "GzipCodec", []string{".gzip", ".bgz"}, newGzipReader, newGzipWriter},
		{"zstd", ".zst", hadoopPackage + "ZStandardCodec", []string{".zstd", "zstandard"}, newZstdReader, newZstdWriter},
		{"deflate", ".deflate", hadoopPackage + "DefaultCodec", []string{"deflatecodec", "default", "zlib"}, newZlibReader, newZlibWriter},
		{"snappy", ".snappy", hadoopPackage + "SnappyCodec", nil, newSnappyReader, newSnappyWriter},
		{"lz4", ".lz4", hadoopPackage + "Lz4Codec", nil, newLZ4Reader, newLZ4Writer},
		{"bzip2", ".bz2", hadoopPackage + "BZip2Codec", nil, newBzip2Reader, nil},
	}
}

// ByName returns the codec to write with, given its name, its extension or its Hadoop class.
func ByName(name string) (Codec, error) {
	c, ok := Lookup(name)
	if !ok || c.writer == nil {
		return Codec{}, fmt.Errorf("cannot compress with %q: use gzip, zstd, deflate, snappy or lz4", name)
	}
	return c, nil
}

// Lookup is ByName for readers: it also finds the codecs that cannot be written.
func Lookup(name string) (Codec, bool) {
	short := strings.ToLower(strings.TrimPrefix(name, hadoopPackage))
	for _, c := range codecs() {
		if short == c.Name || "."+short == c.Extension || short == c.Extension ||
			strings.EqualFold(hadoopPackage+short, c.Class) || slices.Contains(c.aliases, short) {
			return c, true
		}
	}
	return Codec{}, false
}

// ForFile returns the codec that a file's extension calls for, if any.
func ForFile(name string) (Codec, bool) {
	extension := strings.ToLower(path.Ext(name))
	for _, c := range codecs() {
		if extension == c.Extension || slices.Contains(c.aliases, extension) {
			return c, true
		}
	}
	return Codec{}, false
}

// NewWriter compresses into w.
func (c Codec) NewWriter(w io.Writer) Writer { return c.writer(w) }

// NewReader decompresses r.
func (c Codec) NewReader(r io.Reader) *Reader {
	z := &Reader{codec: c, source: source{Reader: r}}
	z.buffer = bufio.NewReaderSize(&z.source, 64<<10) // Decompressors are fastest at taking bytes from one.
	return z
}

// A Reader decompresses one input at a time. A fault in the input is a [DataError].
type Reader struct {
	codec   Codec
	source  source
	buffer  *bufio.Reader
	plain   io.Reader
	started bool
	err     error
}

// Reset starts on another input, which is much cheaper than another Reader.
func (r *Reader) Reset(input io.Reader) {
	r.source, r.started, r.err = source{Reader: input}, false, nil
	r.buffer.Reset(&r.source)
}

func (r *Reader) Read(p []byte) (n int, err error) {
	if !r.started {
		r.started = true
		if r.plain, r.err = r.codec.reader(r.buffer, r.plain); r.err != nil {
			r.plain = nil
		}
	}
	if r.err == nil {
		n, r.err = r.plain.Read(p)
	}
	switch {
	case r.err == nil:
		return n, nil
	case r.source.err != nil:
		return n, r.source.err
	case r.err == io.EOF: //nolint:errorlint // Only a bare EOF is the end.
		return n, io.EOF
	}
	return n, &DataError{Codec: r.codec.Name, Err: r.err}
}

// Close drops the decompressor's state, and leaves the input open.
func (r *Reader) Close() error {
	r.plain, r.started, r.err = nil, true, fs.ErrClosed
	return nil
}

// A source remembers a failure to read the compressed bytes, which may pass, unlike a
// fault in the bytes themselves.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && err != io.EOF {
		s.err = err
	}
	return n, err
}

// A DataError reports bytes that are not a whole stream of their codec.
type DataError struct {
	Codec string
	Err   error
}

func (e *DataError) Error() string {
	if e.Err == io.ErrUnexpectedEOF { //nolint:errorlint // Decompressors return it bare.
		return fmt.Sprintf("the %s data is cut off: %v", e.Codec, e.Err)
	}
	return fmt.Sprintf("damaged, or not %s data: %v", e.Codec, e.Err)
}

func (e *DataError) Unwrap() error { return e.Err }
