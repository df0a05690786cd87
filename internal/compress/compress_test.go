package compress

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

func pack(t *testing.T, newWriter func(io.Writer) io.WriteCloser, plain []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := newWriter(&packed)
	if _, err := w.Write(plain); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func unpack(c Codec, packed []byte) ([]byte, error) {
	r := c.NewReader(bytes.NewReader(packed))
	defer r.Close()
	return io.ReadAll(r)
}

// eachWriter covers our writers, and those of the tools whose files have the same extensions.
func eachWriter(t *testing.T, test func(*testing.T, Codec, func(io.Writer) io.WriteCloser)) {
	for _, c := range codecs() {
		if c.writer != nil {
			t.Run(c.Name, func(t *testing.T) { test(t, c, func(w io.Writer) io.WriteCloser { return c.NewWriter(w) }) })
		}
	}
	c, _ := Lookup("lz4")
	t.Run("lz4 tool", func(t *testing.T) { test(t, c, func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) }) })
	c, _ = Lookup("snappy")
	t.Run("snappy tool", func(t *testing.T) {
		test(t, c, func(w io.Writer) io.WriteCloser { return s2.NewWriter(w, s2.WriterSnappyCompat()) })
	})
}

func TestRoundTrip(t *testing.T) {
	noise := make([]byte, 600_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	eachWriter(t, func(t *testing.T, c Codec, w func(io.Writer) io.WriteCloser) {
		for _, plain := range [][]byte{nil, []byte("a"), noise, bytes.Repeat([]byte("line\n"), 200_000)} {
			if got, err := unpack(c, pack(t, w, plain)); err != nil || !bytes.Equal(got, plain) {
				t.Errorf("%d bytes came back as %d, %v", len(plain), len(got), err)
			}
		}
	})
}

func TestJoinedStreams(t *testing.T) {
	eachWriter(t, func(t *testing.T, c Codec, w func(io.Writer) io.WriteCloser) {
		var plain, packed []byte
		for i := range 30 {
			member := bytes.Repeat(fmt.Appendln(nil, i), i%3)
			plain, packed = append(plain, member...), append(packed, pack(t, w, member)...)
		}
		if got, err := unpack(c, packed); err != nil || !bytes.Equal(got, plain) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestCutOffStreamIsAnError(t *testing.T) {
	eachWriter(t, func(t *testing.T, c Codec, w func(io.Writer) io.WriteCloser) {
		member := pack(t, w, []byte("one two three one two three\n"))
		whole := slices.Concat(member, member)
		for n := 1; n < len(whole); n++ {
			// Snappy's own frames have no end mark, so its 10-byte header is a whole stream.
			if n == len(member) || string(member[:4]) == snappyToolMagic && n%len(member) == 10 {
				continue
			}
			var bad *DataError
			if got, err := unpack(c, whole[:n]); !errors.As(err, &bad) {
				t.Errorf("%d of %d bytes gave %q, %v", n, len(whole), got, err)
			}
		}
	})
}

func TestFailedReadIsNotBlamedOnTheData(t *testing.T) {
	failure := errors.New("connection reset")
	eachWriter(t, func(t *testing.T, c Codec, w func(io.Writer) io.WriteCloser) {
		packed := pack(t, w, []byte("one two three\n"))
		_, err := io.ReadAll(c.NewReader(io.MultiReader(bytes.NewReader(packed[:12]), iotest.ErrReader(failure))))
		if bad := new(DataError); !errors.Is(err, failure) || errors.As(err, &bad) {
			t.Errorf("got %v", err)
		}
	})
}

func TestBlockOfSeveralChunks(t *testing.T) {
	packed := binary.BigEndian.AppendUint32(nil, 6)
	for _, part := range []string{"abcd", "ef"} {
		chunk := s2.EncodeSnappy(nil, []byte(part))
		packed = append(binary.BigEndian.AppendUint32(packed, uint32(len(chunk))), chunk...)
	}
	c, _ := Lookup("snappy")
	if got, err := unpack(c, packed); err != nil || string(got) != "abcdef" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBzip2IsOnlyRead(t *testing.T) {
	member, _ := hex.DecodeString("425a6839314159265359633ed6e2000000c100001020002000210082b177245385090633ed6e20")
	c, _ := ForFile("dir.gz/a.BZ2")
	if got, err := unpack(c, slices.Concat(member, member)); err != nil || string(got) != "a\na\n" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := ByName("bzip2"); err == nil {
		t.Error("bzip2 was offered for writing")
	}
}

func TestNames(t *testing.T) {
	for name, want := range map[string]string{
		"gzip": ".gz", "GZ": ".gz", "GzipCodec": ".gz", "zstd": ".zst", "lzo": "", "": "",
		hadoopPackage + "DefaultCodec": ".deflate", hadoopPackage + "DeflateCodec": ".deflate", hadoopPackage + "Lz4Codec": ".lz4",
	} {
		if c, err := ByName(name); c.Extension != want || (err != nil) != (want == "") {
			t.Errorf("ByName(%q) = %q, %v; want %q", name, c.Extension, err, want)
		}
	}
}

func TestReset(t *testing.T) {
	for _, name := range []string{"gzip", "zstd", "deflate", "snappy", "lz4"} {
		c, _ := Lookup(name)
		w, r := c.NewWriter(nil), c.NewReader(nil)
		for _, plain := range []string{"one", "", "two"} {
			packed := pack(t, func(to io.Writer) io.WriteCloser { w.Reset(to); return w }, []byte(plain))
			r.Reset(bytes.NewReader(packed[:len(packed)-1]))
			if _, err := io.ReadAll(r); err == nil {
				t.Errorf("%s: a cut-off stream was accepted", name)
			}
			r.Reset(bytes.NewReader(packed))
			if got, err := io.ReadAll(r); err != nil || string(got) != plain {
				t.Errorf("%s: got %q, %v; want %q", name, got, err, plain)
			}
		}
	}
}
