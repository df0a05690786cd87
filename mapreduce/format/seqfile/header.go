// Package seqfile reads and writes Hadoop's SequenceFiles: plain, record-compressed and
// block-compressed. All three are shared among tasks at their sync marks.
//
// Go types stand for Writables as follows. An integer type reads any of the integer classes if
// the values fit, and string and []byte each read both Text and BytesWritable.
//
//	string          Text               bool        BooleanWritable
//	[]byte          BytesWritable      float32     FloatWritable
//	int64, int      LongWritable       float64     DoubleWritable
//	int32           IntWritable        VInt        VIntWritable
//	int16           ShortWritable      VLong       VLongWritable
//	int8            ByteWritable       struct{}    NullWritable; it also ignores any other class
//
// For any other class, implement [Writable].
package seqfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/millrace-project/millrace/internal/compress"
)

// Magic starts every SequenceFile.
const Magic = "SEQ"

// The layout, with int as 4 bytes, big-endian:
//
//	file   = header (sync | record)*  |  header (sync block)*
//	header = "SEQ" 6 text:key-class text:value-class bool:compressed bool:in-blocks
//	         [text:codec-class] int:n (text text){n} mark
//	sync   = int:-1 mark
//	record = int:length int:key-length key value        (the value may be compressed)
//	block  = vint:records part:key-lengths part:keys part:value-lengths part:values
//	part   = vint:length compressed-bytes
//	text   = vint:length bytes
const (
	version    = 6
	markSize   = 16
	syncEscape = "\xff\xff\xff\xff"
)

type header struct {
	keyClass, valueClass string
	codec                *compress.Codec
	inBlocks             bool
	mark                 string
}

func readHeader(s *source) (h header, err error) {
	start := s.take(int64(len(Magic) + 1))
	if s.err != nil && !errors.Is(s.err, errCutOff) {
		return h, s.err
	} else if s.err != nil || start[:len(Magic)] != Magic {
		return h, damage{errors.New("the file is not a SequenceFile")}
	}
	fileVersion := start[len(Magic)]
	if fileVersion < 5 || fileVersion > version {
		return h, damage{fmt.Errorf("version %d of the SequenceFile format is not supported", fileVersion)}
	}
	h.keyClass, h.valueClass = s.text(), s.text()
	compressed := s.take(1) == "\x01"
	h.inBlocks = s.take(1) == "\x01"
	if compressed {
		class := s.text()
		codec, ok := compress.Lookup(class)
		if h.codec = &codec; !ok && s.err == nil {
			return h, damage{fmt.Errorf("the codec %s is not supported", class)}
		}
	}
	if fileVersion == version {
		for n := 2 * s.int(); n > 0 && s.err == nil; n-- {
			s.text()
		}
	}
	if h.mark = s.take(markSize); h.inBlocks && !compressed {
		s.fail(errors.New("the header has blocks but no codec"))
	}
	return h, s.err
}

func (h header) writeTo(w io.Writer) error {
	b := appendText(appendText(append([]byte(Magic), version), h.keyClass), h.valueClass)
	b = appendBool(appendBool(b, h.codec != nil), h.inBlocks)
	if h.codec != nil {
		b = appendText(b, h.codec.Class)
	}
	_, err := w.Write(append(binary.BigEndian.AppendUint32(b, 0), h.mark...))
	return err
}
