package dfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// hdfsFS is a client of Apache's servers and of our own.
type hdfsFS struct {
	hdfsSettings
	links   [namenodeLinks]link
	reached atomic.Bool // Whether a namenode has ever answered.
	shunned shunList
}

var _ HDFS = (*hdfsFS)(nil)

// ErrErasureCoded refuses a file whose blocks are striped.
var ErrErasureCoded = hdfs.ErrErasureCoded

func erasureCoded(status *hdfs.FileStatus) error {
	if policy := status.GetEcPolicy(); policy != nil {
		return fmt.Errorf("%w (policy %s); use a directory that has had: hdfs ec -setPolicy -replicate", ErrErasureCoded, policy.GetName())
	}
	return nil
}

// newerFields returns those fields of a status that our own namenode never sends.
func newerFields(status *pb.FileStatus) *hdfs.FileStatus {
	newer := new(hdfs.FileStatus)
	_ = proto.UnmarshalOptions{AllowPartial: true}.Unmarshal(status.ProtoReflect().GetUnknown(), newer)
	return newer
}

// Bits and numbers of the protocol.
const (
	stickyBit  = 1 << 9
	aclBit     = 1 << 12
	aclFlag    = 1
	typeDir    = 1
	typeLink   = 3
	keepTime   = -1
	wholeFile  = 1<<63 - 1
	createOnly = 1
)

func hdfsInfo(name string, status *pb.FileStatus) Info {
	bits := status.GetPermission().GetMode()
	info := Info{
		Name: name, Size: status.GetLength(), Mode: fs.FileMode(bits).Perm(),
		ModTime: time.UnixMilli(status.GetModified()), AccessTime: time.UnixMilli(status.GetAccessed()),
		Owner: status.GetOwner(), Group: status.GetGroup(),
		BlockSize: status.GetBlockSize(), Replication: int(status.GetReplication()),
		HasACL: bits&aclBit != 0 || newerFields(status).GetFlags()&aclFlag != 0,
		Blocks: blocksOf(status.GetLocations()),
	}
	if bits&stickyBit != 0 {
		info.Mode |= fs.ModeSticky
	}
	switch status.GetType() {
	case typeDir:
		info.Mode |= fs.ModeDir
	case typeLink:
		info.Mode |= fs.ModeSymlink
	}
	return info
}

func blocksOf(located *pb.LocatedBlocks) (blocks []Block) {
	for _, b := range located.GetBlocks() {
		block := Block{Offset: b.GetOffset(), Length: b.GetBlock().GetLength()}
		for _, node := range b.GetNodes() {
			block.Hosts = append(block.Hosts, node.GetId().GetHost())
		}
		blocks = append(blocks, block)
	}
	return blocks
}

func permission(mode fs.FileMode) *pb.Permission {
	bits := uint32(mode.Perm())
	if mode&fs.ModeSticky != 0 {
		bits |= stickyBit
	}
	return &pb.Permission{Mode: &bits}
}

func (h *hdfsFS) URI() string { return h.uri }

func (h *hdfsFS) status(ctx context.Context, op, name string) (*pb.FileStatus, error) {
	var reply pb.StatusReply
	if err := h.do(ctx, op, name, "getFileInfo", about(name), &reply); err != nil {
		return nil, err
	} else if reply.Status == nil {
		return nil, pathError(op, h.uri+name, syscall.ENOENT)
	}
	return reply.Status, nil
}

func (h *hdfsFS) Stat(ctx context.Context, name string) (Info, error) {
	status, err := h.status(ctx, "stat", name)
	if err != nil {
		return Info{}, err
	}
	return hdfsInfo(name, status), nil
}

func (h *hdfsFS) List(ctx context.Context, dir string) ([]Info, error) {
	return h.list(ctx, dir, false)
}

func (h *hdfsFS) ListLocated(ctx context.Context, dir string) ([]Info, error) {
	return h.list(ctx, dir, true)
}

func (h *hdfsFS) list(ctx context.Context, dir string, located bool) (infos []Info, _ error) {
	for after := ""; ; {
		var reply pb.ListingReply
		if err := h.do(ctx, "list", dir, "getListing", about(dir).text(2, after).flag(3, located), &reply); err != nil {
			return nil, err
		} else if reply.Listing == nil {
			return nil, pathError("list", h.uri+dir, syscall.ENOENT)
		}
		for _, status := range reply.Listing.Entries {
			if after = string(status.Name); after == "" {
				return nil, pathError("list", h.uri+dir, ErrNotDir)
			}
			infos = append(infos, hdfsInfo(path.Join(dir, after), status))
		}
		if reply.Listing.GetRemaining() == 0 || len(reply.Listing.Entries) == 0 {
			// Apache's namenode compares bytes as signed numbers.
			slices.SortFunc(infos, byName)
			return infos, nil
		}
	}
}

func (h *hdfsFS) locate(ctx context.Context, name string) (*pb.LocatedBlocks, error) {
	var reply pb.LocationsReply
	if err := h.do(ctx, "locate", name, "getBlockLocations", about(name).number(2, 0).number(3, wholeFile), &reply); err != nil {
		return nil, err
	}
	return reply.Locations, nil
}

func (h *hdfsFS) Blocks(ctx context.Context, name string) ([]Block, error) {
	located, err := h.locate(ctx, name)
	return blocksOf(located), err
}

func (h *hdfsFS) MkdirAll(ctx context.Context, dir string) error {
	err := h.do(ctx, "mkdir", dir, "mkdirs", about(dir).message(2, permission(0o777&^h.umask)).flag(3, true), new(pb.BoolReply))
	if errors.Is(err, fs.ErrExist) {
		return pathError("mkdir", h.uri+dir, ErrNotDir)
	}
	return err
}

func (h *hdfsFS) Rename(ctx context.Context, from, to string) error {
	return h.rename(ctx, from, to, false)
}

func (h *hdfsFS) replace(ctx context.Context, from, to string) error {
	return h.rename(ctx, from, to, true)
}

func (h *hdfsFS) rename(ctx context.Context, from, to string, overwrite bool) error {
	uncertain, err := h.call(ctx, h.pick(), "rename2", about(from).text(2, to).flag(3, overwrite), new(pb.Empty))
	// The namenode has no class of exception for a target of the other type.
	if refusal, ok := errors.AsType[*serverError](err); ok && refusal.kind == nil || uncertain && IsMissing(err) {
		switch arrived, _ := Exists(ctx, h, to); {
		case arrived && IsMissing(err):
			return nil
		case arrived && !overwrite && refusal.class == "IOException":
			err = syscall.EEXIST
		}
	}
	return pathError("rename", h.uri+from+" to "+to, err)
}

func (h *hdfsFS) Remove(ctx context.Context, name string) error { return h.remove(ctx, name, false) }

func (h *hdfsFS) RemoveAll(ctx context.Context, name string) error {
	if err := h.remove(ctx, name, true); !IsMissing(err) {
		return err
	}
	return nil
}

func (h *hdfsFS) remove(ctx context.Context, name string, recursive bool) error {
	if name == "/" {
		return pathError("remove", h.uri+name, errRoot)
	}
	var reply pb.BoolReply
	uncertain, err := h.call(ctx, h.pick(), "delete", about(name).flag(2, recursive), &reply)
	if err == nil && !reply.GetResult() && !uncertain {
		err = syscall.ENOENT
	}
	return pathError("remove", h.uri+name, err)
}

var errRoot = errors.New("the root cannot be removed")

func (h *hdfsFS) Touch(ctx context.Context, name string) error {
	return h.SetTimes(ctx, name, time.Now(), time.Time{})
}
