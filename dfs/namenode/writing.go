package namenode

import (
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/dfs/namenode/internal/replicas"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// The flags of create and append.
const (
	flagOverwrite = 0x02
	flagNewBlock  = 0x20
)

// reportWait is how long a call waits for datanodes to report what they have acknowledged.
const reportWait = 5 * time.Second

func checkClient(name string) error {
	if name == "" || len(name) > maxNameLength {
		return hdfswire.IllegalArgument.Errorf("a client's name must have 1 to %d bytes", maxNameLength)
	}
	return nil
}

func (s *server) create(c call, r *pb.CreateRequest) (*pb.StatusReply, error) {
	if err := checkClient(r.Client); err != nil {
		return nil, err
	} else if err := checkReplication(r.Path, r.Replication); err != nil {
		return nil, err
	} else if r.BlockSize < s.minBlockSize {
		return nil, fmt.Errorf("%s: a block size of %d is less than %s, which is %d", r.Path, r.BlockSize, conf.MinBlockSize.Key, s.minBlockSize)
	} else if r.ErasureCoding != "" && r.ErasureCoding != "replication" {
		return nil, notSupported("erasure coding")
	}
	create := &edits.Create{Mode: r.Permission.GetMode(), CreateParents: r.CreateParents, Overwrite: r.Flags&flagOverwrite != 0, Replication: r.Replication, BlockSize: r.BlockSize}
	edit := func() (*namespace.Inode, error) {
		return s.changeOnce(c, &edits.Edit{Path: r.Path, Client: r.Client, Change: &edits.Edit_Create{Create: create}})
	}
	return openForWriter(s, r.Client, r.Path, edit, func(file *namespace.Inode) *pb.StatusReply {
		return &pb.StatusReply{Status: s.statusForWriter(file)}
	})
}

// openForWriter makes the edit that gives client a file's lease, and calls reply with the lock held.
func openForWriter[Reply any](s *server, client, path string, edit func() (*namespace.Inode, error), reply func(*namespace.Inode) *Reply) (*Reply, error) {
	file, err := s.takeFile(client, edit)
	if err != nil {
		return nil, err
	} else if file == nil {
		return nil, errLostFile(path)
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return reply(file), nil
}

func errLostFile(path string) error {
	return hdfswire.LeaseExpired.Errorf("%s was closed, deleted or recovered during the call", path)
}

// statusForWriter understates a file's replication on a cluster with no datanode to spare.
// From 3 up, Java's writer insists on replacing a datanode that its pipeline lacks, and fails
// if there is none. This way it carries on, and healing makes up the difference.
func (s *server) statusForWriter(file *namespace.Inode) *pb.FileStatus {
	described := status(file, "")
	if file.Replication > 2 && s.replicas.CountUsable() <= int(file.Replication) {
		*described.Replication = 2
	}
	return described
}

func (s *server) append(c call, r *pb.AppendRequest) (*pb.AppendReply, error) {
	if err := checkClient(r.Client); err != nil {
		return nil, err
	}
	newBlock := r.Flags&flagNewBlock != 0
	edit := func() (*namespace.Inode, error) {
		reopen := &edits.Append{NewBlock: newBlock}
		s.await(s.patientUntil(), func() bool {
			file, _ := s.ns.Lookup(c.Caller.User, r.Path)
			if file == nil || file.LastBlock() == nil || file.Lease != nil {
				return true
			}
			last := file.LastBlock()
			holders := s.replicas.Holders(last)
			if staying := slices.DeleteFunc(slices.Clone(holders), func(n *replicas.Node) bool { return n.Excluded }); len(staying) > 0 {
				holders = staying
			}
			replicas.SortFor(holders, c.Caller.ip, c.Caller.rack)
			reopen.Last, reopen.Pipeline = &edits.Block{Id: last.ID, Stamp: last.Stamp, Length: last.Length}, replicas.UUIDs(holders)
			return len(holders) > 0
		})
		return s.changeOnce(c, &edits.Edit{Path: r.Path, Client: r.Client, Change: &edits.Edit_Append{Append: reopen}})
	}
	return openForWriter(s, r.Client, r.Path, edit, func(file *namespace.Inode) *pb.AppendReply {
		reply := &pb.AppendReply{Status: s.statusForWriter(file)}
		if b := file.Building(); b != nil {
			reply.Block = s.forWriter(b, s.replicas.Pipeline(file.Lease.Pipeline))
		} else if last := file.LastBlock(); last != nil && newBlock {
			reply.Block = s.located(last, file.Length()-last.Length, nil, hdfswire.NoToken())
		}
		return reply
	})
}

// forWriter describes a file's last block on a pipeline.
func (s *server) forWriter(b *namespace.Block, pipeline []*replicas.Node) *pb.LocatedBlock {
	return s.located(b, b.File.Length()-b.Length, pipeline, s.tokens.Issue(time.Now(), b.ID, hdfswire.AccessRead, hdfswire.AccessWrite))
}

func storedBlock(b *pb.Block) *edits.Block {
	if b == nil {
		return nil
	}
	return &edits.Block{Id: b.GetId(), Stamp: b.GetStamp(), Length: b.GetLength()}
}

func (s *server) knownNodes(described []*pb.Datanode) []*replicas.Node {
	uuids := make([]string, len(described))
	for i, n := range described {
		uuids[i] = n.Id.GetUuid()
	}
	return s.replicas.Pipeline(uuids)
}

func (s *server) addBlock(c call, r *pb.AddBlockRequest) (*pb.BlockReply, error) {
	if err := s.checkWritable(); err != nil {
		return nil, err
	}
	s.leases.renew(r.Client)
	var pipeline []string
	var err error
	s.await(s.patientUntil(), func() bool {
		pipeline, err = s.choosePipeline(c.Caller, r)
		return err == nil || s.replicas.CountUsable() > 0
	})
	if err != nil {
		return nil, err
	}
	add := &edits.AddBlock{Previous: storedBlock(r.Previous), Pipeline: pipeline}
	file, err := s.change(c, &edits.Edit{Path: r.Path, File: r.File, Client: r.Client, Change: &edits.Edit_AddBlock{AddBlock: add}})
	if err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if file.Building() == nil {
		return nil, errLostFile(r.Path)
	}
	nodes := s.replicas.Pipeline(file.Lease.Pipeline)
	if len(nodes) == 0 {
		return nil, hdfswire.Retriable.Errorf("the datanodes chosen for %s have gone; try again", r.Path)
	}
	return &pb.BlockReply{Block: s.forWriter(file.Building(), nodes)}, nil
}

func (s *server) choosePipeline(c *caller, r *pb.AddBlockRequest) ([]string, error) {
	file, err := s.ns.Held(c.User, r.File, r.Path, r.Client)
	if err != nil {
		return nil, err
	}
	excluded := s.knownNodes(r.Excluded)
	wish := replicas.Wish{Count: int(file.Replication), Size: file.BlockSize, Avoid: func(n *replicas.Node) bool { return slices.Contains(excluded, n) }}
	if len(r.Flags) == 0 { // Each flag asks that the writer's own host get no preference.
		wish.Writer = c.ip
	}
	for _, favored := range r.Favored {
		host, _, _ := net.SplitHostPort(favored)
		for _, n := range s.replicas.Nodes() {
			if host == n.Host || host == n.IP.String() {
				wish.Favored = append(wish.Favored, n)
			}
		}
	}
	if nodes := s.replicas.Place(wish); len(nodes) > 0 {
		return replicas.UUIDs(nodes), nil
	}
	usable := s.replicas.Usable()
	if err := s.checkInTouch(); err != nil {
		return nil, err
	} else if len(usable) == 0 {
		return nil, fmt.Errorf("cannot write %s: no datanode is running; start one, and see millrace dfsadmin -report", r.Path)
	}
	full := len(slices.DeleteFunc(slices.Clone(usable), func(n *replicas.Node) bool { return n.Usage.Room >= file.BlockSize }))
	return nil, fmt.Errorf("cannot write %s: of %d running datanodes, %d have no space left for a block of %d bytes, and %d have already failed this writer",
		r.Path, len(usable), full, file.BlockSize, len(usable)-full)
}

func (s *server) abandonBlock(c call, r *pb.AbandonBlockRequest) (*pb.Empty, error) {
	return asEmpty(s.change(c, &edits.Edit{Path: r.Path, File: r.File, Client: r.Client, Change: &edits.Edit_AbandonBlock{AbandonBlock: &edits.AbandonBlock{Block: r.Block.GetId()}}}))
}

func (s *server) getAdditionalDatanode(c call, r *pb.AdditionalDatanodeRequest) (*pb.BlockReply, error) {
	if err := s.checkWritable(); err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	b, err := s.ns.HeldBlock(c.Caller.User, r.Block.GetId(), r.Client)
	if err != nil {
		return nil, err
	}
	existing, excluded := s.knownNodes(r.Existing), s.knownNodes(r.Excluded)
	more := s.replicas.Place(replicas.Wish{
		Count: int(r.Count), Size: b.File.BlockSize, Existing: existing,
		Avoid: func(n *replicas.Node) bool { return slices.Contains(excluded, n) || s.replicas.Doomed(b, n) },
	})
	return &pb.BlockReply{Block: s.forWriter(b, append(existing, more...))}, nil
}

// updateBlockForPipeline hands out a stamp without logging it. Stamps follow the count of edits,
// which every start advances, so none is given twice.
func (s *server) updateBlockForPipeline(c call, r *pb.BlockRequest) (*pb.BlockReply, error) {
	if err := s.checkWritable(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	b, err := s.ns.HeldBlock(c.Caller.User, r.Block.GetId(), r.Client)
	if err != nil {
		return nil, err
	} else if s.stampsIssued+1 == 1<<namespace.StampShift {
		return nil, hdfswire.Retriable.Errorf("a million stamps were handed out, and none was used")
	}
	s.stampsIssued++
	located := s.forWriter(b, nil)
	*located.Block.Stamp, *located.Block.Length = s.ns.Index()<<namespace.StampShift+s.stampsIssued, r.Block.GetLength()
	return &pb.BlockReply{Block: located}, nil
}

func (s *server) updatePipeline(c call, r *pb.UpdatePipelineRequest) (*pb.Empty, error) {
	update := &edits.UpdatePipeline{OldStamp: r.Old.GetStamp(), Block: storedBlock(r.New)}
	for _, n := range r.Nodes {
		update.Pipeline = append(update.Pipeline, n.GetUuid())
	}
	return asEmpty(s.changeOnce(c, &edits.Edit{Client: r.Client, Change: &edits.Edit_UpdatePipeline{UpdatePipeline: update}}))
}

func (s *server) fsync(c call, r *pb.FsyncRequest) (*pb.Empty, error) {
	if r.LastBlockLength > 0 {
		return asEmpty(s.change(c, &edits.Edit{Path: r.Path, File: r.File, Client: r.Client, Change: &edits.Edit_Sync{Sync: &edits.Sync{LastBlockLength: r.LastBlockLength}}}))
	}
	// The file's blocks are durable already.
	s.mu.RLock()
	defer s.mu.RUnlock()
	return asEmpty(s.ns.Held(c.Caller.User, r.File, r.Path, r.Client))
}

// complete waits for the last block's datanodes to report it, rather than have the client poll.
func (s *server) complete(c call, r *pb.CompleteRequest) (*pb.BoolReply, error) {
	if err := s.checkWritable(); err != nil {
		return nil, err
	}
	var last *edits.Block
	var reported bool
	s.await(time.Now().Add(reportWait), func() (all bool) {
		last, reported, all = s.lastBlockReports(c.Caller, r)
		return all
	})
	if !reported {
		return &pb.BoolReply{Result: new(false)}, nil
	}
	return asBool(s.change(c, &edits.Edit{Path: r.Path, File: r.File, Client: r.Client, Change: &edits.Edit_Complete{Complete: &edits.Complete{Last: last}}}))
}

// lastBlockReports returns the block with which a file is to be closed, and whether some and
// all of its running datanodes have finalized it. What the edit will refuse needs no wait.
func (s *server) lastBlockReports(c *caller, r *pb.CompleteRequest) (last *edits.Block, some, all bool) {
	last = storedBlock(r.Last)
	file, err := s.ns.Held(c.User, r.File, r.Path, r.Client)
	if err != nil || file.Building() == nil {
		return last, true, true
	}
	b := file.Building()
	if last != nil && (last.Id != b.ID || last.Stamp != b.Stamp || last.Length == 0) {
		return last, true, true
	}
	finalized := s.replicas.Having(b, func(r namespace.Replica) bool {
		if r.State != hdfswire.Finalized || r.Stamp != b.Stamp {
			return false
		}
		return last == nil || r.Length == last.Length
	})
	waiting := slices.ContainsFunc(s.replicas.Pipeline(file.Lease.Pipeline), func(n *replicas.Node) bool {
		return n.Connected && !slices.Contains(finalized, n)
	})
	if last != nil {
		return last, len(finalized) > 0, len(finalized) > 0 && !waiting
	}
	// The Go client leaves the block out when it tries again, so only its whole pipeline can tell the length.
	last = &edits.Block{Id: b.ID, Stamp: b.Stamp}
	for _, replica := range b.Replicas {
		if replica.State == hdfswire.Finalized && replica.Stamp == b.Stamp {
			last.Length = max(last.Length, replica.Length)
		}
	}
	all = !waiting && slices.ContainsFunc(finalized, func(n *replicas.Node) bool { return n.Connected && slices.Contains(file.Lease.Pipeline, n.UUID) })
	return last, all, all
}

func (s *server) truncate(c call, r *pb.TruncateRequest) (*pb.BoolReply, error) {
	file, err := s.takeFile("", func() (*namespace.Inode, error) {
		return s.changeOnce(c, &edits.Edit{Path: r.Path, Change: &edits.Edit_Truncate{Truncate: &edits.Truncate{Length: r.Length}}})
	})
	if err != nil {
		return nil, err
	}
	return &pb.BoolReply{Result: new(file == nil || s.recoverFile(file, ""))}, nil
}

// reportBadBlocks takes nobody's word: the datanodes check, and report what they find.
func (s *server) reportBadBlocks(_ call, r *pb.BadBlocksRequest) (*pb.Empty, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, bad := range r.Blocks {
		for _, n := range s.knownNodes(bad.Nodes) {
			if id := bad.Block.GetId(); n.Connected && s.ns.Block(id) != nil {
				orders := n.Order()
				orders.Verify = append(orders.Verify, id)
			}
		}
	}
	return &pb.Empty{}, nil
}
