package datanode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/millrace-project/millrace/dfs/datanode/internal/store"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// A sink is where a pipeline's packets are stored: a replica, or a copy of one.
type sink interface {
	Write(*hdfswire.Packet, hdfswire.Checksum) error
	Acknowledge(length int64)
	Sync() error
	Finalize() error
	Close()
}

// A pipeline is this datanode's link in the chain that writes a block. Packets come from
// upstream, and go on to the mirror before they are stored, so that all disks work at once.
// Acknowledgements come back, and go on once the packet is stored here too.
//
// Each packet gets one acknowledgement, in order, with a status for each datanode from this
// one down. The first that tells of a failure is the last.
type pipeline struct {
	*server
	upstream *peer
	mirror   *peer // Nil at the end of the chain.
	sink     sink
	checksum hdfswire.Checksum
}

// A receipt is what became of a packet here.
type receipt struct {
	seqno, end int64
	err        error
}

// maxUnacknowledged is above the 80 packets that Java has in flight.
const maxUnacknowledged = 128

func (s *server) serveWrite(upstream *peer, request *pb.OpWrite) error {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	p := &pipeline{server: s, upstream: upstream}
	var err error
	if p.checksum, err = hdfswire.NewChecksum(request.Checksum.GetType(), request.Checksum.GetChunkSize()); err != nil {
		return upstream.refuse(err)
	}
	if p.sink, err = s.openSink(request, p.checksum, func() { go upstream.Close() }); err != nil {
		return upstream.refuse(err)
	}
	defer p.sink.Close()
	closing := request.GetStage() == pb.Stage_CLOSE_RECOVERY // No packets follow.
	if closing {
		err = p.sink.Finalize()
	}
	if err == nil && len(request.Targets) > 0 {
		address := addressOf(request.Targets[0])
		request.Targets = request.Targets[1:]
		p.mirror, err = s.openPipeline(ctx, address, request)
	}
	if err != nil {
		return upstream.refuse(err)
	}
	if err := upstream.send(&pb.OpReply{Status: statusOf(nil), FirstBadLink: new("")}); err != nil || closing {
		return err
	}
	if err := p.run(); err != nil {
		return fmt.Errorf("writing block %d: %w", request.Header.Base.Block.GetId(), err)
	}
	return nil
}

func (s *server) openSink(request *pb.OpWrite, checksum hdfswire.Checksum, interrupt func()) (sink, error) {
	header, stage := request.Header.Base, request.GetStage()
	block, access := header.Block, hdfswire.AccessWrite
	if stage == pb.Stage_TRANSFER_OPEN || stage == pb.Stage_TRANSFER_FINALIZED {
		access = hdfswire.AccessCopy
	}
	if err := s.authorize(header, access); err != nil {
		return nil, err
	}
	reopening := store.Reopening{ID: block.GetId(), OldStamp: block.GetStamp(), NewStamp: request.GetNewStamp(), MinLength: request.GetMinLength(), MaxLength: request.GetMinLength()}
	copied := hdfswire.Replica{ID: block.GetId(), Stamp: block.GetStamp(), Length: block.GetLength(), State: hdfswire.Interrupted}
	switch stage {
	case pb.Stage_CREATE:
		// Java gives the block size as the length.
		return s.store.Create(block.GetId(), block.GetStamp(), block.GetLength(), checksum, interrupt)
	case pb.Stage_STREAMING_RECOVERY:
		reopening.MaxLength = request.GetMaxLength()
		return s.store.Reopen(reopening, interrupt)
	case pb.Stage_APPEND, pb.Stage_APPEND_RECOVERY, pb.Stage_CLOSE_RECOVERY:
		return s.store.Reopen(reopening, interrupt)
	case pb.Stage_TRANSFER_FINALIZED:
		copied.State = hdfswire.Finalized
		return s.store.Receive(copied, checksum)
	case pb.Stage_TRANSFER_OPEN:
		return s.store.Receive(copied, checksum)
	}
	return nil, fmt.Errorf("a pipeline cannot start at stage %v", stage)
}

