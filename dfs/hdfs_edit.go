package dfs

import (
	"context"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

func (h *hdfsFS) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	return h.do(ctx, "chmod", name, "setPermission", about(name).message(2, permission(mode)), new(pb.Empty))
}

func (h *hdfsFS) Chown(ctx context.Context, name, owner, group string) error {
	request := about(name)
	if owner != "" {
		request = request.text(2, owner)
	}
	if group != "" {
		request = request.text(3, group)
	}
	return h.do(ctx, "chown", name, "setOwner", request, new(pb.Empty))
}

func (h *hdfsFS) SetTimes(ctx context.Context, name string, modified, accessed time.Time) error {
	millis := func(t time.Time) int64 {
		if t.IsZero() {
			return keepTime
		}
		return t.UnixMilli()
	}
	return h.do(ctx, "set times of", name, "setTimes", about(name).number(2, millis(modified)).number(3, millis(accessed)), new(pb.Empty))
}

func (h *hdfsFS) SetReplication(ctx context.Context, name string, replicas int) error {
	var reply pb.BoolReply
	err := h.do(ctx, "set replication of", name, "setReplication", about(name).number(2, int64(replicas)), &reply)
	if err == nil && !reply.GetResult() {
		return pathError("set replication of", h.uri+name, errors.New("it is not a replicated file"))
	}
	return err
}

func (h *hdfsFS) Truncate(ctx context.Context, name string, size int64) (bool, error) {
	l, client, err := h.linked(ctx)
	if err != nil {
		return false, pathError("truncate", h.uri+name, err)
	}
	var reply pb.BoolReply
	_, err = h.call(ctx, l, "truncate", about(name).number(2, size).text(3, client.Name()), &reply)
	return err == nil && reply.GetResult(), pathError("truncate", h.uri+name, err)
}

func (h *hdfsFS) IsClosed(ctx context.Context, name string) (bool, error) {
	var reply pb.BoolReply
	err := h.do(ctx, "stat", name, "isFileClosed", about(name), &reply)
	return err == nil && reply.GetResult(), err
}

// linked returns a connected link, for calls that must name their client.
func (h *hdfsFS) linked(ctx context.Context) (*link, *hdfs.Client, error) {
	l := h.pick()
	client, _, err := retry(ctx, h, l, func(c *hdfs.Client) (*hdfs.Client, error) { return c, nil })
	return l, client, err
}

func (h *hdfsFS) Access(ctx context.Context, name string, rights fs.FileMode) error {
	return h.do(ctx, "access", name, "checkAccess", about(name).number(2, int64(rights)), new(pb.Empty))
}

func (h *hdfsFS) Space(ctx context.Context, name string) (Space, error) {
	var reply pb.StatsReply
	if err := h.do(ctx, "statfs", name, "getFsStats", nil, &reply); err != nil {
		return Space{}, err
	}
	return Space{Capacity: reply.GetCapacity(), Used: reply.GetUsed(), Free: reply.GetRemaining()}, nil
}

func (h *hdfsFS) TrashInterval(ctx context.Context) (time.Duration, error) {
	defaults, _, err := retry(ctx, h, h.pick(), (*hdfs.Client).ServerDefaults)
	return time.Duration(defaults.TrashInterval) * time.Minute, err
}

func (h *hdfsFS) summarize(ctx context.Context, name string) (Summary, error) {
	var reply pb.SummaryReply
	if err := h.do(ctx, "count", name, "getContentSummary", about(name), &reply); err != nil {
		return Summary{}, err
	}
	s := reply.Summary
	return Summary{
		Files: s.GetFiles(), Dirs: s.GetDirectories(), Bytes: s.GetLength(), Stored: s.GetSpace(),
		NameQuota: s.GetQuota(), SpaceQuota: s.GetSpaceQuota(),
	}, nil
}

func (h *hdfsFS) Checksum(ctx context.Context, name string) (Checksum, error) {
	located, err := h.locate(ctx, name)
	if err != nil {
		return Checksum{}, err
	}
	_, client, err := h.linked(ctx)
	if err == nil && located.GetUnderConstruction() {
		err = errors.New("it is still being written")
	}
	first := new(pb.BlockChecksum)
	var digests []byte
	for i := 0; err == nil && i < len(located.GetBlocks()); i++ {
		var sum *pb.BlockChecksum
		if sum, err = h.blockChecksum(ctx, client, located.Blocks[i]); i == 0 {
			first = sum
		}
		digests = append(digests, sum.GetSum()...)
	}
	if err != nil {
		return Checksum{}, pathError("checksum", h.uri+name, err)
	}
	crc, perBlock := "CRC32", int64(0)
	if first.GetType() == hdfswire.CRC32C {
		crc = "CRC32C"
	}
	if len(located.GetBlocks()) > 1 {
		perBlock = first.GetChunks()
	}
	// Hadoop digests its whole buffer, which starts at 32 bytes and doubles.
	padded := make([]byte, 1<<bits.Len(uint(max(len(digests), 32)-1)))
	copy(padded, digests)
	digest := md5.Sum(padded)
	sum := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, first.GetChunkSize()), uint64(perBlock))
	return Checksum{fmt.Sprintf("MD5-of-%dMD5-of-%d%s", perBlock, first.GetChunkSize(), crc), append(sum, digest[:]...)}, nil
}

func (h *hdfsFS) blockChecksum(ctx context.Context, client *hdfs.Client, block *pb.LocatedBlock) (*pb.BlockChecksum, error) {
	err := errors.New("no datanode holds one of its blocks")
	request := &pb.OpChecksum{Header: &pb.BlockHeader{Block: block.Block, Token: block.Token}}
	for _, node := range block.Nodes {
		var op *operation
		if op, err = h.startOperation(ctx, client, node, block.Token, hdfswire.OpChecksum, request); op != nil {
			op.conn.Close()
		}
		if err == nil {
			return op.reply.Checksum, nil
		}
	}
	return nil, err
}
