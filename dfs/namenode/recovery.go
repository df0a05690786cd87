package namenode

import (
	"fmt"
	"slices"
	"time"

	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/dfs/namenode/internal/replicas"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

// taskTimeout is how long recovery waits for a datanode that is connected but does not answer.
const taskTimeout = 30 * time.Second

// recover closes a file without its writer. An edit takes the lease away and sets a new
// stamp; the last block's datanodes stop writing and say what they have; those that have
// enough cut it to one length under the new stamp; and a second edit records that. It can
// stop at any point, and be run again from the start.
func (s *server) recover(id uint64, holder string) error {
	file, err := s.submit(&edits.Edit{File: id, Change: &edits.Edit_BeginRecovery{BeginRecovery: &edits.BeginRecovery{Holder: holder}}})
	if file == nil {
		return err
	}
	s.mu.RLock()
	b := file.Building()
	if b == nil {
		s.mu.RUnlock()
		return nil
	}
	path, goal := file.Path(), hdfswire.Replica{ID: b.ID, Stamp: file.Lease.RecoveryStamp}
	unfinished := replicas.Unfinished{Stamp: b.Stamp, Length: b.Length, Truncating: file.Lease.Truncating}
	witnesses, nodes := s.witnesses(b)
	s.mu.RUnlock()

	frozen := s.ask(nodes, hdfswire.Task{Kind: hdfswire.Freeze, Replica: goal})
	for i, w := range witnesses {
		witnesses[i].Replica = frozen[w.Node]
	}
	if goal.Length, nodes, err = unfinished.Settle(witnesses); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if goal.Length > 0 && len(s.ask(nodes, hdfswire.Task{Kind: hdfswire.Seal, Replica: goal})) == 0 {
		return fmt.Errorf("%s: no datanode could finish block %d", path, goal.ID)
	}
	end := &edits.EndRecovery{Block: &edits.Block{Id: goal.ID, Stamp: goal.Stamp, Length: goal.Length}}
	if _, err = s.submit(&edits.Edit{File: id, Change: &edits.Edit_EndRecovery{EndRecovery: end}}); err == nil && !unfinished.Truncating {
		s.Log.Info("closed a file whose writer has gone", "path", path, "last_block_length", goal.Length)
	}
	return err
}

// witnesses returns the datanodes that may have an unfinished block, and those of them that can be asked.
func (s *server) witnesses(b *namespace.Block) (witnesses []replicas.Witness, known []*replicas.Node) {
	pipeline := b.File.Lease.Pipeline
	for _, uuid := range pipeline {
		w := replicas.Witness{Node: s.replicas.Node(uuid), InPipeline: true, Dead: time.Since(s.started) > s.deadAfter}
		if w.Node != nil {
			w.Dead, known = w.Node.Dead, append(known, w.Node)
		}
		witnesses = append(witnesses, w)
	}
	for _, n := range s.replicas.Having(b, func(r namespace.Replica) bool { return r.Stamp >= b.Stamp }) {
		if !slices.Contains(pipeline, n.UUID) {
			witnesses, known = append(witnesses, replicas.Witness{Node: n}), append(known, n)
		}
	}
	return witnesses, known
}

// ask gives a task to each of the nodes that is connected, and returns what those that did it answered.
func (s *server) ask(nodes []*replicas.Node, task hdfswire.Task) map[*replicas.Node]*hdfswire.Replica {
	type reply struct {
		hdfswire.Answer
		from *replicas.Node
	}
	replies, asked := make(chan reply, len(nodes)), 0
	s.mu.Lock()
	for _, n := range nodes {
		if n.Connected {
			asked++
			s.replicas.Assign(n, task, func(a hdfswire.Answer) { replies <- reply{a, n} })
		}
	}
	s.mu.Unlock()
	answers, timeout := map[*replicas.Node]*hdfswire.Replica{}, time.After(taskTimeout)
	for range asked {
		select {
		case r := <-replies:
			if r.Error == "" {
				answers[r.from] = &r.Replica
			}
		case <-timeout:
			return answers
		}
	}
	return answers
}
