// Package namenode is the master of Millrace's HDFS. It serves Hadoop's client protocol, and
// on the same port, our own protocols for datanodes and operators.
//
// The work is divided among three internal packages, and this one is the shell around them
// that has the goroutines, the clock and the sockets:
//
//	namespace  the files and blocks, as a state machine that edits drive
//	journal    makes each edit durable before it is applied
//	replicas   where the blocks are, and what datanodes should do about it
//
// One lock guards the namespace and the replicas. It is never held while waiting for a disk
// or a peer, and readers see only what is durable.
//
// Run it as "millrace namenode". Its Go API is for that command, and may change.
package namenode

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/dfs/namenode/internal/journal"
	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/dfs/namenode/internal/replicas"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/vfs"
)

type server struct {
	*daemon.Daemon
	settings
	ctx         context.Context // Ends when the namenode stops.
	disk        vfs.FS
	journal     *journal.Journal[outcome]
	tokens      hdfswire.TokenKey
	started     time.Time
	background  sync.WaitGroup
	hosts       atomic.Pointer[hostLists]
	leases      leaseClock
	census      censusCache
	balancing   sync.Mutex
	clientConns sync.Map // Its keys are the open connections of clients.

	mu       sync.RWMutex
	ns       *namespace.Namespace
	replicas *replicas.Map
	sessions map[*replicas.Node]*session
	safeMode safeMode
	// stampsIssued counts the stamps handed out since the last edit.
	stampsIssued uint64
	// rescanDue is when every block should next be looked at.
	rescanDue time.Time
	// news is closed, and replaced, when datanodes report or safe mode changes.
	news chan struct{}
	// firstBack is when a datanode last joined while there was no other. It needs no lock.
	firstBack atomic.Pointer[time.Time]
}

// settings are those that are read more than once.
type settings struct {
	dir, account, superGroup string
	uid                      int
	checkPermissions         bool
	minBlockSize             int64
	heartbeat, deadAfter     time.Duration
	softLimit, hardLimit     time.Duration
}

func readSettings(d *daemon.Daemon) (settings, error) {
	c := d.Conf
	s := settings{
		uid: os.Getuid(), account: accountName(os.Getuid()), superGroup: conf.SuperGroup.Get(c), checkPermissions: conf.DFSPermissions.Get(c),
		minBlockSize: max(conf.MinBlockSize.Get(c), 1), heartbeat: conf.DFSHeartbeat.Get(c),
		softLimit: conf.LeaseSoftLimit.Get(c), hardLimit: conf.LeaseHardLimit.Get(c),
	}
	// To ignore one of these would leave an operator believing in a guard that is not there.
	for key, asked := range map[string]bool{
		conf.Authentication.Key:     !strings.EqualFold(conf.Authentication.Get(c), "simple"),
		conf.EncryptTransfer.Key:    conf.EncryptTransfer.Get(c),
		conf.TransferProtection.Key: conf.TransferProtection.Get(c) != "",
	} {
		if asked {
			return s, fmt.Errorf("%s asks for Kerberos or protected transfer, which Millrace's HDFS does not have: remove the setting, or use Apache's servers", key)
		}
	}
	s.deadAfter = 2*conf.DFSRecheck.Get(c) + 10*s.heartbeat
	switch dirs := conf.NameDir.Get(c); len(dirs) {
	case 0:
		s.dir = filepath.Join(d.Dir, "name")
	case 1:
		s.dir = dirs[0]
	default:
		return s, fmt.Errorf("%s names %d directories, but the namenode keeps one: put it on a mirrored disk, and take backups with dfsadmin -backup", conf.NameDir.Key, len(dirs))
	}
	return s, nil
}

func accountName(uid int) string {
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return account.Username
	}
	return strconv.Itoa(uid)
}

// Run serves the namespace until ctx ends. It formats the directory if that is empty.
func Run(ctx context.Context, d *daemon.Daemon) error {
	// Listening first lets clients queue while the namespace loads.
	listener, err := d.Listen(d.Port)
	if err != nil {
		return err
	}
	// With a small namespace, the collector would run every thousand calls. This memory is
	// never touched, so it is not resident, but it counts towards the heap that paces the collector.
	ballast := make([]byte, 16<<20)
	defer runtime.KeepAlive(ballast)
	return Serve(ctx, d, listener, vfs.OS)
}

