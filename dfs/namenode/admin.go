package namenode

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/internal/hdfsadmin"
	"github.com/millrace-project/millrace/internal/transport"
)

func (s *server) handleAdmin(peers *transport.Server) {
	type none = struct{}
	hdfsadmin.GetReport.Handle(peers, func(context.Context, none) (hdfsadmin.Report, error) { return s.report(), nil })
	hdfsadmin.SetSafeMode.Handle(peers, func(_ context.Context, action hdfsadmin.SafeModeAction) (string, error) { return s.setSafeMode(action) })
	hdfsadmin.RefreshNodes.Handle(peers, func(context.Context, none) (none, error) { return none{}, s.refreshNodes() })
	hdfsadmin.Checkpoint.Handle(peers, func(context.Context, none) (none, error) { return none{}, s.journal.Checkpoint() })
	hdfsadmin.Backup.Handle(peers, func(_ context.Context, stream *transport.Stream[none, none]) error {
		image, err := s.journal.Backup()
		if err == nil {
			_, err = stream.Write(image)
		}
		return err
	})
	hdfsadmin.Check.Handle(peers, s.check)
	hdfsadmin.Balance.Handle(peers, s.balance)
}

// A checker walks a tree a page at a time, so that it never holds the lock for long.
type checker struct {
	*server
	all    bool
	page   hdfsadmin.CheckPage
	totals hdfsadmin.CheckTotals
}

var superuser = namespace.User{Super: true}

func (s *server) check(_ context.Context, stream *transport.Stream[hdfsadmin.CheckPage, hdfsadmin.CheckRequest]) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	c := &checker{server: s, all: request.All}
	c.totals.SafeMode = s.awaitStart()
	s.mu.RLock()
	top, err := s.ns.Find(superuser, request.Path, 0)
	if err == nil && !top.IsDir() {
		c.checkFile(top)
	}
	s.mu.RUnlock()
	if err != nil {
		return err
	}
	if top.IsDir() {
		if err := c.checkTree(path.Clean(request.Path), stream.Send); err != nil {
			return err
		}
	}
	c.page.Totals = &c.totals
	return stream.Send(c.page)
}

func (c *checker) checkTree(dir string, send func(hdfsadmin.CheckPage) error) error {
	c.totals.Directories++
	for after, more := "", true; more; {
		var subdirectories []string
		subdirectories, after, more = c.checkPage(dir, after)
		if len(c.page.Files) >= pageSize {
			if err := send(c.page); err != nil {
				return err
			}
			c.page.Files = nil
		}
		for _, name := range subdirectories {
			if err := c.checkTree(path.Join(dir, name), send); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *checker) checkPage(dir, after string) (subdirectories []string, last string, more bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	parent, _ := c.ns.Lookup(superuser, dir)
	if parent == nil {
		return nil, "", false
	}
	count := 0
	for n := range parent.Children(after) {
		if n.IsDir() {
			subdirectories = append(subdirectories, n.Name)
		} else {
			c.checkFile(n)
		}
		if count++; count == pageSize {
			return subdirectories, n.Name, true
		}
	}
	return subdirectories, "", false
}

func (c *checker) checkFile(n *namespace.Inode) {
	file := hdfsadmin.CheckedFile{Length: n.Length(), Replication: int(n.Replication), Open: n.Lease != nil}
	for _, b := range n.Blocks {
		block := hdfsadmin.CheckedBlock{ID: b.ID, Stamp: b.Stamp, Length: b.Length, Building: b.Building()}
		if !block.Building {
			condition := c.replicas.Condition(b)
			block.Whole, block.Corrupt = condition.Whole, condition.Corrupt
			file.Health.Add(condition.Health(b))
			c.totals.Replicas += int64(condition.Whole)
		}
		file.Blocks = append(file.Blocks, block)
	}
	c.totals.Files++
	c.totals.Bytes += file.Length
	c.totals.Add(file.Health)
	if file.Open {
		c.totals.OpenFiles++
	}
	if !c.all && !file.Open && file.Health.UnderReplicated+file.Health.Missing+file.Health.Corrupt == 0 {
		return
	}
	for i, b := range n.Blocks {
		nodes := c.replicas.Holders(b)
		if b.Building() {
			nodes = c.replicas.Pipeline(n.Lease.Pipeline)
		}
		for _, node := range nodes {
			file.Blocks[i].Locations = append(file.Blocks[i].Locations, hdfsadmin.Location{Address: node.Address(), Rack: node.Rack})
		}
	}
	file.Path = n.Path()
	c.page.Files = append(c.page.Files, file)
}

// balance plans one round of moves, and returns when they have all ended.
func (s *server) balance(ctx context.Context, threshold float64) (round hdfsadmin.BalanceRound, err error) {
	if !s.balancing.TryLock() {
		return round, errors.New("another balancer is running")
	}
	defer s.balancing.Unlock()
	if err := s.checkWritable(); err != nil {
		return round, err
	}
	s.mu.RLock()
	moves := s.replicas.PlanMoves(threshold)
	s.mu.RUnlock()
	for waiting := slices.Clone(moves); ; {
		s.mu.Lock()
		if s.mayHeal() {
			waiting = s.replicas.StartMoves(waiting)
		}
		busy, news := len(waiting) > 0 || s.replicas.Moving(moves), s.news
		s.mu.Unlock()
		if !busy {
			break
		}
		select {
		case <-ctx.Done():
			return round, ctx.Err()
		case <-news:
		case <-time.After(s.heartbeat / 10):
		}
		if err := s.checkWritable(); err != nil {
			return round, err
		}
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	round.Planned = len(moves)
	for _, move := range moves {
		if s.replicas.Moved(move) {
			round.Moved, round.Bytes = round.Moved+1, round.Bytes+move.Bytes()
		}
	}
	return round, nil
}
