package flow

import (
	"cmp"
	"maps"
	"runtime"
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
	// retired sums the counts of the datasets that can never be computed again.
	retired plan.Counters
	entries map[plan.DatasetID]map[int]entry
	ignored map[plan.DatasetID]bool
	// shares has the encoded parts of each accumulator that can still be read.
	shares map[int]map[plan.BlockID][]byte
}

// An entry is what one partition has counted.
type entry struct {
	complete     bool
	counters     plan.Counters
	accumulators []int
}

func newLedger() *Ledger {
	return &Ledger{
		builtIn: plan.Counters{}, retired: plan.Counters{}, entries: map[plan.DatasetID]map[int]entry{},
		ignored: map[plan.DatasetID]bool{}, shares: map[int]map[plan.BlockID][]byte{},
	}
}

// Ignore leaves a dataset's counts out, because it only rehearses work that is done again.
func (l *Ledger) Ignore(id plan.DatasetID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ignored[id] = true
}

func (l *Ledger) record(updates []executor.Update) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, u := range updates {
		earlier := l.entries[u.Dataset][u.Partition]
		if l.ignored[u.Dataset] || earlier.complete && !u.Complete {
			continue
		}
		block := plan.BlockID{Dataset: u.Dataset, Partition: u.Partition}
		for _, id := range earlier.accumulators {
			delete(l.shares[id], block)
		}
		for id, share := range u.Accumulators {
			if shares := l.shares[id]; shares != nil {
				shares[block] = share
			}
		}
		if l.entries[u.Dataset] == nil {
			l.entries[u.Dataset] = map[int]entry{}
		}
		l.entries[u.Dataset][u.Partition] = entry{u.Complete, u.Counters, slices.Collect(maps.Keys(u.Accumulators))}
	}
}

// retire keeps only the sum of a dataset's counts, so that a long loop's ledger does not grow.
func (l *Ledger) retire(id plan.DatasetID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addDataset(l.retired, id)
	delete(l.entries, id)
	delete(l.ignored, id)
}

func (l *Ledger) addDataset(total plan.Counters, id plan.DatasetID) {
	for _, e := range l.entries[id] {
		total.Add(e.counters)
	}
}

func (l *Ledger) addJob(counters plan.Counters) {
	l.mu.Lock()
	defer l.mu.Unlock()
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
	defer l.mu.Unlock()
	total := maps.Clone(l.retired)
	for id := range l.entries {
		l.addDataset(total, id)
	}
	maps.Copy(total, l.builtIn)
	return total
}

// countedIn returns what users counted in some datasets that have not retired.
func (l *Ledger) countedIn(ids ...plan.DatasetID) plan.Counters {
	l.mu.Lock()
	defer l.mu.Unlock()
	total := plan.Counters{}
	for _, id := range ids {
		l.addDataset(total, id)
	}
	return total
}

// An Account names an accumulator. Its shares are kept while the driver can reach it.
type Account struct {
	ID int
	// The collector frees objects under 16 bytes together, and not while one of them lives.
	_ [16]byte
}

// NewAccount starts to keep the shares of a new accumulator.
func (d *Driver) NewAccount() *Account {
	l, account := d.p.ledger, &Account{ID: d.NewID()}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shares[account.ID] = map[plan.BlockID][]byte{}
	runtime.AddCleanup(account, func(id int) {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.shares, id)
	}, account.ID)
	return account
}

// Shares returns an accumulator's encoded parts, in an order that does not depend on timing.
func (l *Ledger) Shares(account *Account) (parts [][]byte) {
	defer runtime.KeepAlive(account)
	l.mu.Lock()
	defer l.mu.Unlock()
	shares := l.shares[account.ID]
	for _, block := range slices.SortedFunc(maps.Keys(shares), func(a, b plan.BlockID) int {
		return cmp.Or(cmp.Compare(a.Dataset, b.Dataset), cmp.Compare(a.Partition, b.Partition))
	}) {
		parts = append(parts, shares[block])
	}
	return parts
}
