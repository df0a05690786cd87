package namenode

import "time"

// Blocks that had nowhere to go find a datanode that has gained space at the next rescan.
// Those are rarer in a big namespace, where each holds the lock for longer.
const (
	rescanInterval = time.Minute
	rescanPerBlock = 100 * time.Microsecond
)

// monitor does everything that is driven by time.
func (s *server) monitor() {
	const ticksPerBeat = 10
	ticker := time.NewTicker(max(s.heartbeat/ticksPerBeat, 10*time.Millisecond))
	defer ticker.Stop()
	for tick := 0; ; tick++ {
		if tick%ticksPerBeat == 0 {
			s.checkSpace()
			if s.checkDatanodes() {
				s.expireLeases()
			}
		}
		for s.heal() {
		}
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// mayHeal says whether datanodes may be told to copy and delete. After a start, it gives them
// all time to rejoin, or their blocks would be copied for nothing. The lock is held.
func (s *server) mayHeal() bool {
	return s.safeMode.reason() == "" && time.Since(s.started) > s.heartbeat
}

// checkDatanodes notices silence, death and the end of a decommissioning, and returns mayHeal.
func (s *server) checkDatanodes() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.replicas.Nodes() {
		silence := time.Since(n.LastContact)
		// The floor keeps a short heartbeat from dropping datanodes whenever a machine is busy.
		if n.Connected && silence > max(10*s.heartbeat, 10*time.Second) {
			s.disconnect(n)
		}
		if !n.Connected && !n.Dead && silence > s.deadAfter {
			s.Log.Warn("a datanode is dead; its blocks will be copied", "address", n.Address(), "replicas", n.Replicas)
			s.replicas.Bury(n)
		}
	}
	if !s.mayHeal() {
		return false
	}
	for _, n := range s.replicas.CheckDecommissions() {
		s.Log.Info("a datanode is decommissioned, and can be stopped", "address", n.Address())
	}
	return true
}

// heal does a bounded amount of work, and reports whether more is waiting.
func (s *server) heal() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.mayHeal() {
		return false
	}
	if now := time.Now(); now.After(s.rescanDue) {
		s.replicas.Rescan()
		s.rescanDue = now.Add(rescanInterval + time.Duration(s.ns.BlockCount())*rescanPerBlock)
	}
	s.replicas.Expire()
	s.replicas.Purge()
	return s.replicas.Heal()
}
