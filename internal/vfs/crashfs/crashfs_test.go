package crashfs

import (
	"os"
	"testing"

	"github.com/millrace-project/millrace/internal/vfs"
)

// The crash tests prove something only if this disk really forgets.
func TestKeepsOnlyWhatWasSynced(t *testing.T) {
	disk := New()
	survives := func() string {
		data, err := vfs.ReadFile(disk.AfterPowerCut(nil), "/f")
		if err != nil {
			return "no file"
		}
		return string(data)
	}
	f, _ := disk.OpenFile("/f", os.O_CREATE)
	for i, step := range []struct {
		do   func()
		want string
	}{
		{func() { _, _ = f.WriteAt([]byte("one"), 0) }, "no file"},
		{func() { _ = f.Sync() }, "no file"},
		{func() { _ = disk.SyncDir("/") }, "one"},
		{func() { _, _ = f.WriteAt([]byte("other"), 0) }, "one"},
		{func() { _ = f.Sync() }, "other"},
		{func() { _ = disk.Rename("/f", "/g") }, "other"},
		{func() { _ = disk.SyncDir("/") }, "no file"},
	} {
		if step.do(); survives() != step.want {
			t.Fatalf("after step %d: %q survives, want %q", i, survives(), step.want)
		}
	}
}
