package parquet

import (
	"bytes"
	"errors"
	"io"
	"reflect"

	pq "github.com/parquet-go/parquet-go"
	pqcompress "github.com/parquet-go/parquet-go/compress"
	meta "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/millrace-project/millrace/internal/compress"
	"github.com/millrace-project/millrace/internal/fields"
)

// useOwnLZ4 replaces a column's decompressor, for which the library has no option. In v0.32 its
// own gives stale memory, and no error, for a page that shrank to more than a third of its size.
// It also lacks the older LZ4 codec, which is the one Spark writes.
func useOwnLZ4(column *pq.Column, codec meta.CompressionCodec) {
	if codec == meta.Lz4Raw || codec == meta.Lz4 {
		fields.Writable(reflect.ValueOf(column).Elem().FieldByName("compression")).Set(reflect.ValueOf(&lz4Codec{Codec: &pq.Lz4Raw, framed: codec == meta.Lz4}))
	}
}

type lz4Codec struct {
	pqcompress.Codec
	framed bool // As by Hadoop. Some writers gave that codec's number to bare blocks.
	frames *compress.Reader
}

// Decode relies on dst having the length of the page.
func (c *lz4Codec) Decode(dst, src []byte) ([]byte, error) {
	if c.framed {
		if c.frames == nil {
			hadoop, _ := compress.Lookup("lz4")
			c.frames = hadoop.NewReader(nil)
		}
		c.frames.Reset(bytes.NewReader(src))
		if _, err := io.ReadFull(c.frames, dst); err == nil {
			return dst, nil
		}
	}
	if n, err := lz4.UncompressBlock(src, dst); err != nil || n != len(dst) {
		return nil, errors.New("an lz4 page is damaged")
	}
	return dst, nil
}
