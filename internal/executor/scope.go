package executor

import (
	"fmt"

	"github.com/millrace-project/millrace/internal/plan"
)

// A Scope collects what user code counted while it computed one partition of one dataset.
// The driver keeps one per partition, however often that is computed, so each counts once.
type Scope struct {
	Dataset   plan.DatasetID
	Partition int
	// Complete is false if the partition was abandoned part-way, as by a take.
	Complete bool
	// Accumulators holds the partition's share of each accumulator that it added to.
	Accumulators map[int]Share

	// number is its place among the attempt's scopes, in the order that they began.
	number int
	sums   map[plan.Counter]*int64
	// last saves a lookup when the same counter is added to again.
	last    plan.Counter
	lastSum *int64
}

// A Share is a typed part of an accumulator's value.
type Share interface {
	Encode() []byte
}

func (s *Scope) add(c plan.Counter, n int64) {
	if s.lastSum == nil || c != s.last {
		if s.sums == nil {
			s.sums = map[plan.Counter]*int64{}
		}
		if s.sums[c] == nil {
			s.sums[c] = new(int64)
		}
		s.last, s.lastSum = c, s.sums[c]
	}
	*s.lastSum += n
}

func (s *Scope) counters() plan.Counters {
	counters := make(plan.Counters, len(s.sums))
	for c, sum := range s.sums {
		counters[c] = *sum
	}
	return counters
}

// An Update is a Scope as the driver receives it.
type Update struct {
	Dataset      plan.DatasetID
	Partition    int
	Complete     bool
	Counters     plan.Counters
	Accumulators map[int][]byte
}

// Updates returns what the task's user code has counted.
func (t *Task) Updates() []Update { return append(t.updatesSince(0), t.a.repeated...) }

// Record runs f, and returns what was counted in computing the datasets that it read.
func (t *Task) Record(f func()) []Update {
	scopes, repeated := t.a.scopesBegun, len(t.a.repeated)
	f()
	return append(t.updatesSince(scopes), t.a.repeated[repeated:]...)
}

// Repeat reports again what was counted when a cached partition was computed, since that
// attempt may not have won.
func (t *Task) Repeat(updates []Update) { t.a.repeated = append(t.a.repeated, updates...) }

func (t *Task) updatesSince(first int) []Update {
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	var updates []Update
	for _, s := range t.a.scopes {
		if s.number < first {
			continue
		}
		u := Update{Dataset: s.Dataset, Partition: s.Partition, Complete: s.Complete, Counters: s.counters(), Accumulators: map[int][]byte{}}
		for id, share := range s.Accumulators {
			u.Accumulators[id] = share.Encode()
		}
		updates = append(updates, u)
	}
	return updates
}

// Within runs f with a view of the task that counts for one partition of a dataset.
func (t *Task) Within(dataset plan.DatasetID, partition int, f func(*Task)) {
	scope := &Scope{Dataset: dataset, Partition: partition, number: t.a.scopesBegun}
	t.a.scopesBegun++
	(&Task{a: t.a, scope: scope}).Step(f)
	scope.Complete = true
}

// Step runs f, and then what f deferred, while whatever f emits to is still open.
func (t *Task) Step(f func(*Task)) {
	step := &Task{a: t.a, scope: t.scope}
	f(step)
	step.runDeferred()
}

// Defer has f run at the end of the step or, if that is cut short, of the task.
func (t *Task) Defer(f func() error) {
	if len(t.deferred) == 0 {
		t.a.deferring = append(t.a.deferring, t)
	}
	t.deferred = append(t.deferred, f)
}

func (t *Task) runDeferred() {
	for len(t.deferred) > 0 {
		last := t.deferred[len(t.deferred)-1]
		t.deferred = t.deferred[:len(t.deferred)-1]
		if err := last(); err != nil {
			t.Fail(fmt.Errorf("clean up: %w", err))
		}
	}
}

// Count runs f with exclusive use of the task's scope.
func (t *Task) Count(f func(*Scope)) {
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	if s := t.scope; s.Accumulators == nil {
		s.Accumulators = map[int]Share{}
		t.a.scopes = append(t.a.scopes, s)
	}
	f(t.scope)
}

// Add adds n to a user's counter.
func (t *Task) Add(c plan.Counter, n int64) { t.Count(func(s *Scope) { s.add(c, n) }) }
