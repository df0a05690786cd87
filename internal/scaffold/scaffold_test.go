package scaffold

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func dirWith(t *testing.T, name, content string) string {
	t.Helper()
	dir := t.TempDir()
	if err := write(dir, map[string][]byte{name: []byte(content)}); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestNothingOfTheUsersIsReplaced(t *testing.T) {
	for name, action := range map[string]func(string) error{"main.go": NewJob, "go.mod": NewJob, FrameworkDir + "/notes": Update} {
		dir := dirWith(t, name, "mine")
		if strings.HasPrefix(name, FrameworkDir) {
			if err := write(dir, map[string][]byte{"go.mod": []byte("module m\n")}); err != nil {
				t.Fatal(err)
			}
		}
		if err := action(dir); err == nil || read(t, dir, name) != "mine" {
			t.Errorf("with %s in the way, got error %v", name, err)
		}
	}
	dir := dirWith(t, "conf/workers", "mine")
	if err := Cluster(dir); err != nil || read(t, dir, "conf/workers") != "mine" || read(t, dir, "conf/core-site.xml") == "" {
		t.Errorf("settings were replaced or not written; error %v", err)
	}
}

func TestUpdateKeepsNewerVersions(t *testing.T) {
	dir := dirWith(t, "go.mod", "module m\r\ngo 1.21\r\nrequire (\r\ngithub.com/zeebo/xxh3 v1.999.0\r\ngithub.com/hashicorp/yamux v0.0.1\r\n)\r\n")
	for range 2 {
		if err := Update(dir); err != nil {
			t.Fatal(err)
		}
	}
	got := read(t, dir, "go.mod")
	if !strings.Contains(got, "xxh3 v1.999.0") || strings.Contains(got, "v0.0.1\n") || strings.Contains(got, "go 1.21") ||
		strings.Count(got, "=> ./"+FrameworkDir) != 1 {
		t.Errorf("got:\n%s", got)
	}
}

func TestAnyDirectoryNameGivesAModulePath(t *testing.T) {
	for name, want := range map[string]string{"sort": "jobs/sort", "My job (2).v1": "jobs/My-job-2-v1", "日本": "jobs/job"} {
		if got := modulePath(name); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
