package protocol

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/millrace-project/millrace/internal/mailbox"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/scheduler"
	"github.com/millrace-project/millrace/internal/shuffle"
	"github.com/millrace-project/millrace/internal/transport"
)

// Track is a tasktracker's connection. Its first report is Join, which is answered by Joined.
// An empty list is a heartbeat. When the stream breaks, the tracker kills its attempts.
const Track = transport.Duplex[[]Report, Command]("jobtracker.Track")

// A Report is from a tasktracker or an executor. One field is set.
type Report struct {
	Finished      *scheduler.Report `cbor:"1,keyasint,omitempty"`
	Progress      *Progress         `cbor:"2,keyasint,omitempty"`
	Join          *Join             `cbor:"3,keyasint,omitempty"`
	ExecutorEnded *ExecutorEnded    `cbor:"4,keyasint,omitempty"`
	DriverEnded   *DriverEnded      `cbor:"5,keyasint,omitempty"`
	Log           *LogChunk         `cbor:"6,keyasint,omitempty"`
}

// Size is roughly the number of bytes in the part of r that can be large.
func (r *Report) Size() int {
	if r.Finished != nil {
		return len(r.Finished.Outcome.Result)
	}
	return 0
}

// SendReports sends what is put in reports, with a heartbeat at the start and at intervals.
// It returns nil once reports is closed and empty.
func SendReports(ctx context.Context, reports *mailbox.Box[Report], heartbeat time.Duration, send func([]Report) error) error {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	err := send(nil)
	for open := true; open && err == nil; {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-ticker.C:
			err = send(nil)
		case <-reports.Ready():
			var batch []Report
			batch, open = reports.Take()
			for _, piece := range Pieces(batch, (*Report).Size) {
				if err == nil {
					err = send(piece)
				}
			}
		}
	}
	return err
}

// heartbeats is how many heartbeats fit in an expiry interval.
const heartbeats = 10

// Heartbeat returns how often a peer must be heard from.
func Heartbeat(expiry time.Duration) time.Duration { return max(expiry/heartbeats, time.Millisecond) }

// Watch calls expire if expiry passes without a call of the function it returns, unless ctx
// ends first. It counts ticks, so time in which this process was frozen is not held against the peer.
func Watch(ctx context.Context, expiry time.Duration, expire func()) (heard func()) {
	var silent atomic.Int32
	go func() {
		ticker := time.NewTicker(Heartbeat(expiry))
		defer ticker.Stop()
		for silent.Add(1) <= heartbeats+1 {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
		}
		expire()
	}()
	return func() { silent.Store(0) }
}

// Progress is how far an attempt has got.
type Progress struct {
	Attempt  plan.AttemptID
	Progress plan.Progress
}

// Join introduces a tracker.
type Join struct {
	Info     scheduler.TrackerInfo
	Platform string
	Draining bool
	// Drivers are the programs whose drivers it runs.
	Drivers []string
}

// ExecutorEnded follows the reports of all of an executor's attempts.
type ExecutorEnded struct {
	Program string
	// Spilled says that its shuffle output is on disk.
	Spilled bool
}

// DriverEnded follows the last of a deployed driver's output.
type DriverEnded struct {
	Program string
	// Error is empty if it exited with status 0.
	Error string
}

// A Command is for a tasktracker. One field is set.
type Command struct {
	Orders []Order `cbor:",omitempty"`
	Joined *Joined `cbor:",omitempty"`
	// Introduce precedes the first launch for a program on each connection.
	Introduce  *Program    `cbor:",omitempty"`
	Deploy     *Deployment `cbor:",omitempty"`
	StopDriver string      `cbor:",omitempty"`
	Drain      bool        `cbor:",omitempty"`
}

// Joined accepts a tracker.
type Joined struct {
	// Expiry is how long the tracker, and so its executors, may be silent.
	Expiry time.Duration
}

// What a tasktracker's data port serves.
const (
	// Fetch takes a request, and returns the bytes that [shuffle.Store.Serve] writes.
	Fetch = transport.Bulk[FetchRequest, struct{}]("tasktracker.Fetch")
	// Profile returns a CPU profile of an executor, or nothing if the program has none there.
	Profile = transport.Method[ProfileRequest, []byte]("tasktracker.Profile")
)

// A FetchRequest asks for shuffle output.
type FetchRequest struct {
	Program string
	Request shuffle.Request
}

// A ProfileRequest asks for a CPU profile. A Duration of 0 asks for the one made since the executor started.
type ProfileRequest struct {
	Program  string
	Duration time.Duration
}
