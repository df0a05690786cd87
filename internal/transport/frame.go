package transport

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// A stream is a sequence of frames:
//
//	+---------+----------------------+---------+
//	| kind: 1 | length: 4, big-endian | payload |
//	+---------+----------------------+---------+
//
// yamux reports a dead connection as a plain end of file, so only a frameEnd ends a stream
// cleanly. TLS protects the bytes.
const (
	frameHeaderSize = 5
	maxFrameSize    = 256 << 10

	// MaxMessageSize bounds an encoded message. Memory is taken only as its frames arrive.
	MaxMessageSize = 2 << 30
)

type frameKind byte

const (
	frameOpen        frameKind = iota + 1 // the endpoint's name; a client's first frame
	frameMessage                          // a message, or the last part of one
	frameMessagePart                      // any other part
	frameBytes                            // raw bytes
	frameEnd                              // the sender has no more to say
	frameError                            // the same, with a handler's RemoteError
	frameHello                            // precedes yamux on a new connection
)

type frame struct {
	kind    frameKind
	payload []byte
	buffer  *frameBuffer // nil if the payload is not pooled
}

type frameBuffer [frameHeaderSize + maxFrameSize]byte

var frameBuffers = sync.Pool{New: func() any { return new(frameBuffer) }}

// smallFrame is the size up to which a payload is not worth a whole frameBuffer.
const smallFrame = 16 << 10

func (f frame) release() {
	if f.buffer != nil {
		frameBuffers.Put(f.buffer)
	}
}

func readFrame(r io.Reader) (frame, error) {
	var header [frameHeaderSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	f, length := frame{kind: frameKind(header[0])}, binary.BigEndian.Uint32(header[1:])
	switch {
	case f.kind < frameOpen || f.kind > frameHello:
		return frame{}, fmt.Errorf("%w: frame of kind %d", ErrIncompatible, f.kind)
	case length > maxFrameSize:
		return frame{}, fmt.Errorf("%w: a frame of %d bytes is over the limit of %d", ErrTooLarge, length, maxFrameSize)
	case length <= smallFrame:
		f.payload = make([]byte, length)
	default:
		f.buffer = frameBuffers.Get().(*frameBuffer)
		f.payload = f.buffer[:length]
	}
	if _, err := io.ReadFull(r, f.payload); err != nil {
		f.release()
		return frame{}, err
	}
	return f, nil
}

func writeFrame(w io.Writer, kind frameKind, payload []byte) error {
	buffer := frameBuffers.Get().(*frameBuffer)
	buffer[0] = byte(kind)
	binary.BigEndian.PutUint32(buffer[1:], uint32(len(payload)))
	n := frameHeaderSize + copy(buffer[frameHeaderSize:], payload)
	if _, err := w.Write(buffer[:n]); err != nil {
		return err // A failed yamux write may still be reading the buffer.
	}
	frameBuffers.Put(buffer)
	return nil
}

// The options are fixed, so making the modes cannot fail.
var (
	encoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()
	decoding, _ = cbor.DecOptions{
		MaxArrayElements:  math.MaxInt32,
		MaxMapPairs:       math.MaxInt32,
		UTF8:              cbor.UTF8DecodeInvalid, // Paths, keys and logs are any bytes.
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
	}.DecMode()
)

// Marshal encodes a value as messages are encoded, for files that must grow by the same rules.
func Marshal[T any](message T) ([]byte, error) { return encoding.Marshal(&message) }

// Unmarshal decodes what [Marshal] encoded.
func Unmarshal[T any](data []byte) (T, error) {
	var message, zero T
	if err := decoding.Unmarshal(data, &message); err != nil {
		return zero, fmt.Errorf("decoding %T: %w", zero, err)
	}
	return message, nil
}
