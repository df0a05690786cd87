package protocol

import (
	"fmt"

	"github.com/millrace-project/millrace/internal/plan"
)

// A Stage is a [plan.Stage] in transit. Blobs that the receiver has are sent without their data.
type Stage struct {
	Stage plan.Stage
	// Known marks those blobs, and Expired names the ones that the receiver may now forget.
	Known   []bool     `cbor:",omitempty"`
	Expired [][16]byte `cbor:",omitempty"`
}

// A receiver keeps a blob until blobLife more stages have gone without it, or until
// bigBlobLife have if it is bigger than bigBlob.
const (
	blobLife    = 16
	bigBlobLife = 4
	bigBlob     = 16 << 20
)

// A StagePacker prepares the stages sent on one connection. The zero value is ready.
type StagePacker struct {
	sent    int
	expires map[[16]byte]int
}

// Pack returns st as it should be sent.
func (p *StagePacker) Pack(st *plan.Stage) Stage {
	if p.expires == nil {
		p.expires = map[[16]byte]int{}
	}
	p.sent++
	packed := Stage{Stage: *st}
	packed.Stage.Blobs = nil
	for _, blob := range st.Blobs {
		_, known := p.expires[blob.ID]
		if p.expires[blob.ID] = p.sent + blobLife; len(blob.Data) > bigBlob {
			p.expires[blob.ID] = p.sent + bigBlobLife
		}
		if known {
			blob.Data = nil
		}
		packed.Stage.Blobs, packed.Known = append(packed.Stage.Blobs, blob), append(packed.Known, known)
	}
	for id, expires := range p.expires {
		if expires <= p.sent {
			packed.Expired = append(packed.Expired, id)
			delete(p.expires, id)
		}
	}
	return packed
}

// Size is roughly the number of bytes in s.
func (s *Stage) Size() int {
	size := len(s.Stage.Code)
	for _, blob := range s.Stage.Blobs {
		size += len(blob.Data)
	}
	return size
}

// A StageUnpacker undoes a StagePacker's work. It must see every stage, in order.
type StageUnpacker struct {
	blobs map[[16]byte][]byte
}

// Unpack returns the stage that was packed.
func (u *StageUnpacker) Unpack(packed Stage) (*plan.Stage, error) {
	if u.blobs == nil {
		u.blobs = map[[16]byte][]byte{}
	}
	st := &packed.Stage
	for i := range st.Blobs {
		blob := &st.Blobs[i]
		if i >= len(packed.Known) || !packed.Known[i] {
			u.blobs[blob.ID] = blob.Data
		} else if data, ok := u.blobs[blob.ID]; ok {
			blob.Data = data
		} else {
			return nil, fmt.Errorf("stage %d refers to blob %x, which was never sent", st.ID, blob.ID)
		}
	}
	for _, id := range packed.Expired {
		delete(u.blobs, id)
	}
	return st, nil
}
