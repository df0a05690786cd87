package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"
)

// The footer and the pages' headers have no checksum, and the library allocates whatever they
// claim. Running out of memory cannot be recovered from, so this file looks at them first.

// decodeThrift returns how many bytes the struct at the start of data takes.
func decodeThrift[T any](data []byte, into *T) (int, error) {
	r := new(thrift.CompactProtocol).NewReaderFromBytes(data)
	err := thrift.NewDecoder(r).Decode(into)
	return r.BytesRead(), err
}

// loadFooter keeps the end of the file for the library, if its lists are as long as they say.
func (s *storage) loadFooter() error {
	var end [8]byte
	if _, err := s.ReadAt(end[:], s.file.Size-8); err != nil || string(end[4:7]) != "PAR" {
		return nil // The library says what is wrong.
	}
	size := int64(binary.LittleEndian.Uint32(end[:]))
	if size > s.file.Size-8 {
		return fmt.Errorf("its footer claims %d bytes", size)
	}
	footer := make([]byte, size, size+8)
	if _, err := s.ReadAt(footer, s.file.Size-8-size); err != nil {
		return err
	}
	s.tail = append(footer, end[:]...)
	if _, err := decodeThrift(footer, new(struct{})); err != nil {
		return fmt.Errorf("its footer is damaged: %w", err)
	}
	return nil
}

// checkRows makes sure that a damaged count cannot leave rows out.
func (b *binder) checkRows(file *meta.FileMetaData) error {
	var total int64
	for i, group := range file.RowGroups {
		total += group.NumRows
		for _, c := range b.cursors {
			values := group.Columns[c.column.Index()].MetaData.NumValues
			if values < group.NumRows || values > group.NumRows && (c.column.MaxRepetitionLevel() == 0 || group.NumRows <= 0) {
				return fmt.Errorf("the file is damaged: row group %d has %d rows, but %d values of %s", i, group.NumRows, values, c.column.Name())
			}
		}
	}
	if total < file.NumRows { // Some writers leave the file's own count at 0.
		return fmt.Errorf("the file is damaged: its row groups have %d rows of %d", total, file.NumRows)
	}
	return nil
}

// A chunkReader checks each page's header on its way to the library, which reads them in order.
type chunkReader struct {
	*storage
	chunk     *meta.ColumnMetaData
	next, end int64 // Where the next header starts, and where the chunk ends.
}

func newChunkReader(s *storage, chunk *meta.ColumnMetaData) *chunkReader {
	start := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		start = chunk.DictionaryPageOffset
	}
	return &chunkReader{s, chunk, start, min(start+chunk.TotalCompressedSize, s.file.Size)}
}

var errPageHeader = errors.New("the header of a page is damaged")

// ReadAt stops short of a bad header, which the library may never need.
func (r *chunkReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.storage.ReadAt(p, offset)
	for r.next >= offset && r.next < offset+int64(n) {
		if !r.passPage(p[r.next-offset : n]) {
			return int(r.next - offset), errPageHeader
		}
	}
	return n, err
}

// passPage checks the header that starts data, reading more of it if it must.
func (r *chunkReader) passPage(data []byte) bool {
	var h meta.PageHeader
	size, err := decodeThrift(data, &h)
	for err != nil && int64(len(data)) < min(r.end-r.next, largePage) {
		data, h = make([]byte, min(r.end-r.next, 16*int64(len(data))+1<<10)), meta.PageHeader{}
		if _, err := r.storage.ReadAt(data, r.next); err != nil && !errors.Is(err, io.EOF) {
			return false
		}
		size, err = decodeThrift(data, &h)
	}
	end := r.next + int64(size) + int64(h.CompressedPageSize)
	values := max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues)
	if err != nil || h.CompressedPageSize < 0 || end > r.end ||
		int64(h.UncompressedPageSize) > max(largePage, r.chunk.TotalUncompressedSize) ||
		int64(values) > max(largePage, r.chunk.NumValues) ||
		h.DictionaryPageHeader.V.NumValues > max(largePage, h.UncompressedPageSize) {
		return false
	}
	r.next = end
	return true
}

// largePage is the number of bytes or values from which a page's claim needs the footer's support.
const largePage = 4 << 20
