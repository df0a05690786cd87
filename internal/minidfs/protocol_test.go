package minidfs

// These tests speak the protocols by hand, to do what Java's client does and the Go client does not.

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

type wire struct {
	net.Conn
	in    *bufio.Reader
	calls int32
}

func (c *Cluster) dial(address string) *wire {
	conn := must(net.Dial("tcp", address))
	c.t.Cleanup(func() { conn.Close() })
	return &wire{Conn: conn, in: bufio.NewReader(conn)}
}

func (w *wire) frame(messages ...proto.Message) {
	out := make([]byte, 4)
	for _, m := range messages {
		out = must(hdfswire.AppendMessage(out, m))
	}
	binary.BigEndian.PutUint32(out, uint32(len(out)-4))
	must(w.Write(out))
}

func (c *Cluster) ipc(user string) *wire {
	w := c.dial(c.Address)
	must(io.WriteString(w, "hrpc\x09\x00\x00"))
	w.frame(&pb.RequestHeader{CallId: -3}, &pb.ConnectionContext{User: &pb.User{Effective: user}})
	return w
}

func call[Reply any, P interface {
	*Reply
	proto.Message
}](w *wire, method string, request proto.Message) (P, error) {
	w.calls++
	w.frame(&pb.RequestHeader{CallId: w.calls, ClientId: make([]byte, 16), RetryCount: new(int32(0))},
		&pb.MethodHeader{Method: method, Protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol"}, request)
	must(w.in.Discard(4))
	var header pb.ResponseHeader
	if check(hdfswire.ReadMessage(w.in, &header)); header.GetStatus() != 0 {
		return nil, fmt.Errorf("%s: %s", header.GetExceptionClass(), header.GetMessage())
	}
	reply := P(new(Reply))
	return reply, hdfswire.ReadMessage(w.in, reply)
}

func address(n *pb.Datanode) string {
	return net.JoinHostPort(n.Id.GetIp(), fmt.Sprint(n.Id.GetTransferPort()))
}

func (c *Cluster) op(to *pb.Datanode, op hdfswire.Op, request proto.Message) (*wire, *pb.OpReply) {
	w, reply := c.dial(address(to)), new(pb.OpReply)
	check(hdfswire.WriteOp(w, op, request))
	check(hdfswire.ReadMessage(w.in, reply))
	return w, reply
}

func opHeader(b *pb.LocatedBlock) *pb.OpHeader {
	return &pb.OpHeader{Client: new("c"), Base: &pb.BlockHeader{Block: b.Block, Token: b.Token}}
}

func (c *Cluster) pipeline(b *pb.LocatedBlock, stage pb.Stage, stamp uint64, least, most int64) (*wire, *pb.OpReply) {
	return c.op(b.Nodes[0], hdfswire.OpWrite, &pb.OpWrite{
		Header: opHeader(b), Targets: b.Nodes[1:], Stage: &stage, PipelineSize: new(uint32(len(b.Nodes))),
		MinLength: &least, MaxLength: &most, NewStamp: &stamp, Checksum: hdfswire.DefaultChecksum.Proto(),
	})
}

// send sends a packet, which is the last if it is empty, and returns its statuses.
func (w *wire) send(from, to int64) string {
	data := content[from:to]
	return w.sendPacket(&hdfswire.Packet{Offset: from, Seqno: to, Last: from == to, Data: data, Sums: hdfswire.DefaultChecksum.Append(nil, data)})
}

func (w *wire) sendPacket(p *hdfswire.Packet) string {
	must(w.Write(append(p.AppendHead(nil), p.Data...)))
	var ack pb.Ack
	check(hdfswire.ReadMessage(w.in, &ack))
	return fmt.Sprint(ack.Replies)
}

func newBlock(nn *wire, path string, replication uint32) *pb.LocatedBlock {
	must(call[pb.StatusReply](nn, "create", &pb.CreateRequest{Path: path, Client: "c", Permission: &pb.Permission{Mode: new(uint32(0o600))}, Replication: replication, BlockSize: blockSize}))
	return must(call[pb.BlockReply](nn, "addBlock", &pb.AddBlockRequest{Path: path, Client: "c"})).Block
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestPipelineRecoveryWithAReplacement(t *testing.T) {
	t.Parallel()
	c := Start(t, quickDeath(4))
	nn := c.ipc(me())
	b := newBlock(nn, "/f", 3)
	const allWell = "[SUCCESS SUCCESS SUCCESS]"
	w, _ := c.pipeline(b, pb.Stage_CREATE, 0, 0, 0)
	want(t, "first packet", w.send(0, 700), allWell)
	want(t, "heartbeat", w.sendPacket(&hdfswire.Packet{Seqno: hdfswire.HeartbeatSeqno}), allWell)
	c.expect("/f", 700)

	lost := b.Nodes[2]
	for _, d := range c.Datanodes {
		if d.Host == lost.Id.GetHost() {
			check(d.Stop())
		}
	}
	want(t, "after the last datanode stopped", w.send(512, 2000), "[SUCCESS SUCCESS ERROR]")
	b.Block.Length = new(int64(700))
	more := must(call[pb.BlockReply](nn, "getAdditionalDatanode", &pb.AdditionalDatanodeRequest{Block: b.Block, Client: "c", Existing: b.Nodes[:2], Excluded: b.Nodes[2:], Count: 1})).Block
	b.Nodes = more.Nodes
	_, reply := c.op(b.Nodes[0], hdfswire.OpTransfer, &pb.OpTransfer{Header: opHeader(b), Targets: b.Nodes[2:]})
	want(t, "transfer", reply.GetStatus(), pb.Status_SUCCESS)

	restamp := func(stage pb.Stage, least, most int64) *wire {
		next := must(call[pb.BlockReply](nn, "updateBlockForPipeline", &pb.BlockRequest{Block: b.Block, Client: "c"})).Block.Block
		w, reply := c.pipeline(b, stage, next.GetStamp(), least, most)
		want(t, stage.String(), reply.GetStatus(), pb.Status_SUCCESS)
		must(call[pb.Empty](nn, "updatePipeline", &pb.UpdatePipelineRequest{Client: "c", Old: b.Block, New: next, Nodes: []*pb.DatanodeID{b.Nodes[0].Id, b.Nodes[1].Id, b.Nodes[2].Id}}))
		b.Block = next
		return w
	}
	w = restamp(pb.Stage_STREAMING_RECOVERY, 700, 2000)
	want(t, "resent packet", w.send(512, 2000), allWell)
	want(t, "next packet", w.send(1536, 5000), allWell)
	b.Block.Length = new(int64(5000))
	restamp(pb.Stage_CLOSE_RECOVERY, 5000, 5000)
	for range 2 {
		want(t, "complete", must(call[pb.BoolReply](nn, "complete", &pb.CompleteRequest{Path: "/f", Client: "c", Last: b.Block})).GetResult(), true)
	}
	c.settle(3)
	check(c.Datanodes[0].Stop())
	c.expect("/f", 5000)
}

func TestDatanodesRefuseBadRequests(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Datanodes: 2})
	nn := c.ipc(me())
	b, other := newBlock(nn, "/f", 2), newBlock(nn, "/g", 2)
	w, _ := c.pipeline(b, pb.Stage_CREATE, 0, 0, 0)
	want(t, "a good packet", w.send(0, 512), "[SUCCESS SUCCESS]")
	want(t, "a bad checksum", w.sendPacket(&hdfswire.Packet{Offset: 512, Data: content[:10], Sums: []byte("oops")}), "[ERROR_CHECKSUM]")

	read := func(token *pb.Token, length int64) pb.Status {
		_, reply := c.op(b.Nodes[0], hdfswire.OpRead, &pb.OpRead{Header: opHeader(&pb.LocatedBlock{Block: b.Block, Token: token}), Offset: new(int64(0)), Length: &length})
		return reply.GetStatus()
	}
	want(t, "a read", read(b.Token, 512), pb.Status_SUCCESS)
	want(t, "past the end", read(b.Token, 513), pb.Status_ERROR)
	want(t, "no token", read(hdfswire.NoToken(), 1), pb.Status_ERROR_ACCESS_TOKEN)
	want(t, "another block's token", read(other.Token, 1), pb.Status_ERROR_ACCESS_TOKEN)
	listed := must(call[pb.ListingReply](c.ipc("eve"), "getListing", &pb.ListingRequest{Path: "/", NeedLocations: true})).Listing.Entries[0].Locations.Blocks[0]
	want(t, "a token from listing an unreadable file", read(listed.Token, 1), pb.Status_ERROR_ACCESS_TOKEN)
	_, reply := c.pipeline(b, pb.Stage_TRANSFER_FINALIZED, 0, 0, 0)
	want(t, "a client posing as a datanode", reply.GetStatus(), pb.Status_ERROR_ACCESS_TOKEN)

	// The namenode's port stands for any server that is no datanode.
	other.Nodes[1].Id.Ip, other.Nodes[1].Id.TransferPort = new("127.0.0.1"), new(uint32(c.Namenode.Port))
	_, reply = c.pipeline(other, pb.Stage_CREATE, 0, 0, 0)
	want(t, "the bad link", reply.GetFirstBadLink(), c.Address)
	want(t, "the reason", strings.Contains(reply.GetMessage(), "not a datanode"), true)

	if _, err := call[pb.BlockReply](c.ipc("eve"), "updateBlockForPipeline", &pb.BlockRequest{Block: b.Block, Client: "c"}); !strings.Contains(fmt.Sprint(err), "AccessControl") {
		t.Errorf("using another user's lease: %v", err)
	}
}

func TestACallThatIsResentAfterARestartActsOnce(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{})
	c.write("/a", 1, 10)
	for range 2 {
		want(t, "rename", must(call[pb.BoolReply](c.ipc(me()), "rename", &pb.RenameRequest{From: "/a", To: "/b"})).GetResult(), true)
		check(c.Namenode.Stop())
		c.Namenode.Start()
	}
	if _, err := call[pb.Empty](c.ipc(me()), "setQuota", &pb.Empty{}); !strings.Contains(fmt.Sprint(err), "does not support quotas") {
		t.Errorf("setting a quota: %v", err)
	}
}

