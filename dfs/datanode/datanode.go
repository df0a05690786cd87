// Package datanode is the worker of Millrace's HDFS. It stores replicas, serves Hadoop's data
// transfer protocol and the datanode's part of Hadoop IPC on one port, and does what the
// namenode orders.
//
// Run it as "millrace datanode". Its Go API is for that command, and may change.
package datanode

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs/datanode/internal/store"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
	"github.com/millrace-project/millrace/internal/vfs"
)

type server struct {
	*daemon.Daemon
	ctx     context.Context // Ends when the datanode stops.
	store   *store.Store
	id      hdfswire.NodeID
	address string
	// suspects has the blocks that clients have called corrupt.
	suspects chan uint64

	// joined is closed once the namenode has first said who may connect.
	joined    chan struct{}
	access    atomic.Pointer[access]
	connected atomic.Bool

	bytesRead, bytesWritten atomic.Int64
}

// access is who may use the datanode.
type access struct {
	cluster   string
	tokens    hdfswire.TokenKey
	clients   []netip.Prefix
	datanodes []string
}

// Run serves blocks until ctx ends, or the namenode refuses the datanode.
func Run(ctx context.Context, d *daemon.Daemon) error {
	listener, err := d.ListenPreferring(conf.DataNodePort)
	if err != nil {
		return err
	}
	return Serve(ctx, d, listener, vfs.OS)
}

// Serve is Run on a given listener, which it closes, and a given disk.
func Serve(ctx context.Context, d *daemon.Daemon, listener net.Listener, disk vfs.FS) (err error) {
	defer listener.Close()
	dirs := conf.DataDirs.Get(d.Conf)
	if len(dirs) == 0 {
		dirs = []string{filepath.Join(d.Dir, "data")}
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := &server{Daemon: d, ctx: running, address: d.Address(listener), suspects: make(chan uint64, 1024), joined: make(chan struct{})}
	if s.store, err = store.Open(store.Config{Disk: disk, Dirs: dirs, Reserved: conf.ReservedSpace.Get(d.Conf), Log: d.Log}); err != nil {
		return err
	}
	defer s.store.Close()
	if s.id, err = s.identify(hdfswire.AddrPort(listener.Addr())); err != nil {
		return err
	}
	d.Log.Info("loaded the replicas", "count", s.store.Count(), "dirs", dirs)
	s.publishMetrics()

	var background sync.WaitGroup
	background.Go(func() { stop(s.stayJoined()) })
	background.Go(func() { stop(s.watchDisks()) })
	background.Go(func() { s.scan(len(dirs)) })
	background.Go(s.verifySuspects)
	select {
	case <-s.joined:
		d.Ready(s.address)
		s.accept(listener)
	case <-running.Done():
	}
	stop(nil)
	background.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

// identify finds the address that clients dial, which the protocol wants as a number.
func (s *server) identify(bound netip.AddrPort) (hdfswire.NodeID, error) {
	ips, err := net.DefaultResolver.LookupNetIP(s.ctx, "ip", s.Host)
	if err != nil {
		return hdfswire.NodeID{}, fmt.Errorf("%s: %w", conf.DaemonHost.Key, err)
	}
	i := slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap() == bound.Addr() })
	if i < 0 {
		i = max(0, slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() }))
	}
	return hdfswire.NodeID{UUID: s.store.Identity().UUID, Host: s.Host, IP: ips[i].Unmap(), Port: int(bound.Port())}, nil
}

func (s *server) accept(listener net.Listener) {
	type nobody = struct{}
	ipc := &hdfswire.Service[nobody]{
		Protocol: "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol",
		Admit:    func(net.Conn, string) (nobody, error) { return nobody{}, nil },
		Methods: map[string]hdfswire.Method[nobody]{
			"getReplicaVisibleLength": hdfswire.Handle(func(_ hdfswire.Call[nobody], r *pb.BlockRequest) (*pb.NumberReply, error) {
				length, err := s.store.Visible(r.Block.GetId(), r.Block.GetStamp())
				return &pb.NumberReply{Value: &length}, err
			}),
		},
	}
	hdfswire.Accept(s.ctx, listener, s.Log, func(conn net.Conn, first byte) error {
		if ip := hdfswire.AddrPort(conn.RemoteAddr()).Addr(); !hdfswire.Listed(s.access.Load().clients, ip) {
			return fmt.Errorf("it is not a host of this cluster: on the namenode, add it to %s", conf.ClientHosts.Key)
		} else if first == hdfswire.IPCMagic[0] {
			return ipc.Serve(conn)
		}
		return s.serveTransfers(conn)
	})
}

func (s *server) publishMetrics() {
	s.Gauge("replicas", "Replicas on this datanode.", func() float64 { return float64(s.store.Count()) })
	s.Gauge("capacity_bytes", "The size of its working disks.", func() float64 { return float64(s.store.Usage().Capacity) })
	s.Gauge("used_bytes", "The space that replicas take.", func() float64 { return float64(s.store.Usage().Used) })
	s.Gauge("remaining_bytes", "The space that is left for replicas.", func() float64 { return float64(s.store.Usage().Remaining) })
	s.Counter("read_bytes_total", "Block data sent to clients and other datanodes.", func() float64 { return float64(s.bytesRead.Load()) })
	s.Counter("written_bytes_total", "Block data received.", func() float64 { return float64(s.bytesWritten.Load()) })
	s.SetHealth(func() error {
		if !s.connected.Load() {
			return errors.New("no contact with the namenode")
		}
		return nil
	})
}
