package scheduler

import (
	"time"

	"github.com/millrace-project/millrace/conf"
)

// A Policy holds one program's scheduling settings.
type Policy struct {
	MaxAttempts, MaxLosses int
	Timeout                time.Duration
	LocalityWait           time.Duration
	Speculate              bool
	// SpeculateAfter is the least time that an attempt runs before it gets a rival.
	SpeculateAfter time.Duration
	// Memory is the budget of each executor. 0 leaves it to the tracker's size.
	Memory int64
}

// PolicyOf reads a program's policy from its settings.
func PolicyOf(c *conf.Conf) Policy {
	return Policy{
		MaxAttempts:    conf.MaxAttempts.Get(c),
		MaxLosses:      conf.MaxLosses.Get(c),
		Timeout:        conf.TaskTimeout.Get(c),
		LocalityWait:   conf.LocalityWait.Get(c),
		Speculate:      conf.Speculate.Get(c),
		SpeculateAfter: conf.SpeculateAfter.Get(c),
		Memory:         conf.ExecutorMemory.Get(c),
	}
}

// memoryOn is the budget of the program's executor on t. The default leaves room for a second program.
func (p Policy) memoryOn(t *tracker) int64 {
	if p.Memory > 0 {
		return p.Memory
	}
	return min(int64(t.Slots)<<30, t.Memory/2)
}
