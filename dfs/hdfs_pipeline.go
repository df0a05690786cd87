package dfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

const (
	packetSize = 256 << 10
	// window is how many packets may await acknowledgement.
	window = 8
	// Datanodes drop a pipeline that is silent for a minute.
	heartbeatEvery = 15 * time.Second
)

// A pipeline sends one block through a chain of datanodes, and carries on without any that
// fail. The namenode later replaces the replicas that are missing.
//
// Invariants: every datanode in nodes holds the first acked bytes, and unacked holds the
// packets for the rest, so that any survivors can be brought level. Each change of nodes
// takes a new generation stamp, which makes the replicas left behind stale.
type pipeline struct {
	file   *hdfsWriter
	length int64 // Bytes handed to send.

	mu       sync.Mutex // Held by the writer, or by a heartbeat.
	block    *pb.Block
	token    *pb.Token
	nodes    []*pb.Datanode
	storages []string // As many as nodes, or none.
	types    []uint32
	op       *operation // nil when there is no connection.
	suspect  int        // The index in nodes of the cause of the latest failure.
	broken   error      // A failure that a heartbeat found.
	beat     *time.Timer
	seqno    int64
	acked    int64
	unacked  []sentPacket
	sums     []byte
}

type sentPacket struct {
	seqno, end int64
	wire       *[]byte
}

var packetBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (p *pipeline) start() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.nodes) == 0 {
		return errors.New("the namenode offered no datanode")
	}
	if err := p.connect(pb.Stage_CREATE, 0); err != nil {
		p.dropSuspect()
		return err
	}
	p.beat = time.AfterFunc(heartbeatEvery, p.heartbeat)
	return nil
}

func (p *pipeline) connect(stage pb.Stage, stamp uint64) error {
	w := p.file
	request := &pb.OpWrite{
		Header:  &pb.OpHeader{Base: &pb.BlockHeader{Block: p.block, Token: p.token}, Client: new(w.client.Name())},
		Targets: p.nodes[1:], Stage: &stage, PipelineSize: new(uint32(len(p.nodes))),
		MinLength: new(p.acked), MaxLength: new(p.length), NewStamp: &stamp, Checksum: hdfswire.DefaultChecksum.Proto(),
	}
	// Our own datanodes have no storage types, so the message lacks these fields.
	var types fields
	for i, kind := range p.types {
		types = types.number(11+protowire.Number(min(i, 1)), int64(kind))
	}
	request.ProtoReflect().SetUnknown([]byte(types))

	var err error
	p.op, err = w.h.startOperation(w.ctx, w.client, p.nodes[0], p.token, hdfswire.OpWrite, request)
	if p.suspect = 0; err != nil && p.op != nil {
		bad := p.op.reply.GetFirstBadLink()
		p.suspect = max(0, slices.IndexFunc(p.nodes, func(n *pb.Datanode) bool { return addressOf(n, false) == bad }))
	}
	return err
}

func (p *pipeline) hangUp() {
	if p.op != nil {
		p.op.conn.Close()
		p.op = nil
	}
}

func (p *pipeline) dropSuspect() {
	p.hangUp()
	if p.file.ctx.Err() == nil {
		p.file.h.shunned.add(p.nodes[p.suspect])
	}
	p.nodes, p.storages, p.types = without(p.nodes, p.suspect), without(p.storages, p.suspect), without(p.types, p.suspect)
}

func without[T any](s []T, i int) []T {
	if i >= len(s) {
		return s
	}
	return slices.Delete(s, i, i+1)
}

func (p *pipeline) send(data []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sums = hdfswire.DefaultChecksum.Append(p.sums[:0], data)
	err := p.transmit(hdfswire.Packet{Sums: p.sums, Data: data}, window-1)
	for err != nil {
		if err := p.recover(pb.Stage_STREAMING_RECOVERY, err); err != nil {
			return err
		}
		err = p.resend()
	}
	return nil
}

// transmit sends the next packet, and waits until at most so many are unacknowledged.
func (p *pipeline) transmit(packet hdfswire.Packet, outstanding int) error {
	packet.Offset, packet.Seqno = p.length, p.seqno
	p.length += int64(len(packet.Data))
	p.seqno++
	wire := packetBuffers.Get().(*[]byte)
	*wire = append(packet.AppendHead((*wire)[:0]), packet.Data...)
	p.unacked = append(p.unacked, sentPacket{packet.Seqno, p.length, wire})
	if err := p.write(*wire); err != nil {
		return err
	}
	return p.await(outstanding)
}

