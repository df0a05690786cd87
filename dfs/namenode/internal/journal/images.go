package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
	"github.com/klauspost/compress/s2"

	"github.com/millrace-project/millrace/internal/vfs"
)

// An image file, which is also what a backup is:
//
//	preamble | imageHeader | raft's configuration | the machine's state, as an S2 stream | CRC32C of all before
type imageHeader struct {
	Index, Term, ConfigurationIndex uint64
	ConfigurationSize               uint32
}

const imagesKept = 2

func firstImage(save func(io.Writer) error) ([]byte, error) {
	body, err := compress(save)
	return appendChecksum(append(imageStart(1, 1, soleVoter, 1), body...)), err
}

// DecodeImage checks an image, and returns a reader of the state in it.
func DecodeImage(image []byte) (io.Reader, error) {
	_, body, err := parseImage(image)
	return decompress(bytes.NewReader(body)), err
}

func compress(save func(io.Writer) error) ([]byte, error) {
	var body bytes.Buffer
	w := s2.NewWriter(&body, s2.WriterConcurrency(1), s2.WriterBlockSize(256<<10))
	err := errors.Join(save(w), w.Close())
	return body.Bytes(), err
}

func decompress(body io.Reader) io.Reader { return s2.NewReader(body, s2.ReaderAllocBlock(256<<10)) }

func imageStart(index, term uint64, voters raft.Configuration, votersIndex uint64) []byte {
	encoded := raft.EncodeConfiguration(voters)
	start, _ := binary.Append(preamble(imageMagic), binary.BigEndian, imageHeader{index, term, votersIndex, uint32(len(encoded))})
	return append(start, encoded...)
}

func parseImage(image []byte) (_ *raft.SnapshotMeta, _ []byte, err error) {
	data, err := unseal(image, imageMagic)
	if err != nil {
		return nil, nil, err
	}
	var header imageHeader
	n, err := binary.Decode(data, binary.BigEndian, &header)
	if err != nil || int(header.ConfigurationSize) > len(data)-n {
		return nil, nil, fmt.Errorf("%w: its header is cut short", errDamaged)
	}
	voters, body := data[n:][:header.ConfigurationSize], data[n:][header.ConfigurationSize:]
	defer func() {
		if cause := recover(); cause != nil { // That is how raft reports voters that it cannot decode.
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, Index: header.Index, Term: header.Term, Size: int64(len(body)),
		Configuration: raft.DecodeConfiguration(voters), ConfigurationIndex: header.ConfigurationIndex,
	}, body, nil
}

func imageSeries(disk vfs.FS, dir string) series { return series{disk, dir, "image-"} }

func install(disk vfs.FS, dir string, image []byte) error {
	meta, _, err := parseImage(image)
	if err != nil {
		return err
	}
	return vfs.WriteFile(disk, imageSeries(disk, dir).path(meta.Index), image)
}

// An imageStore is raft's SnapshotStore.
type imageStore struct {
	series
	// reached is the highest index that any image was named for at the start, damaged or not.
	reached uint64

	mu     sync.Mutex
	kept   []uint64
	newest *raft.SnapshotMeta
}

// openImages finds the newest image that is whole.
func openImages(disk vfs.FS, dir string, log *slog.Logger) (*imageStore, error) {
	s := &imageStore{series: imageSeries(disk, dir)}
	indexes, err := s.list()
	if err != nil {
		return nil, err
	} else if len(indexes) == 0 {
		return nil, errors.New("it is not empty, but has no image, and Millrace never formats over anything: restore a backup into an empty directory, or choose another with dfs.namenode.name.dir")
	}
	s.reached = indexes[len(indexes)-1]
	for i, index := range slices.Backward(indexes) {
		if s.newest, _, err = s.Open(s.path(index)); err == nil {
			s.kept = indexes[:i+1]
			return s, nil
		} else if !errors.Is(err, errDamaged) {
			return nil, err
		}
		log.Error("passing over a damaged image, which may be deleted once the namenode has started", "error", err)
	}
	return nil, fmt.Errorf("%w; restore a backup", err)
}

func (s *imageStore) load(machine raft.FSM) error {
	_, body, err := s.Open(s.newest.ID)
	if err != nil {
		return err
	}
	return machine.Restore(body)
}

// oldest returns the index after which the log is still needed.
func (s *imageStore) oldest() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kept[0]
}

func (s *imageStore) List() ([]*raft.SnapshotMeta, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return []*raft.SnapshotMeta{s.newest}, nil
}

func (s *imageStore) Open(path string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	image, err := vfs.ReadFile(s.disk, path)
	if err != nil {
		return nil, nil, err
	}
	meta, body, err := parseImage(image)
	if err != nil {
		return nil, nil, fmt.Errorf("%s is %w", path, err)
	}
	meta.ID = path
	return meta, io.NopCloser(bytes.NewReader(body)), nil
}

func (s *imageStore) Create(_ raft.SnapshotVersion, index, term uint64, voters raft.Configuration, votersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &imageSink{bytes.NewBuffer(imageStart(index, term, voters, votersIndex)), s, index}, nil
}

type imageSink struct {
	*bytes.Buffer
	store *imageStore
	index uint64
}

func (k *imageSink) ID() string    { return k.store.path(k.index) }
func (k *imageSink) Cancel() error { return nil }

func (k *imageSink) Close() error {
	s, image := k.store, appendChecksum(k.Bytes())
	meta, _, err := parseImage(image)
	if err == nil {
		err = vfs.WriteFile(s.disk, k.ID(), image)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	meta.ID = k.ID()
	s.newest, s.kept = meta, slices.Compact(append(s.kept, k.index))
	for len(s.kept) > imagesKept {
		_ = s.disk.Remove(s.path(s.kept[0])) // One that stays is found and removed after the next start.
		s.kept = s.kept[1:]
	}
	return nil
}
