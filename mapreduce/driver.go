package mapreduce

import (
	"context"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/flow"
)

// A Driver runs a program's jobs. It is safe for concurrent use.
type Driver flow.Driver

func (d *Driver) engine() *flow.Driver { return (*flow.Driver)(d) }

// Open returns a Driver for a program that does not start with [Main]. It prints nothing
// and handles no signals. To run on a cluster, the program must call [ServeTasks] first.
func Open(ctx context.Context, c *conf.Conf) (*Driver, error) {
	d, err := flow.Open(ctx, c, driver.Options{Name: programName(c, ""), EndsAsLastJob: true})
	return (*Driver)(d), err
}

// Close ends a program started with [Open], and removes its scratch files. A cluster records
// the program as ending like the last job that ran or, if it was deployed, by its exit status.
func (d *Driver) Close() error { return d.engine().Close(nil) }

// Context returns the context that jobs run under. [Main] cancels it on SIGINT and SIGTERM.
func (d *Driver) Context() context.Context { return d.engine().Context() }

// WithContext returns a Driver of the same program whose jobs stop when ctx is cancelled.
func (d *Driver) WithContext(ctx context.Context) *Driver {
	return (*Driver)(d.engine().WithContext(ctx))
}

// Conf returns the program's settings.
func (d *Driver) Conf() *conf.Conf { return d.engine().Conf() }

// ID returns the program's identity, as listings and history show it.
func (d *Driver) ID() string { return d.engine().ID() }

// Slots returns how many tasks can run at once.
func (d *Driver) Slots() int { return d.engine().Slots() }

// Counters returns the totals of all the program's jobs so far.
func (d *Driver) Counters() Counters { return newCounters(d.engine().Ledger().Counters()) }
