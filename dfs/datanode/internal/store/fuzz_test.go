package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/millrace-project/millrace/internal/fuzztest"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/vfs"
	"github.com/millrace-project/millrace/internal/vfs/crashfs"
)

// FuzzChecksumFile starts a datanode's store on a replica with any checksum file, finished or not.
// With mend, the header's own CRC is made right.
func FuzzChecksumFile(f *testing.F) {
	const length = 1300
	stored := func() (*crashfs.FS, *replica) {
		disk := crashfs.New()
		s := must(open(disk))
		finalized(s, 7, length)
		r := s.lock(7)
		s.unlock(r)
		s.Close()
		return disk, r
	}
	disk, r := stored()
	good := must(vfs.ReadFile(disk, r.sumsPath()))
	f.Add(good, false, false)
	f.Add(good, true, true)
	f.Fuzz(func(t *testing.T, file []byte, unfinished, mend bool) {
		if file = bytes.Clone(file); mend && len(file) >= headerSize {
			binary.BigEndian.PutUint32(file[headerSize-4:], headerChecksum(file))
		}
		disk, r := stored()
		must(0, vfs.WriteFile(disk, r.sumsPath(), file))
		if unfinished {
			must(0, disk.Rename(r.sumsPath(), r.sumsPathFor(r.Stamp, hdfswire.Restarted)))
		}
		fuzztest.Bounded(t, 64<<20, func() {
			s, err := open(disk)
			if errors.Is(err, errNewerFormat) {
				return
			} else if err != nil {
				t.Fatalf("one replica keeps the datanode from starting: %v", err)
			}
			defer s.Close()
			data, _, err := readAll(s, 7)
			if !bytes.HasPrefix(content, data) || !unfinished && (err == nil || bytes.Equal(file, good)) && len(data) != length {
				t.Fatalf("read %d bytes: %v", len(data), err)
			}
		})
		if !bytes.Equal(must(vfs.ReadFile(disk, r.dataPath())), content[:length]) {
			t.Fatal("the replica's bytes were not kept")
		}
	})
}
