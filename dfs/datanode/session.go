package datanode

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
	"github.com/millrace-project/millrace/internal/transport"
)

// stayJoined keeps a session with the namenode, and returns only an error that retrying cannot cure.
func (s *server) stayJoined() error {
	client := s.NewClient()
	defer client.Close()
	pause, complained := min(conf.DFSHeartbeat.Get(s.Conf)/5, 500*time.Millisecond), false
	for {
		err := s.runSession(client)
		if errors.Is(err, hdfswire.ErrRefused) || errors.Is(err, transport.ErrWrongSecret) || errors.Is(err, transport.ErrIncompatible) {
			return err
		}
		if (s.connected.Swap(false) || !complained) && s.ctx.Err() == nil {
			s.Log.Warn("no contact with the namenode; still trying", "address", s.Master, "error", err)
			complained = true
		}
		if !sleep(s.ctx, pause) {
			return nil
		}
	}
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// A session ends only when all its work has. So no order of an old session, and above all no
// deletion, can act after the next has reported what is here.
type session struct {
	*server
	ctx     context.Context
	stream  *transport.Stream[hdfswire.Report, hdfswire.Orders]
	cluster string
	answers chan hdfswire.Answer
	work    sync.WaitGroup
	// deleting lets one batch of deletions run at a time.
	deleting sync.Mutex
}

func (s *server) runSession(client *transport.Client) error {
	ctx, cancel := context.WithCancel(s.ctx)
	n := &session{server: s, ctx: ctx, answers: make(chan hdfswire.Answer)}
	defer n.work.Wait()
	defer cancel()
	var err error
	if n.stream, err = hdfswire.Join.Open(ctx, client, s.Master); err != nil {
		return err
	}
	defer n.stream.Close()
	if err := n.introduce(); err != nil {
		return err
	}
	n.work.Go(func() {
		defer cancel()
		n.sendReports()
	})
	for {
		orders, err := n.stream.Recv()
		if err == nil {
			err = n.obey(orders)
		}
		if err != nil {
			return err
		}
	}
}

func (n *session) introduce() error {
	identity := n.store.Identity()
	if err := n.stream.Send(hdfswire.Report{Hello: &hdfswire.Hello{Cluster: identity.Cluster, Node: n.id, Seen: identity.Seen}}); err != nil {
		return err
	}
	welcome, err := n.stream.Recv()
	if err != nil {
		return err
	}
	if n.cluster = welcome.Cluster; n.cluster == "" || identity.Cluster != "" && identity.Cluster != n.cluster {
		return fmt.Errorf("%w: it serves cluster %q, and these blocks belong to %s", hdfswire.ErrRefused, n.cluster, identity.Cluster)
	}
	if err := n.obey(welcome); err != nil {
		return err
	}
	return n.stream.Send(hdfswire.Report{Usage: n.store.Usage(), Replicas: n.store.All()})
}

func (n *session) sendReports() {
	heartbeats := time.NewTicker(conf.DFSHeartbeat.Get(n.Conf))
	defer heartbeats.Stop()
	for {
		var report hdfswire.Report
		select {
		case <-n.ctx.Done():
			return
		case <-n.store.Changed():
		case <-heartbeats.C:
			report.Heartbeat = true
		case answer := <-n.answers:
			report.Answers = append(report.Answers, answer)
		}
		// What a task changed travels with its answer, or before it.
		report.Replicas, report.Usage = n.store.Changes(), n.store.Usage()
		if n.stream.Send(report) != nil {
			return
		}
	}
}

func (n *session) obey(orders hdfswire.Orders) error {
	if orders.Seen != nil {
		if err := n.store.Remember(n.cluster, *orders.Seen); err != nil {
			return err
		}
	}
	if len(orders.Clients) > 0 {
		if n.access.Swap(&access{n.cluster, hdfswire.NewTokenKey(n.Secret, n.cluster), orders.Clients, orders.Datanodes}) == nil {
			close(n.joined)
		}
		if !n.connected.Swap(true) {
			n.Log.Info("joined the namenode", "address", n.Master, "cluster", n.cluster)
		}
	}
	if len(orders.Delete) > 0 {
		n.work.Go(func() { n.delete(orders.Delete) })
	}
	for _, id := range orders.Verify {
		select {
		case n.suspects <- id:
		default: // Whoever next reads it finds out.
		}
	}
	for _, task := range orders.Tasks {
		n.work.Go(func() {
			select {
			case n.answers <- n.perform(task):
			case <-n.ctx.Done():
			}
		})
	}
	return nil
}

func (n *session) delete(doomed []hdfswire.Replica) {
	n.deleting.Lock()
	defer n.deleting.Unlock()
	for _, r := range doomed {
		if n.ctx.Err() != nil {
			return
		} else if err := n.store.Delete(r.ID, r.Stamp); err != nil {
			n.Log.Warn("cannot delete a replica", "block", r.ID, "error", err)
		}
	}
}

func (n *session) perform(task hdfswire.Task) hdfswire.Answer {
	answer := hdfswire.Answer{Task: task.ID}
	var err error
	switch r := task.Replica; task.Kind {
	case hdfswire.Copy:
		err = n.copyReplica(n.ctx, &pb.Block{Id: &r.ID, Stamp: &r.Stamp, Length: &r.Length}, task.Target)
	case hdfswire.Freeze:
		answer.Replica = n.store.Freeze(r.ID, r.Stamp)
	case hdfswire.Seal:
		err = n.store.Seal(r)
	default:
		err = fmt.Errorf("this release does not know tasks of kind %d", task.Kind)
	}
	if err != nil {
		answer.Error = err.Error()
		n.Log.Warn("cannot do what the namenode ordered", "block", task.Replica.ID, "error", err)
	}
	return answer
}
