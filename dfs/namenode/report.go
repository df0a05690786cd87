package namenode

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs/namenode/internal/replicas"
	"github.com/millrace-project/millrace/internal/hdfsadmin"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// A censusCache spares a big namespace from being walked for every metric and every df.
type censusCache struct {
	mu      sync.Mutex
	health  hdfsadmin.BlockHealth
	expires time.Time
}

func (s *server) blockHealth() hdfsadmin.BlockHealth {
	const smallNamespace = 10_000
	s.census.mu.Lock()
	defer s.census.mu.Unlock()
	if began := time.Now(); began.After(s.census.expires) {
		s.mu.RLock()
		s.census.health = s.replicas.Health()
		s.mu.RUnlock()
		if s.census.health.Blocks > smallNamespace {
			s.census.expires = began.Add(50 * time.Since(began))
		}
	}
	return s.census.health
}

func (s *server) report() hdfsadmin.Report {
	r := hdfsadmin.Report{Started: s.started, BlockHealth: s.blockHealth()}
	s.mu.RLock()
	defer s.mu.RUnlock()
	r.Cluster, r.SafeMode, r.Inodes = s.ns.Cluster(), s.safeMode.reason(), s.ns.Inodes()
	for range s.ns.OpenFiles() {
		r.OpenFiles++
	}
	for _, n := range s.listedNodes() {
		d := hdfsadmin.Datanode{
			UUID: n.UUID, Host: n.Host, Rack: n.Rack, Address: n.Address(), Liveness: hdfsadmin.Stale, Service: hdfsadmin.InService, LastContact: n.LastContact,
			Capacity: n.Usage.Capacity, Used: n.Usage.Used, Remaining: n.Usage.Remaining, Blocks: int64(n.Replicas),
		}
		if n.Connected {
			d.Liveness = hdfsadmin.Live
			r.Capacity, r.Used, r.Remaining = r.Capacity+d.Capacity, r.Used+d.Used, r.Remaining+d.Remaining
		} else if n.Dead {
			d.Liveness = hdfsadmin.Dead
		}
		if n.Decommissioned {
			d.Service = hdfsadmin.Decommissioned
		} else if n.Excluded {
			d.Service, d.Unsafe = hdfsadmin.Decommissioning, int64(n.Unsafe)
		}
		r.Datanodes = append(r.Datanodes, d)
	}
	return r
}

// listedNodes returns the nodes in order of address, without those that others have replaced.
func (s *server) listedNodes() []*replicas.Node {
	nodes := slices.Clone(s.replicas.Nodes())
	slices.SortFunc(nodes, func(a, b *replicas.Node) int {
		return cmp.Or(a.IP.Compare(b.IP), a.Port-b.Port, b.LastContact.Compare(a.LastContact))
	})
	return slices.CompactFunc(nodes, func(a, b *replicas.Node) bool { return a.IP == b.IP && a.Port == b.Port })
}

func (s *server) publishMetrics() {
	gauge := func(name, help string, read func(hdfsadmin.Report) int64) {
		s.Gauge(name, help, func() float64 { return float64(read(s.report())) })
	}
	type report = hdfsadmin.Report
	gauge("capacity_bytes", "The size of the live datanodes' disks.", func(r report) int64 { return r.Capacity })
	gauge("used_bytes", "The space that replicas take.", func(r report) int64 { return r.Used })
	gauge("remaining_bytes", "The space that is left for replicas.", func(r report) int64 { return r.Remaining })
	gauge("inodes", "Files and directories.", func(r report) int64 { return r.Inodes })
	gauge("open_files", "Files that are being written.", func(r report) int64 { return r.OpenFiles })
	gauge("blocks", "Finished blocks.", func(r report) int64 { return r.Blocks })
	gauge("blocks_under_replicated", "Blocks with fewer replicas than their files ask for.", func(r report) int64 { return r.UnderReplicated })
	gauge("blocks_corrupt", "Blocks with a corrupt replica.", func(r report) int64 { return r.Corrupt })
	gauge("blocks_missing", "Blocks of which no live datanode has a good replica.", func(r report) int64 { return r.Missing })
	gauge("safe_mode", "1 while changes are refused.", func(r report) int64 { return int64(min(len(r.SafeMode), 1)) })
	for _, liveness := range []hdfsadmin.Liveness{hdfsadmin.Live, hdfsadmin.Stale, hdfsadmin.Dead} {
		gauge("datanodes_"+string(liveness), "Datanodes that are "+string(liveness)+".", func(r report) int64 {
			return int64(len(slices.DeleteFunc(r.Datanodes, func(d hdfsadmin.Datanode) bool { return d.Liveness != liveness })))
		})
	}
	s.SetHealth(func() error {
		s.mu.RLock()
		defer s.mu.RUnlock()
		if s.safeMode.reason() != "" {
			return errors.New("in safe mode")
		} else if s.replicas.CountUsable() == 0 {
			return errors.New("no datanode is running")
		}
		return nil
	})
}

