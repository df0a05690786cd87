package namenode

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/hdfsadmin"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// In safe mode, clients change nothing and datanodes are told to copy and delete nothing.
// Each field is a reason for it, or empty.
type safeMode struct {
	behind, lowSpace, manual, starting string
}

func (m safeMode) reason() string { return cmp.Or(m.behind, m.lowSpace, m.manual, m.starting) }

// patientUntil is when the namenode stops expecting datanodes to rejoin it at any moment.
// Until then, calls that need them wait, so that clients ride out a restart or a partition.
func (s *server) patientUntil() time.Time {
	return cmp.Or(s.firstBack.Load(), &s.started).Add(max(5*s.heartbeat, 3*time.Second))
}

// checkInTouch tells a client to try again if every datanode has been lost, as happens when it
// is the namenode that was cut off. The lock is held.
func (s *server) checkInTouch() error {
	if len(s.sessions) > 0 || len(s.replicas.Nodes()) == 0 {
		return nil
	}
	return hdfswire.Retriable.Errorf("the namenode has lost every datanode, so no replica is within reach; see millrace dfsadmin -report")
}

// awaitStart waits for datanodes to report, and returns the reason for safe mode if there still is one.
func (s *server) awaitStart() (reason string) {
	s.await(s.patientUntil(), func() bool {
		reason = s.safeMode.reason()
		return reason == "" || reason != s.safeMode.starting
	})
	return reason
}

func (s *server) checkWritable() error {
	if reason := s.awaitStart(); reason != "" {
		return hdfswire.SafeMode.Errorf("Name node is in safe mode: %s", reason)
	}
	return nil
}

// checkStarted ends the safe mode of a start once enough blocks are reported. The lock is held.
func (s *server) checkStarted() {
	if s.safeMode.starting == "" {
		return
	}
	reported, total := s.replicas.Reported()
	threshold := conf.SafeModeThreshold.Get(s.Conf)
	if needed := int(math.Ceil(threshold * float64(total))); reported < needed || threshold > 1 {
		// "automatically", as in Apache's message, is what tells clients to wait.
		s.safeMode.starting = fmt.Sprintf("datanodes have reported %d of %d blocks, and it ends automatically at %d. Start the other datanodes, "+
			"or if their blocks are gone for good, run millrace dfsadmin -safemode leave", reported, total, needed)
	} else {
		s.safeMode.starting = ""
	}
}

// checkSpace keeps a filling disk from stopping the namenode at some later edit.
func (s *server) checkSpace() {
	_, free, err := s.disk.Space(s.dir)
	reason := ""
	if reserved := conf.NameReservedSpace.Get(s.Conf); err == nil && free < reserved {
		reason = fmt.Sprintf("the disk of %s has less than %d bytes free (%s). Make room on it", s.dir, reserved, conf.NameReservedSpace.Key)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.safeMode.lowSpace != reason {
		s.safeMode.lowSpace = reason
		s.Log.Warn("the namenode's free space changed its safe mode", "safe_mode", cmp.Or(s.safeMode.reason(), "off"))
	}
}

// setSafeMode returns the reason for safe mode after the action.
func (s *server) setSafeMode(action hdfsadmin.SafeModeAction) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch action {
	case hdfsadmin.Get:
		return s.safeMode.reason(), nil
	case hdfsadmin.Enter:
		s.safeMode.manual = "an operator turned it on. Turn it off with millrace dfsadmin -safemode leave"
	case hdfsadmin.Leave:
		if s.safeMode.behind != "" {
			return s.safeMode.behind, errors.New("cannot leave safe mode: " + s.safeMode.behind)
		}
		s.safeMode.manual, s.safeMode.starting = "", ""
	case hdfsadmin.ForceExit:
		s.safeMode = safeMode{lowSpace: s.safeMode.lowSpace}
		for node, session := range s.sessions {
			session.ahead = false
			node.Order().Seen = s.mark()
		}
	default:
		return "", hdfswire.IllegalArgument.Errorf("unknown safe mode action %d", action)
	}
	s.Log.Info("an operator set safe mode", "safe_mode", cmp.Or(s.safeMode.reason(), "off"))
	s.announce()
	return s.safeMode.reason(), nil
}

func (s *server) setSafeModeForClient(c call, r *pb.NumberRequest) (*pb.BoolReply, error) {
	action := hdfsadmin.SafeModeAction(r.Value)
	if err := c.Caller.checkAdmin(); err != nil && action != hdfsadmin.Get {
		return nil, err
	}
	reason, err := s.setSafeMode(action)
	return &pb.BoolReply{Result: new(reason != "")}, err
}
