package scheduler

import (
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

// queues hold a runnable stage's pending tasks, by where they would rather run. A task is
// in several, and an entry whose task is no longer queued is dropped when it is met.
type queues struct {
	pending        int
	byCache        map[*tracker]*queue
	byHost, byRack map[string]*queue
	// Each task is also in one of these, by what it is waiting for.
	anywhere, hosted, cached, picky queue
	// passedOver is when each tracker first found nothing here that was near it.
	passedOver map[*tracker]time.Time
}

type queue []int32

// pickyScan bounds the picky tasks that one offer looks at. They take turns at the front.
const pickyScan = 16

func push[K comparable](queues *map[K]*queue, key K, index int) {
	if *queues == nil {
		*queues = map[K]*queue{}
	}
	q := (*queues)[key]
	if q == nil {
		q = new(queue)
		(*queues)[key] = q
	}
	if n := len(*q); n == 0 || (*q)[n-1] != int32(index) {
		*q = append(*q, int32(index))
	}
}

func (q *queue) pop(st *stage) (index int, ok bool) {
	for q != nil && len(*q) > 0 {
		index, *q = int((*q)[0]), (*q)[1:]
		if t := &st.tasks[index]; t.queued && !t.picky() {
			return index, true
		}
	}
	return 0, false
}

func (s *Scheduler) fillQueues(st *stage) {
	if st.queues != nil {
		st.program.pending -= st.queues.pending
	}
	st.queues = &queues{}
	for i := range st.tasks {
		st.tasks[i].queued = false
		s.requeue(st, i)
	}
}

// requeue puts a task in its stage's queues, or takes it out, as its state requires.
func (s *Scheduler) requeue(st *stage, index int) {
	q, t := st.queues, &st.tasks[index]
	if q == nil {
		return
	}
	pending := !t.done
	for a := t.attempt; a != nil; a = a.sibling {
		pending = pending && a.verdict != "" && !st.SideEffects
	}
	if pending == t.queued {
		return
	}
	if t.queued = pending; !pending {
		q.pending--
		st.program.pending--
		return
	}
	q.pending++
	st.program.pending++
	s.offerAll = true
	if t.picky() {
		q.picky = append(q.picky, int32(index))
		return
	}
	last := s.queueNear(st, index)
	*last = append(*last, int32(index))
}

// queueNear queues a task for the trackers that it prefers, and returns the queue from which any other may take it.
func (s *Scheduler) queueNear(st *stage, index int) *queue {
	q, spec := st.queues, &st.Tasks[index]
	last := &q.anywhere
	for _, block := range spec.Blocks {
		for t := range st.program.holders(block) {
			push(&q.byCache, t, index)
			s.planOffer(t)
			last = &q.cached
		}
		if last == &q.cached {
			return last
		}
	}
	for _, host := range spec.Hosts {
		push(&q.byHost, host, index)
		for _, t := range s.hosts[host] {
			push(&q.byRack, t.Rack, index)
			if t.usable() {
				s.planOffer(t)
				last = &q.hosted
			}
		}
	}
	return last
}

// pick takes the best task of st for t. A tracker that has nothing near it waits, once in
// each stage, for those that do; from then on it takes what it can get.
func (s *Scheduler) pick(st *stage, t *tracker) (index int, ok bool) {
	q := st.queues
	if q.pending == 0 || st.MaxRunning > 0 && len(st.attempts) >= st.MaxRunning {
		return 0, false
	}
	for range min(len(q.picky), pickyScan) {
		index, q.picky = int(q.picky[0]), q.picky[1:]
		if task := &st.tasks[index]; task.queued && task.picky() {
			if s.suits(st, task.trouble, t) {
				return index, true
			}
			q.picky = append(q.picky, int32(index))
		}
	}
	for _, near := range [...]*queue{q.byCache[t], q.byHost[t.Host], &q.anywhere} {
		if index, ok = near.pop(st); ok {
			return index, true
		}
	}
	since, ok := q.passedOver[t]
	if !ok {
		if q.passedOver == nil {
			q.passedOver = map[*tracker]time.Time{}
		}
		since, q.passedOver[t] = s.now, s.now
	}
	for i, far := range [...]*queue{q.byRack[t.Rack], &q.hosted, &q.cached} {
		if s.now.Sub(since) < time.Duration(i+1)*st.program.policy.LocalityWait {
			break
		}
		if index, ok = far.pop(st); ok {
			return index, true
		}
	}
	return 0, false
}

// suits reports whether a task that has had trouble may run on t.
func (s *Scheduler) suits(st *stage, trouble *trouble, t *tracker) bool {
	p := st.program
	if trouble.mustRead != nil {
		if holders := slices.Collect(p.holders(*trouble.mustRead)); len(holders) > 0 {
			return slices.Contains(holders, t)
		}
	}
	untried := func(t *tracker) bool {
		return t.usable() && p.policy.memoryOn(t) <= t.Memory && !slices.Contains(trouble.failedOn, t)
	}
	return untried(t) || !slices.ContainsFunc(s.live, untried)
}

func (s *Scheduler) locality(st *stage, index int, t *tracker) plan.Locality {
	spec := &st.Tasks[index]
	for _, block := range spec.Blocks {
		for holder := range st.program.holders(block) {
			if holder == t {
				return plan.CacheLocal
			}
		}
	}
	if len(spec.Hosts) == 0 {
		return ""
	}
	if slices.Contains(spec.Hosts, t.Host) {
		return plan.NodeLocal
	}
	for _, host := range spec.Hosts {
		if others := s.hosts[host]; len(others) > 0 && others[0].Rack == t.Rack {
			return plan.RackLocal
		}
	}
	return plan.OffRack
}
