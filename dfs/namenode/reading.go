package namenode

import (
	"math"
	"slices"
	"time"

	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/dfs/namenode/internal/replicas"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// pageSize bounds a listing's entries, and the blocks of a located one.
const pageSize = 1000

// status describes an inode. It copies every field, as the reply is encoded outside the lock.
func status(n *namespace.Inode, name string) *pb.FileStatus {
	const isDirectory, isFile = 1, 2
	v := &struct { // One allocation, where there would be twelve.
		status                            pb.FileStatus
		permission                        pb.Permission
		kind, mode, replication           uint32
		children                          int32
		length, modified, accessed, block int64
	}{
		kind: isFile, mode: uint32(n.Mode), replication: uint32(n.Replication), children: int32(n.ChildCount()),
		length: n.Length(), modified: n.Modified, accessed: n.Accessed, block: n.BlockSize,
	}
	if n.IsDir() {
		v.kind = isDirectory
	}
	v.permission.Mode = &v.mode
	v.status = pb.FileStatus{
		Type: &v.kind, Name: []byte(name), Length: &v.length, Permission: &v.permission, Modified: &v.modified, Accessed: &v.accessed,
		Replication: &v.replication, BlockSize: &v.block, Children: &v.children,
		Owner: &n.Owner, Group: &n.Group, Id: &n.ID, // These never change.
	}
	return &v.status
}

func (s *server) getFileInfo(c call, r *pb.PathRequest) (*pb.StatusReply, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	n, err := s.ns.Lookup(c.Caller.User, r.Path)
	if n == nil {
		return &pb.StatusReply{}, err
	}
	return &pb.StatusReply{Status: status(n, "")}, nil
}

func (s *server) getLocatedFileInfo(c call, r *pb.PathRequest) (*pb.StatusReply, error) {
	s.awaitStart()
	s.mu.RLock()
	defer s.mu.RUnlock()
	n, err := s.ns.Lookup(c.Caller.User, r.Path)
	if n == nil {
		return &pb.StatusReply{}, err
	}
	return &pb.StatusReply{Status: s.entry(c.Caller, n, "", true)}, nil
}

func (s *server) entry(c *caller, n *namespace.Inode, name string, located bool) *pb.FileStatus {
	entry := status(n, name)
	if located && !n.IsDir() {
		entry.Locations = s.locate(c, n, 0, math.MaxInt64)
	}
	return entry
}

func (s *server) getListing(c call, r *pb.ListingRequest) (*pb.ListingReply, error) {
	if r.NeedLocations {
		s.awaitStart()
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	dir, err := s.ns.Lookup(c.Caller.User, r.Path)
	if dir == nil {
		return &pb.ListingReply{}, err
	}
	listing := &pb.Listing{Remaining: new(uint32(0))}
	if !dir.IsDir() {
		listing.Entries = append(listing.Entries, s.entry(c.Caller, dir, "", r.NeedLocations))
		return &pb.ListingReply{Listing: listing}, nil
	}
	if err := c.Caller.Check(dir, namespace.Read|namespace.Execute); err != nil {
		return nil, err
	}
	budget := pageSize
	for n := range dir.Children(string(r.StartAfter)) {
		entry := s.entry(c.Caller, n, n.Name, r.NeedLocations)
		listing.Entries = append(listing.Entries, entry)
		if budget -= max(1, len(entry.Locations.GetBlocks())); budget <= 0 {
			*listing.Remaining = uint32(dir.CountAfter(n.Name))
			break
		}
	}
	return &pb.ListingReply{Listing: listing}, nil
}

func (s *server) getBlockLocations(c call, r *pb.LocationsRequest) (*pb.LocationsReply, error) {
	if r.Offset < 0 || r.Length < 0 {
		return nil, hdfswire.IllegalArgument.Errorf("Negative offset or length is not supported. File: %s", r.Path)
	}
	reply := &pb.LocationsReply{}
	var err error
	// Just after a start, a block without a location is one whose datanode is about to rejoin.
	s.await(s.patientUntil(), func() bool {
		var file *namespace.Inode
		if file, err = s.ns.FindFile(c.Caller.User, r.Path, namespace.Read); err != nil {
			return true
		}
		reply.Locations = s.locate(c.Caller, file, r.Offset, r.Length)
		if len(reply.Locations.Blocks) > 0 {
			err = s.checkInTouch()
		}
		return err == nil && !slices.ContainsFunc(reply.Locations.Blocks, func(b *pb.LocatedBlock) bool { return len(b.Nodes) == 0 })
	})
	return reply, err
}

// locate describes the blocks in a range of a file. Only who may read it gets their tokens.
func (s *server) locate(c *caller, file *namespace.Inode, offset, length int64) *pb.LocatedBlocks {
	growing := file.Building()
	if growing != nil && file.Lease.Truncating {
		growing = nil // Its length is settled.
	}
	mayRead := c.Check(file, namespace.Read) == nil
	describe := func(b *namespace.Block, start int64) *pb.LocatedBlock {
		nodes, corrupt := s.replicas.Sources(b)
		replicas.SortFor(nodes, c.ip, c.rack)
		token := hdfswire.NoToken()
		if mayRead {
			token = s.tokens.Issue(time.Now(), b.ID, hdfswire.AccessRead)
		}
		located := s.located(b, start, nodes, token)
		located.Corrupt = &corrupt
		return located
	}
	result := &pb.LocatedBlocks{UnderConstruction: new(file.Lease != nil), LastComplete: new(growing == nil)}
	start, finished := int64(0), int64(0)
	for i, b := range file.Blocks {
		wanted := (start+b.Length > offset || b == growing) && (start-offset < max(length, 1) || b == growing && start-offset == length)
		if last := i == len(file.Blocks)-1; wanted || last {
			located := describe(b, start)
			if wanted {
				result.Blocks = append(result.Blocks, located)
			}
			if last {
				result.Last = located
			}
		}
		if start += b.Length; b != growing {
			finished = start
		}
	}
	result.FileLength = &finished
	return result
}

func (s *server) located(b *namespace.Block, start int64, nodes []*replicas.Node, token *pb.Token) *pb.LocatedBlock {
	const disk = 1
	located := &pb.LocatedBlock{
		Block:  &pb.Block{Pool: new(s.ns.Cluster()), Id: &b.ID, Stamp: new(b.Stamp), Length: new(b.Length)},
		Offset: &start, Corrupt: new(false), Token: token,
	}
	for _, n := range nodes {
		located.Nodes = append(located.Nodes, describeNode(n))
		located.Cached = append(located.Cached, false)
		located.StorageTypes = append(located.StorageTypes, disk)
		located.StorageIds = append(located.StorageIds, n.UUID)
	}
	return located
}

func describeNode(n *replicas.Node) *pb.Datanode {
	port := new(uint32(n.Port))
	return &pb.Datanode{
		Id:   &pb.DatanodeID{Ip: new(n.IP.String()), Host: new(n.Host), Uuid: new(n.UUID), TransferPort: port, IpcPort: port, InfoPort: new(uint32(0))},
		Rack: new(n.Rack),
	}
}

func (s *server) getContentSummary(c call, r *pb.PathRequest) (*pb.SummaryReply, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	top, err := s.ns.Find(c.Caller.User, r.Path, 0)
	if err != nil {
		return nil, err
	}
	var length, files, directories, space int64
	for n := range top.Walk() {
		if !n.IsDir() {
			size := n.Length()
			files, length, space = files+1, length+size, space+size*int64(n.Replication)
			continue
		}
		directories++
		if err := c.Caller.Check(n, namespace.Read|namespace.Execute); err != nil {
			return nil, err
		}
	}
	noQuota := new(int64(-1))
	return &pb.SummaryReply{Summary: &pb.ContentSummary{Length: &length, Files: &files, Directories: &directories, Space: &space, Quota: noQuota, SpaceQuota: noQuota}}, nil
}

func (s *server) getQuotaUsage(c call, r *pb.PathRequest) (*pb.QuotaReply, error) {
	reply, err := s.getContentSummary(c, r)
	if err != nil {
		return nil, err
	}
	sum := reply.Summary
	return &pb.QuotaReply{Usage: &pb.QuotaUsage{Inodes: new(*sum.Files + *sum.Directories), Space: sum.Space, Quota: sum.Quota, SpaceQuota: sum.SpaceQuota}}, nil
}

func (s *server) getPreferredBlockSize(c call, r *pb.PathRequest) (*pb.NumberReply, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	file, err := s.ns.FindFile(c.Caller.User, r.Path, 0)
	if err != nil {
		return nil, err
	}
	return &pb.NumberReply{Value: new(file.BlockSize)}, nil
}

func (s *server) isFileClosed(c call, r *pb.PathRequest) (*pb.BoolReply, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	file, err := s.ns.FindFile(c.Caller.User, r.Path, 0)
	if err != nil {
		return nil, err
	}
	return &pb.BoolReply{Result: new(file.Lease == nil)}, nil
}

func (s *server) checkAccess(c call, r *pb.PathNumberRequest) (*pb.Empty, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, err := s.ns.Find(c.Caller.User, r.Path, namespace.Access(r.Value&7))
	return &pb.Empty{}, err
}

// getXAttrs also serves listXAttrs, whose request is the same without names.
func (s *server) getXAttrs(c call, r *pb.GetXAttrsRequest) (*pb.XAttrsReply, error) {
	var names []*edits.XAttr
	for _, a := range r.Attributes {
		names = append(names, storedXAttr(a))
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	found, err := s.ns.XAttrs(c.Caller.User, r.Path, names)
	reply := &pb.XAttrsReply{}
	for _, a := range found {
		reply.Attributes = append(reply.Attributes, &pb.XAttr{Namespace: &a.Namespace, Name: &a.Name, Value: a.Value})
	}
	return reply, err
}

func storedXAttr(a *pb.XAttr) *edits.XAttr {
	return &edits.XAttr{Namespace: a.GetNamespace(), Name: a.GetName(), Value: a.GetValue()}
}
