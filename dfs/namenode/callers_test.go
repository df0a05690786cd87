//go:build linux

package namenode

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/dfs/namenode/internal/replicas"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

// serverWith returns as much of a namenode as deciding about hosts takes.
func serverWith(t *testing.T, settings, files map[string]string) (*server, error) {
	dir := t.TempDir()
	t.Setenv("MILLRACE_CONF_DIR", dir)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	c, err := conf.New(settings)
	if err != nil {
		t.Fatal(err)
	}
	s := &server{Daemon: &daemon.Daemon{Conf: c, Log: slog.New(slog.DiscardHandler)}, ctx: t.Context()}
	s.replicas = replicas.New(namespace.New("", namespace.Ownership{}, 0), 1)
	if s.settings, err = readSettings(s.Daemon); err != nil {
		t.Fatal(err)
	}
	return s, s.refreshHosts()
}

// A connFrom only has addresses. Nothing is sent to them.
type connFrom struct {
	net.Conn
	ip string
}

func (c connFrom) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.ip), Port: 1} }
func (c connFrom) LocalAddr() net.Addr  { return &net.TCPAddr{IP: net.ParseIP(c.ip), Port: 2} }

func standing(c *caller, err error) string {
	if err != nil {
		return "refused"
	}
	return map[bool]string{false: "user", true: "superuser"}[c.Super]
}

func TestRemoteCallers(t *testing.T) {
	s, err := serverWith(t, map[string]string{conf.ClientHosts.Key: "203.0.113.64/26", conf.SuperuserHosts.Key: "203.0.113.9"}, map[string]string{"workers": "203.0.113.1\n"})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ ip, user, want string }{
		{"203.0.113.1", s.account, "user"}, {"203.0.113.70", "ann", "user"}, {"203.0.113.2", "ann", "refused"},
		{"203.0.113.9", s.account, "superuser"}, {"203.0.113.9", "ann", "user"}, {"203.0.113.9", "", "refused"},
		{"127.0.0.1", s.account, "refused"}, // No such socket exists, so its account is unknown.
	} {
		if got := standing(s.admit(connFrom{ip: test.ip}, test.user)); got != test.want {
			t.Errorf("%q from %s: %s, want %s", test.user, test.ip, got, test.want)
		}
	}
}

// A watchedConn tells when it is closed.
type watchedConn struct {
	connFrom
	closed chan struct{}
}

func (c watchedConn) Close() error { close(c.closed); return nil }

func TestHostsThatAreNoLongerListedLoseAccess(t *testing.T) {
	const removed, deadWorker, running, deadIncluded = "203.0.113.1", "203.0.113.2", "203.0.113.3", "203.0.113.4"
	s, err := serverWith(t, map[string]string{conf.IncludedHostsFile.Key: "includes"}, map[string]string{"workers": removed + "\n" + deadWorker, "includes": ""})
	if err != nil {
		t.Fatal(err)
	}
	join := func(ip string) *replicas.Node {
		return s.replicas.Join(hdfswire.NodeID{UUID: ip, IP: netip.MustParseAddr(ip)}, defaultRack, false, hdfswire.Report{}, time.Time{})
	}
	refresh := func(file, text string) {
		t.Helper()
		if err := errors.Join(os.WriteFile(filepath.Join(conf.Dir(), file), []byte(text), 0o600), s.refreshNodes()); err != nil {
			t.Fatal(err)
		}
	}
	want := func(when string, admitted ...string) {
		t.Helper()
		for _, ip := range []string{removed, deadWorker, running, deadIncluded} {
			if _, err := s.admit(connFrom{ip: ip}, "ann"); (err == nil) != slices.Contains(admitted, ip) {
				t.Errorf("%s, admitting %s gives %v", when, ip, err)
			}
		}
	}
	for _, ip := range []string{removed, deadWorker, deadIncluded} {
		s.replicas.Bury(join(ip))
	}
	last := join(running)
	want("before a refresh", removed, deadWorker, running, deadIncluded)

	conn := watchedConn{connFrom{ip: removed}, make(chan struct{})}
	s.clientConns.Store(conn, nil)
	refresh("workers", deadWorker)
	want("with one worker listed", deadWorker, running)
	<-conn.closed
	s.clientConns.Delete(conn)

	s.replicas.Leave(last)
	want("once the unlisted datanode has stopped", deadWorker)
	refresh("includes", deadIncluded)
	want("with a file of datanodes", deadWorker, deadIncluded)
	s.replicas.Bury(join(removed))
	want("after a host has come back", removed, deadWorker, deadIncluded)
}

func TestLocalAccountsAreHeldToTheirNames(t *testing.T) {
	s, err := serverWith(t, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	me := s.account
	standings := func() string {
		return fmt.Sprint(standing(s.admit(conn, s.account)), " ", standing(s.admit(conn, me)), " ", standing(s.admit(conn, "ann")))
	}
	if got := standings(); got != "superuser superuser user" {
		t.Errorf("the daemon's own account: %s", got)
	}
	s.uid, s.account = s.uid+1, "hdfs"
	if got := standings(); got != "refused user refused" {
		t.Errorf("another account: %s", got)
	}
	if client.Close(); standings() != "refused refused refused" {
		t.Errorf("a closed socket: %s", standings())
	}
}

func TestFilesOfHosts(t *testing.T) {
	node := func(ip string, port int) hdfswire.NodeID {
		return hdfswire.NodeID{IP: netip.MustParseAddr(ip), Port: port}
	}
	s, err := serverWith(t, map[string]string{conf.IncludedHostsFile.Key: "includes", conf.RackTable.Key: "racks", conf.RackScript.Key: "${env.MILLRACE_CONF_DIR}/script"}, map[string]string{
		"includes": "127.0.0.1 127.0.0.2\r\n", "excludes": "# none\n127.0.0.2:5 # one of two\n", "racks": "\ufeff127.0.0.1\track1\n\n", "script": "#!/bin/sh\necho /of-$1\n",
	})
	if err != nil {
		t.Fatal(err)
	}
	h := s.hosts.Load()
	rack := func(ip string) string { return h.rackOf(t.Context(), netip.MustParseAddr(ip), s.Log) }
	got := fmt.Sprintln(h.includes(node("127.0.0.2", 1)), h.includes(node("127.0.0.3", 1)), h.excludes(node("127.0.0.2", 5)), h.excludes(node("127.0.0.2", 6)), rack("127.0.0.1"), rack("127.0.0.2"))
	if want := "true false true false /rack1 /of-127.0.0.2\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for text, want := range map[string]string{"127.0.0.1,127.0.0.2": "not a host name", "127.0.0.1:x": "not HOST or HOST:PORT"} {
		if _, err := serverWith(t, nil, map[string]string{"excludes": text}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestSecurityThatIsMissingIsRefused(t *testing.T) {
	for key, value := range map[string]string{conf.Authentication.Key: "kerberos", conf.EncryptTransfer.Key: "true", conf.TransferProtection.Key: "privacy"} {
		c, err := conf.New(map[string]string{key: value})
		if err == nil {
			_, err = readSettings(&daemon.Daemon{Conf: c})
		}
		if err == nil || !strings.Contains(err.Error(), key+" asks for") {
			t.Errorf("%s gave %v", key, err)
		}
	}
}
