package plan

import "fmt"

// An AttemptID is never reused: Epoch is durable, and rises each time a jobtracker starts.
type AttemptID struct {
	Epoch, Seq uint64
}

func (a AttemptID) String() string { return fmt.Sprintf("attempt_%d_%d", a.Epoch, a.Seq) }

// An Assignment tells an executor to run one attempt of a task.
type Assignment struct {
	Attempt AttemptID
	Job     JobID
	// Stage is shared and read-only. The executor does not look at its Tasks.
	Stage *Stage
	Index int
	Task  Task
	// Try counts the task's earlier attempts.
	Try int
	// Inputs has, for each parent stage, the winning output of each of its tasks.
	// The slices are shared between assignments, and never changed.
	Inputs map[StageID][]MapOutput
}

// A MapOutput says where one task's shuffle output is.
type MapOutput struct {
	Attempt AttemptID
	// Address is the data port of the tasktracker that has it, and empty in local mode.
	Address string
}

// Progress is how far a running attempt has got.
type Progress struct {
	// Beats rises whenever the attempt does anything. If it stands still, the attempt is hung.
	Beats uint64
	// Bytes is how much of Task.Size has been read.
	Bytes  int64
	Status string
}

// An Outcome is how an attempt ended.
type Outcome struct {
	// Failure is nil on success.
	Failure *Failure
	// Result is for the driver. Tasks of any stage may have one.
	Result   []byte
	Counters Counters
	// Fingerprint is a hash of the shuffle output, equal in attempts that wrote the same bytes.
	Fingerprint uint64
	// Cached lists the partitions that the attempt computed for the cache, even if it then failed.
	Cached []CachedBlock
	// Evicted lists partitions that have left this executor's cache since its last outcome.
	Evicted []BlockID
	// HotKey is the largest group that the attempt reduced, if it reduced any.
	HotKey HotKey
	// Log is the tail of what the attempt logged.
	Log string
}

// A CachedBlock is a computed partition of a cached dataset.
type CachedBlock struct {
	ID          BlockID
	Fingerprint uint64
	Size        int64
	// Stored is false if there was no room for it.
	Stored bool
}

// A HotKey is a key, printed, and the number of records that had it.
type HotKey struct {
	Key     string
	Records int64
	// Among is the number of records in all of the attempt's groups.
	Among int64
}

// A Failure is why an attempt did not succeed.
type Failure struct {
	// Message has the cause and, where known, the user's line and the place in the input.
	Message string
	// Stack is set after a panic.
	Stack string
	// Permanent failures would happen again, so they end the job at once.
	Permanent bool
	// Fetch is set if the attempt could not read its input from a shuffle, which is not its own fault.
	Fetch *FetchFailure
}

func (f *Failure) Error() string { return f.Message }

// A FetchFailure names the map output that could not be read.
type FetchFailure struct {
	Stage  StageID
	Index  int
	Output MapOutput
	// Unreachable says that no connection could be made to its tasktracker.
	Unreachable bool
}
