// Package daemon gives each of Millrace's four daemons what all of them need: a locked
// state directory, addresses, the secret, a rotated log, and a way to report readiness,
// health and metrics.
//
//	func Run(ctx context.Context, d *daemon.Daemon) error {
//		listener, err := d.Listen(d.Port)
//		...
//		server := d.NewServer()
//		d.Gauge("slots_busy", "Slots that are running a task.", func() float64 { ... })
//		d.SetHealth(func() error { ... })
//		d.Ready(d.Address(listener)) // A worker first waits for its master to accept it.
//		return server.Serve(ctx, listener)
//	}
//
// The daemon's command, or a test, makes d with [Open].
package daemon

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/transport"
)

// A Daemon is the surroundings of one running daemon.
type Daemon struct {
	Identity
	Conf   *conf.Conf
	Secret transport.Secret
	Log    *slog.Logger
	// SourceHost is the address to dial from, for [transport.NewClient]. It is empty if the
	// daemon listens on every address.
	SourceHost string

	bindHost  string
	lock      *flock.Flock
	logFile   io.Closer
	ready     chan struct{}
	readyOnce sync.Once

	mu      sync.Mutex
	status  Status
	health  func() error
	metrics []Metric
}

// Open locks the daemon's directory and loads the secret, which a master first makes if
// there is none. The log goes to the daemon's log file and, unless it is nil, to echo.
func Open(c *conf.Conf, role Role, echo io.Writer) (*Daemon, error) {
	id, err := Identify(c, role)
	if err != nil {
		return nil, err
	}
	d := &Daemon{Identity: id, Conf: c, bindHost: cmp.Or(conf.BindHost.Get(c), id.Host), ready: make(chan struct{})}
	if !net.ParseIP(d.bindHost).IsUnspecified() {
		d.SourceHost = d.bindHost
	}
	loadSecret := transport.LoadSecret
	if role.IsMaster() {
		loadSecret = transport.EnsureSecret
	}
	if d.Secret, err = loadSecret(c); err != nil {
		return nil, err
	}
	if err := d.lockDir(); err != nil {
		return nil, err
	}
	d.openLog(echo)
	machine, _ := os.Hostname()
	if err := d.updateStatus(func(s *Status) { *s = Status{PID: os.Getpid(), Machine: machine, Started: time.Now()} }); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Daemon) lockDir() error {
	if err := os.MkdirAll(d.Dir, 0o700); err != nil {
		return fmt.Errorf("%w: set %s to a directory that you can write", err, conf.StateDir.Key)
	}
	// Identity.Status holds the lock for an instant, so one refusal proves nothing.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	d.lock = flock.New(d.lockPath())
	_, err := d.lock.TryLockContext(ctx, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		status, _ := d.Status()
		return fmt.Errorf("a %s (pid %d) is already using %s: stop it, or give this one another %s", d.Role, status.PID, d.Dir, conf.StateDir.Key)
	}
	return err
}

func (d *Daemon) openLog(echo io.Writer) {
	const mebibyte = 1 << 20
	file := &lumberjack.Logger{
		Filename:   d.LogPath(),
		MaxSize:    int(max(1, (conf.LogSize.Get(d.Conf)+mebibyte-1)/mebibyte)),
		MaxBackups: conf.LogBackups.Get(d.Conf),
	}
	options := &slog.HandlerOptions{Level: conf.LogLevel.Get(d.Conf)}
	var handler slog.Handler = slog.NewTextHandler(file, options)
	if echo != nil {
		handler = slog.NewMultiHandler(handler, slog.NewTextHandler(echo, options))
	}
	d.Log, d.logFile = slog.New(handler), file
}

// Close releases the directory.
func (d *Daemon) Close() error {
	return errors.Join(os.RemoveAll(filepath.Join(d.Dir, statusFile)), d.logFile.Close(), d.lock.Close())
}

// NewClient returns a client for calling other daemons.
func (d *Daemon) NewClient() *transport.Client {
	client := transport.NewClient(d.Secret, d.SourceHost)
	client.Timeout = conf.NetworkTimeout.Get(d.Conf)
	return client
}

// NewServer returns a server for the daemon's own protocols.
func (d *Daemon) NewServer() *transport.Server {
	server := transport.NewServer(d.Secret, string(d.Role), d.Log)
	server.Timeout = conf.NetworkTimeout.Get(d.Conf)
	return server
}

// Listen listens on the daemon's own address only. Port 0 is any free port.
func (d *Daemon) Listen(port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(d.bindHost, strconv.Itoa(port)))
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		err = fmt.Errorf("%w: %s is not an address of this machine; start the %s there, or set %s", err, d.bindHost, d.Role, conf.BindHost.Key)
	} else if errors.Is(err, syscall.EADDRINUSE) {
		err = fmt.Errorf("%w: stop the program that has the port, or configure another", err)
	}
	return listener, err
}

// ListenPreferring listens on the port that setting names. If that is only its default and is
// taken, any free port will do, so that several clusters can share a machine.
func (d *Daemon) ListenPreferring(setting conf.Setting[int]) (net.Listener, error) {
	listener, err := d.Listen(setting.Get(d.Conf))
	if errors.Is(err, syscall.EADDRINUSE) && !setting.IsSet(d.Conf) {
		return d.Listen(0)
	}
	return listener, err
}

// Address returns the HOST:PORT at which others reach one of the daemon's listeners.
func (d *Daemon) Address(listener net.Listener) string {
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return net.JoinHostPort(d.Host, port)
}

// WebToken returns the token that opens the pages of a cluster's daemons. It does not reveal the secret.
func WebToken(secret transport.Secret) string {
	return hex.EncodeToString(secret.Derive("web token")[:16])
}

// BackgroundVariable is set in the environment of a daemon whose standard error is a file that nothing rotates.
const BackgroundVariable = "MILLRACE_BACKGROUND"

// CheckAdvertised is for a master's registration handler, whose context it takes. It refuses
// a worker on another machine that asks to be reached at a loopback HOST or HOST:PORT.
func CheckAdvertised(ctx context.Context, address string) error {
	return checkAdvertised(transport.PeerHost(ctx), address)
}

func checkAdvertised(peer, address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = address
	}
	if ip := net.ParseIP(peer); ip != nil && !ip.IsLoopback() && transport.IsLoopback(host) && !isOwnAddress(ip) {
		return fmt.Errorf("the worker at %s advertises %s, which no other host can reach: set %s=%s there", peer, host, conf.DaemonHost.Key, peer)
	}
	return nil
}
