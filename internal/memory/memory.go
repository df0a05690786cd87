// Package memory sizes an executor's budget, and tunes the Go heap to it.
package memory

// PerOperator returns how much one sort buffer or hash table may hold, given the budget for
// each slot. Half of a budget is for the running tasks, which have two such operators at
// work at a time. The driver fixes it in the plan, so that a rerun flushes at the same records.
func PerOperator(perSlot int64) int64 { return min(max(perSlot/4, 256<<10), 512<<20) }

// ForStorage returns what is left of a budget for shuffle output and cached partitions.
func ForStorage(budget int64, slots int) int64 {
	return max(budget-2*int64(slots)*PerOperator(budget/int64(slots)), 0)
}
