package compress

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/millrace-project/millrace/internal/fuzztest"
)

func FuzzReader(f *testing.F) {
	for i, c := range codecs() {
		var packed bytes.Buffer
		for n := 0; n < 2 && c.writer != nil; n++ {
			w := c.NewWriter(&packed)
			_, _ = w.Write(bytes.Repeat([]byte("line\n"), 9))
			_ = w.Close()
		}
		f.Add(uint8(i), packed.Bytes())
	}
	f.Add(uint8(3), []byte("\xff\xff\xff\xff\x03\xff\xff\xffa"))
	f.Add(uint8(4), []byte("\x7f\xff\xff\xff\x00\x00\x00\x02\x10a"))
	f.Add(uint8(3), []byte(snappyToolMagic+"sNaPpY"))
	f.Add(uint8(4), []byte(lz4ToolMagic+"\x64\x40\xa7"))
	f.Add(uint8(5), []byte("BZh9\x17\x72\x45\x38\x50\x90\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, choice uint8, packed []byte) {
		c := codecs()[int(choice)%len(codecs())]
		if c.Name == "zstd" && hasLongWindow(packed) {
			t.Skip("a window of up to 2 GiB is allowed, and is allocated at once")
		}
		const most = 1 << 20
		var plain []byte
		var err error
		fuzztest.Bounded(t, 48<<20+1000*len(packed), func() { plain, err = io.ReadAll(io.LimitReader(c.NewReader(bytes.NewReader(packed)), most)) })
		if err != nil && !errors.As(err, new(*DataError)) {
			t.Fatalf("%v is not a DataError", err)
		}
		if c.Name == "gzip" && err == nil && len(packed) > 0 && len(plain) < most {
			theirs, err := gzip.NewReader(bytes.NewReader(packed))
			var want []byte
			if err == nil {
				want, err = io.ReadAll(theirs)
			}
			if err != nil || !bytes.Equal(plain, want) {
				t.Fatalf("got %q, and the standard library %q, %v", plain, want, err)
			}
		}
		if c.writer != nil {
			if back, err := unpack(c, pack(t, func(w io.Writer) io.WriteCloser { return c.NewWriter(w) }, packed)); err != nil || !bytes.Equal(back, packed) {
				t.Fatalf("as plain data it came back as %q, %v", back, err)
			}
		}
	})
}

func hasLongWindow(packed []byte) bool {
	for at := range packed {
		var h zstd.Header
		if h.Decode(packed[at:]) == nil && max(h.WindowSize, h.FrameContentSize) > 4<<20 {
			return true
		}
	}
	return false
}
