package runner

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/mailbox"
	"github.com/millrace-project/millrace/internal/memory"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/scheduler"
	"github.com/millrace-project/millrace/internal/shuffle"
	"github.com/millrace-project/millrace/internal/transport"
)

// Serve makes this process the executor that its tasktracker started it to be. It does not return.
func Serve() {
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "fatal error:", err)
		os.Exit(1)
	}
	// The tracker made this process lead a group, so whatever tasks have started ends too.
	_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
	os.Exit(0)
}

func serve() error {
	control, err := inherit(protocol.ControlFD)
	if err != nil {
		return err
	}
	errands, err := inherit(protocol.ErrandFD)
	if err != nil {
		return err
	}
	in := bufio.NewReaderSize(control, 64<<10)
	setup, err := protocol.ReadMessage[protocol.Setup](in)
	if err != nil {
		return err
	}
	c, err := conf.New(setup.Settings)
	if err != nil {
		return err
	}
	memory.Tune(setup.Memory)
	up := &uplink{reports: mailbox.New[protocol.Report]()}
	r := New(executor.Config{
		Conf: c, Memory: setup.Memory, Slots: setup.Slots, ScratchDirs: setup.ScratchDirs, WorkDir: setup.WorkDir,
		Address: setup.Address, Fetch: fetcher(c, &setup), Secrets: setup.Secrets, Log: os.Stderr,
	}, up)
	defer r.Stop(StopPatience)
	go r.runErrands(errands, startProfile(c))

	ended := make(chan error, 2)
	go func() { ended <- r.obey(in, up) }()
	go func() { ended <- up.send(control, setup.Heartbeat) }()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP)
	select {
	case <-signals:
		return nil
	case err := <-ended:
		if errors.Is(err, io.EOF) || errors.As(err, new(*net.OpError)) {
			return nil // The tracker has gone.
		}
		return err
	}
}

func inherit(fd uintptr) (*net.UnixConn, error) {
	file := os.NewFile(fd, "tasktracker")
	defer file.Close()
	conn, err := net.FileConn(file)
	if unix, ok := conn.(*net.UnixConn); ok {
		return unix, nil
	}
	return nil, fmt.Errorf("%s is set, but no tasktracker started this process: %w", protocol.ExecutorVariable, err)
}

func (r *Runner) obey(in io.Reader, up *uplink) error {
	var unpacker protocol.Unpacker
	for {
		orders, err := protocol.ReadMessage[[]protocol.Order](in)
		if err != nil {
			return err
		}
		for i := range orders {
			order, err := unpacker.Unpack(&orders[i])
			if err != nil {
				return err
			}
			if order.Action != scheduler.Evict {
				r.Carry(&order)
				continue
			}
			if err := r.executor.SpillAll(); err != nil {
				return fmt.Errorf("writing shuffle output to disk, to make room for another program: %w", err)
			}
			up.reports.Put(protocol.Report{ExecutorEnded: &protocol.ExecutorEnded{Spilled: true}})
			up.reports.Close()
		}
	}
}

// An uplink sends reports to the tracker.
type uplink struct {
	reports *mailbox.Box[protocol.Report]
	// held are reports that wait for company. The Runner's lock guards them.
	held []protocol.Report
}

func (u *uplink) Progress(id plan.AttemptID, progress plan.Progress) {
	u.held = append(u.held, protocol.Report{Progress: &protocol.Progress{Attempt: id, Progress: progress}})
	u.Flush()
}

// Finish holds reports back while more attempts are queued than have ended, so that very
// short tasks share messages, and their successors still arrive in time.
func (u *uplink) Finish(report *scheduler.Report, queued int) {
	if u.held = append(u.held, protocol.Report{Finished: report}); len(u.held) >= queued {
		u.Flush()
	}
}

func (u *uplink) Flush() {
	if len(u.held) > 0 {
		u.reports.Put(u.held...)
		u.held = nil
	}
}

func (u *uplink) send(w io.Writer, heartbeat time.Duration) error {
	return protocol.SendReports(context.Background(), u.reports, heartbeat, func(reports []protocol.Report) error {
		return protocol.WriteMessage(w, reports)
	})
}

func fetcher(c *conf.Conf, setup *protocol.Setup) shuffle.Fetcher {
	client := sync.OnceValues(func() (*transport.Client, error) {
		secret, err := transport.LoadSecret(c)
		if err != nil {
			return nil, err
		}
		client := transport.NewClient(secret, setup.SourceHost)
		client.Timeout = conf.NetworkTimeout.Get(c)
		return client, nil
	})
	return func(ctx context.Context, address string, request shuffle.Request) (io.ReadCloser, error) {
		client, err := client()
		if err != nil {
			return nil, err
		}
		stream, err := protocol.Fetch.Open(ctx, client, address)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", shuffle.ErrUnreachable, err)
		}
		if err := stream.Send(protocol.FetchRequest{Program: setup.Program, Request: request}); err != nil {
			return nil, errors.Join(err, stream.Close())
		}
		return stream, nil
	}
}

// startProfile starts the profile that c may ask for, and returns the function that ends it.
func startProfile(c *conf.Conf) func() []byte {
	var profile bytes.Buffer
	if conf.ProfileFile.Get(c) == "" || pprof.StartCPUProfile(&profile) != nil {
		return func() []byte { return nil }
	}
	return sync.OnceValue(func() []byte {
		pprof.StopCPUProfile()
		return profile.Bytes()
	})
}

func (r *Runner) runErrands(errands *net.UnixConn, wholeProfile func() []byte) {
	control := make([]byte, syscall.CmsgSpace(4))
	for {
		_, n, _, _, err := errands.ReadMsgUnix(make([]byte, 1), control)
		if err != nil {
			return
		}
		messages, _ := syscall.ParseSocketControlMessage(control[:n])
		for i := range messages {
			fds, _ := syscall.ParseUnixRights(&messages[i])
			for _, fd := range fds {
				_ = syscall.SetNonblock(fd, true) // Deadlines need it, and it fails only for a bad descriptor.
				go r.runErrand(os.NewFile(uintptr(fd), "errand"), wholeProfile)
			}
		}
	}
}

// runErrand reports a failure only by a short answer, which whoever asked can tell.
func (r *Runner) runErrand(socket *os.File, wholeProfile func() []byte) {
	defer socket.Close()
	errand, err := protocol.ReadMessage[protocol.Errand](socket)
	switch {
	case err != nil:
	case errand.Fetch != nil:
		_ = r.executor.Store().Serve(socket, *errand.Fetch)
	case errand.Profile == nil:
	case errand.Profile.Duration == 0:
		_, _ = socket.Write(wholeProfile())
	case pprof.StartCPUProfile(socket) == nil:
		defer pprof.StopCPUProfile()
		// The read ends early if whoever asked gives up.
		_ = socket.SetReadDeadline(time.Now().Add(errand.Profile.Duration))
		_, _ = socket.Read(make([]byte, 1))
	}
}
