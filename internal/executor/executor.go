// Package executor runs the attempts of one program's tasks, and keeps what they leave
// behind: shuffle output and cached partitions. It is the only place where user code runs.
//
// In local mode it lives in the program's own process. On a cluster it is a child of a
// tasktracker. What a stage does is up to its [Code]; this package gives that code a
// [Task], and turns however it ends into an outcome.
package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/memory"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/ship"
	"github.com/millrace-project/millrace/internal/shuffle"
)

// Code is the decoded form of a stage. Its tasks share it.
type Code interface {
	// Run runs one task, and returns its result for the driver. It fails by [Task.Fail].
	Run(t *Task) []byte
}

// Config describes an executor.
type Config struct {
	Conf *conf.Conf
	// Memory is the budget in bytes, and Slots the most attempts that run at once.
	Memory int64
	Slots  int
	// ScratchDirs belong to this program on this host. They are made when first needed.
	ScratchDirs []string
	// WorkDir holds the files that came with the program.
	WorkDir string
	// Address is the data port of this host's tasktracker, and Fetch reaches the others.
	Address string
	Fetch   shuffle.Fetcher
	Secrets map[string]string
	// Log, if set, receives what tasks log, a whole line in each write.
	Log io.Writer
}

// An Executor is safe for concurrent use.
type Executor struct {
	config Config
	store  *shuffle.Store
	code   ship.Cache

	mu sync.Mutex
	// stages holds the code of the stages that ran last. Nobody announces a result stage's
	// end, and decoding again is cheap, so a short list does.
	stages []*stage
}

const stagesKept = 8

type stage struct {
	id   plan.StageID
	load func() (*ship.Program, error)
}

// New returns an Executor.
func New(c Config) *Executor {
	store := shuffle.NewStore(memory.ForStorage(c.Memory, max(c.Slots, 1)), c.ScratchDirs)
	store.Address, store.Fetch = c.Address, c.Fetch
	return &Executor{config: c, store: store}
}

// Start runs an attempt on a new goroutine. Cancelling ctx kills it, as soon as it next
// touches a record.
func (e *Executor) Start(ctx context.Context, assignment plan.Assignment) *Attempt {
	a := newAttempt(ctx, e, assignment)
	go a.run()
	return a
}

func (e *Executor) program(s *plan.Stage) (*ship.Program, error) {
	e.mu.Lock()
	var found *stage
	for _, known := range e.stages {
		if known.id == s.ID {
			found = known
		}
	}
	if found == nil {
		found = &stage{s.ID, sync.OnceValues(func() (*ship.Program, error) { return e.code.Decode(s.Code, s.Blobs) })}
		e.stages = append([]*stage{found}, e.stages[:min(len(e.stages), stagesKept-1)]...)
	}
	e.mu.Unlock()
	program, err := found.load()
	if err != nil {
		return nil, fmt.Errorf("load the code of stage %d: %w", s.ID, err)
	}
	return program, nil
}

// Store returns the executor's outputs, to be served to other hosts.
func (e *Executor) Store() *shuffle.Store { return e.store }

// Release frees what the program no longer needs.
func (e *Executor) Release(r plan.Release) { e.store.Release(r) }

// Discard frees the output of an attempt that did not win.
func (e *Executor) Discard(stage plan.StageID, attempt plan.AttemptID) {
	e.store.Discard(shuffle.Name{Stage: stage, Attempt: attempt})
}

// SpillAll moves shuffle output to disk, so that the executor can be stopped without losing it.
func (e *Executor) SpillAll() error { return e.store.SpillAll() }

// Close removes the scratch directories. It is for the program's end.
func (e *Executor) Close() error {
	var err error
	for _, dir := range e.config.ScratchDirs {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}