// Serve is Run on a given listener, which it closes, and a given disk.
func Serve(ctx context.Context, d *daemon.Daemon, listener net.Listener, disk vfs.FS) (err error) {
	defer listener.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &server{Daemon: d, ctx: ctx, disk: disk, sessions: map[*replicas.Node]*session{}, news: make(chan struct{})}
	if s.settings, err = readSettings(d); err != nil {
		return err
	}
	if err := s.refreshHosts(); err != nil {
		return err
	}
	if err := s.openJournal(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.journal.Close()) }()
	defer context.AfterFunc(s.journal.Failed(), stop)()
	if err := s.begin(); err != nil {
		return err
	}

	clients, peers := s.clientService(), d.NewServer()
	hdfswire.Join.Handle(peers, s.serveDatanode)
	s.handleAdmin(peers)
	s.publishMetrics()
	s.background.Go(s.monitor)
	s.background.Go(s.emptyTrash)
	d.Ready(d.Address(listener))
	hdfswire.Accept(ctx, listener, d.Log, func(conn net.Conn, first byte) error {
		const tlsHandshake = 0x16
		if first != tlsHandshake {
			s.clientConns.Store(conn, nil)
			defer s.clientConns.Delete(conn)
			return clients.Serve(conn)
		}
		peers.ServeConn(ctx, conn)
		return nil
	})
	stop()
	s.background.Wait()
	return nil
}

func (s *server) openJournal() (err error) {
	s.journal, err = journal.Open(journal.Config{
		Disk: s.disk, Dir: s.dir, Log: s.Log, CheckpointEdits: uint64(conf.CheckpointEdits.Get(s.Conf)),
		Format: func(w io.Writer) error {
			root := namespace.Ownership{Owner: s.account, Group: s.superGroup}
			ns := namespace.New("CID-"+rand.Text(), root, time.Now().UnixMilli())
			s.Log.Info("formatting an empty directory", "dir", s.dir, "cluster", ns.Cluster())
			return ns.Save(w)
		},
	}, machine{s})
	return err
}

// begin opens a new epoch on the loaded namespace.
func (s *server) begin() error {
	if _, err := s.submit(&edits.Edit{Change: &edits.Edit_Start{Start: &edits.Start{Epoch: mathrand.Uint64()}}}); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = time.Now()
	s.replicas = replicas.New(s.ns, conf.CopyStreams.Get(s.Conf))
	s.tokens = hdfswire.NewTokenKey(s.Secret, s.ns.Cluster())
	s.safeMode.starting = "the namenode has just started"
	s.checkStarted()
	s.Log.Info("loaded the namespace", "cluster", s.ns.Cluster(), "inodes", s.ns.Inodes(), "blocks", s.ns.BlockCount())
	return nil
}

// announce wakes every call of await. The lock is held.
func (s *server) announce() {
	close(s.news)
	s.news = make(chan struct{})
}

// await waits until ready, which is called under the read lock, returns true. It returns
// false at the deadline, or if the namenode stops.
func (s *server) await(deadline time.Time, ready func() bool) bool {
	var expired <-chan time.Time
	for {
		s.mu.RLock()
		done, news := ready(), s.news
		s.mu.RUnlock()
		if done {
			return true
		} else if expired == nil {
			expired = time.After(time.Until(deadline))
		}
		select {
		case <-news:
		case <-expired:
			return false
		case <-s.ctx.Done():
			return false
		}
	}
}

// VerifyBackup reads all of a backup, and returns how many files and directories it has.
func VerifyBackup(backup []byte) (inodes int64, err error) {
	var state io.Reader
	if state, err = journal.DecodeImage(backup); err != nil {
		return 0, fmt.Errorf("the backup is %w", err)
	}
	ns, err := namespace.Load(state)
	if err != nil {
		return 0, err
	}
	return ns.Inodes(), nil
}

// Restore makes a backup the namespace of a namenode whose directory is empty.
func Restore(d *daemon.Daemon, backup []byte) (inodes int64, err error) {
	s, err := readSettings(d)
	if err != nil {
		return 0, err
	}
	if inodes, err = VerifyBackup(backup); err != nil {
		return 0, err
	}
	return inodes, journal.Restore(vfs.OS, s.dir, backup)
}
