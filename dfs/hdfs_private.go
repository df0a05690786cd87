package dfs

import (
	"context"
	"net"
	"reflect"
	"unsafe"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// This file is all that reaches past the public interface of colinmarc/hdfs, which has no
// call for block locations, for a rename that does not overwrite, or for avoiding a dead
// datanode. TestLibraryInternals fails if a new version of it moves any of this.

// An executor makes any call of Hadoop's client protocol, with the library's authentication
// and failover.
type executor interface {
	Execute(method string, request, reply proto.Message) error
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func privateField(c *hdfs.Client, name string) reflect.Value {
	field := reflect.ValueOf(c).Elem().FieldByName(name)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

func executorOf(c *hdfs.Client) executor {
	return privateField(c, "namenode").Interface().(executor)
}

// withDialer returns a copy of c, on the same namenode connection, that reaches datanodes
// through dial. Only copies may use the library's caches, since their lock is copied too. A copy
// must not be closed.
func withDialer(c *hdfs.Client, dial dialFunc) *hdfs.Client {
	clone := new(hdfs.Client)
	reflect.ValueOf(clone).Elem().Set(reflect.ValueOf(c).Elem())
	privateField(clone, "options").Addr().Interface().(*hdfs.ClientOptions).DatanodeDialFunc = dial
	return clone
}

// visibleLength is how much can be read of a file that is still being written, or else 0.
func visibleLength(r *hdfs.FileReader) int64 {
	return reflect.ValueOf(r).Elem().FieldByName("ucLength").Int()
}

//go:linkname wrapDatanodeDial github.com/colinmarc/hdfs/v2.(*Client).wrapDatanodeDial
func wrapDatanodeDial(c *hdfs.Client, dial dialFunc, token unsafe.Pointer) (dialFunc, error)

// secured adds to dial whatever authentication and encryption the cluster's datanodes want.
func secured(c *hdfs.Client, dial dialFunc, token *pb.Token) (dialFunc, error) {
	theirs := newLike(new(hdfs.FileStatus).GetLocations().GetLastBlock().GetBlockToken())
	theirs.Identifier, theirs.Password, theirs.Kind, theirs.Service = token.Identifier, token.Password, token.Kind, token.Service
	return wrapDatanodeDial(withDialer(c, dial), dial, unsafe.Pointer(theirs))
}

// newLike makes a value of a type that cannot be named from here.
func newLike[T any](*T) *T { return new(T) }
