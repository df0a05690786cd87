package shuffle

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFileIsSharedForAMomentAndClosedByItsLastUser(t *testing.T) {
	dirs, name := []string{t.TempDir(), t.TempDir()}, mapName(1)
	path := filepath.Join(dirs[1], name.String())
	if err := os.WriteFile(path, []byte("x"), 0o600); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		var files Files
		first, err := files.open(dirs, name)
		if err != nil {
			t.Fatal(err)
		}
		_ = first.Close()
		second, err := files.open(dirs, name)
		if err != nil || second != first {
			t.Fatalf("it was opened again: %v", err)
		}
		if _, err := files.open([]string{t.TempDir()}, name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("another program found it: %v", err)
		}

		_ = os.Remove(path)
		time.Sleep(2 * keptOpen)
		if _, err := files.open(dirs, name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a deleted file is still served: %v", err)
		}
		if _, err := second.Stat(); err != nil {
			t.Errorf("closed while in use: %v", err)
		}
		_ = second.Close()
		if _, err := second.Stat(); !errors.Is(err, fs.ErrClosed) {
			t.Errorf("left open: %v", err)
		}
	})
}
