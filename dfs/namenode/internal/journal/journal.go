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
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/millrace-project/millrace/internal/vfs"
)

const voter = "namenode-1"

// soleVoter is stored in each image, where raft can later change it to three.
var soleVoter = raft.Configuration{Servers: []raft.Server{{ID: voter, Address: voter}}}

// A Machine is the state that a journal keeps. Its methods are called one at a time.
type Machine[R any] interface {
	// Apply makes a durable edit. An error stops the journal.
	Apply(edit []byte) (R, error)
	Save(io.Writer) error
	Load(io.Reader) error
}

// Config says where a journal is and how it is kept.
type Config struct {
	Disk vfs.FS
	Dir  string
	// CheckpointEdits is how many edits make a new image due.
	CheckpointEdits uint64
	// Format writes the state with which to start a directory that is empty.
	Format func(io.Writer) error
	Log    *slog.Logger
}

// A Journal is an open directory of edits.
type Journal[R any] struct {
	raft    *raft.Raft
	log     *logStore
	lock    io.Closer
	failed  context.Context
	queue   chan *submission[R]
	workers sync.WaitGroup
	stop    context.CancelFunc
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
		image, err := firstImage(c.Format)
		if err == nil {
			err = install(c.Disk, c.Dir, image)
		}
		if err != nil {
			return nil, err
		}
	}
	failed, fail := context.WithCancelCause(context.Background())
	j = &Journal[R]{lock: lock, failed: failed, queue: make(chan *submission[R], maxQueued)}
	state := &fsm[R]{machine: machine, failed: failed, fail: fail}
	if err := j.start(c, state); err != nil {
		return nil, fmt.Errorf("cannot use the namespace in %s: %w", c.Dir, err)
	}
	var running context.Context
	running, j.stop = context.WithCancel(failed)
	j.workers.Go(j.commit)
	j.workers.Go(func() { j.checkpointWhenDue(running, c, state) })
	return j, nil
}

// checkpointWhenDue stands in for raft's own rule, which counts entries and not edits.
func (j *Journal[R]) checkpointWhenDue(ctx context.Context, c Config, state *fsm[R]) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		if state.unsaved.Load() >= c.CheckpointEdits {
			if err := j.Checkpoint(); err != nil {
				c.Log.Error("cannot write an image; the log keeps growing", "error", err)
			}
		}
	}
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

// Restore starts an unused directory from a backup.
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
	settings.SnapshotThreshold, settings.SnapshotInterval, settings.TrailingLogs = math.MaxUint64, time.Hour, 0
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
	j.stop()
	close(j.queue)
	j.workers.Wait()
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
	unsaved atomic.Uint64 // Edits since the last image.
}

func (f *fsm[R]) Apply(entry *raft.Log) any {
	if f.failed.Err() != nil {
		return nil
	}
	results, err := applyBatch(f.machine, entry.Data)
	if err != nil {
		f.fail(fmt.Errorf("log entry %d: %w", entry.Index, err))
	}
	f.unsaved.Add(uint64(len(results)))
	return results
}

// Snapshot holds edits up while it encodes, though not reads, and leaves the disk to Persist.
func (f *fsm[R]) Snapshot() (raft.FSMSnapshot, error) {
	if err := context.Cause(f.failed); err != nil {
		return nil, err
	}
	f.unsaved.Store(0)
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
