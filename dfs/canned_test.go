package dfs

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/fuzztest"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// A cannedConn is a datanode that gives one answer, whatever it is asked.
type cannedConn struct {
	net.Conn
	answer io.Reader
}

func (c cannedConn) Read(p []byte) (int, error)     { return c.answer.Read(p) }
func (cannedConn) Write(p []byte) (int, error)      { return len(p), nil }
func (cannedConn) Close() error                     { return nil }
func (cannedConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (cannedConn) SetDeadline(time.Time) error      { return nil }
func (cannedConn) SetReadDeadline(time.Time) error  { return nil }
func (cannedConn) SetWriteDeadline(time.Time) error { return nil }

// ReadCanned reads a file of one block, from a datanode that gives answer and is then gone.
func ReadCanned(ctx context.Context, fsys FS, name string, answer []byte) ([]byte, error) {
	h := fsys.(*hdfsFS)
	client, err := h.connect(h.pick())
	if err != nil {
		return nil, err
	}
	s, dialled := &hdfsStream{dialer: &dialer{h: h, ctx: ctx}}, false
	s.file, err = withDialer(client, func(context.Context, string, string) (net.Conn, error) {
		if dialled {
			return nil, errors.New("gone")
		}
		dialled = true
		return s.dialer.adopt(cannedConn{answer: bytes.NewReader(answer)}), nil
	}).Open(name)
	if err != nil {
		return nil, err
	}
	r := s.start()
	defer r.Close()
	return io.ReadAll(r)
}

// FuzzAck checks that a packet counts as written only when every datanode has said so.
func FuzzAck(f *testing.F) {
	for _, replies := range [][]pb.Status{{pb.Status_SUCCESS, pb.Status_SUCCESS}, {pb.Status_SUCCESS, pb.Status_ERROR}, {pb.Status_SUCCESS}} {
		wire, _ := hdfswire.AppendMessage(nil, &pb.Ack{Seqno: new(int64(3)), Replies: replies})
		f.Add(wire)
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		p := &pipeline{nodes: make([]*pb.Datanode, 2), op: &operation{in: bufio.NewReader(bytes.NewReader(wire))}}
		var err error
		fuzztest.Bounded(t, 8<<20, func() { err = p.readAck(3) })
		var ack pb.Ack
		good := hdfswire.ReadMessage(bufio.NewReader(bytes.NewReader(wire)), &ack) == nil && ack.GetSeqno() == 3 &&
			len(ack.Replies) >= 2 && ack.Replies[0] == pb.Status_SUCCESS && ack.Replies[1] == pb.Status_SUCCESS
		if (err == nil) != good || p.suspect >= len(p.nodes) {
			t.Fatalf("%v gave %v, and the suspect %d", &ack, err, p.suspect)
		}
	})
}