func (s *server) getServerDefaults(call, *pb.Empty) (*pb.DefaultsReply, error) {
	checksum := hdfswire.DefaultChecksum.Proto()
	return &pb.DefaultsReply{Defaults: &pb.ServerDefaults{
		BlockSize: new(conf.BlockSize.Get(s.Conf)), Replication: new(uint32(conf.Replication.Get(s.Conf))),
		TrashMinutes: new(int64(math.Ceil(conf.TrashInterval.Get(s.Conf).Minutes()))),
		ChecksumType: checksum.Type, BytesPerChecksum: checksum.ChunkSize, PacketSize: new(uint32(64 << 10)), BufferSize: new(uint32(4096)),
	}}, nil
}

func (s *server) getFsStats(call, *pb.Empty) (*pb.StatsReply, error) {
	r := s.report()
	return &pb.StatsReply{Capacity: &r.Capacity, Used: &r.Used, Remaining: &r.Remaining, UnderReplicated: &r.UnderReplicated, Corrupt: &r.Corrupt, Missing: &r.Missing}, nil
}

func blockStats(h hdfsadmin.BlockHealth) *pb.BlockStatsReply {
	untracked := new(int64(0))
	return &pb.BlockStatsReply{UnderReplicated: &h.UnderReplicated, Corrupt: &h.Corrupt, Missing: &h.Missing, MissingUnreplicated: untracked, InFuture: untracked, PendingDeletion: untracked}
}

func (s *server) getReplicatedBlockStats(call, *pb.Empty) (*pb.BlockStatsReply, error) {
	return blockStats(s.blockHealth()), nil
}

func getErasureCodedBlockStats(call, *pb.Empty) (*pb.BlockStatsReply, error) {
	return blockStats(hdfsadmin.BlockHealth{}), nil
}

func getHAServiceState(call, *pb.Empty) (*pb.NumberReply, error) {
	const active = 1
	return &pb.NumberReply{Value: new(int64(active))}, nil
}

func (s *server) getDatanodeReport(_ call, r *pb.NumberRequest) (*pb.DatanodesReply, error) {
	const all, live, dead, decommissioning = 1, 2, 3, 4
	s.mu.RLock()
	defer s.mu.RUnlock()
	reply := &pb.DatanodesReply{}
	for _, n := range s.listedNodes() {
		if wanted := (map[uint32]bool{all: true, live: n.Connected, dead: !n.Connected, decommissioning: n.Excluded && !n.Decommissioned}); !wanted[r.Value] {
			continue
		}
		d, usage := describeNode(n), n.Usage
		d.Capacity, d.Used, d.PoolUsed, d.Remaining = &usage.Capacity, &usage.Used, &usage.Used, &usage.Remaining
		d.OtherUsed, d.LastUpdate, d.Blocks = new(max(0, usage.Capacity-usage.Used-usage.Remaining)), new(n.LastContact.UnixMilli()), new(uint32(n.Replicas))
		if n.Decommissioned {
			d.AdminState = new(uint32(2))
		} else if n.Excluded {
			d.AdminState = new(uint32(1))
		}
		reply.Nodes = append(reply.Nodes, d)
	}
	return reply, nil
}
