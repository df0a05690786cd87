package hdfswire

import (
	"bufio"
	"io"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// maxMessage bounds the requests, replies and acknowledgements of the data transfer protocol.
const maxMessage = 256 << 10

// AppendMessage appends m with its length in front.
func AppendMessage(dst []byte, m proto.Message) ([]byte, error) {
	dst = protowire.AppendVarint(dst, uint64(proto.Size(m)))
	return proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(dst, m)
}

// WriteMessage writes m with its length in front, in one write.
func WriteMessage(w io.Writer, m proto.Message) error {
	out, err := AppendMessage(nil, m)
	if err == nil {
		_, err = w.Write(out)
	}
	return err
}

// ReadMessage reads what WriteMessage wrote.
func ReadMessage(r *bufio.Reader, m proto.Message) error {
	return protodelim.UnmarshalOptions{MaxSize: maxMessage}.UnmarshalFrom(r, m)
}

func consumeMessage(data []byte, m proto.Message) (rest []byte, err error) {
	body, n := protowire.ConsumeBytes(data)
	if n < 0 {
		return nil, protowire.ParseError(n)
	}
	return data[n:], proto.Unmarshal(body, m)
}
