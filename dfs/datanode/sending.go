package datanode

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-project/millrace/dfs/datanode/internal/store"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

func (s *server) openFor(header *pb.BlockHeader) (*store.Reader, error) {
	if err := s.authorize(header, hdfswire.AccessRead); err != nil {
		return nil, err
	}
	return s.store.Read(header.Block.GetId(), header.Block.GetStamp())
}

// serveRead sends only verified bytes, since the Go client never reports bad ones. It accepts
// the request once the first are in hand, so a client that comes back for a bad chunk is
// refused, and moves to another replica.
func (s *server) serveRead(client *peer, request *pb.OpRead) error {
	replica, err := s.openFor(request.Header.Base)
	if err != nil {
		return client.refuse(err)
	}
	defer replica.Close()
	end := hdfswire.Packet{Offset: replica.Checksum.Align(request.GetOffset()), Last: true}
	accepted := &pb.OpReply{Status: statusOf(nil), Read: &pb.ReadInfo{Checksum: replica.Checksum.Proto(), Offset: new(end.Offset)}}
	if !request.GetSendChecksums() {
		accepted.Read.Checksum.Type = new(uint32(0))
	}
	accept := func() (err error) {
		if end.Seqno == 0 {
			err = client.send(accepted)
		}
		return err
	}
	for packet, err := range replica.Packets(request.GetOffset(), request.GetLength()) {
		if err != nil && end.Seqno == 0 {
			return client.refuse(err)
		} else if err != nil {
			// The Go client tries another replica only if the stream breaks within a packet.
			_, _ = client.Write([]byte{0})
			return err
		}
		if !request.GetSendChecksums() {
			packet.Sums = nil
		}
		if err := errors.Join(accept(), client.sendPacket(packet)); err != nil {
			return err
		}
		s.bytesRead.Add(int64(len(packet.Data)))
		end.Offset, end.Seqno = packet.Offset+int64(len(packet.Data)), packet.Seqno+1
	}
	if err := errors.Join(accept(), client.sendPacket(&end)); err != nil {
		return err
	}
	// Java now sends its verdict, and may use the connection again. The Go client hangs up.
	return client.receive(new(pb.OpReply))
}

func (s *server) serveChecksum(client *peer, request *pb.OpChecksum) error {
	const md5OfCRCs, compositeCRC = 1, 2
	replica, err := s.openFor(request.Header)
	if err != nil {
		return client.refuse(err)
	}
	defer replica.Close()
	length, c := min(request.Header.Block.GetLength(), replica.Length), replica.Checksum
	if length < request.Header.Block.GetLength() {
		return client.refuse(fmt.Errorf("block %d has only %d bytes here", replica.ID, length))
	}
	var sums bytes.Buffer
	if err := replica.WriteSums(&sums, length); err != nil {
		return client.refuse(err)
	}
	result := &pb.BlockChecksum{ChunkSize: new(uint32(c.ChunkSize)), Chunks: new(c.Chunks(length)), Type: &c.Type, Options: &pb.ChecksumOptions{Type: new(uint32(md5OfCRCs))}}
	if request.Options.GetType() == compositeCRC {
		result.Sum, result.Options = binary.BigEndian.AppendUint32(nil, c.Compose(sums.Bytes(), length)), request.Options
	} else {
		result.Sum = new(md5.Sum(sums.Bytes()))[:]
	}
	return client.send(&pb.OpReply{Status: statusOf(nil), Checksum: result})
}

// serveTransfer gives a replica to the datanodes that replace one in a client's pipeline.
func (s *server) serveTransfer(client *peer, request *pb.OpTransfer) error {
	header := request.Header.Base
	if err := s.authorize(header, hdfswire.AccessWrite); err != nil {
		return client.refuse(err)
	}
	s.store.Freeze(header.Block.GetId(), 0)
	for _, target := range request.Targets {
		if err := s.copyReplica(s.ctx, header.Block, addressOf(target)); err != nil {
			return client.refuse(err)
		}
	}
	return client.send(&pb.OpReply{Status: statusOf(nil)})
}

// copyReplica sends a replica that has at least block's stamp and length to another datanode,
// and returns once that has it on disk.
func (s *server) copyReplica(ctx context.Context, block *pb.Block, address string) error {
	replica, err := s.store.Read(block.GetId(), block.GetStamp())
	if err != nil {
		return err
	}
	defer replica.Close()
	stage := pb.Stage_TRANSFER_OPEN
	if replica.State == hdfswire.Corrupt || replica.Length < block.GetLength() {
		return fmt.Errorf("block %d is corrupt or short here", replica.ID)
	} else if replica.State == hdfswire.Finalized {
		stage = pb.Stage_TRANSFER_FINALIZED
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	access := s.access.Load()
	target, err := s.openPipeline(ctx, address, &pb.OpWrite{
		Header: &pb.OpHeader{Client: new(""), Base: &pb.BlockHeader{
			Block: &pb.Block{Pool: &access.cluster, Id: &replica.ID, Stamp: &replica.Stamp, Length: &replica.Length},
			Token: access.tokens.Issue(time.Now(), replica.ID, hdfswire.AccessCopy),
		}},
		Stage: &stage, PipelineSize: new(uint32(1)), MinLength: &replica.Length, MaxLength: &replica.Length, NewStamp: &replica.Stamp, Checksum: replica.Checksum.Proto(),
	})
	if err != nil {
		return err
	}
	const finalSeqno = 1 << 62
	group, failed := errgroup.WithContext(ctx)
	context.AfterFunc(failed, cancel)
	group.Go(func() error {
		for packet, err := range replica.Packets(0, replica.Length) {
			if err == nil {
				err = target.sendPacket(packet)
			}
			if err != nil {
				return err
			}
			s.bytesRead.Add(int64(len(packet.Data)))
		}
		return target.sendPacket(&hdfswire.Packet{Offset: replica.Length, Seqno: finalSeqno, Last: true})
	})
	group.Go(func() error {
		for ack := new(pb.Ack); ack.GetSeqno() != finalSeqno; {
			if err := target.receive(ack); err != nil {
				return err
			} else if !succeeded(ack) {
				return fmt.Errorf("the datanode at %s could not store block %d; its log says why", address, replica.ID)
			}
		}
		return nil
	})
	return group.Wait()
}
