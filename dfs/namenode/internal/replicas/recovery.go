package replicas

import (
	"errors"
	"slices"

	"github.com/millrace-project/millrace/internal/hdfswire"
)

// A Witness is a datanode that was asked about a block whose writer has gone.
type Witness struct {
	Node *Node
	// InPipeline says that the writer's last pipeline had this node, so that everything the
	// writer had acknowledged reached it. Any other node has at best an earlier part.
	InPipeline bool
	// Replica is nil if the node did not answer.
	Replica *hdfswire.Replica
	// Dead says that the node is not expected back.
	Dead bool
}

// An Unfinished block is what the namespace knows of one that needs recovery.
type Unfinished struct {
	Stamp uint64
	// Length is how much the writer has declared, or if Truncating, the length to cut it to.
	Length     int64
	Truncating bool
}

// ErrNoWitness means that recovery must wait for a datanode, as it might otherwise lose data.
var ErrNoWitness = errors.New("no running datanode has the file's last block")

// Settle chooses the length of an unfinished block, and the nodes that keep it. A length of
// 0 drops the block.
func (b Unfinished) Settle(witnesses []Witness) (length int64, keepers []*Node, err error) {
	having := slices.DeleteFunc(slices.Clone(witnesses), func(w Witness) bool {
		r := w.Replica
		return r == nil || r.State == hdfswire.Gone || r.State == hdfswire.Corrupt || r.Stamp < b.Stamp || r.Length == 0
	})
	length = b.Length
	if !b.Truncating {
		if length, err = b.chooseLength(witnesses, having); err != nil || length == 0 {
			return 0, nil, err
		}
	}
	for _, w := range having {
		if w.Replica.Length >= length {
			keepers = append(keepers, w.Node)
		}
	}
	if len(keepers) == 0 {
		return 0, nil, ErrNoWitness
	}
	return length, keepers, nil
}

func (b Unfinished) chooseLength(witnesses, having []Witness) (int64, error) {
	// A pipeline node that has stayed up has every acknowledged byte, so the shortest of those will do.
	var trusted []int64
	longest := int64(0)
	for _, w := range having {
		longest = max(longest, w.Replica.Length)
		if w.InPipeline && w.Replica.State != hdfswire.Restarted && w.Replica.Length >= b.Length {
			trusted = append(trusted, w.Replica.Length)
		}
	}
	if len(trusted) > 0 {
		return slices.Min(trusted), nil
	}
	// The others may have lost something. Hear every node that may yet come back, and save the most.
	answered := false
	for _, w := range witnesses {
		if w.InPipeline && w.Replica == nil && !w.Dead {
			return 0, ErrNoWitness
		}
		answered = answered || w.InPipeline && w.Replica != nil
		if longest == 0 && w.Replica != nil && w.Replica.State == hdfswire.Corrupt {
			return 0, ErrNoWitness
		}
	}
	if longest == 0 && (b.Length > 0 || !answered) {
		return 0, ErrNoWitness
	}
	return longest, nil
}
