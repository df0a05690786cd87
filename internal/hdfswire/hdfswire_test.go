package hdfswire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// A script is a connection that has already said all that it will.
type script struct {
	net.Conn
	in  io.Reader
	mu  sync.Mutex
	out bytes.Buffer
}

func (s *script) Read(p []byte) (int, error) { return s.in.Read(p) }
func (s *script) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.Write(p)
}
func (s *script) Close() error                     { return nil }
func (s *script) SetReadDeadline(time.Time) error  { return nil }
func (s *script) SetWriteDeadline(time.Time) error { return nil }

func frame(messages ...proto.Message) string {
	var body []byte
	for _, m := range messages {
		body, _ = AppendMessage(body, m)
	}
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(body)))) + string(body)
}

func hello(user string) string {
	return frame(&pb.RequestHeader{CallId: contextCall}, &pb.ConnectionContext{User: &pb.User{Effective: user}})
}

func request(protocol, method, path string) string {
	header := &pb.RequestHeader{CallId: 1, ClientId: make([]byte, 16), RetryCount: new(int32(0))}
	return frame(header, &pb.MethodHeader{Method: method, Protocol: protocol}, &pb.PathRequest{Path: path})
}

const preamble = "hrpc\x09\x00\x00"

// converse returns a word for each reply: ok, or its exception, with a ! if that is fatal.
func converse(t *testing.T, input string) string {
	service := &Service[string]{
		Protocol: "p",
		Admit: func(_ net.Conn, user string) (string, error) {
			if user != "ann" {
				return "", AccessDenied.Errorf("no")
			}
			return user, nil
		},
		Methods: map[string]Method[string]{"find": Handle(func(c Call[string], r *pb.PathRequest) (*pb.Empty, error) {
			if c.Caller != "ann" {
				t.Errorf("a call ran for %q", c.Caller)
			}
			if r.Path != "/" || len(c.RetryKey) != 20 {
				return nil, FileNotFound.Errorf("no")
			}
			return &pb.Empty{}, nil
		})},
	}
	conn := &script{in: strings.NewReader(input)}
	_ = service.Serve(conn)
	var words []string
	for out := conn.out.Bytes(); len(out) > 0; {
		end := 4 + binary.BigEndian.Uint32(out)
		var header pb.ResponseHeader
		body, err := consumeMessage(out[4:end], &header)
		if err != nil || (len(body) > 0) != (header.GetStatus() == 0) {
			t.Fatalf("a reply with status %d has %d bytes of body: %v", header.GetStatus(), len(body), err)
		}
		class := header.GetExceptionClass()
		words, out = append(words, class[strings.LastIndex(class, ".")+1:]+[]string{"ok", "", "!"}[header.GetStatus()]), out[end:]
	}
	return strings.Join(words, " ")
}

var conversations = map[string]string{
	preamble + hello("ann") + frame(&pb.RequestHeader{CallId: pingCall}) + request("p", "find", "/"):            "ok",
	preamble + frame(&pb.RequestHeader{CallId: saslCall}) + hello("ann") + request("p", "find", "/x"):           "ok FileNotFoundException",
	preamble + hello("ann") + request("p", "lose", "/") + request("q", "find", "/") + request("p", "find", "/"): "RpcNoSuchMethodException RpcNoSuchProtocolException ok",
	preamble + hello("eve") + request("p", "find", "/") + request("p", "find", "/"):                             "AccessControlException AccessControlException",
	preamble + hello("eve") + hello("ann") + request("p", "find", "/"):                                          "RpcServerException!",
	preamble + request("p", "find", "/"):                                                                        "RpcServerException!",
	preamble + hello("ann") + "\x7f\xff\xff\xff":                                                                "RpcServerException!",
	preamble + hello("ann") + "\x00\x00\x00\x02\xff\xff":                                                        "RpcServerException!",
	"hrpc\x08\x00\x00":       "RPC$VersionMismatch!",
	"GET / HTTP/1.1\r\n\r\n": "RpcServerException!",
}

func TestIPC(t *testing.T) {
	for input, want := range conversations {
		if got := converse(t, input); got != want {
			t.Errorf("%q: got %s, want %s", input, got, want)
		}
	}
}

// Whatever arrives, replies are well formed, and no call runs for a caller who was not admitted.
func FuzzIPC(f *testing.F) {
	for input := range conversations {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) { converse(t, input) })
}

// Whatever is accepted as a packet is what would be sent for it, and no checksum check panics.
func FuzzPacket(f *testing.F) {
	data := []byte("some data")
	seed := Packet{Offset: 512, Seqno: 3, Sync: true, Sums: DefaultChecksum.Append(nil, data), Data: data}
	f.Add(append(seed.AppendHead(nil), data...))
	f.Add((&Packet{Seqno: HeartbeatSeqno}).AppendHead(nil))
	f.Add([]byte("\x7f\xff\xff\xff\x00\x19"))
	f.Fuzz(func(t *testing.T, input []byte) {
		var p, again Packet
		if p.Read(bufio.NewReader(bytes.NewReader(input))) != nil {
			if cap(p.Raw) > 2*MaxPacket {
				t.Fatalf("took %d bytes", cap(p.Raw))
			}
			return
		}
		if valid := DefaultChecksum.Verify(p.Sums, p.Data, 0) == nil; valid != bytes.Equal(p.Sums, DefaultChecksum.Append(nil, p.Data)) {
			t.Fatalf("Verify says %v", valid)
		}
		err := again.Read(bufio.NewReader(bytes.NewReader(append(p.AppendHead(nil), p.Data...))))
		if err != nil || again.Offset != p.Offset || again.Seqno != p.Seqno || again.Last != p.Last || again.Sync != p.Sync || !bytes.Equal(again.Data, p.Data) {
			t.Fatalf("%+v came back as %+v: %v", p, again, err)
		}
	})
}

func TestComposeEqualsOneCRC(t *testing.T) {
	data := make([]byte, 5000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, c := range []Checksum{DefaultChecksum, {CRC32, 100}} {
		for _, length := range []int{0, 1, 512, 513, 5000} {
			if got, want := c.Compose(c.Append(nil, data[:length]), int64(length)), crc32.Checksum(data[:length], c.Table()); got != want {
				t.Errorf("%v over %d bytes: %x, want %x", c, length, got, want)
			}
		}
	}
}

func TestTokens(t *testing.T) {
	key, now := TokenKey("key"), time.Now()
	token := key.Issue(now, 7, AccessRead)
	if err := key.Check(now, token, 7, AccessRead); err != nil {
		t.Error(err)
	}
	altered := &pb.Token{Identifier: key.Issue(now, 8, AccessRead).Identifier, Password: slices.Clone(token.Password)}
	for name, err := range map[string]error{
		"another block":   key.Check(now, token, 8, AccessRead),
		"another access":  key.Check(now, token, 7, AccessWrite),
		"another cluster": TokenKey("other").Check(now, token, 7, AccessRead),
		"expired":         key.Check(now.Add(tokenLifetime+time.Second), token, 7, AccessRead),
		"altered":         key.Check(now, altered, 8, AccessRead),
		"empty":           key.Check(now, NoToken(), 0, AccessRead),
		"absent":          key.Check(now, nil, 0, AccessRead),
	} {
		if ClassOf(err) != AccessDenied {
			t.Errorf("%s: %v", name, err)
		}
	}
}