func TestListingsAndLocations(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{NewDisk: memoryDisk})
	client, nn := c.client(), c.ipc(me())
	for i := range 1100 {
		check(client.CreateEmptyFile(fmt.Sprintf("/%04d", i)))
	}
	c.write("/big", 1, 3*blockSize+5)
	first := must(call[pb.ListingReply](nn, "getListing", &pb.ListingRequest{Path: "/", NeedLocations: true})).Listing
	rest := must(call[pb.ListingReply](nn, "getListing", &pb.ListingRequest{Path: "/", NeedLocations: true, StartAfter: first.Entries[999].Name})).Listing
	want(t, "pages", fmt.Sprint(len(first.Entries), first.GetRemaining(), len(rest.Entries), rest.GetRemaining()), "1000 101 101 0")
	want(t, "an empty file has locations", first.Entries[0].Locations != nil, true)
	want(t, "blocks", len(rest.Entries[100].Locations.Blocks), 4)
	for _, test := range []struct {
		offset, length int64
		starts         string
	}{{0, 0, "[0]"}, {blockSize, blockSize, "[1]"}, {blockSize - 1, 2, "[0 1]"}, {2 * blockSize, 1<<63 - 1, "[2 3]"}, {4 * blockSize, 1, "[]"}} {
		var starts []int64
		for _, b := range must(call[pb.LocationsReply](nn, "getBlockLocations", &pb.LocationsRequest{Path: "/big", Offset: test.offset, Length: test.length})).Locations.Blocks {
			starts = append(starts, b.GetOffset()/blockSize)
		}
		want(t, fmt.Sprint(test), fmt.Sprint(starts), test.starts)
	}
}
