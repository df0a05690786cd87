package hdfswire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// An Op is a request of the data transfer protocol: a 2-byte version, the op, and a message.
type Op byte

// The ops that datanodes serve.
const (
	OpWrite    Op = 80
	OpRead     Op = 81
	OpChecksum Op = 85
	OpTransfer Op = 86
)

const (
	transferVersion = 28
	// MaxPacket is the size of the largest packet that is read. It is also Java's limit.
	MaxPacket = 16 << 20
	// HeartbeatSeqno marks a packet that only keeps a pipeline open.
	HeartbeatSeqno = -1
)

// ReadOp reads the start of a request, up to its message.
func ReadOp(r *bufio.Reader) (Op, error) {
	var start [3]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return 0, err
	}
	if version := binary.BigEndian.Uint16(start[:]); version != transferVersion {
		return 0, Unsupported.Errorf("data transfer version %d is not %d; encrypted transfer is not supported", version, transferVersion)
	}
	return Op(start[2]), nil
}

// WriteOp writes a whole request.
func WriteOp(w io.Writer, op Op, request proto.Message) error {
	out, err := AppendMessage([]byte{0, transferVersion, byte(op)}, request)
	if err == nil {
		_, err = w.Write(out)
	}
	return err
}

// A Packet is a piece of a block. On the wire:
//
//	4 bytes   4 + len(Sums) + len(Data), big-endian
//	2 bytes   the length of the header
//	          PacketHeader, Sums, Data
type Packet struct {
	Offset, Seqno int64
	Last, Sync    bool
	Sums, Data    []byte
	// Raw is the whole packet as Read found it, for passing on. Sums and Data point into it.
	Raw []byte
}

// Read replaces p with the next packet, reusing its memory.
func (p *Packet) Read(r *bufio.Reader) error {
	prefix, err := r.Peek(6)
	if err != nil {
		return err
	}
	payload, headerSize := int64(binary.BigEndian.Uint32(prefix))-4, int(binary.BigEndian.Uint16(prefix[4:]))
	if payload < 0 || payload > MaxPacket {
		return fmt.Errorf("a packet of %d bytes is outside the limit of %d", payload, MaxPacket)
	}
	size := 6 + headerSize + int(payload)
	p.Raw = slices.Grow(p.Raw[:0], size)[:size]
	if _, err := io.ReadFull(r, p.Raw); err != nil {
		return err
	}
	var header pb.PacketHeader
	if err := proto.Unmarshal(p.Raw[6:6+headerSize], &header); err != nil {
		return fmt.Errorf("malformed packet header: %w", err)
	}
	length := int(header.GetLength())
	if length < 0 || int64(length) > payload || header.GetOffset() < 0 {
		return fmt.Errorf("a packet of %d bytes claims %d bytes of data at offset %d", payload, length, header.GetOffset())
	}
	p.Offset, p.Seqno, p.Last, p.Sync = header.GetOffset(), header.GetSeqno(), header.GetLast(), header.GetSync()
	p.Sums, p.Data = p.Raw[6+headerSize:size-length], p.Raw[size-length:]
	return nil
}

// AppendHead appends everything of the packet that comes before its data.
func (p *Packet) AppendHead(dst []byte) []byte {
	header := &pb.PacketHeader{Offset: &p.Offset, Seqno: &p.Seqno, Last: &p.Last, Length: new(int32(len(p.Data)))}
	if p.Sync {
		header.Sync = &p.Sync
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(4+len(p.Sums)+len(p.Data)))
	dst = binary.BigEndian.AppendUint16(dst, uint16(proto.Size(header)))
	dst, _ = proto.MarshalOptions{}.MarshalAppend(dst, header) // Every required field is set.
	return append(dst, p.Sums...)
}
