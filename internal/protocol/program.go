// Package protocol declares what drivers, the jobtracker, tasktrackers and executors say to
// each other.
//
//	driver --Drive--> jobtracker <--Track-- tasktracker --Pipe--> executor --Fetch--> other tasktrackers
//
// Drivers and executors are built into users' programs, so they may be of an older release
// than the daemons. Fields may be added here, and to the types of plan and scheduler that
// messages hold, but none may be renamed, renumbered or given another type.
package protocol

import (
	"runtime"

	"github.com/millrace-project/millrace/internal/artifact"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/transport"
)

// Platform is what this process runs on. All of a cluster's daemons and programs share one.
const Platform = runtime.GOOS + "/" + runtime.GOARCH

const (
	// ErrRefused marks an answer that trying again will not change.
	ErrRefused = transport.Code("refused")
	// ErrNoProgram is for a program id that the jobtracker does not know.
	ErrNoProgram = transport.Code("no such job")
)

// A Program is all that a host needs to run one. It holds secrets, so it is never logged or stored.
type Program struct {
	// ID is empty until the jobtracker has given one.
	ID string
	// Description is what may be shown.
	Description plan.ProgramStarted
	Platform    string
	Settings    map[string]string
	Secrets     map[string]string
	// Masked is text to be kept out of logs.
	Masked []string

	// Plugin is set if Executable is only its loader.
	Executable, Plugin artifact.Hash
	Files              []File
}

// A File is something that tasks find in their directory.
type File struct {
	Hash    artifact.Hash
	Name    string
	Archive bool
}

// Artifacts lists the files that must travel with p.
func (p *Program) Artifacts() []artifact.Hash {
	hashes := []artifact.Hash{p.Executable}
	if p.Plugin != "" {
		hashes = append(hashes, p.Plugin)
	}
	for _, file := range p.Files {
		hashes = append(hashes, file.Hash)
	}
	return hashes
}

// A Deployment asks for a program's driver to run on the cluster.
type Deployment struct {
	Program Program
	Args    []string
	// Dir is the submitter's working directory.
	Dir string
}

// The environment of the processes that a tasktracker starts.
const (
	// ExecutorVariable is set in an executor.
	ExecutorVariable = "MILLRACE_EXECUTOR"
	// DeployedVariable holds the program's id in a driver.
	DeployedVariable = "MILLRACE_DEPLOYED_AS"
)

// The jobtracker's store of artifacts.
const (
	// Missing returns those of the hashes that it lacks.
	Missing = transport.Method[[]artifact.Hash, []artifact.Hash]("jobtracker.Missing")
	// Upload takes a hash. It ends if the file has arrived from elsewhere, or else sends a message, and takes the file's bytes.
	Upload = transport.Bulk[artifact.Hash, struct{}]("jobtracker.Upload")
	// Download takes a hash, and returns the file's bytes.
	Download = transport.Bulk[artifact.Hash, struct{}]("jobtracker.Download")
)
