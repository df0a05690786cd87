// Package journal makes the namenode's edits durable, in order, with hashicorp/raft. It
// supplies raft's three stores, so that every stored byte is checksummed, damage is told
// apart from a write that a crash cut short, and tests can stand in for the disk.
//
// A directory holds the two newest images and the log since the older of them, so one
// damaged image costs nothing. Any other damage stops the start: a namenode that guessed
// would go on to delete the blocks of the files it had forgotten.
package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/millrace-project/millrace/internal/vfs"
)

// FirstIndex is the index of a new journal's image.
const FirstIndex = 1

const voter = "namenode-1"

// soleVoter is stored in each image, where raft can later change it to three.
var soleVoter = raft.Configuration{Servers: []raft.Server{{ID: voter, Address: voter}}}

// A Machine is the state that a journal keeps. Its methods are called one at a time.
type Machine[R any] interface {
	// Apply makes the durable edit that has that index. An error stops the journal.
	Apply(index uint64, edit []byte) (R, error)
	Save(io.Writer) error
	Load(io.Reader) error
}

// Config says where a journal is and how it is kept.
type Config struct {
	Disk vfs.FS
	Dir  string
	// CheckpointEdits is how many edits make a new image due.
	CheckpointEdits uint64
	// Format returns the image with which to start a directory that is empty.
	Format func() ([]byte, error)
	Log    *slog.Logger
}

// A Journal is an open directory of edits.
type Journal[R any] struct {
	raft   *raft.Raft
	log    *logStore
	lock   io.Closer
	failed context.Context
}

// Open loads the machine from the directory, and returns once it has every stored edit.
func Open[R any](c Config, machine Machine[R]) (j *Journal[R], err error) {
	lock, unused, err := claim(c.Disk, c.Dir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			lock.Close()
		}
	}()
	if unused {
		image, err := c.Format()
		if err == nil {
			err = install(c.Disk, c.Dir, image)
		}
		if err != nil {
			return nil, err
		}
	}
	failed, fail := context.WithCancelCause(context.Background())
	j = &Journal[R]{lock: lock, failed: failed}
	if err := j.start(c, &fsm[R]{machine, failed, fail}); err != nil {
		return nil, fmt.Errorf("cannot use the namespace in %s: %w", c.Dir, err)
	}
	return j, nil
}

func claim(disk vfs.FS, dir string) (lock io.Closer, unused bool, err error) {
	if err := vfs.MkdirAll(disk, dir); err != nil {
		return nil, false, err
	}
	if lock, err = disk.Lock(dir); err != nil {
		return nil, false, err
	}
	names, err := disk.List(dir)
	if err == nil {
		err = disk.SyncDir(dir) // The last process may have died between a rename and its sync.
	}
	if err != nil {
		lock.Close()
	}
	return lock, vfs.Unused(names), err
}

// Restore starts an unused directory from an image that EncodeImage made.
func Restore(disk vfs.FS, dir string, image []byte) error {
	lock, unused, err := claim(disk, dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if !unused {
		return fmt.Errorf("%s is not empty, and a restore never overwrites: move it aside first", dir)
	}
	return install(disk, dir, image)
}

func (j *Journal[R]) start(c Config, machine *fsm[R]) error {
	images, err := openImages(c.Disk, c.Dir, c.Log)
	if err != nil {
		return err
	}
	if j.log, err = openLog(c.Disk, c.Dir, images, machine.fail); err != nil {
		return err
	}
	votes, err := openVotes(c.Disk, c.Dir, machine.fail)
	if err != nil {
		return err
	}
	settings := raft.DefaultConfig()
	settings.LocalID = voter
	settings.Logger = hclog.New(&hclog.LoggerOptions{Name: "raft", Level: hclog.Error, DisableTime: true, Output: slog.NewLogLogger(c.Log.Handler(), slog.LevelError).Writer()})
	// A sole voter cannot lose its lead, so these only delay the start.
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = 30*time.Millisecond, 30*time.Millisecond, 30*time.Millisecond
	settings.BatchApplyCh, settings.MaxAppendEntries = true, 1024
	settings.SnapshotThreshold, settings.SnapshotInterval, settings.TrailingLogs = c.CheckpointEdits, time.Second, 0
	settings.NoSnapshotRestoreOnStart = true // Done here, where its error can be seen.
	if err := images.load(machine); err != nil {
		return err
	}
	_, transport := raft.NewInmemTransport(voter)
	if j.raft, err = raft.NewRaft(settings, machine, j.log, votes, images, transport); err != nil {
		return err
	}
	select {
	case <-j.raft.LeaderCh():
		// A new leader says that it is ready before it has applied its log.
		err = j.raft.Barrier(0).Error()
	case <-j.failed.Done():
	}
	if err = j.explain(err); err != nil {
		_ = j.raft.Shutdown().Error()
		j.log.close()
	}
	return err
}

func (j *Journal[R]) explain(err error) error {
	if cause := context.Cause(j.failed); cause != nil {
		return cause
	}
	return err
}

// Submit makes an edit durable, applies it, and returns the machine's result. After an error
// the edit may or may not be found at the next start.
func (j *Journal[R]) Submit(edit []byte) (result R, err error) {
	future := j.raft.Apply(edit, 0)
	if err := j.explain(future.Error()); err != nil {
		return result, err
	}
	return future.Response().(R), nil
}

// Checkpoint writes an image, which lets older parts of the log go.
func (j *Journal[R]) Checkpoint() error {
	if err := j.raft.Snapshot().Error(); !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return err
	}
	return nil
}

// Backup returns an image that has every edit made so far, as read back from the disk.
func (j *Journal[R]) Backup() ([]byte, error) {
	if err := j.Checkpoint(); err != nil {
		return nil, err
	}
	newest, _ := j.log.images.List()
	return vfs.ReadFile(j.log.disk, newest[0].ID)
}

// Failed returns a context that ends, with the cause, when the journal can take no more edits.
func (j *Journal[R]) Failed() context.Context { return j.failed }

// Close writes an image, for a quick next start, and releases the directory. Every call to
// Submit must have returned.
func (j *Journal[R]) Close() error {
	err := context.Cause(j.failed)
	if err == nil {
		err = j.Checkpoint()
	}
	err = errors.Join(err, j.raft.Shutdown().Error())
	j.log.close()
	return errors.Join(err, j.lock.Close())
}

// An fsm is a Machine as raft sees it.
type fsm[R any] struct {
	machine Machine[R]
	failed  context.Context
	fail    context.CancelCauseFunc
}

func (f *fsm[R]) Apply(entry *raft.Log) any {
	if f.failed.Err() != nil {
		return nil
	}
	result, err := f.machine.Apply(entry.Index, entry.Data)
	if err != nil {
		f.fail(fmt.Errorf("edit %d: %w", entry.Index, err))
	}
	return result
}

// Snapshot holds edits up while it encodes, though not reads, and leaves the disk to Persist.
func (f *fsm[R]) Snapshot() (raft.FSMSnapshot, error) {
	if err := context.Cause(f.failed); err != nil {
		return nil, err
	}
	body, err := compress(f.machine.Save)
	return encodedState(body), err
}

func (f *fsm[R]) Restore(body io.ReadCloser) error { return f.machine.Load(decompress(body)) }

type encodedState []byte

func (s encodedState) Persist(sink raft.SnapshotSink) error {
	_, err := sink.Write(s) // raft closes the sink.
	return err
}

func (encodedState) Release() {}
