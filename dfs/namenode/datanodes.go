package namenode

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs/namenode/internal/replicas"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/transport"
)

// A session is a connected datanode's stream. Only the one in server.sessions speaks for its node.
type session struct {
	stream *transport.Stream[hdfswire.Orders, hdfswire.Report]
	// ahead says that the datanode has seen history that the namespace lacks. It must go on
	// remembering that, so it is sent no newer mark.
	ahead bool
}

func (s *server) serveDatanode(ctx context.Context, stream *transport.Stream[hdfswire.Orders, hdfswire.Report]) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	} else if first.Hello == nil {
		return fmt.Errorf("%w: it did not introduce itself", hdfswire.ErrRefused)
	}
	id, current := first.Hello.Node, &session{stream: stream}
	if err := daemon.CheckAdvertised(ctx, id.Address()); err != nil {
		return s.refuse(id, err)
	}
	welcome, err := s.welcome(first.Hello, current)
	if err != nil {
		return s.refuse(id, err)
	}
	if err := stream.Send(welcome); err != nil {
		return err
	}
	all, err := stream.Recv()
	if err != nil {
		return err
	}
	node, pending := s.join(id, all, current)

	ctx, cancel := context.WithCancel(ctx)
	var sender sync.WaitGroup
	defer sender.Wait()
	defer cancel()
	defer s.leave(node, current)
	sender.Go(func() { s.sendOrders(ctx, node, current, pending) })
	for {
		report, err := stream.Recv()
		if err != nil || !s.takeReport(node, current, report) {
			stream.Close()
			return err
		}
	}
}

func (s *server) refuse(id hdfswire.NodeID, why error) error {
	s.Log.Warn("refused a datanode", "address", id.Address(), "error", why)
	return fmt.Errorf("%w: %w", hdfswire.ErrRefused, why)
}

func (s *server) mark() *hdfswire.Mark {
	return &hdfswire.Mark{Epoch: s.ns.Epoch(), Index: s.ns.Index()}
}

func (s *server) welcome(hello *hdfswire.Hello, current *session) (hdfswire.Orders, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id, seen := hello.Node, hello.Seen
	if hello.Cluster != "" && hello.Cluster != s.ns.Cluster() {
		return hdfswire.Orders{}, fmt.Errorf("its blocks belong to cluster %s, but the namespace in %s is %s. They are untouched. "+
			"If the namespace was lost, restore it from a backup; to use this datanode here, give it an empty %s", hello.Cluster, s.dir, s.ns.Cluster(), conf.DataDirs.Key)
	}
	if !s.hosts.Load().includes(id) {
		return hdfswire.Orders{}, fmt.Errorf("%s is not in the file that %s names: add it, and run millrace dfsadmin -refreshNodes", id.Host, conf.IncludedHostsFile.Key)
	}
	if twin := s.replicas.Node(id.UUID); twin != nil && twin.Connected && twin.IP != id.IP {
		return hdfswire.Orders{}, fmt.Errorf("the datanode at %s has the same identity: one's directory is a copy of the other's, and must be emptied", twin.Address())
	}
	orders := hdfswire.Orders{Cluster: s.ns.Cluster()}
	if current.ahead = hello.Cluster != "" && !s.ns.Includes(seen.Epoch, seen.Index, seen.Block); current.ahead {
		s.safeMode.behind = fmt.Sprintf("the datanode at %s has seen changes that this namespace lacks, so it is an old copy or has lost its latest edits. "+
			"Files can be read, and nothing is deleted. Put the newer namespace back, or run millrace dfsadmin -safemode forceExit to give up the files made since, and delete their blocks", id.Address())
		s.Log.Error("entering safe mode: " + s.safeMode.behind)
		s.announce()
	} else {
		orders.Seen = s.mark()
	}
	return orders, nil
}

func (s *server) join(id hdfswire.NodeID, all hdfswire.Report, current *session) (*replicas.Node, <-chan struct{}) {
	hosts := s.hosts.Load()
	rack := hosts.rackOf(s.ctx, id.IP, s.Log)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sessions) == 0 {
		s.firstBack.Store(new(time.Now()))
	}
	node := s.replicas.Join(id, rack, hosts.excludes(id), all, time.Now())
	for other, old := range s.sessions {
		if other == node || !other.Connected {
			go old.stream.Close()
			delete(s.sessions, other)
		}
	}
	s.sessions[node] = current
	s.Log.Info("a datanode joined", "address", id.Address(), "rack", rack, "replicas", len(all.Replicas))
	s.spreadClientHosts()
	s.checkStarted()
	s.announce()
	return node, node.Pending()
}

func (s *server) leave(node *replicas.Node, current *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions[node] == current {
		s.disconnect(node)
	}
}

// disconnect ends a node's session. The lock is held.
func (s *server) disconnect(node *replicas.Node) {
	go s.sessions[node].stream.Close()
	delete(s.sessions, node)
	if s.replicas.Leave(node); node.Unlisted {
		s.spreadClientHosts()
	}
	s.announce()
	if s.ctx.Err() == nil {
		s.Log.Warn("lost contact with a datanode", "address", node.Address())
	}
}

func (s *server) takeReport(node *replicas.Node, current *session, report hdfswire.Report) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions[node] != current {
		return false
	}
	s.replicas.Report(node, report, time.Now())
	if report.Heartbeat && !current.ahead {
		node.Order().Seen = s.mark()
	}
	if len(report.Answers) > 0 && s.mayHeal() {
		s.replicas.Heal() // A finished copy makes room for the next.
	}
	s.announce()
	return true
}

func (s *server) sendOrders(ctx context.Context, node *replicas.Node, current *session, pending <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-pending:
		}
		s.mu.Lock()
		if s.sessions[node] != current {
			s.mu.Unlock()
			return
		}
		orders := node.TakeOrders()
		s.mu.Unlock()
		if current.stream.Send(orders) != nil {
			return
		}
	}
}

// spreadClientHosts tells datanodes who may connect to them, and hangs up on clients who no longer may. The lock is held.
func (s *server) spreadClientHosts() {
	clients := s.clientHosts()
	for conn := range s.clientConns.Range {
		if conn := conn.(net.Conn); !hdfswire.Listed(clients, hdfswire.AddrPort(conn.RemoteAddr()).Addr()) {
			go conn.Close()
		}
	}
	var datanodes []string
	for _, node := range s.replicas.Nodes() {
		datanodes = append(datanodes, node.Address())
	}
	for node := range s.sessions {
		orders := node.Order()
		orders.Clients, orders.Datanodes = clients, datanodes
	}
}

// refreshNodes reads the files of hosts again, and acts on them.
func (s *server) refreshNodes() error {
	if err := s.refreshHosts(); err != nil {
		return err
	}
	hosts := s.hosts.Load()
	racks := map[hdfswire.NodeID]string{}
	s.mu.RLock()
	for _, n := range s.replicas.Nodes() {
		racks[n.NodeID] = ""
	}
	s.mu.RUnlock()
	for id := range racks {
		racks[id] = hosts.rackOf(s.ctx, id.IP, s.Log)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.replicas.Nodes() {
		if rack, known := racks[n.NodeID]; known {
			n.Rack = rack
		}
		n.Excluded, n.Unlisted = hosts.excludes(n.NodeID), !hosts.names(n.NodeID)
		n.Decommissioned = n.Decommissioned && n.Excluded
		if n.Connected && !hosts.includes(n.NodeID) {
			s.disconnect(n)
		}
	}
	s.spreadClientHosts()
	s.replicas.Rescan()
	return nil
}
