package namenode

import (
	"errors"
	"fmt"

	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

const (
	maxReplication = 512 // Hadoop's.
	maxNameLength  = 256 // Of a user, a group or a client.
)

// asBool turns an edit's outcome into the reply of a call that can also just say no.
func asBool(_ *namespace.Inode, err error) (*pb.BoolReply, error) {
	if errors.Is(err, namespace.ErrDeclined) {
		return &pb.BoolReply{Result: new(false)}, nil
	}
	return &pb.BoolReply{Result: new(true)}, err
}

func asEmpty(_ *namespace.Inode, err error) (*pb.Empty, error) { return &pb.Empty{}, err }

func (s *server) mkdirs(c call, r *pb.MkdirsRequest) (*pb.BoolReply, error) {
	// Every task of a job asks for the same directories, and that needs no edit.
	s.mu.RLock()
	n, _ := s.ns.Lookup(c.Caller.User, r.Path)
	exists := n != nil && n.IsDir()
	s.mu.RUnlock()
	if exists {
		return asBool(nil, nil)
	}
	return asBool(s.change(c, &edits.Edit{Path: r.Path, Change: &edits.Edit_Mkdirs{Mkdirs: &edits.Mkdirs{Mode: r.Permission.GetMode(), CreateParents: r.CreateParents}}}))
}

func (s *server) delete(c call, r *pb.DeleteRequest) (*pb.BoolReply, error) {
	return asBool(s.changeOnce(c, &edits.Edit{Path: r.Path, Change: &edits.Edit_Delete{Delete: &edits.Delete{Recursive: r.Recursive}}}))
}

func (s *server) rename(c call, r *pb.RenameRequest) (*pb.BoolReply, error) {
	return asBool(s.changeOnce(c, &edits.Edit{Path: r.From, Change: &edits.Edit_Rename{Rename: &edits.Rename{To: r.To}}}))
}

func (s *server) rename2(c call, r *pb.RenameRequest) (*pb.Empty, error) {
	return asEmpty(s.changeOnce(c, &edits.Edit{Path: r.From, Change: &edits.Edit_Rename{Rename: &edits.Rename{To: r.To, Exact: true, Overwrite: r.Overwrite}}}))
}

func (s *server) concat(c call, r *pb.ConcatRequest) (*pb.Empty, error) {
	return asEmpty(s.changeOnce(c, &edits.Edit{Path: r.Target, Change: &edits.Edit_Concat{Concat: &edits.Concat{Sources: r.Sources}}}))
}

func (s *server) setPermission(c call, r *pb.SetPermissionRequest) (*pb.Empty, error) {
	return asEmpty(s.change(c, &edits.Edit{Path: r.Path, Change: &edits.Edit_SetMode{SetMode: &edits.SetMode{Mode: r.Permission.GetMode()}}}))
}

func (s *server) setOwner(c call, r *pb.SetOwnerRequest) (*pb.Empty, error) {
	if max(len(r.Owner), len(r.Group)) > maxNameLength {
		return nil, hdfswire.IllegalArgument.Errorf("the name of an owner or a group may have %d bytes", maxNameLength)
	}
	return asEmpty(s.change(c, &edits.Edit{Path: r.Path, Change: &edits.Edit_SetOwner{SetOwner: &edits.SetOwner{Owner: r.Owner, Group: r.Group}}}))
}

func (s *server) setTimes(c call, r *pb.SetTimesRequest) (*pb.Empty, error) {
	return asEmpty(s.change(c, &edits.Edit{Path: r.Path, Change: &edits.Edit_SetTimes{SetTimes: &edits.SetTimes{Modified: r.Modified, Accessed: r.Accessed}}}))
}

func checkReplication(path string, replication uint32) error {
	if replication < 1 || replication > maxReplication {
		return fmt.Errorf("%s: a replication of %d is outside 1 to %d", path, replication, maxReplication)
	}
	return nil
}

func (s *server) setReplication(c call, r *pb.PathNumberRequest) (*pb.BoolReply, error) {
	if err := checkReplication(r.Path, r.Value); err != nil {
		return nil, err
	}
	return asBool(s.change(c, &edits.Edit{Path: r.Path, Change: &edits.Edit_SetReplication{SetReplication: &edits.SetReplication{Replication: r.Value}}}))
}

func (s *server) setXAttr(c call, r *pb.XAttrRequest) (*pb.Empty, error) {
	const create, replace = 1, 2
	set := &edits.SetXAttr{Attribute: storedXAttr(r.Attribute), Create: r.Flags&create != 0, Replace: r.Flags&replace != 0}
	return asEmpty(s.changeOnce(c, &edits.Edit{Path: r.Path, Change: &edits.Edit_SetXAttr{SetXAttr: set}}))
}

func (s *server) removeXAttr(c call, r *pb.XAttrRequest) (*pb.Empty, error) {
	return asEmpty(s.changeOnce(c, &edits.Edit{Path: r.Path, Change: &edits.Edit_RemoveXAttr{RemoveXAttr: &edits.RemoveXAttr{Attribute: storedXAttr(r.Attribute)}}}))
}
