package hdfswire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// A connection opens with "hrpc", a version, a service class and an authentication method.
// Frames follow, each a 4-byte big-endian length and then messages with varint lengths:
//
//	call:  RequestHeader, MethodHeader, request
//	reply: ResponseHeader, and the response if the call succeeded
const (
	// IPCMagic is how every IPC connection starts.
	IPCMagic = "hrpc"
	// MaxFrame is the size of the largest call that is read.
	MaxFrame = 4 << 20

	ipcVersion       = 9
	handshakeTimeout = 10 * time.Second
	replyTimeout     = time.Minute
	maxCallsInFlight = 64 // On one connection.

	contextCall = -3
	pingCall    = -4
	saslCall    = -33

	statusError = 1
	statusFatal = 2

	detailApplication    = 1
	detailNoSuchMethod   = 2
	detailNoSuchProtocol = 3
	detailBadHeader      = 12
	detailVersion        = 14
)

// A Call is one request by a caller, whom the service describes with a C.
type Call[C any] struct {
	Caller C
	// RetryKey is the same each time a client sends this call. It is nil for clients that never resend.
	RetryKey []byte
}

// A Method serves one kind of call.
type Method[C any] struct {
	quick  bool
	decode func(body []byte) (func(Call[C]) (proto.Message, error), error)
}

// Handle makes a Method of a function that may block.
func Handle[C, Request any, P interface {
	*Request
	proto.Message
}, Reply proto.Message](serve func(Call[C], P) (Reply, error)) Method[C] {
	return Method[C]{decode: func(body []byte) (func(Call[C]) (proto.Message, error), error) {
		request := P(new(Request))
		err := proto.Unmarshal(body, request)
		return func(call Call[C]) (proto.Message, error) { return serve(call, request) }, err
	}}
}

// Quick marks a method as one that does not wait. It then runs on the goroutine that reads
// the connection, which saves a hand-over that costs more than most look-ups.
func (m Method[C]) Quick() Method[C] {
	m.quick = true
	return m
}

// A Service answers the calls of one Hadoop protocol.
type Service[C any] struct {
	Protocol string
	Methods  map[string]Method[C]
	// Admit decides who a connection's caller is, given the name it states, or refuses it.
	Admit func(conn net.Conn, user string) (C, error)
}

type ipcConn[C any] struct {
	*Service[C]
	conn   net.Conn
	reader *bufio.Reader
	frame  []byte

	caller   C
	admitted bool
	refusal  error

	work    chan func()
	workers int
	running sync.WaitGroup

	writing sync.Mutex
	out     []byte
}

