package hdfswire

import (
	"net"
	"net/netip"
	"strconv"

	"github.com/millrace-project/millrace/internal/transport"
)

// Join is a datanode's session with the namenode. The datanode sends a Hello, and the
// namenode answers with the cluster's name. The next Report lists every replica; later ones
// list those that changed. Nothing carries over from one session to the next, so a lost
// message needs no handling of its own.
const Join = transport.Duplex[Report, Orders]("namenode.Join")

// ErrRefused ends the session of a datanode that should not try again.
const ErrRefused = transport.Code("the namenode refused this datanode")

// A Hello introduces a datanode.
type Hello struct {
	// Cluster is empty until the datanode has joined one.
	Cluster string
	Node    NodeID
	Seen    Mark
}

// A NodeID names a datanode. Only its UUID is permanent.
type NodeID struct {
	UUID, Host string
	IP         netip.Addr
	Port       int
}

// Address returns the IP:PORT that clients dial.
func (n NodeID) Address() string { return net.JoinHostPort(n.IP.String(), strconv.Itoa(n.Port)) }

// A Mark is how much of the namenode's history a datanode has witnessed.
type Mark struct {
	Epoch, Index uint64
	// Block is the highest id that the datanode stores, which may be newer than Index.
	Block uint64
}

// A Report is a datanode's news.
type Report struct {
	Hello     *Hello
	Heartbeat bool
	Usage     Usage
	Replicas  []Replica
	Answers   []Answer
}

// Usage is a datanode's space, in bytes.
type Usage struct {
	Capacity, Used, Remaining int64
	// Room is the most that remains on any one disk, which bounds the size of a new block.
	Room int64
}

// A ReplicaState is how far a replica has come.
type ReplicaState uint8

// The states of a replica.
const (
	Gone        ReplicaState = iota
	Writing                  // A pipeline is open.
	Interrupted              // Its pipeline broke. It has every byte that it acknowledged.
	Restarted                // It was unfinished when the datanode stopped, and may have lost what was not synced.
	Finalized
	Corrupt
)

// A Replica describes a datanode's copy of a block.
type Replica struct {
	_         struct{} `cbor:",toarray"` // A first report has millions.
	ID, Stamp uint64
	Length    int64
	State     ReplicaState
}

// Orders are the namenode's instructions to a datanode.
type Orders struct {
	Cluster string
	// Seen is what the datanode must remember, and show in its next Hello.
	Seen *Mark
	// Clients, unless empty, replaces the networks that may connect, and Datanodes the
	// addresses to which a pipeline may lead.
	Clients   []netip.Prefix
	Datanodes []string
	// Delete lists replicas to remove, unless they have since got a higher stamp.
	Delete []Replica
	// Verify lists blocks that a client found corrupt.
	Verify []uint64
	Tasks  []Task
}

// A TaskKind is something that a datanode does and then answers.
type TaskKind uint8

// The kinds of task.
const (
	// Copy sends a finalized replica to Target.
	Copy TaskKind = iota + 1
	// Freeze stops a replica's writer, refuses any whose stamp is below the given one, and describes the replica.
	Freeze
	// Seal cuts a frozen replica to the given length, and finalizes it under the given stamp.
	Seal
)

// A Task is an order that needs an Answer.
type Task struct {
	ID      uint64
	Kind    TaskKind
	Replica Replica
	Target  string
}

// An Answer is the outcome of a Task.
type Answer struct {
	Task    uint64
	Replica Replica
	Error   string
}

// NewTokenKey returns the key of a cluster's block tokens.
func NewTokenKey(secret transport.Secret, cluster string) TokenKey {
	return secret.Derive("hdfs block tokens of " + cluster)
}
