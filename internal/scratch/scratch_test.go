package scratch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
)

func TestClaimSweepsOnlyWhatIsAbandoned(t *testing.T) {
	root := t.TempDir()
	claim := func() *Space {
		s, err := Claim(nil, root)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(s.Remove)
		return s
	}
	live, dead, users := claim(), claim(), filepath.Join(root, "mine")
	if err := os.Mkdir(users, 0o700); err != nil {
		t.Fatal(err)
	}
	dead.locks[0].Close() // As the end of its process would.
	claim()
	for dir, want := range map[string]bool{live.Dirs[0]: true, users: true, dead.Dirs[0]: false} {
		if _, err := os.Stat(dir); (err == nil) != want {
			t.Errorf("%s: %v", dir, err)
		}
	}
}

func TestBrokenDisksAreLeftOut(t *testing.T) {
	broken := os.DevNull
	c, _ := conf.New(map[string]string{conf.ScratchDirs.Key: broken + "," + t.TempDir()})
	s, err := Claim(c, "")
	if err != nil || len(s.Dirs) != 1 {
		t.Fatalf("got %v, %v", s, err)
	}
	s.Remove()
	c, _ = conf.New(map[string]string{conf.ScratchDirs.Key: broken})
	if _, err := Claim(c, ""); err == nil || !strings.Contains(err.Error(), conf.ScratchDirs.Key) {
		t.Errorf("with no disk that works: %v", err)
	}
}
