package namenode

import (
	"maps"
	"sync"
	"time"

	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// A leaseClock knows when each client was last heard from, and which files are being
// recovered. It is not stored: a start gives every lease its full term again.
type leaseClock struct {
	mu         sync.Mutex
	renewed    map[string]time.Time
	recoveries map[uint64]*recovery
}

// A recovery is the latest attempt to close a file.
type recovery struct {
	began time.Time
	done  chan struct{}
}

func (l *leaseClock) renew(client string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.renewed == nil {
		l.renewed = map[string]time.Time{}
	}
	l.renewed[client] = time.Now()
}

func (s *server) silence(client string) time.Duration {
	s.leases.mu.Lock()
	defer s.leases.mu.Unlock()
	if renewed, known := s.leases.renewed[client]; known {
		return time.Since(renewed)
	}
	return time.Since(s.started)
}

func (s *server) renewLease(_ call, r *pb.RenewLeaseRequest) (*pb.Empty, error) {
	if err := checkClient(r.Client); err != nil {
		return nil, err
	}
	s.leases.renew(r.Client)
	return &pb.Empty{}, nil
}

// takeFile runs an edit that needs a file to have no writer. If it has one whose lease has
// run out, the file is recovered and the edit runs again.
func (s *server) takeFile(client string, edit func() (*namespace.Inode, error)) (*namespace.Inode, error) {
	const tries = 3
	s.leases.renew(client)
	for try := 1; ; try++ {
		file, err := edit()
		switch class := hdfswire.ClassOf(err); {
		case try == tries:
		case class == hdfswire.Retriable:
			continue
		case class == hdfswire.AlreadyBeingCreated || class == hdfswire.RecoveryInProgress:
			if holder := s.holder(file); holder == "" || s.silence(holder) > s.softLimit {
				if s.recoverFile(file, holder) {
					continue
				}
				err = hdfswire.RecoveryInProgress.Errorf("the file's last writer has gone, and its datanodes have not yet recovered it; try again later")
			}
		}
		return file, err
	}
}

// holder returns the client that is writing a file, or "".
func (s *server) holder(file *namespace.Inode) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if file.Lease == nil {
		return ""
	}
	return file.Lease.Holder
}

func (s *server) recoverLease(c call, r *pb.PathClientRequest) (*pb.BoolReply, error) {
	if err := s.checkWritable(); err != nil {
		return nil, err
	}
	s.mu.RLock()
	file, err := s.ns.FindFile(c.Caller.User, r.Path, namespace.Write)
	s.mu.RUnlock()
	if err != nil {
		return nil, err
	}
	return &pb.BoolReply{Result: new(s.recoverFile(file, s.holder(file)))}, nil
}

// recoverFile ends holder's lease, waits a while for recovery, and reports whether the file is closed.
func (s *server) recoverFile(file *namespace.Inode, holder string) bool {
	closed := func() bool {
		s.mu.RLock()
		defer s.mu.RUnlock()
		return file.Lease == nil
	}
	if closed() {
		return true
	}
	select {
	case <-s.startRecovery(file.ID, holder, 0):
	case <-time.After(reportWait):
	}
	return closed()
}

// startRecovery begins an attempt unless one is running, or began less than pause ago.
func (s *server) startRecovery(file uint64, holder string, pause time.Duration) (done <-chan struct{}) {
	s.leases.mu.Lock()
	defer s.leases.mu.Unlock()
	if last := s.leases.recoveries[file]; last != nil && (last.running() || time.Since(last.began) < pause) {
		return last.done
	}
	if s.leases.recoveries == nil {
		s.leases.recoveries = map[uint64]*recovery{}
	}
	attempt := &recovery{time.Now(), make(chan struct{})}
	s.leases.recoveries[file] = attempt
	s.background.Go(func() {
		defer close(attempt.done)
		if err := s.recover(file, holder); err != nil && s.ctx.Err() == nil {
			s.Log.Warn("cannot recover a file yet", "inode", file, "error", err)
		}
	})
	return attempt.done
}

func (r *recovery) running() bool {
	select {
	case <-r.done:
		return false
	default:
		return true
	}
}

// expireLeases recovers the files of clients that are past the hard limit, and tries failed
// recoveries again.
func (s *server) expireLeases() {
	const maxAtOnce = 256
	pause := 5 * s.heartbeat
	holders := map[uint64]string{}
	s.mu.RLock()
	for file := range s.ns.OpenFiles() {
		if holder := file.Lease.Holder; len(holders) < maxAtOnce && (holder == "" || s.silence(holder) > s.hardLimit) {
			holders[file.ID] = holder
		}
	}
	s.mu.RUnlock()
	for file, holder := range holders {
		s.startRecovery(file, holder, pause)
	}
	s.leases.mu.Lock()
	defer s.leases.mu.Unlock()
	// A forgotten client counts as silent since the start, which is at least as long.
	maps.DeleteFunc(s.leases.renewed, func(_ string, renewed time.Time) bool { return time.Since(renewed) > max(s.hardLimit, s.softLimit) })
	maps.DeleteFunc(s.leases.recoveries, func(_ uint64, r *recovery) bool { return !r.running() && time.Since(r.began) > pause })
}
