// Package plan is the vocabulary that driver, scheduler and executor share: what is to be
// run, and what came of running it. It holds plain data only. The code of a stage is opaque
// here, because the jobtracker runs none of it.
package plan

// A Job is the work of one action or one classic job. A program runs any number of them,
// also at the same time.
type Job struct {
	ID   JobID
	Name string
	// Stages are those that no earlier job of the program has defined, parents first. The
	// last is this job's result stage. The others write shuffles, and stay defined, with
	// their output, until they are released.
	Stages []*Stage
}

// JobID, StageID and DatasetID are positive, and unique within a program.
type (
	JobID     int
	StageID   int
	DatasetID int
)

// A Stage is a chain of fused operators that runs once for each of its tasks.
type Stage struct {
	ID StageID
	// Name points at the user's code, as in "reduce at wordcount.go:21".
	Name string
	// Operators names what is fused into the stage, sources first.
	Operators []Operator
	// Parents are the stages whose shuffle output this one reads. A task may read any
	// partition of it, so every task of every parent must have finished.
	Parents []StageID
	// Reducers is the number of partitions in each task's shuffle output, and 0 in a result stage.
	Reducers int
	// Durable output goes to local disk and outlives its executor. Other output may be in its memory.
	Durable bool
	// SideEffects forbids running two attempts of a task at once.
	SideEffects bool
	// Provisional says that the driver acts on this result stage's results only when the job
	// has ended, so that until then a task may be run again if its input changes.
	Provisional bool
	// MaxRunning, if positive, caps the tasks that run at once.
	MaxRunning int

	Code  []byte
	Blobs []Blob
	Tasks []Task
}

// An Operator describes one dataset that a stage computes.
type Operator struct {
	Dataset DatasetID
	Name    string
	Cached  bool
}

// A Blob is a large value that Code refers to, named by the hash of its content.
// Stages share blobs, so each needs to reach an executor only once.
type Blob struct {
	ID   [16]byte
	Data []byte
}

// A Task is one partition's share of a stage. It is named by its index in Stage.Tasks.
type Task struct {
	// Data says what to read. Like Stage.Code, only the executor understands it.
	Data []byte
	// Input describes that for people, as in "/logs/a.txt:0+134217728". It may be empty.
	Input string
	// Size is the number of input bytes, where known.
	Size int64
	// Hosts hold the input, best first.
	Hosts []string
	// Blocks are the cached partitions that the task reads if its executor has them, most valuable first.
	Blocks []BlockID
}

// A BlockID names a cached partition.
type BlockID struct {
	Dataset   DatasetID
	Partition int
}

// A Release names what a program no longer needs.
type Release struct {
	Stages   []StageID
	Datasets []DatasetID
}

// Capacity is what a program can run on. The driver sizes splits and buffers by it.
type Capacity struct {
	// Slots is the total over all hosts.
	Slots int
	// MemoryPerSlot is the least executor budget that any host has for each of its slots.
	MemoryPerSlot int64
}
