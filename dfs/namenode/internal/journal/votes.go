package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/millrace-project/millrace/internal/vfs"
)

// A voteStore is raft's StableStore, which holds its term and last vote:
//
//	preamble | a JSON object of strings | CRC32C of all before
type voteStore struct {
	disk vfs.FS
	path string
	fail context.CancelCauseFunc

	mu     sync.Mutex
	values map[string]string
}

func openVotes(disk vfs.FS, dir string, fail context.CancelCauseFunc) (*voteStore, error) {
	s := &voteStore{disk: disk, path: filepath.Join(dir, "vote"), fail: fail, values: map[string]string{}}
	data, err := vfs.ReadFile(disk, s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return nil, err
	}
	if data, err = unseal(data, voteMagic); errors.Is(err, errDamaged) {
		return nil, fmt.Errorf("%s is %w; it holds none of the namespace, so delete it", s.path, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s is %w", s.path, err)
	}
	return s, json.Unmarshal(data, &s.values)
}

// Set stops the journal on a failure, and does not tell raft, which would panic.
func (s *voteStore) Set(key, value []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values[string(key)] == string(value) {
		return nil
	}
	s.values[string(key)] = string(value)
	data, err := json.Marshal(s.values)
	if err == nil {
		err = vfs.WriteFile(s.disk, s.path, appendChecksum(append(preamble(voteMagic), data...)))
	}
	if err != nil {
		s.fail(err)
	}
	return nil
}

func (s *voteStore) Get(key []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return []byte(s.values[string(key)]), nil
}

func (s *voteStore) SetUint64(key []byte, value uint64) error {
	return s.Set(key, strconv.AppendUint(nil, value, 10))
}

func (s *voteStore) GetUint64(key []byte) (uint64, error) {
	text, _ := s.Get(key)
	if len(text) == 0 {
		return 0, nil
	}
	return strconv.ParseUint(string(text), 10, 64)
}
