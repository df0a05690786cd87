package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/conf"
)

// A Role is a kind of daemon, named as its command is.
type Role string

// The four daemons.
const (
	JobTracker  Role = "jobtracker"
	TaskTracker Role = "tasktracker"
	NameNode    Role = "namenode"
	DataNode    Role = "datanode"
)

// IsMaster reports whether a cluster has just one daemon of this role.
func (r Role) IsMaster() bool { return r == JobTracker || r == NameNode }

// An Identity is where the settings put a daemon, whether or not it runs.
type Identity struct {
	Role Role
	// Host is the name or address at which others reach the daemon.
	Host string
	// Port is a master's port, and 0 for a worker, whose ports are its own settings.
	Port int
	// Master is the HOST:PORT of the jobtracker or namenode that the daemon serves or is.
	Master string
	// Dir is the daemon's own durable directory: ROLE for a master and ROLE-HOST for a
	// worker, under hadoop.tmp.dir. This package keeps the files named daemon.* in it.
	Dir string
}

// Identify works out a daemon's identity. A master's host is in its clients' settings,
// [conf.JobTracker] or [conf.DefaultFS]; a worker's is [conf.DaemonHost].
func Identify(c *conf.Conf, role Role) (Identity, error) {
	host, port, err := masterAddress(c, role)
	if err != nil {
		return Identity{}, err
	}
	id := Identity{Role: role, Host: host, Port: port, Master: net.JoinHostPort(host, strconv.Itoa(port))}
	name := string(role)
	if !role.IsMaster() {
		id.Host, id.Port = conf.DaemonHost.Get(c), 0
		name += "-" + id.Host
	}
	if err := CheckHost(id.Host); err != nil {
		return Identity{}, err
	}
	id.Dir, err = filepath.Abs(filepath.Join(conf.StateDir.Get(c), name))
	return id, err
}

func masterAddress(c *conf.Conf, role Role) (host string, port int, err error) {
	if role == JobTracker || role == TaskTracker {
		address := conf.JobTracker.Get(c)
		host, portText, _ := net.SplitHostPort(address)
		port, err := strconv.ParseUint(portText, 10, 16)
		if err != nil || host == "" {
			return "", 0, fmt.Errorf("%s is %q, but a %s needs HOST:PORT: pass -jt 127.0.0.1:8021, or set MILLRACE_CONF_DIR (millrace setup DIR writes one)", conf.JobTracker.Key, address, role)
		}
		return host, int(port), nil
	}
	uri, err := url.Parse(conf.DefaultFS.Get(c))
	if err != nil || uri.Scheme != "hdfs" || uri.Hostname() == "" {
		return "", 0, fmt.Errorf("%s is %q, but a %s needs hdfs://HOST:PORT: pass -fs hdfs://127.0.0.1:8020, or set MILLRACE_CONF_DIR (millrace setup DIR writes one)", conf.DefaultFS.Key, conf.DefaultFS.Get(c), role)
	}
	if uri.Port() == "" {
		return uri.Hostname(), 8020, nil // Hadoop's default.
	}
	port, err = strconv.Atoi(uri.Port())
	return uri.Hostname(), port, err
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// CheckHost refuses text that cannot be the name or address of one host.
func CheckHost(host string) error {
	ip := net.ParseIP(host)
	if ip.IsUnspecified() {
		return fmt.Errorf("others cannot reach a daemon at %s: give the host's name, and to listen on every address set %s=%s", host, conf.BindHost.Key, host)
	}
	if ip == nil && !hostName.MatchString(host) {
		return fmt.Errorf("%q is not a host name or address", host)
	}
	return nil
}

// LogPath returns the daemon's log file.
func (id Identity) LogPath() string {
	return filepath.Join(filepath.Dir(id.Dir), "logs", filepath.Base(id.Dir)+".log")
}

// OutputPath returns the file that has what a background daemon printed, such as why it exited.
func (id Identity) OutputPath() string { return strings.TrimSuffix(id.LogPath(), ".log") + ".out" }

// Known returns the daemons of a role that have ever run under hadoop.tmp.dir, whatever
// the other settings now say. Only Role, Dir and a worker's Host are filled in.
func Known(c *conf.Conf, role Role) ([]Identity, error) {
	root := conf.StateDir.Get(c)
	entries, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var known []Identity
	for _, entry := range entries {
		if name, host, _ := strings.Cut(entry.Name(), "-"); name == string(role) {
			known = append(known, Identity{Role: role, Host: host, Dir: filepath.Join(root, entry.Name())})
		}
	}
	return known, err
}

// IsThisMachine reports whether host is a name or address of this machine.
func IsThisMachine(host string) bool {
	addresses, _ := net.LookupIP(host)
	return slices.ContainsFunc(addresses, func(ip net.IP) bool { return ip.IsLoopback() || isOwnAddress(ip) })
}

func isOwnAddress(ip net.IP) bool {
	addresses, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(addresses, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}
