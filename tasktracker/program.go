package tasktracker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/artifact"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/scheduler"
)

// A program has files here, and perhaps an executor.
type program struct {
	spec *protocol.Program
	// dir is its directory on each scratch disk. It is never reused, so it can be deleted at leisure.
	dir      string
	executor *executor
	crashed  bool // Its last executor died with shuffle output in memory.
}

func (t *tracker) newDir() string {
	t.lastDir++
	return "program-" + strconv.Itoa(t.lastDir)
}

func (t *tracker) introduce(spec *protocol.Program) {
	if t.programs[spec.ID] == nil {
		t.programs[spec.ID] = &program{spec: spec, dir: t.newDir()}
	}
}

func (t *tracker) carry(order scheduler.Order) error {
	p := t.programs[order.Program]
	if p == nil {
		if order.Action == scheduler.Launch {
			return fmt.Errorf("the jobtracker sent a task of %s before the program", order.Program)
		}
		return nil
	}
	if order.Action == scheduler.Launch && p.executor == nil {
		p.executor, p.crashed = t.startExecutor(p, order.Memory), false
	}
	switch e := p.executor; {
	case order.Action == scheduler.Drop:
		t.drop(p)
	case e == nil:
		if order.Action == scheduler.Evict {
			t.report(protocol.Report{ExecutorEnded: &protocol.ExecutorEnded{Program: order.Program, Spilled: true}})
		}
	case order.Action == scheduler.Abandon:
		if e.attempts[order.Attempt] {
			e.kill(errHungAttempt)
		}
	default:
		if order.Action == scheduler.Launch {
			e.attempts[order.Attempt] = true
		}
		e.leaving = e.leaving || order.Action == scheduler.Evict
		e.orders.Put(order)
	}
	return nil
}

func (t *tracker) dropAll() {
	for _, p := range t.programs {
		t.drop(p)
	}
}

func (t *tracker) drop(p *program) {
	delete(t.programs, p.spec.ID)
	e := p.executor
	if e != nil {
		e.dismiss()
	}
	inUse := map[artifact.Hash]bool{}
	use := func(spec *protocol.Program) {
		for _, hash := range spec.Artifacts() {
			inUse[hash] = true
		}
	}
	for _, other := range t.programs {
		use(other.spec)
	}
	for _, driver := range t.drivers {
		use(driver.spec)
	}
	t.children.Go(func() {
		if e != nil {
			<-e.done
		}
		t.removeDir(p.dir)
		t.artifacts.Prune(conf.ArtifactCacheSize.Get(t.daemon.Conf), inUse)
	})
}

func (t *tracker) removeDir(name string) {
	for _, dir := range t.space.Sub(name) {
		if err := os.RemoveAll(dir); err != nil {
			t.daemon.Log.Warn("cannot delete scratch files", "error", err)
		}
	}
}

// freshDir makes an empty directory on the first scratch disk that works.
func (t *tracker) freshDir(name ...string) (string, error) {
	var failures error
	for _, dir := range t.space.Sub(name...) {
		err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700))
		if err == nil {
			return dir, nil
		}
		failures = errors.Join(failures, err)
	}
	return "", failures
}

// download fetches those of a program's files that are not here yet.
func (t *tracker) download(ctx context.Context, spec *protocol.Program) error {
	for _, hash := range spec.Artifacts() {
		if err := t.artifacts.Ensure(ctx, hash, func() error { return t.downloadOne(hash) }); err != nil {
			return fmt.Errorf("fetching the program's files from the jobtracker: %w", err)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// downloadOne is shared by programs, so none of them can cancel it. It ends with the client.
func (t *tracker) downloadOne(hash artifact.Hash) error {
	stream, err := protocol.Download.Open(context.Background(), t.client, t.daemon.Master)
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := stream.Send(hash); err != nil {
		return err
	}
	t.daemon.Log.Info("downloading an artifact", "hash", hash)
	return t.artifacts.Put(hash, stream)
}

// settings are a program's, except for those that describe the host.
func (t *tracker) settings(spec *protocol.Program) (map[string]string, error) {
	settings := map[string]string{}
	maps.Copy(settings, spec.Settings)
	c := t.daemon.Conf
	settings[conf.JobTracker.Key] = t.daemon.Master
	settings[conf.DaemonHost.Key], settings[conf.BindHost.Key] = t.daemon.Host, conf.BindHost.Get(c)
	for _, path := range []conf.Setting[string]{conf.StateDir, conf.SecretFile} {
		var err error
		if settings[path.Key], err = filepath.Abs(path.Get(c)); err != nil {
			return nil, err
		}
	}
	return settings, nil
}
