package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/vfs"
	"github.com/millrace-project/millrace/internal/vfs/crashfs"
)

var (
	sums    = hdfswire.DefaultChecksum
	content = func() []byte {
		data := make([]byte, 4*pieceSize)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		return data
	}()
)

func open(disk vfs.FS, dirs ...string) (*Store, error) {
	return Open(Config{Disk: disk, Dirs: append(dirs, "/data"), Log: slog.New(slog.DiscardHandler)})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func packet(from, to int64) *hdfswire.Packet {
	return &hdfswire.Packet{Offset: from, Data: content[from:to], Sums: sums.Append(nil, content[from:to])}
}

func readAll(s *Store, id uint64) (data []byte, described hdfswire.Replica, err error) {
	r, err := s.Read(id, 0)
	if err != nil {
		return nil, described, err
	}
	defer r.Close()
	for p, err := range r.Packets(0, r.Length) {
		if err == nil {
			err = r.Checksum.Verify(p.Sums, p.Data, p.Offset)
		}
		if err != nil {
			return data, r.Replica, err
		}
		data = append(data, p.Data...)
	}
	return data, r.Replica, nil
}

func finalized(s *Store, id uint64, length int64) {
	w := must(s.Create(id, 1, 0, sums, func() {}))
	must(0, errors.Join(w.Write(packet(0, length), sums), w.Finalize()))
}

// A promise is what the store has said is safe.
type promise struct {
	length int64
	stamp  uint64
	final  bool
}

// life takes one replica through everything that can happen to it, until the disk fails.
func life(disk vfs.FS) (kept promise) {
	s, err := open(disk)
	var w *Writer
	write := func(from, to int64) func() error { return func() error { return w.Write(packet(from, to), sums) } }
	reopen := func(old, next uint64, length int64) func() error {
		return func() (err error) {
			kept.final = false
			w, err = s.Reopen(Reopening{7, old, next, length, length}, func() {})
			return err
		}
	}
	seal := func(stamp uint64, length int64) func() error {
		return func() error {
			kept.length, kept.final = min(kept.length, length), false
			s.Freeze(7, stamp)
			return s.Seal(hdfswire.Replica{ID: 7, Stamp: stamp, Length: length})
		}
	}
	for _, step := range []struct {
		do   func() error
		then *promise
	}{
		{func() (err error) { w, err = s.Create(7, 1, 0, sums, func() {}); return err }, nil},
		{write(0, 700), nil},
		{func() error { return w.Sync() }, &promise{700, 1, false}},
		{write(512, 900), nil}, // As Java resends a partial chunk.
		{write(900, 1024), nil},
		{write(1024, 70_000), nil},
		{func() error { return w.Sync() }, &promise{70_000, 1, false}},
		{write(70_000, 70_100), nil},
		{reopen(1, 2, 70_100), &promise{70_000, 2, false}},
		{write(69_632, 71_000), nil},
		{func() error { return w.Finalize() }, &promise{71_000, 2, true}},
		{reopen(2, 3, 71_000), &promise{71_000, 3, false}},
		{write(71_000, 71_100), nil},
		{write(71_100, 71_168), nil},
		{write(71_168, 73_000), nil},
		{seal(4, 72_000), &promise{72_000, 4, true}},
		{seal(5, 1000), &promise{1000, 5, true}},
		{seal(6, 512), &promise{512, 6, true}},
	} {
		if err == nil {
			if err = step.do(); err == nil && step.then != nil {
				kept = *step.then
			}
		}
	}
	return kept
}

func TestCrashAtEachStep(t *testing.T) {
	for steps := 0; ; steps++ {
		disk, fuse := crashfs.New(), crashfs.NewFuse(steps)
		disk.SetFuse(fuse)
		kept := life(disk)
		for seed := range uint64(24) {
			after := disk.AfterPowerCut(rand.New(rand.NewPCG(seed, uint64(steps))))
			if seed == 0 {
				after = disk.AfterPowerCut(nil)
			}
			s, err := open(after)
			if err != nil {
				t.Fatalf("step %d, seed %d: %v", steps, seed, err)
			}
			data, r, err := readAll(s, 7)
			if !bytes.HasPrefix(content, data) || slices.ContainsFunc(s.All(), func(r hdfswire.Replica) bool { return r.State == hdfswire.Corrupt }) {
				t.Fatalf("step %d, seed %d: wrong bytes, or a corrupt replica: %+v", steps, seed, s.All())
			} else if kept.length == 0 {
				continue
			}
			if err != nil || r.Length < kept.length || r.Stamp < kept.stamp || kept.final && r.State != hdfswire.Finalized {
				t.Fatalf("step %d, seed %d: found %+v and error %v, after a promise of %+v", steps, seed, r, err, kept)
			}
			s.Freeze(7, 9)
			err = s.Seal(hdfswire.Replica{ID: 7, Stamp: 9, Length: r.Length})
			if again, _, readErr := readAll(must(open(after.AfterPowerCut(nil))), 7); err != nil || !bytes.Equal(again, data) {
				t.Fatalf("step %d, seed %d: recovery kept %d of %d bytes: %v, %v", steps, seed, len(again), len(data), err, readErr)
			}
		}
		if !fuse.Blown() {
			if kept.stamp != 6 {
				t.Fatalf("the replica's life ended at %+v", kept)
			}
			return
		}
	}
}

func receive(s *Store, r hdfswire.Replica) error {
	in, err := s.Receive(r, sums)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := in.Write(packet(0, r.Length), sums); err != nil {
		return err
	}
	return in.Finalize()
}

func TestCrashWhileReplacingAStaleReplica(t *testing.T) {
	fresh := hdfswire.Replica{ID: 7, Stamp: 2, Length: 3000, State: hdfswire.Finalized}
	for steps, done := 0, false; !done; steps++ {
		disk := crashfs.New()
		s := must(open(disk))
		finalized(s, 7, 1000)
		disk.SetFuse(crashfs.NewFuse(steps))
		done = receive(s, fresh) == nil
		for seed := range uint64(8) {
			data, r, _ := readAll(must(open(disk.AfterPowerCut(rand.New(rand.NewPCG(seed, 0))))), 7)
			if (done || r.Stamp == 2) && (r != fresh || !bytes.Equal(data, content[:3000])) {
				t.Fatalf("step %d, seed %d: found %+v", steps, seed, r)
			}
		}
	}
}

func TestDamagedFilesAreNeverReturned(t *testing.T) {
	const length = 3*pieceSize + 100
	overwrite := func(offset int64) func(vfs.File) {
		return func(f vfs.File) {
			b := make([]byte, 1)
			must(f.ReadAt(b, offset))
			must(f.WriteAt([]byte{b[0] ^ 0x10}, offset))
		}
	}
	for name, test := range map[string]struct {
		inSums bool
		damage func(vfs.File)
	}{
		"first byte": {false, overwrite(0)}, "middle": {false, overwrite(pieceSize + 999)}, "last byte": {false, overwrite(length - 1)},
		"a checksum": {true, overwrite(headerSize + 41)}, "the header": {true, overwrite(10)}, "the version": {true, overwrite(5)},
		"short data": {false, func(f vfs.File) { _ = f.Truncate(1024) }}, "short checksums": {true, func(f vfs.File) { _ = f.Truncate(100) }},
	} {
		for _, restart := range []bool{false, true} {
			disk := crashfs.New()
			s := must(open(disk))
			finalized(s, 7, length)
			path := s.replicas[7].dataPath()
			if test.inSums {
				path = s.replicas[7].sumsPath()
			}
			test.damage(must(disk.OpenFile(path, os.O_RDWR)))
			if restart {
				s = must(open(disk))
			}
			s.All()
			data, _, err := readAll(s, 7)
			if changes := s.Changes(); err == nil || !bytes.HasPrefix(content, data) || len(changes) != 1 || changes[0].State != hdfswire.Corrupt {
				t.Errorf("%s: read %d bytes with error %v, and reported %+v", name, len(data), err, changes)
			}
			if err := receive(s, hdfswire.Replica{ID: 7, Stamp: 1, Length: length, State: hdfswire.Finalized}); err != nil || s.Verify(7, func(int) error { return nil }) != nil {
				t.Errorf("%s: not repaired by a copy: %v", name, err)
			}
		}
	}
}

func TestAReaderIsNotDisturbedByWriters(t *testing.T) {
	s := must(open(crashfs.New()))
	finalized(s, 7, 700)
	early, late := must(s.Read(7, 1)), must(s.Read(7, 1))
	w := must(s.Reopen(Reopening{7, 1, 1, 700, 700}, func() {}))
	must(0, w.Write(packet(700, 800), sums))
	for p, err := range early.Packets(0, 700) {
		if err != nil || !bytes.Equal(p.Data, content[:700]) {
			t.Fatalf("during an append: %v", err)
		}
	}
	if visible := must(s.Visible(7, 1)); visible != 700 {
		t.Errorf("%d bytes are visible before any more were acknowledged", visible)
	}
	s.Freeze(7, 2)
	must(0, s.Seal(hdfswire.Replica{ID: 7, Stamp: 2, Length: 100}))
	if err := late.WriteSums(io.Discard, 700); err == nil {
		t.Error("read what was cut off")
	}
	if r := s.All()[0]; r.State != hdfswire.Finalized {
		t.Errorf("a read that met a truncation left %+v", r)
	}
}

func TestOldOrdersAndWritersAreRefused(t *testing.T) {
	s := must(open(crashfs.New()))
	interrupted := false
	w := must(s.Create(7, 5, 0, sums, func() { interrupted = true }))
	must(0, w.Write(packet(0, 1000), sums))
	if err := w.Write(packet(1024, 2000), sums); err == nil {
		t.Error("a packet left a gap")
	}
	if s.Freeze(7, 9); !interrupted || w.Write(packet(1000, 1024), sums) == nil || w.Finalize() == nil {
		t.Error("a writer outlived a freeze")
	}
	if _, err := s.Reopen(Reopening{7, 5, 6, 0, 2000}, nil); err == nil {
		t.Error("a writer came back under a stamp from before the freeze")
	}
	if _, err := s.Create(7, 10, 0, sums, nil); err == nil {
		t.Error("a create replaced data")
	}
	if s.Freeze(7, 10); s.Seal(hdfswire.Replica{ID: 7, Stamp: 9, Length: 10}) == nil {
		t.Error("an overtaken recovery cut the replica")
	}
	if receive(s, hdfswire.Replica{ID: 7, Stamp: 4, Length: 2000, State: hdfswire.Finalized}) == nil {
		t.Error("an older copy replaced the replica")
	}
	s.All()
	want := []hdfswire.Replica{{ID: 7}, {ID: 7, Stamp: 5, Length: 1000, State: hdfswire.Interrupted}}
	if err := s.Delete(7, 4); err != nil || !slices.Equal(s.Changes(), want) {
		t.Errorf("an old order to delete: %v, leaving %+v", err, s.All())
	}
}

func TestSeveralDisks(t *testing.T) {
	disk := crashfs.New()
	s := must(open(disk, "/other"))
	for id := range uint64(10) {
		finalized(s, id+1, 1000)
	}
	if a, b := len(s.idsOn(s.volumes[0])), len(s.idsOn(s.volumes[1])); a != 5 || b != 5 || s.Usage().Used != 10*footprint(1000) {
		t.Errorf("the disks have %d and %d replicas, and use %d bytes", a, b, s.Usage().Used)
	}
	must(0, disk.Remove("/other/VERSION"))
	must(0, s.CheckDisks())
	finalized(s, 11, 10)
	finalized(s, 12, 10)
	if len(s.All()) != 7 || len(s.idsOn(s.volumes[0])) != 0 {
		t.Errorf("after a disk failed: %+v", s.All())
	}
	if must(0, disk.Remove("/data/VERSION")); s.CheckDisks() == nil {
		t.Error("no error with every disk gone")
	}
}

func TestDirectoriesThatAreRefused(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"never formats":      {"/data/current": ""},
		"newer Millrace":     {"/data/VERSION": `{"version": 2, "datanode": 7}`},
		"is damaged":         {"/data/VERSION": `{"version": 1, "clu`},
		"different clusters": {"/data/VERSION": `{"version": 1, "cluster": "a", "datanode": "x"}`, "/other/VERSION": `{"version": 1, "cluster": "b", "datanode": "x"}`},
	} {
		disk := crashfs.New()
		must(0, errors.Join(disk.Mkdir("/data"), disk.Mkdir("/other")))
		for path, text := range files {
			must(0, vfs.WriteFile(disk, path, []byte(text)))
		}
		if _, err := open(disk, "/other"); !strings.Contains(fmt.Sprint(err), want) || len(must(disk.List("/data"))) != 1 {
			t.Errorf("got %v, want %q and nothing written", err, want)
		}
	}
}