func (p *pipeline) write(wire []byte) error {
	if p.broken != nil {
		return p.broken
	}
	_, err := p.op.conn.Write(wire)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		// The first datanode may have said who failed before it hung up.
		return cmp.Or(p.await(0), err)
	}
	return err
}

func (p *pipeline) resend() error {
	for _, packet := range p.unacked {
		if err := p.write(*packet.wire); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) await(outstanding int) error {
	for p.broken == nil && len(p.unacked) > outstanding {
		if err := p.readAck(p.unacked[0].seqno); err != nil {
			return err
		}
		p.acked = p.unacked[0].end
		packetBuffers.Put(p.unacked[0].wire)
		p.unacked = slices.Delete(p.unacked, 0, 1)
	}
	return p.broken
}

func (p *pipeline) readAck(seqno int64) error {
	var ack pb.Ack
	if err := hdfswire.ReadMessage(p.op.in, &ack); err != nil {
		return err
	}
	// A datanode that fails to pass a packet on answers for its neighbour too.
	for i, status := range slices.Backward(ack.Replies[:min(len(ack.Replies), len(p.nodes))]) {
		if status != pb.Status_SUCCESS {
			p.suspect = i
			return fmt.Errorf("datanode %s failed with %s (is its disk full? its log says why)", addressOf(p.nodes[i], false), status)
		}
	}
	if len(ack.Replies) < len(p.nodes) && seqno != hdfswire.HeartbeatSeqno {
		p.suspect = len(ack.Replies)
		return fmt.Errorf("datanode %s did not acknowledge a packet", addressOf(p.nodes[p.suspect], false))
	}
	if ack.GetSeqno() != seqno {
		return fmt.Errorf("datanode %s acknowledged packet %d in place of %d", addressOf(p.nodes[0], false), ack.GetSeqno(), seqno)
	}
	return nil
}

// recover drops datanodes until the rest accept the block under a new generation stamp.
func (p *pipeline) recover(stage pb.Stage, failure error) error {
	w := p.file
	for p.broken = nil; ; {
		if p.dropSuspect(); len(p.nodes) == 0 || w.ctx.Err() != nil {
			return cmp.Or(context.Cause(w.ctx), fmt.Errorf("every datanode of a block has failed, lastly: %w", failure))
		}
		p.block.Length = new(p.acked)
		var fresh pb.BlockReply
		if err := w.call("updateBlockForPipeline", fields{}.message(1, p.block).text(2, w.client.Name()), &fresh); err != nil {
			return err
		}
		p.token = fresh.Block.Token
		if failure = p.connect(stage, fresh.Block.Block.GetStamp()); failure != nil {
			continue
		}
		next := &pb.Block{Pool: p.block.Pool, Id: p.block.Id, Stamp: fresh.Block.Block.Stamp, Length: p.block.Length}
		update := fields{}.text(1, w.client.Name()).message(2, p.block).message(3, next)
		for _, node := range p.nodes {
			update = update.message(4, node.Id)
		}
		for _, storage := range p.storages {
			update = update.text(5, storage)
		}
		p.block = next
		return w.call("updatePipeline", update, new(pb.Empty))
	}
}

// finish has the datanodes finalize the block.
func (p *pipeline) finish() error {
	defer p.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	// A replica may be finalized only once all hold every byte, or they could not be levelled.
	for err := p.await(0); err != nil; {
		if err := p.recover(pb.Stage_STREAMING_RECOVERY, err); err != nil {
			return err
		}
		if err = p.resend(); err == nil {
			err = p.await(0)
		}
	}
	if err := p.transmit(hdfswire.Packet{Last: true, Sync: p.file.options.Durable}, 0); err != nil {
		if err := p.recover(pb.Stage_CLOSE_RECOVERY, err); err != nil {
			return err
		}
	}
	p.block.Length = new(p.length)
	p.hangUp()
	return nil
}

func (p *pipeline) heartbeat() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.op == nil {
		return
	}
	if p.broken = p.await(0); p.broken == nil {
		p.broken = p.write((&hdfswire.Packet{Seqno: hdfswire.HeartbeatSeqno}).AppendHead(nil))
	}
	if p.broken == nil {
		p.broken = p.readAck(hdfswire.HeartbeatSeqno)
	}
	p.beat.Reset(heartbeatEvery)
}

func (p *pipeline) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.beat.Stop()
	p.hangUp()
}
