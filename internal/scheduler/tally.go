package scheduler

import (
	"encoding/binary"

	"github.com/millrace-project/millrace/internal/plan"
)

// A tally sums a job's counters. It remembers each task's share, packed, so that a rerun can replace it.
type tally struct {
	numbers map[plan.Counter]int
	sums    []int64
	shares  map[plan.StageID][]string // Pairs of varints: a counter's number, and its value.
	scratch []byte
}

var localityCounters = map[plan.Locality]plan.Counter{
	plan.NodeLocal: plan.DataLocalTasks, plan.CacheLocal: plan.CacheLocalTasks,
	plan.RackLocal: plan.RackLocalTasks, plan.OffRack: plan.OtherTasks,
}

func (t *tally) add(counter plan.Counter, n int64) (number int) {
	number, ok := t.numbers[counter]
	if !ok {
		if t.numbers == nil {
			t.numbers = map[plan.Counter]int{}
		}
		number = len(t.sums)
		t.numbers[counter], t.sums = number, append(t.sums, 0)
	}
	t.sums[number] += n
	return number
}

// set replaces a task's share.
func (t *tally) set(st *stage, index int, counters plan.Counters, locality plan.Locality) {
	shares := t.shares[st.ID]
	if shares == nil {
		if t.shares == nil {
			t.shares = map[plan.StageID][]string{}
		}
		shares = make([]string, len(st.tasks))
		t.shares[st.ID] = shares
	}
	for old := []byte(shares[index]); len(old) > 0; {
		number, i := binary.Uvarint(old)
		n, j := binary.Varint(old[i:])
		t.sums[number] -= n
		old = old[i+j:]
	}
	t.scratch = t.scratch[:0]
	count := func(counter plan.Counter, n int64) {
		t.scratch = binary.AppendVarint(binary.AppendUvarint(t.scratch, uint64(t.add(counter, n))), n)
	}
	for counter, n := range counters {
		count(counter, n)
	}
	if locality != "" {
		count(localityCounters[locality], 1)
	}
	shares[index] = string(t.scratch)
}

func (t *tally) totals() plan.Counters {
	totals := make(plan.Counters, len(t.sums))
	for counter, number := range t.numbers {
		if t.sums[number] != 0 {
			totals[counter] = t.sums[number]
		}
	}
	return totals
}
