package plan

import "time"

// A Cluster is a jobtracker's view of itself at one moment.
type Cluster struct {
	Started  time.Time
	Epoch    uint64
	Trackers []TrackerStatus
	// Programs are those that have not ended, oldest first.
	Programs []ProgramStatus
}

// A TrackerStatus describes one tasktracker.
type TrackerStatus struct {
	// Address is its data port, which also names it.
	Address, Host, Rack string
	Slots, Running      int
	// Memory is what executors may have between them, and Reserved what they do have.
	Memory, Reserved int64
	Executors        int
	Draining         bool
	// SetAside is true while it gets no tasks, because they fail there and succeed elsewhere.
	SetAside bool
}

// A ProgramStatus describes one program.
type ProgramStatus struct {
	ID, Name, User string
	State          State
	Error          string `json:",omitempty"`
	Started        time.Time
	Ended          time.Time `json:",omitzero"`
	// Jobs counts its jobs so far.
	Jobs int
	// Running, Pending and Done count tasks.
	Running, Pending, Done int
	// Waiting, if not empty, says why none of its tasks can run.
	Waiting  string   `json:",omitempty"`
	Counters Counters `json:",omitempty"`
}
