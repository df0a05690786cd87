package plan

import "time"

// An Event is one thing that happened to a program. Progress bars, history and web pages
// are all drawn from the stream of them. Exactly one of the pointers is set, and what it
// points to is read-only.
//
// After a jobtracker restart, ProgramStarted, JobStarted and StageStarted come again for
// what is still live, and attempts that were running end without an AttemptEnded.
type Event struct {
	Time time.Time
	// Program is the program's id. Users know it as the job id.
	Program string

	ProgramStarted  *ProgramStarted  `json:",omitempty"`
	ProgramEnded    *ProgramEnded    `json:",omitempty"`
	JobStarted      *JobStarted      `json:",omitempty"`
	JobEnded        *JobEnded        `json:",omitempty"`
	StageStarted    *StageStarted    `json:",omitempty"`
	StageEnded      *StageEnded      `json:",omitempty"`
	AttemptStarted  *AttemptStarted  `json:",omitempty"`
	AttemptProgress *AttemptProgress `json:",omitempty"`
	AttemptEnded    *AttemptEnded    `json:",omitempty"`
	OutputLost      *OutputLost      `json:",omitempty"`
	Notice          *Notice          `json:",omitempty"`
}

// A State is how far a program, job, stage or attempt has come.
type State string

// Only an attempt can be Lost: it ended through no fault of its own, with its tracker or
// for want of its input, and does not count against its task.
const (
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Killed    State = "killed"
	Lost      State = "lost"
)

// ProgramStarted is a program's first event.
type ProgramStarted struct {
	Name, User string
	// Host is where the driver runs.
	Host string
	// Command is the driver's command line, its executable first.
	Command []string
	// OptionsEnd is the index in Command at which more generic options could go, or 0 if unknown.
	OptionsEnd int
	// Settings are the values that were set, with secrets masked.
	Settings map[string]string
	Local    bool
	// Capacity is what there was to run on at the start.
	Capacity Capacity
}

// ProgramEnded is a program's last event.
type ProgramEnded struct {
	State State
	Error string
	// Counters, if the driver gave them, are the totals in which a partition that several jobs computed counts once.
	Counters Counters `json:",omitempty"`
}

// JobStarted says that a job was submitted.
type JobStarted struct {
	Job  JobID
	Name string
	// Result is the job's last stage. The rest are found through Parents.
	Result StageID
	// Stages are those that this job defined, parents first.
	Stages []StageInfo
}

// A StageInfo is a Stage without its code and tasks.
type StageInfo struct {
	ID        StageID
	Name      string
	Operators []Operator
	Parents   []StageID
	Reducers  int
	Tasks     int
	// Size is the sum of its tasks' sizes.
	Size int64
}

// Info describes s.
func (s *Stage) Info() StageInfo {
	info := StageInfo{ID: s.ID, Name: s.Name, Operators: s.Operators, Parents: s.Parents, Reducers: s.Reducers, Tasks: len(s.Tasks)}
	for i := range s.Tasks {
		info.Size += s.Tasks[i].Size
	}
	return info
}

// JobEnded says how a job ended. Its counters count each task once.
type JobEnded struct {
	Job      JobID
	State    State
	Error    string
	Counters Counters
}

// StageStarted says that a stage's tasks may run. It comes again, perhaps for a later job,
// if output is lost after the stage has ended.
type StageStarted struct {
	Job   JobID
	Stage StageID
	Name  string
	// Done of its Tasks already have their output.
	Tasks, Done int
}

// StageEnded says that all of a stage's tasks have succeeded, or that no job waits for them now.
type StageEnded struct {
	Job   JobID
	Stage StageID
	State State
}

// Locality is how near to its input an attempt runs.
type Locality string

// A task with no preferred host, such as a reducer, has the empty Locality.
const (
	CacheLocal Locality = "cache"
	NodeLocal  Locality = "node"
	RackLocal  Locality = "rack"
	OffRack    Locality = "any"
)

// An AttemptInfo says which attempt an event is about.
type AttemptInfo struct {
	Attempt AttemptID
	Job     JobID
	Stage   StageID
	Index   int
	// Try counts the task's earlier attempts.
	Try int
	// Host is the tasktracker's host, and "localhost" in local mode.
	Host string
	// Tracker is its data address, and empty in local mode.
	Tracker     string   `json:",omitempty"`
	Locality    Locality `json:",omitempty"`
	Speculative bool     `json:",omitempty"`
	// Input and Size are the task's.
	Input string `json:",omitempty"`
	Size  int64  `json:",omitempty"`
}

// AttemptStarted says that an attempt was given a slot.
type AttemptStarted struct {
	AttemptInfo
}

// AttemptProgress comes a few times a second at most, for an attempt that has moved.
type AttemptProgress struct {
	Attempt AttemptID
	Stage   StageID
	Index   int
	Progress
}

// AttemptEnded says how an attempt ended. Only the winner of a task has Succeeded.
type AttemptEnded struct {
	AttemptInfo
	Started time.Time
	State   State
	// Error is the cause, in every state but Succeeded.
	Error    string        `json:",omitempty"`
	Stack    string        `json:",omitempty"`
	Log      string        `json:",omitempty"`
	Counters Counters      `json:",omitempty"`
	Cached   []CachedBlock `json:",omitempty"`
	HotKey   HotKey        `json:",omitzero"`
}

// OutputLost says that tasks which had succeeded no longer count as done.
type OutputLost struct {
	Stage   StageID
	Indexes []int
	Reason  string
}

// A Notice is a sentence for the user, such as why the program is waiting.
type Notice struct {
	Message string
}
