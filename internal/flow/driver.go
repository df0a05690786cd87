// Package flow is the dataflow graph that both mapreduce and rdd build. On the driver it
// cuts a graph into stages at its shuffles and runs them. On executors it supplies the
// operators that every keyed step is made of: partition, combine, sort, group and join.
//
// Records are pushed: an [Operator] calls its parent with a closure, so a stage is one loop
// of typed calls. Operators report errors by failing their task.
package flow

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/memory"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/ship"
)

// A Driver is a program's connection to the engine, with the context that its jobs run
// under. Its fields are unexported because the public driver type is defined as this one.
type Driver struct {
	ctx context.Context
	p   *program
}

type program struct {
	conf     *conf.Conf
	session  *driver.Session
	capacity plan.Capacity
	ledger   *Ledger
	// Stages and datasets draw on one sequence, so either can name a scope.
	ids, jobs   atomic.Int64
	sourceBytes atomic.Int64
	// defining orders the definitions of stages, and guards the nodes' levels.
	defining sync.Mutex

	mu      sync.Mutex
	atClose map[int]func() error
}

// Open starts a program, locally or on the cluster that c names.
func Open(ctx context.Context, c *conf.Conf, options driver.Options) (*Driver, error) {
	if err := ship.SelfCheck(); err != nil {
		return nil, err
	}
	p := &program{conf: c, ledger: newLedger(), atClose: map[int]func() error{}}
	options.Totals = p.ledger.Counters
	session, err := driver.Open(ctx, c, options)
	if err != nil {
		return nil, err
	}
	capacity, err := session.Capacity(ctx)
	if err != nil {
		_ = session.Close(err)
		return nil, err
	}
	p.session, p.capacity = session, capacity
	d := &Driver{p: p}
	// The driver's own work also ends when the program is killed from outside.
	var cancel context.CancelCauseFunc
	d.ctx, cancel = context.WithCancelCause(ctx)
	context.AfterFunc(session.Context(), func() { cancel(context.Cause(session.Context())) })
	return d, nil
}

// Memory returns the budget of all the slots together.
func (d *Driver) Memory() int64 { return int64(d.Slots()) * d.p.capacity.MemoryPerSlot }

// Close ends the program, which failed if cause is not nil.
func (d *Driver) Close(cause error) error {
	err := d.p.session.Close(cause)
	d.p.mu.Lock()
	defer d.p.mu.Unlock()
	for id, remove := range d.p.atClose {
		delete(d.p.atClose, id)
		if failed := remove(); err == nil {
			err = failed
		}
	}
	return err
}

// AtClose has remove run when the program ends, or earlier by the function it returns.
func (d *Driver) AtClose(remove func() error) (now func()) {
	p, id := d.p, d.NewID()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.atClose[id] = remove
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.atClose[id] != nil && remove() == nil {
			delete(p.atClose, id)
		}
	}
}

// Context returns the context that jobs run under.
func (d *Driver) Context() context.Context { return d.ctx }

// WithContext returns a Driver of the same program whose jobs run under ctx.
func (d *Driver) WithContext(ctx context.Context) *Driver { return &Driver{ctx, d.p} }

// Conf returns the program's settings.
func (d *Driver) Conf() *conf.Conf { return d.p.conf }

// ID names the program.
func (d *Driver) ID() string { return d.p.session.ID() }

// Profiles ends and returns the CPU profiles of executors in other processes.
func (d *Driver) Profiles(ctx context.Context) ([][]byte, error) { return d.p.session.Profiles(ctx) }

// Slots returns how many tasks can run at once.
func (d *Driver) Slots() int { return d.p.capacity.Slots }

// Ledger returns what the program has counted.
func (d *Driver) Ledger() *Ledger { return d.p.ledger }

// NewID returns a number that is unique in the program.
func (d *Driver) NewID() int { return int(d.p.ids.Add(1)) }

// OperatorLimit returns how much one sort buffer or hash table may hold.
func (d *Driver) OperatorLimit() int64 { return memory.PerOperator(d.p.capacity.MemoryPerSlot) }

// Reducers chooses the number of partitions for a shuffle of about size bytes: what the user
// asked for, or else whole rounds of slots with about perTask bytes in each task.
func (d *Driver) Reducers(asked int, size, perTask int64) int {
	if asked > 0 {
		return asked
	}
	if set := conf.Reducers.Get(d.p.conf); set > 0 {
		return set
	}
	const tiny, most = 1 << 20, 4096
	slots := int64(d.Slots())
	if size < slots*tiny {
		return int(size/tiny + 1)
	}
	rounds := (size + slots*perTask - 1) / (slots * perTask)
	return int(min(rounds*slots, max(most, 2*slots)))
}

// SameProgram reports whether two Drivers run the same program.
func (d *Driver) SameProgram(other *Driver) bool { return other != nil && d.p == other.p }
