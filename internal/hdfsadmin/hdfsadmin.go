// Package hdfsadmin declares the calls with which operators' tools ask things of the namenode.
// They go to its ordinary port, and need the cluster's secret.
package hdfsadmin

import (
	"time"

	"github.com/millrace-project/millrace/internal/transport"
)

// The namenode's administrative calls.
const (
	GetReport = transport.Method[struct{}, Report]("namenode.Report")
	// SetSafeMode replies with the reason for safe mode, or "" if it is off.
	SetSafeMode  = transport.Method[SafeModeAction, string]("namenode.SetSafeMode")
	RefreshNodes = transport.Method[struct{}, struct{}]("namenode.RefreshNodes")
	Checkpoint   = transport.Method[struct{}, struct{}]("namenode.Checkpoint")
	// Backup sends an image of the namespace, as raw bytes.
	Backup = transport.Bulk[struct{}, struct{}]("namenode.Backup")
	// Check takes one request, and sends pages until the last has the totals.
	Check = transport.Bulk[CheckRequest, CheckPage]("namenode.Check")
	// Balance takes a threshold, as a share of capacity, and runs one round of moves.
	Balance = transport.Method[float64, BalanceRound]("namenode.Balance")
)

// A SafeModeAction has the number that Hadoop's protocol gives it.
type SafeModeAction int

// What can be done about safe mode.
const (
	Leave SafeModeAction = iota + 1
	Enter
	Get
	// ForceExit also accepts a namespace that is older than its datanodes.
	ForceExit
)

// A Report is the state of the whole file system. Sizes are in bytes.
type Report struct {
	Cluster string
	Started time.Time
	// SafeMode is why changes are refused, or empty.
	SafeMode string
	// Capacity, Used and Remaining are summed over the live datanodes.
	Capacity, Used, Remaining int64
	// Inodes counts files and directories.
	Inodes, OpenFiles int64
	BlockHealth
	Datanodes []Datanode
}

// BlockHealth counts finished blocks, by what live datanodes have of them.
type BlockHealth struct {
	Blocks, UnderReplicated int64
	// Missing blocks have no good replica, and Corrupt ones have at least one corrupt replica.
	Missing, Corrupt int64
}

// A Liveness is whether a datanode is running.
type Liveness string

// A datanode is Stale from when it disconnects until it is given up for Dead.
const (
	Live  Liveness = "live"
	Stale Liveness = "stale"
	Dead  Liveness = "dead"
)

// A Service is whether a datanode is being taken out of the cluster.
type Service string

// The stages of decommissioning.
const (
	InService       Service = "in service"
	Decommissioning Service = "decommissioning"
	Decommissioned  Service = "decommissioned"
)

// A Datanode is one that has joined since the namenode started.
type Datanode struct {
	UUID, Host, Rack string
	// Address is its IP:PORT.
	Address                   string
	Liveness                  Liveness
	Service                   Service
	LastContact               time.Time
	Capacity, Used, Remaining int64
	Blocks                    int64
	// Unsafe is how many blocks hold its decommissioning up.
	Unsafe int64
}

// A CheckRequest asks about the files under a path.
type CheckRequest struct {
	Path string
	// All asks for every file, and not only those with a fault or a writer.
	All bool
}

// A CheckPage is part of the answer to a CheckRequest.
type CheckPage struct {
	Files  []CheckedFile
	Totals *CheckTotals
}

// A CheckedFile is a file and the state of its blocks.
type CheckedFile struct {
	Path        string
	Length      int64
	Replication int
	// Open says that the file is being written.
	Open   bool
	Blocks []CheckedBlock
	Health BlockHealth
}

// A CheckedBlock is a block and where it is.
type CheckedBlock struct {
	ID, Stamp uint64
	Length    int64
	Building  bool
	// Whole counts the good replicas, and Corrupt those that failed their checksums.
	Whole, Corrupt int
	Locations      []Location
}

// A Location is a datanode's address and rack.
type Location struct{ Address, Rack string }

// CheckTotals sum up everything under the path.
type CheckTotals struct {
	Directories, Files, OpenFiles, Bytes, Replicas int64
	BlockHealth
	SafeMode string
}

// A BalanceRound is the outcome of one round. If nothing was Planned, the cluster is balanced.
type BalanceRound struct {
	Planned, Moved int
	Bytes          int64
}

// Add adds other's counts to h's.
func (h *BlockHealth) Add(other BlockHealth) {
	h.Blocks += other.Blocks
	h.UnderReplicated += other.UnderReplicated
	h.Missing += other.Missing
	h.Corrupt += other.Corrupt
}
