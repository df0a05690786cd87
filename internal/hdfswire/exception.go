// Package hdfswire speaks the protocols of HDFS: Hadoop IPC for calls, and the data
// transfer protocol for blocks. It also holds what the namenode and datanodes say to each
// other, which is ours alone, and the block tokens that one issues and the others check.
package hdfswire

import (
	"errors"
	"fmt"
)

// A Class names a Java exception. Clients match these names exactly.
type Class string

// The exceptions that our servers raise.
const (
	IOException         Class = "java.io.IOException"
	FileNotFound        Class = "java.io.FileNotFoundException"
	Unsupported         Class = "java.lang.UnsupportedOperationException"
	IllegalArgument     Class = "org.apache.hadoop.HadoopIllegalArgumentException"
	AccessDenied        Class = "org.apache.hadoop.security.AccessControlException"
	AlreadyExists       Class = "org.apache.hadoop.fs.FileAlreadyExistsException"
	InvalidPath         Class = "org.apache.hadoop.fs.InvalidPathException"
	ParentNotDirectory  Class = "org.apache.hadoop.fs.ParentNotDirectoryException"
	NotEmpty            Class = "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException"
	AlreadyBeingCreated Class = "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException"
	RecoveryInProgress  Class = "org.apache.hadoop.hdfs.protocol.RecoveryInProgressException"
	LeaseExpired        Class = "org.apache.hadoop.hdfs.server.namenode.LeaseExpiredException"
	SafeMode            Class = "org.apache.hadoop.hdfs.server.namenode.SafeModeException"
	ReplicaNotFound     Class = "org.apache.hadoop.hdfs.server.datanode.ReplicaNotFoundException"
	Retriable           Class = "org.apache.hadoop.ipc.RetriableException"

	noSuchMethod    Class = "org.apache.hadoop.ipc.RpcNoSuchMethodException"
	noSuchProtocol  Class = "org.apache.hadoop.ipc.RpcNoSuchProtocolException"
	serverException Class = "org.apache.hadoop.ipc.RpcServerException"
	versionMismatch Class = "org.apache.hadoop.ipc.RPC$VersionMismatch"
)

type exception struct {
	class   Class
	message string
}

func (e *exception) Error() string { return e.message }

// Errorf returns an error that reaches clients as an exception of class c.
func (c Class) Errorf(format string, args ...any) error {
	return &exception{c, fmt.Sprintf(format, args...)}
}

// ClassOf returns the class as which err reaches clients, or "" for nil.
func ClassOf(err error) Class {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*exception](err); ok {
		return e.class
	}
	return IOException
}
