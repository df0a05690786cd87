package dfs

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// A dialer makes the datanode connections of one reader or writer. They have idle
// time-outs, and close when its context ends, even those that the library forgets.
type dialer struct {
	h   *hdfsFS
	ctx context.Context
}

func (d *dialer) dial(_ context.Context, _, address string) (net.Conn, error) {
	raw, err := d.h.dial(d.ctx, address)
	if err != nil {
		return nil, err
	}
	return d.adopt(raw), nil
}

func (d *dialer) adopt(raw net.Conn) net.Conn {
	return &datanodeConn{raw, d, context.AfterFunc(d.ctx, func() { raw.Close() })}
}

type datanodeConn struct {
	net.Conn
	dialer *dialer
	stop   func() bool
}

func (c *datanodeConn) deadline() time.Time {
	if timeout := c.dialer.h.timeout; timeout > 0 {
		// A stalled datanode's neighbour upstream should time out first, and name it.
		return time.Now().Add(timeout + timeout/2)
	}
	return time.Time{}
}

func (c *datanodeConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(c.deadline()) // It fails only if the read will.
	n, err := c.Conn.Read(p)
	if err == nil {
		return n, nil
	}
	// No exchange ends by closing, and the library would redial for ever on a plain EOF.
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, fmt.Errorf("datanode %s: %w", c.RemoteAddr(), err)
}

func (c *datanodeConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(c.deadline())
	return c.Conn.Write(p)
}

func (c *datanodeConn) Close() error {
	c.stop()
	return c.Conn.Close()
}

func addressOf(node *pb.Datanode, byHostname bool) string {
	host := node.GetId().GetIp()
	if byHostname {
		host = node.GetId().GetHost()
	}
	return net.JoinHostPort(host, strconv.Itoa(int(node.GetId().GetTransferPort())))
}

// An operation is a request of the data transfer protocol that a datanode has answered.
type operation struct {
	conn  net.Conn
	in    *bufio.Reader
	reply pb.OpReply
}

// startOperation returns an operation, which the caller must close, even with a refusal.
func (h *hdfsFS) startOperation(ctx context.Context, client *hdfs.Client, node *pb.Datanode, token *pb.Token, op hdfswire.Op, request proto.Message) (*operation, error) {
	dial, err := secured(client, (&dialer{h: h, ctx: ctx}).dial, token)
	if err != nil {
		return nil, translate(err)
	}
	address := addressOf(node, h.byHostname)
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	o := &operation{conn: conn, in: bufio.NewReader(conn)}
	if err = hdfswire.WriteOp(conn, op, request); err == nil {
		err = hdfswire.ReadMessage(o.in, &o.reply)
	}
	if err == nil && o.reply.GetStatus() != pb.Status_SUCCESS {
		err = fmt.Errorf("datanode %s answered %s: %s", address, o.reply.GetStatus(), o.reply.GetMessage())
	}
	return o, err
}

// A shunList holds the datanodes that have failed a write. Apache's namenode goes on
// offering a dead one for ten minutes.
type shunList struct {
	mu    sync.Mutex
	nodes map[string]shunned
}

type shunned struct {
	node  *pb.Datanode
	since time.Time
}

const shunFor = time.Minute

func (s *shunList) add(node *pb.Datanode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nodes == nil {
		s.nodes = map[string]shunned{}
	}
	s.nodes[addressOf(node, false)] = shunned{node, time.Now()}
}

// current returns the datanodes that failed lately, and no earlier than since.
func (s *shunList) current(since time.Time) (nodes []*pb.Datanode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entry := range s.nodes {
		if time.Since(entry.since) < shunFor && !entry.since.Before(since) {
			nodes = append(nodes, entry.node)
		}
	}
	return nodes
}