// Serve answers calls on conn until it ends or breaks the protocol. The caller closes conn.
func (s *Service[C]) Serve(conn net.Conn) error {
	c := &ipcConn[C]{Service: s, conn: conn, reader: bufio.NewReader(conn), work: make(chan func())}
	defer c.running.Wait()
	defer close(c.work)
	_ = conn.SetReadDeadline(time.Now().Add(handshakeTimeout))
	err := c.readPreamble()
	for err == nil {
		if err = c.readFrame(); err == nil {
			err = c.serveFrame()
		}
	}
	if c.refusal != nil {
		return c.refusal
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (c *ipcConn[C]) readPreamble() error {
	var preamble [7]byte
	if _, err := io.ReadFull(c.reader, preamble[:]); err != nil {
		return err
	}
	if string(preamble[:4]) != IPCMagic {
		return c.fatal(nil, detailBadHeader, serverException.Errorf("this port speaks Hadoop IPC, which does not start with %q", preamble[:4]))
	}
	if preamble[4] != ipcVersion {
		return c.fatal(nil, detailVersion, versionMismatch.Errorf("Server IPC version %d cannot communicate with client version %d", ipcVersion, preamble[4]))
	}
	return nil
}

func (c *ipcConn[C]) readFrame() error {
	prefix, err := c.reader.Peek(4)
	if err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(prefix)
	if size > MaxFrame {
		return c.fatal(nil, detailBadHeader, serverException.Errorf("a call of %d bytes is over the limit of %d", size, MaxFrame))
	}
	_, _ = c.reader.Discard(4)
	c.frame = slices.Grow(c.frame[:0], int(size))[:size]
	_, err = io.ReadFull(c.reader, c.frame)
	return err
}

func (c *ipcConn[C]) serveFrame() error {
	header := new(pb.RequestHeader)
	rest, err := consumeMessage(c.frame, header)
	switch {
	case err != nil:
		return c.malformed(nil, err)
	case header.CallId == pingCall:
		return nil
	case header.CallId == saslCall:
		// Success at once tells the client to carry on without authentication.
		c.reply(header, &pb.Sasl{State: new(uint32(0))}, nil)
		return nil
	case header.CallId == contextCall && !c.admitted:
		var context pb.ConnectionContext
		if _, err := consumeMessage(rest, &context); err != nil {
			return c.malformed(header, err)
		}
		// The context has no reply, so a refusal answers each call until the handshake's deadline.
		c.caller, c.refusal = c.Admit(c.conn, context.GetUser().GetEffective())
		c.admitted = true
		if c.refusal == nil {
			return c.conn.SetReadDeadline(time.Time{})
		}
		return nil
	case header.CallId < 0 || !c.admitted:
		return c.malformed(header, fmt.Errorf("call %d is out of place", header.CallId))
	case c.refusal != nil:
		c.reply(header, nil, c.refusal)
		return nil
	}
	return c.serveCall(header, rest)
}

func (c *ipcConn[C]) serveCall(header *pb.RequestHeader, rest []byte) error {
	var name pb.MethodHeader
	rest, err := consumeMessage(rest, &name)
	if err != nil {
		return c.malformed(header, err)
	}
	method, known := c.Methods[name.Method]
	if name.Protocol != c.Protocol {
		c.reply(header, nil, noSuchProtocol.Errorf("Unknown protocol: %s", name.Protocol))
		return nil
	} else if !known {
		c.reply(header, nil, noSuchMethod.Errorf("Unknown method %s called on %s protocol.", name.Method, c.Protocol))
		return nil
	}
	body, n := protowire.ConsumeBytes(rest)
	if n < 0 {
		return c.malformed(header, protowire.ParseError(n))
	}
	serve, err := method.decode(body)
	if err != nil {
		c.reply(header, nil, IllegalArgument.Errorf("malformed %s request: %v", name.Method, err))
		return nil
	}
	call := Call[C]{Caller: c.caller}
	if header.RetryCount != nil && *header.RetryCount >= 0 && len(header.ClientId) == 16 {
		call.RetryKey = binary.BigEndian.AppendUint32(slices.Clip(header.ClientId), uint32(header.CallId))
	}
	run := func() {
		response, err := serve(call)
		c.reply(header, response, err)
	}
	// The Go client, which sends no retry count, has one call in flight, so there is nothing to hold up.
	if method.quick || header.RetryCount == nil {
		run()
	} else {
		c.handOver(run)
	}
	return nil
}

// handOver runs a call on one of the connection's workers, which are kept for their grown stacks.
func (c *ipcConn[C]) handOver(run func()) {
	select {
	case c.work <- run:
		return
	default:
	}
	if c.workers < maxCallsInFlight {
		c.workers++
		c.running.Go(func() {
			for run := range c.work {
				run()
			}
		})
	}
	c.work <- run
}

func (c *ipcConn[C]) malformed(request *pb.RequestHeader, err error) error {
	return c.fatal(request, detailBadHeader, serverException.Errorf("malformed call: %v", err))
}

func (c *ipcConn[C]) fatal(request *pb.RequestHeader, detail uint32, err error) error {
	if request == nil {
		request = &pb.RequestHeader{CallId: -1}
	}
	c.send(failure(request, statusFatal, detail, err), nil)
	return err
}

func (c *ipcConn[C]) reply(request *pb.RequestHeader, response proto.Message, err error) {
	if err == nil {
		c.send(responseTo(request, 0), response)
		return
	}
	detail := uint32(detailApplication)
	switch ClassOf(err) {
	case noSuchMethod:
		detail = detailNoSuchMethod
	case noSuchProtocol:
		detail = detailNoSuchProtocol
	}
	c.send(failure(request, statusError, detail, err), nil)
}

func responseTo(request *pb.RequestHeader, status uint32) *pb.ResponseHeader {
	return &pb.ResponseHeader{CallId: new(uint32(request.CallId)), Status: &status, ClientId: request.ClientId, RetryCount: request.RetryCount}
}

func failure(request *pb.RequestHeader, status, detail uint32, err error) *pb.ResponseHeader {
	header := responseTo(request, status)
	header.IpcVersion, header.Detail = new(uint32(ipcVersion)), &detail
	header.ExceptionClass, header.Message = new(string(ClassOf(err))), new(strings.ToValidUTF8(err.Error(), "?"))
	return header
}

// send closes the connection if it cannot write the reply, which the reader then notices.
func (c *ipcConn[C]) send(header *pb.ResponseHeader, response proto.Message) {
	c.writing.Lock()
	defer c.writing.Unlock()
	out, err := AppendMessage(append(c.out[:0], 0, 0, 0, 0), header)
	if err == nil && response != nil {
		out, err = AppendMessage(out, response)
	}
	if err == nil {
		binary.BigEndian.PutUint32(out, uint32(len(out)-4))
		_ = c.conn.SetWriteDeadline(time.Now().Add(replyTimeout))
		_, err = c.conn.Write(out)
	}
	if err != nil {
		c.conn.Close()
	}
	if cap(out) <= 64<<10 {
		c.out = out
	}
}