func (p *pipeline) run() error {
	if p.mirror == nil {
		var ackErr error
		err := p.receive(func(r receipt) bool {
			ackErr = p.acknowledge(r)
			return ackErr == nil
		})
		return errors.Join(err, ackErr)
	}
	receipts, failed := make(chan receipt, maxUnacknowledged), make(chan struct{})
	var responder sync.WaitGroup
	var ackErr error
	responder.Go(func() {
		defer close(failed)
		for r := range receipts {
			if ackErr = p.acknowledge(r); ackErr != nil {
				p.mirror.Close()
				return
			}
		}
	})
	err := p.receive(func(r receipt) bool {
		select {
		case <-failed:
			return false
		case receipts <- r:
			return true
		}
	})
	if err != nil {
		p.mirror.Close()
	}
	close(receipts)
	responder.Wait()
	return errors.Join(err, ackErr)
}

// receive takes packets until the last, or a failure. It returns an error only if upstream is lost.
func (p *pipeline) receive(acknowledge func(receipt) bool) error {
	var packet hdfswire.Packet
	for !packet.Last {
		if err := packet.Read(p.upstream.reader()); err != nil {
			return err
		}
		r := receipt{seqno: packet.Seqno, end: packet.Offset + int64(len(packet.Data))}
		if r.err = p.checksum.Verify(packet.Sums, packet.Data, packet.Offset); r.err == nil {
			if p.mirror != nil {
				if _, err := p.mirror.Write(packet.Raw); err != nil {
					p.mirror.Close() // Its missing acknowledgement tells upstream.
				}
			}
			r.err = p.keep(&packet)
		}
		if !acknowledge(r) || r.err != nil {
			// Hanging up now could discard the acknowledgement, and the client would blame the wrong datanode.
			_ = p.upstream.SetReadDeadline(time.Now().Add(p.peerTimeout(0)))
			_, _ = io.Copy(io.Discard, p.upstream.in)
			return nil
		}
	}
	return nil
}

func (p *pipeline) keep(packet *hdfswire.Packet) error {
	if packet.Seqno == hdfswire.HeartbeatSeqno {
		return nil
	}
	p.bytesWritten.Add(int64(len(packet.Data)))
	switch err := p.sink.Write(packet, p.checksum); {
	case err != nil:
		return err
	case packet.Last:
		return p.sink.Finalize()
	case packet.Sync:
		return p.sink.Sync()
	}
	return nil
}

// acknowledge tells upstream what became of a packet, and returns an error if it was not stored everywhere.
func (p *pipeline) acknowledge(r receipt) error {
	ack := &pb.Ack{Seqno: &r.seqno, Replies: []pb.Status{*statusOf(r.err)}}
	if p.mirror != nil && r.err == nil {
		var below pb.Ack
		if r.err = p.mirror.receive(&below); r.err == nil && succeeded(&below) && below.GetSeqno() != r.seqno {
			r.err = fmt.Errorf("the next datanode acknowledged packet %d in place of %d", below.GetSeqno(), r.seqno)
		}
		if r.err != nil || len(below.Replies) == 0 {
			below.Replies = []pb.Status{pb.Status_ERROR}
		}
		if ack.Replies = append(ack.Replies, below.Replies...); r.err == nil && !succeeded(ack) {
			r.err = errors.New("a later datanode in the pipeline failed")
		}
	}
	if r.err == nil {
		p.sink.Acknowledge(r.end)
	}
	return errors.Join(r.err, p.upstream.send(ack))
}

func succeeded(ack *pb.Ack) bool {
	return len(ack.Replies) > 0 && !slices.ContainsFunc(ack.Replies, func(s pb.Status) bool { return s != pb.Status_SUCCESS })
}