func TestANewerChecksumFileIsRefusedButKept(t *testing.T) {
	disk := crashfs.New()
	s := must(open(disk))
	finalized(s, 7, 10)
	newer := header{sums, 10, 0}.encode()
	newer[5]++
	crc := headerChecksum(newer)
	copy(newer[headerSize-4:], []byte{byte(crc >> 24), byte(crc >> 16), byte(crc >> 8), byte(crc)})
	must(must(disk.OpenFile(s.replicas[7].sumsPath(), os.O_RDWR)).WriteAt(newer, 0))
	if _, _, err := readAll(s, 7); !errors.Is(err, errNewerFormat) || s.All()[0].State != hdfswire.Finalized {
		t.Errorf("got %v, and %+v", err, s.All())
	}
}

// withReserve returns a store that has twice content's size for replicas, and as much reserved.
func withReserve() (*Store, *crashfs.FS) {
	disk := crashfs.New()
	disk.SetCapacity(4 * int64(len(content)))
	s := must(open(disk))
	s.Reserved = 2 * int64(len(content))
	return s, disk
}

func TestTheReserveStopsEveryKindOfWriter(t *testing.T) {
	size := int64(len(content))
	type sink interface {
		Write(*hdfswire.Packet, hdfswire.Checksum) error
	}
	for kind, start := range map[string]func(s *Store, id uint64) sink{
		"new":  func(s *Store, id uint64) sink { return must(s.Create(id, 1, size, sums, func() {})) },
		"copy": func(s *Store, id uint64) sink { return must(s.Receive(hdfswire.Replica{ID: id, Length: size}, sums)) },
		"append": func(s *Store, id uint64) sink {
			finalized(s, id, 1)
			return must(s.Reopen(Reopening{id, 1, 2, 1, 1}, func() {}))
		},
	} {
		s, disk := withReserve()
		var refused []bool
		for _, w := range []sink{start(s, 1), start(s, 2), start(s, 3)} {
			err := w.Write(packet(0, size), sums)
			refused = append(refused, strings.Contains(fmt.Sprint(err), "no space left in /data"))
		}
		if _, free, _ := disk.Space(""); free < s.Reserved || !slices.Equal(refused, []bool{false, true, true}) {
			t.Errorf("%s: %d bytes are free with %d reserved, and the refusals were %v", kind, free, s.Reserved, refused)
		}
	}
}

func TestManySmallReplicasFitWhereTheirBlocksWouldNot(t *testing.T) {
	s, _ := withReserve()
	var writers []*Writer
	for id := range uint64(200) {
		writers = append(writers, must(s.Create(id+1, 1, int64(len(content)), sums, func() {})))
	}
	for _, w := range writers {
		if err := errors.Join(w.Write(packet(0, 100), sums), w.Finalize()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestABlockAsLargeAsTheRoomFits(t *testing.T) {
	s, _ := withReserve()
	s.Reserved += int64(len(content))
	size := s.Usage().Room
	w := must(s.Create(1, 1, size, sums, func() {}))
	if err := errors.Join(w.Write(packet(0, size), sums), w.Finalize()); err != nil {
		t.Fatal(err)
	}
}
