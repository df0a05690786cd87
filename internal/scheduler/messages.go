package scheduler

import (
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

// Output is what a shell must carry out, each list in order.
type Output struct {
	Orders  []Order
	Updates []Update
	Events  []plan.Event
}

// An Action is what an Order asks for.
type Action uint8

const (
	// Launch starts the Assignment, and an executor for it if the program has none there.
	Launch Action = iota + 1
	// Kill stops the Attempt, which still reports its end.
	Kill
	// Abandon gives up on an Attempt that ignores Kill. Its slot counts as free, so its executor should be killed.
	Abandon
	// Discard deletes the output that the Attempt wrote for the Stage.
	Discard
	// Forget deletes what Release names.
	Forget
	// Evict has the program's executor write its shuffle output to disk, and exit.
	Evict
	// Drop ends the program's executor and deletes its files.
	Drop
	// Dismiss tells a draining tracker that nothing needs it any more.
	Dismiss
	// Prune deletes every cached dataset but those that Release names.
	Prune
)

// An Order is for one tracker.
type Order struct {
	Tracker, Program string
	Action           Action
	Attempt          plan.AttemptID
	Stage            plan.StageID
	Release          plan.Release

	Assignment *plan.Assignment
	// InputsVersion is the same in assignments of a stage that have the same Inputs.
	InputsVersion uint64
	// Memory is the budget of the assignment's executor.
	Memory int64
}

// A Report says that an attempt has ended.
type Report struct {
	Attempt plan.AttemptID
	Outcome plan.Outcome
	// Elapsed is the time it ran, without the time it queued.
	Elapsed time.Duration
	// Blameless marks a failure that was another's doing.
	Blameless bool
	// Declined says that it never started, because those ahead of it took too long.
	Declined bool
}

// TrackerInfo is what a tracker says of itself when it joins.
type TrackerInfo struct {
	Address, Host, Rack string
	Slots               int
	// Memory is what its executors may have between them.
	Memory int64
	// Holdings are what it has from before it lost its jobtracker. No attempt is running.
	Holdings []Holding
}

// A Holding says that a tracker has files of a program.
type Holding struct {
	Program string
	// Memory is the budget of the program's executor, and 0 if there is none.
	Memory int64
	// Crashed says that an executor has died, and the scheduler may not have heard.
	Crashed bool
}

// An Update is for one driver. One field besides Program is set. Any prefix of a program's
// updates leaves its ledger in a state from which it can safely go on.
type Update struct {
	Program string
	Won     *Won
	// Lost names tasks whose output has gone. They keep their fingerprints.
	Lost *plan.OutputLost
	// Reset names stages that start again, because their input has changed.
	Reset []plan.StageID
	// Exposed names stages whose output can no longer change.
	Exposed []plan.StageID
	// Forgotten names released stages that are now gone.
	Forgotten []plan.StageID
	// Doomed says why every job of the program fails from now on.
	Doomed string
	Ended  *plan.JobEnded
}

// Won announces the attempt whose outcome stands for a task.
type Won struct {
	Stage    plan.StageID
	Index    int
	Attempt  plan.AttemptID
	Tracker  string
	Locality plan.Locality
	Outcome  plan.Outcome
	// Jobs are waiting for the stage.
	Jobs []plan.JobID
	// Owner is the job that counts the task: the first it won for.
	Owner plan.JobID
}
