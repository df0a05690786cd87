package datanode

import (
	"time"

	"github.com/millrace-project/millrace/conf"
)

// scan verifies every replica once a period, so that rot is found while good copies remain.
// After a start all are due, in random order, so frequent restarts starve none.
func (s *server) scan(disks int) {
	period, rate := conf.ScanPeriod.Get(s.Conf), float64(conf.ScanRate.Get(s.Conf))*float64(disks)
	if period == 0 || rate == 0 {
		return
	}
	pace := func(bytes int) error {
		const seekCost = 64 << 10 // What a small file costs a disk, in bytes.
		sleep(s.ctx, time.Duration(float64(max(bytes, seekCost))/rate*float64(time.Second)))
		return s.ctx.Err()
	}
	for ok := true; ok; ok = sleep(s.ctx, min(period/4, time.Hour)) {
		for _, id := range s.store.Unverified(time.Now().Add(-period).Unix()) {
			if s.ctx.Err() != nil {
				return
			}
			_ = s.store.Verify(id, pace) // The store logs and reports what it finds.
		}
	}
}

func (s *server) verifySuspects() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case id := <-s.suspects:
			_ = s.store.Verify(id, func(int) error { return s.ctx.Err() })
		}
	}
}

// watchDisks returns an error once every disk has failed.
func (s *server) watchDisks() error {
	for sleep(s.ctx, conf.DFSHeartbeat.Get(s.Conf)) {
		if err := s.store.CheckDisks(); err != nil {
			return err
		}
	}
	return nil
}
