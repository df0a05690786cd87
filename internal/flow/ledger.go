package flow

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/plan"
)

// A Ledger keeps what a program has counted. What user code counts is kept by partition, so
// a partition that is retried, recomputed or used by a second action still counts once.
type Ledger struct {
	mu      sync.Mutex
	builtIn plan.Counters
	updates map[plan.BlockID]executor.Update
	ignored map[plan.DatasetID]bool
}

// Ignore leaves a dataset's counts out, because it only rehearses work that is done again.
func (l *Ledger) Ignore(id plan.DatasetID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ignored == nil {
		l.ignored = map[plan.DatasetID]bool{}
	}
	l.ignored[id] = true
}

func (l *Ledger) record(updates []executor.Update) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.updates == nil {
		l.updates = map[plan.BlockID]executor.Update{}
	}
	for _, u := range updates {
		id := plan.BlockID{Dataset: u.Dataset, Partition: u.Partition}
		if !l.ignored[u.Dataset] && (u.Complete || !l.updates[id].Complete) {
			l.updates[id] = u
		}
	}
}

func (l *Ledger) addJob(counters plan.Counters) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.builtIn == nil {
		l.builtIn = plan.Counters{}
	}
	l.builtIn.Add(builtIn(counters))
}

func builtIn(counters plan.Counters) plan.Counters {
	counters = maps.Clone(counters)
	maps.DeleteFunc(counters, func(c plan.Counter, _ int64) bool {
		return c.Group != plan.TaskGroup && c.Group != plan.FileGroup && c.Group != plan.JobGroup
	})
	return counters
}

// Counters returns the program's totals.
func (l *Ledger) Counters() plan.Counters {
	l.mu.Lock()
	engine := maps.Clone(l.builtIn)
	l.mu.Unlock()
	return l.total(engine, func(plan.DatasetID) bool { return true })
}

// total returns the engine's counters with what users counted in the chosen datasets.
func (l *Ledger) total(engine plan.Counters, chosen func(plan.DatasetID) bool) plan.Counters {
	l.mu.Lock()
	defer l.mu.Unlock()
	total := plan.Counters{}
	for _, u := range l.updates {
		if chosen(u.Dataset) {
			total.Add(u.Counters)
		}
	}
	maps.Copy(total, engine)
	return total
}

// Shares returns an accumulator's encoded parts, in an order that does not depend on timing.
func (l *Ledger) Shares(accumulator int) [][]byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	var ids []plan.BlockID
	for id, u := range l.updates {
		if _, ok := u.Accumulators[accumulator]; ok {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b plan.BlockID) int {
		return cmp.Or(cmp.Compare(a.Dataset, b.Dataset), cmp.Compare(a.Partition, b.Partition))
	})
	shares := make([][]byte, len(ids))
	for i, id := range ids {
		shares[i] = l.updates[id].Accumulators[accumulator]
	}
	return shares
}
