package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/transport"
)

// A Client talks to a jobtracker.
type Client struct {
	address   string
	patience  time.Duration
	transport *transport.Client
}

// NewClient returns a client of the jobtracker that c names. It connects when it is first used.
func NewClient(c *conf.Conf) (*Client, error) {
	address := conf.JobTracker.Get(c)
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("%s is %q, which names no cluster: pass -jt HOST:PORT, or set MILLRACE_CONF_DIR", conf.JobTracker.Key, address)
	}
	secret, err := transport.LoadSecret(c)
	if err != nil {
		return nil, err
	}
	client := transport.NewClient(secret, "")
	client.Timeout = conf.NetworkTimeout.Get(c)
	return &Client{address, conf.ReconnectWait.Get(c), client}, nil
}

// Close ends the client's connections.
func (c *Client) Close() error { return c.transport.Close() }

// Call calls one of the jobtracker's methods.
func Call[Request, Reply any](ctx context.Context, c *Client, method transport.Method[Request, Reply], request Request) (Reply, error) {
	reply, err := method.Call(ctx, c.transport, c.address, request)
	return reply, c.explain(err)
}

func (c *Client) explain(err error) error {
	var failed *net.OpError
	if errors.As(err, &failed) && failed.Op == "dial" {
		return fmt.Errorf("no jobtracker answers at %s (%w): start it with start-all.sh, or pass -jt local to run without a cluster", c.address, failed.Err)
	}
	return err
}

// passing reports whether an error may be gone once the jobtracker is back.
func passing(err error) bool {
	for _, lasting := range []error{protocol.ErrRefused, protocol.ErrNoProgram, transport.ErrWrongSecret, transport.ErrIncompatible, transport.ErrUnknownMethod, transport.ErrTooLarge} {
		if errors.Is(err, lasting) {
			return false
		}
	}
	return err != nil
}

// retry calls try until it succeeds, fails for good, or has failed for the client's patience.
func (c *Client) retry(ctx context.Context, try func() error) error {
	// A try that lasted this long had reached the jobtracker, so the wait starts afresh.
	const contact = time.Minute
	deadline := time.Now().Add(c.patience)
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, 500*time.Millisecond) {
		started := time.Now()
		err := try()
		if !passing(err) {
			return err
		}
		if time.Since(started) > contact {
			deadline = time.Now().Add(c.patience)
		} else if time.Now().After(deadline) {
			return fmt.Errorf("the jobtracker at %s has been out of reach for %v (%s): %w", c.address, c.patience, conf.ReconnectWait.Key, err)
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Wait waits for a program to end, also across a restart of the jobtracker.
func (c *Client) Wait(ctx context.Context, id string) (status plan.ProgramStatus, err error) {
	if _, err := Call(ctx, c, protocol.Status, id); err != nil {
		return status, err
	}
	err = c.retry(ctx, func() (err error) {
		status, err = Call(ctx, c, protocol.Wait, id)
		return err
	})
	return status, err
}

// Logs passes what is kept of a program's logs to use. With follow, it goes on until the program has ended.
func (c *Client) Logs(ctx context.Context, id string, names []protocol.LogName, follow bool, use func(protocol.LogName, []byte)) error {
	if _, err := Call(ctx, c, protocol.Status, id); err != nil {
		return err
	}
	request := protocol.LogRequest{Program: id, From: map[protocol.LogName]int64{}, Follow: follow}
	for _, name := range names {
		request.From[name] = 0
	}
	return c.retry(ctx, func() error {
		stream, err := protocol.Logs.Open(ctx, c.transport, c.address)
		if err != nil {
			return err
		}
		defer stream.Close()
		for err = stream.Send(request); err == nil; {
			var chunk protocol.LogChunk
			if chunk, err = stream.Recv(); err == nil {
				if gap := chunk.Offset - request.From[chunk.Log]; gap > 0 {
					use(chunk.Log, fmt.Appendf(nil, "[%d bytes of this log are no longer kept]\n", gap))
				}
				use(chunk.Log, chunk.Data)
				request.From[chunk.Log] = chunk.Offset + int64(len(chunk.Data))
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}
