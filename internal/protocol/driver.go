package protocol

import (
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/scheduler"
	"github.com/millrace-project/millrace/internal/transport"
)

// Drive is a driver's connection. Its first request is Attach, which is answered by Welcome,
// and its last is End, which is answered by the end of the stream.
const Drive = transport.Duplex[[]Request, News]("jobtracker.Drive")

// A Request is from a driver. One field is set.
type Request struct {
	Attach  *Attach            `cbor:",omitempty"`
	Submit  *Job               `cbor:",omitempty"`
	Cancel  plan.JobID         `cbor:",omitempty"`
	Release *plan.Release      `cbor:",omitempty"`
	End     *plan.ProgramEnded `cbor:",omitempty"`
}

// Attach starts a program, or takes one up again.
type Attach struct {
	Program Program
	Policy  scheduler.Policy
	// The records in Replay lack their stages, which are in Stages.
	Replay scheduler.Replay
	Stages []Stage
	// Deployed says that a tasktracker runs the driver, and will report its exit.
	Deployed bool `cbor:",omitempty"`
}

// A Job is a [plan.Job] in transit.
type Job struct {
	ID     plan.JobID
	Name   string
	Stages []Stage
}

// News is for a driver.
type News struct {
	Welcome *Welcome `cbor:",omitempty"`
	// Killed says why the program must stop.
	Killed  string             `cbor:",omitempty"`
	Events  []plan.Event       `cbor:",omitempty"`
	Updates []scheduler.Update `cbor:",omitempty"`
}

// Welcome accepts a driver.
type Welcome struct {
	ID       string
	Capacity plan.Capacity
	// Command, OptionsEnd and Settings describe the program as it was submitted.
	Command    []string
	OptionsEnd int
	Settings   map[string]string
}

// Calls of clients. Those that take a string take a program's id, except Drain.
const (
	Capacity    = transport.Method[scheduler.Policy, plan.Capacity]("jobtracker.Capacity")
	GetPlatform = transport.Method[struct{}, string]("jobtracker.Platform")
	Deploy      = transport.Method[Deployment, string]("jobtracker.Deploy")
	Cluster     = transport.Method[struct{}, plan.Cluster]("jobtracker.Cluster")
	// List includes programs that have ended.
	List   = transport.Method[struct{}, []plan.ProgramStatus]("jobtracker.List")
	Status = transport.Method[string, plan.ProgramStatus]("jobtracker.Status")
	// Wait is Status, once the program has ended.
	Wait = transport.Method[string, plan.ProgramStatus]("jobtracker.Wait")
	Kill = transport.Method[string, plan.ProgramStatus]("jobtracker.Kill")
	// Profiles ends the CPU profiles that the program's executors have made since they started.
	Profiles = transport.Method[string, [][]byte]("jobtracker.Profiles")
	// Drain takes a host or a tracker's address, and returns the addresses of those it drains.
	Drain = transport.Method[string, []string]("jobtracker.Drain")
	Logs  = transport.Duplex[LogRequest, LogChunk]("jobtracker.Logs")
)

// A LogName names one of a program's logs.
type LogName string

// Only a driver that runs on the cluster has its output kept.
const (
	DriverStdout LogName = "stdout"
	DriverStderr LogName = "stderr"
	// TaskLog has what executors print, and the errors of failed attempts.
	TaskLog LogName = "tasks"
)

// A LogRequest asks for logs.
type LogRequest struct {
	Program string
	// From gives, for each log that is wanted, the offset at which to start.
	From map[LogName]int64
	// Follow goes on until the program has ended.
	Follow bool
}

// A LogChunk is a piece of a log.
type LogChunk struct {
	Program string
	Log     LogName
	// Offset is beyond what was asked for if that part is no longer kept.
	Offset int64
	Data   []byte
}
