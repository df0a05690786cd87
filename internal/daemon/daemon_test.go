package daemon

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
)

func settings(t *testing.T, pairs ...string) *conf.Conf {
	values := map[string]string{conf.StateDir.Key: t.TempDir(), conf.JobTracker.Key: "127.0.0.1:0"}
	for i := 0; i < len(pairs); i += 2 {
		values[pairs[i]] = pairs[i+1]
	}
	c, err := conf.New(values)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestLifeCycle(t *testing.T) {
	c := settings(t)
	if _, err := Open(c, TaskTracker, nil); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("a worker without the secret: %v", err)
	}
	d, err := Open(c, JobTracker, nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Open(c, JobTracker, nil); err == nil || !strings.Contains(err.Error(), "already using") {
		t.Errorf("a second daemon in one directory: %v", err)
	}
	if d.Health() == nil {
		t.Error("healthy before it is ready")
	}
	listener, err := d.Listen(d.Port)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		t.Errorf("listening on %s", listener.Addr())
	}
	d.Ready(d.Address(listener))
	if s, err := d.Status(); err != nil || !s.Running || s.PID != os.Getpid() || s.Address != listener.Addr().String() || d.Health() != nil {
		t.Errorf("got %+v, %v", s, err)
	}
	d.lock.Close() // As after kill -9: the status file stays.
	if s, err := d.Status(); err != nil || s != (Status{}) {
		t.Errorf("a dead daemon: %+v, %v", s, err)
	}
	if err := d.Close(); err != nil {
		t.Error(err)
	}
}

func TestLogRotates(t *testing.T) {
	d, err := Open(settings(t, conf.LogSize.Key, "1m"), JobTracker, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	for range 15 {
		d.Log.Info(strings.Repeat("x", 100_000))
	}
	if logs, _ := os.ReadDir(filepath.Dir(d.LogPath())); len(logs) != 2 {
		t.Errorf("got logs %v", logs)
	}
}

func TestMistakenAddresses(t *testing.T) {
	for _, test := range []struct {
		role             Role
		key, value, want string
	}{
		{JobTracker, conf.JobTracker.Key, "local", "-jt"},
		{JobTracker, conf.JobTracker.Key, "0.0.0.0:8021", conf.BindHost.Key},
		{TaskTracker, conf.DaemonHost.Key, "../x", "not a host"},
		{DataNode, conf.DefaultFS.Key, "file:///", "-fs"},
	} {
		if _, err := Identify(settings(t, test.key, test.value), test.role); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s=%s: %v", test.key, test.value, err)
		}
	}
	if checkAdvertised("198.51.100.7", "127.0.0.1:9") == nil {
		t.Error("a remote worker may advertise a loopback address")
	}
	if err := errors.Join(checkAdvertised("127.0.0.2", "127.0.0.2:9"), checkAdvertised("198.51.100.7", "198.51.100.7")); err != nil {
		t.Error(err)
	}
}

func TestWorkersFile(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff# rack 1\r\nA.example \r\n\r\n::1 # this one\r\na.example": "a.example ::1",
		"\xff\xfea\x00\r\x00b\x00": "a b",
		"a\n-oProxyCommand=x\n":    "workers:2:",
		"me@a":                     "without user or port",
		"# nothing\n":              "lists no host",
	} {
		hosts, err := parseWorkers("workers", []byte(text))
		if strings.Join(hosts, " ") != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %q, %v", text, hosts, err)
		}
	}
}
