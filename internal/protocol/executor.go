package protocol

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/millrace-project/millrace/internal/shuffle"
	"github.com/millrace-project/millrace/internal/transport"
)

// An executor inherits two sockets from its tasktracker.
const (
	// ControlFD carries a Setup and then lists of Order one way, and lists of Report the
	// other. An empty list is a heartbeat. The executor exits when it is closed.
	ControlFD = 3
	// ErrandFD carries datagrams, each with a new socket. On that comes an Errand, and the
	// executor answers with bytes. So a transfer never delays the control socket or another.
	ErrandFD = 4
)

// Setup configures an executor.
type Setup struct {
	Program           string
	Settings, Secrets map[string]string
	Memory            int64
	Slots             int
	ScratchDirs       []string
	WorkDir           string
	Address           string
	SourceHost        string
	Heartbeat         time.Duration
}

// An Errand asks an executor for bytes. One field is set.
type Errand struct {
	Fetch   *shuffle.Request `cbor:",omitempty"`
	Profile *ProfileRequest  `cbor:",omitempty"`
}

// WriteMessage writes a message between a tasktracker and its executor: a length of 4 bytes,
// big-endian, and then the message as transport encodes it.
func WriteMessage[T any](w io.Writer, message T) error {
	data, err := transport.Marshal(message)
	if err != nil {
		return err
	}
	if len(data) > transport.MaxMessageSize {
		return transport.ErrTooLarge
	}
	buffers := net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(len(data))), data}
	_, err = buffers.WriteTo(w)
	return err
}

// ReadMessage reads what WriteMessage wrote.
func ReadMessage[T any](r io.Reader) (message T, err error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return message, err
	}
	length := int64(binary.BigEndian.Uint32(header[:]))
	if length > transport.MaxMessageSize {
		return message, fmt.Errorf("%w: %d bytes", transport.ErrTooLarge, length)
	}
	// A long message takes memory only as it arrives, in case the length is garbage.
	data := make([]byte, min(length, 1<<20))
	_, err = io.ReadFull(r, data)
	for have := int64(len(data)); err == nil && have < length; have = int64(len(data)) {
		data = append(data, make([]byte, min(have, length-have))...)
		_, err = io.ReadFull(r, data[have:])
	}
	if err != nil {
		return message, err
	}
	return transport.Unmarshal[T](data)
}

// Pieces cuts a batch so that no message holds much more than one large item.
func Pieces[T any](batch []T, size func(*T) int) (pieces [][]T) {
	const enough = 8 << 20
	start, total := 0, 0
	for i := range batch {
		if total += size(&batch[i]) + 64; total >= enough || i == len(batch)-1 {
			pieces, start, total = append(pieces, batch[start:i+1]), i+1, 0
		}
	}
	return pieces
}
