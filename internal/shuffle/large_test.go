package shuffle

import (
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/plan"
)

// A hole stands for a first partition of 5 GiB.
func TestAPartitionMayLieBeyondFourGiB(t *testing.T) {
	here, there := newEnv(t, 1<<20, 0), newEnv(t, 1<<20, 0)
	want := []record{{1, "key", "value"}}
	write(there, mapName(0), want, 2, true, Disk)
	out, _ := there.Store.get(mapName(0))
	content, err := os.ReadFile(out.path)
	if err != nil {
		t.Fatal(err)
	}
	const far = 5 << 30
	entry := content[indexEntrySize : 2*indexEntrySize]
	binary.LittleEndian.PutUint64(entry, far)
	binary.LittleEndian.PutUint32(entry[16:], entryChecksum(entry[:16], 1))
	file, err := os.Create(out.path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for offset, part := range map[int64][]byte{0: content[:2*indexEntrySize], far: content[2*indexEntrySize:]} {
		if _, err := file.WriteAt(part, offset); err != nil {
			t.Fatal(err)
		}
	}
	here.Store.Fetch = remoteFetcher(there.Store, slices.Clone)
	if got := readAll(here.Fetch(1, []plan.MapOutput{{Attempt: mapName(0).Attempt, Address: "there"}}, 1, true), 1); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestMergingSpillsCountsAsProgress(t *testing.T) {
	env := newEnv(t, 1<<20, 0)
	w := NewWriter(env, mapName(0), 1, true, Disk)
	for range 40 {
		w.Add(0, "key", []byte(strings.Repeat("v", frameSize)))
	}
	ticks := 0
	env.Tick = func() { ticks++ }
	if w.Finish(); ticks < 20 {
		t.Errorf("merging 40 frames gave %d signs of life", ticks)
	}
}
