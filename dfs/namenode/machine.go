package namenode

import (
	"errors"
	"io"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

// A machine is the namespace as the journal sees it.
type machine struct{ *server }

// An outcome is what namespace.Apply returned.
type outcome struct {
	inode *namespace.Inode
	err   error
}

func (m machine) Apply(data []byte) (outcome, error) {
	var edit edits.Edit
	if err := proto.Unmarshal(data, &edit); err != nil {
		return outcome{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stampsIssued = 0
	inode, err := m.ns.Apply(&edit)
	if errors.Is(err, namespace.ErrUnknownEdit) {
		return outcome{}, err
	}
	return outcome{inode, err}, nil
}

// Save needs no lock, as only Apply changes what it reads. Holding one would stall readers
// behind the next datanode's report.
func (m machine) Save(w io.Writer) error { return m.ns.Save(w) }

func (m machine) Load(r io.Reader) (err error) {
	m.ns, err = namespace.Load(r)
	return err
}

// submit logs and applies an edit, even in safe mode. The inode may be read only under the lock.
func (s *server) submit(edit *edits.Edit) (*namespace.Inode, error) {
	edit.Time = time.Now().UnixMilli()
	data, err := proto.Marshal(edit)
	if err != nil {
		return nil, hdfswire.IllegalArgument.Errorf("%v", err)
	}
	result, err := s.journal.Submit(data)
	if err != nil {
		return nil, err
	}
	return result.inode, result.err
}

// change makes an edit for a client.
func (s *server) change(c call, edit *edits.Edit) (*namespace.Inode, error) {
	if err := s.checkWritable(); err != nil {
		return nil, err
	}
	edit.User, edit.Superuser = c.Caller.Name, c.Caller.Super
	if !edit.Superuser {
		edit.Groups = c.Caller.Groups
	}
	return s.submit(edit)
}

// changeOnce is change for an edit that must not be repeated if the client sends its call again.
func (s *server) changeOnce(c call, edit *edits.Edit) (*namespace.Inode, error) {
	edit.RetryKey = c.RetryKey
	return s.change(c, edit)
}
