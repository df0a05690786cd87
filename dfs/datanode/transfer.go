package datanode

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
	"github.com/millrace-project/millrace/internal/transport"
)

const (
	// opTimeout is how long a connection may idle between requests. Java reuses one for 3 seconds.
	opTimeout = 10 * time.Second
	// clientTimeout is Hadoop's wait for a client that neither sends nor reads.
	clientTimeout = 8 * time.Minute
)

// A peer is a connection of the data transfer protocol.
type peer struct {
	net.Conn
	in      *bufio.Reader
	timeout time.Duration
	head    []byte
}

func newPeer(conn net.Conn, timeout time.Duration) *peer {
	return &peer{Conn: conn, in: bufio.NewReader(conn), timeout: timeout}
}

func (p *peer) reader() *bufio.Reader {
	_ = p.SetReadDeadline(time.Now().Add(p.timeout))
	return p.in
}

func (p *peer) Write(data []byte) (int, error) {
	_ = p.SetWriteDeadline(time.Now().Add(p.timeout))
	return p.Conn.Write(data)
}

func (p *peer) send(m proto.Message) error { return hdfswire.WriteMessage(p, m) }

func (p *peer) receive(m proto.Message) error { return hdfswire.ReadMessage(p.reader(), m) }

func (p *peer) sendPacket(packet *hdfswire.Packet) error {
	p.head = packet.AppendHead(p.head[:0])
	_ = p.SetWriteDeadline(time.Now().Add(p.timeout))
	return hdfswire.WriteBoth(p.Conn, p.head, packet.Data)
}

func statusOf(err error) *pb.Status {
	switch {
	case err == nil:
		return pb.Status_SUCCESS.Enum()
	case hdfswire.ClassOf(err) == hdfswire.AccessDenied:
		return pb.Status_ERROR_ACCESS_TOKEN.Enum()
	case hdfswire.ClassOf(err) == hdfswire.Unsupported:
		return pb.Status_ERROR_UNSUPPORTED.Enum()
	case errors.Is(err, hdfswire.ErrChecksum):
		return pb.Status_ERROR_CHECKSUM.Enum()
	}
	return pb.Status_ERROR.Enum()
}

// refuse answers a request with an error, and returns it.
func (p *peer) refuse(err error) error {
	reply := &pb.OpReply{Status: statusOf(err), Message: new(err.Error())}
	if link, ok := errors.AsType[*linkError](err); ok {
		reply.Status, reply.FirstBadLink = &link.status, &link.address
	}
	_ = p.send(reply)
	return err
}

// serveTransfers serves requests until one of them leaves the connection unfit for another.
func (s *server) serveTransfers(conn net.Conn) error {
	for client := newPeer(conn, opTimeout); ; client.timeout = opTimeout {
		op, err := hdfswire.ReadOp(client.reader())
		if errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		} else if err != nil {
			return client.refuse(err)
		}
		switch op {
		case hdfswire.OpRead:
			err = serveOp(client, s.serveRead)
		case hdfswire.OpChecksum:
			err = serveOp(client, s.serveChecksum)
		case hdfswire.OpWrite:
			return serveOp(client, s.serveWrite)
		case hdfswire.OpTransfer:
			return serveOp(client, s.serveTransfer)
		default:
			return client.refuse(hdfswire.Unsupported.Errorf("Millrace's datanode does not support data transfer operation %d", op))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func serveOp[Request any, P interface {
	*Request
	proto.Message
}](client *peer, serve func(*peer, P) error) error {
	request := P(new(Request))
	if err := client.receive(request); err != nil {
		return client.refuse(fmt.Errorf("malformed request: %w", err))
	}
	client.timeout = clientTimeout
	return serve(client, request)
}

func (s *server) authorize(header *pb.BlockHeader, want hdfswire.Access) error {
	return s.access.Load().tokens.Check(time.Now(), header.GetToken(), header.GetBlock().GetId(), want)
}

// A linkError names the datanode at which setting up a pipeline failed.
type linkError struct {
	address string
	status  pb.Status
	cause   string
}

func (e *linkError) Error() string { return "datanode " + e.address + ": " + e.cause }

func addressOf(node *pb.Datanode) string {
	return net.JoinHostPort(node.Id.GetIp(), strconv.Itoa(int(node.Id.GetTransferPort())))
}

// peerTimeout is the wait for a chain of so many datanodes. Each adds to it, so that the one
// nearest to a failure is the first to notice it, and the client is the last.
func (s *server) peerTimeout(chain int) time.Duration {
	timeout := cmp.Or(conf.SocketTimeout.Get(s.Conf), clientTimeout)
	return timeout + timeout/12*time.Duration(chain)
}

// openPipeline sends a request to write to another datanode. It ends with ctx.
func (s *server) openPipeline(ctx context.Context, address string, request *pb.OpWrite) (*peer, error) {
	failure := &linkError{address: address, status: pb.Status_ERROR}
	// The address is a client's word, so it must not lead a datanode out of the cluster.
	if !s.isDatanode(ctx, address) {
		failure.cause = "it is not a datanode of this cluster"
		return nil, failure
	}
	timeout := s.peerTimeout(len(request.Targets) + 1)
	dialing, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := transport.Dial(dialing, s.SourceHost, address)
	if err != nil {
		failure.cause = err.Error()
		return nil, failure
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	next := newPeer(conn, timeout)
	var reply pb.OpReply
	if err = hdfswire.WriteOp(next, hdfswire.OpWrite, request); err == nil {
		err = next.receive(&reply)
	}
	if err != nil {
		failure.cause = err.Error()
	} else if reply.GetStatus() == pb.Status_SUCCESS {
		return next, nil
	} else if failure.status, failure.cause = reply.GetStatus(), reply.GetMessage(); reply.GetFirstBadLink() != "" {
		failure.address = reply.GetFirstBadLink()
	}
	return nil, failure
}

// isDatanode allows a moment for the news of a datanode that has just joined to arrive.
func (s *server) isDatanode(ctx context.Context, address string) bool {
	for range 20 {
		if slices.Contains(s.access.Load().datanodes, address) {
			return true
		}
		sleep(ctx, 50*time.Millisecond)
	}
	return false
}
