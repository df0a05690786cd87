package dfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// namenodeLinks is how many calls can be under way at once, as a link carries one at a time.
const namenodeLinks = 4

// A link is a connection to the namenode, made at first use and then kept. Leases on open
// files belong to it.
type link struct {
	calls atomic.Int32

	mu     sync.Mutex
	client *hdfs.Client
}

// pick returns the least busy link, and of those the first, so that few are ever opened.
func (h *hdfsFS) pick() *link {
	best := &h.links[0]
	for i := range h.links {
		if h.links[i].calls.Load() < best.calls.Load() {
			best = &h.links[i]
		}
	}
	return best
}

func (h *hdfsFS) connect(l *link) (*hdfs.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client != nil {
		return l.client, nil
	}
	options, err := h.options()
	if err != nil {
		return nil, err
	}
	client, err := hdfs.NewClient(options)
	if err != nil {
		return nil, err
	}
	// This fills the library's cache of them, for every copy of the client to start with.
	if _, err := client.ServerDefaults(); err != nil {
		client.Close()
		return nil, err
	}
	l.client = client
	h.reached.Store(true)
	return client, nil
}

// retry calls do until the namenode answers it. If uncertain is true, the answer to an
// earlier try was lost, so a change may have been made already.
func retry[T any](ctx context.Context, h *hdfsFS, l *link, do func(*hdfs.Client) (T, error)) (_ T, uncertain bool, _ error) {
	type result struct {
		value T
		err   error
	}
	var zero T
	for failures, start := 0, time.Now(); ; failures++ {
		if ctx.Err() != nil {
			return zero, uncertain, context.Cause(ctx)
		}
		// The library takes no context, so an interrupt leaves its call behind.
		done := make(chan result, 1)
		l.calls.Add(1)
		go func() {
			var r result
			var client *hdfs.Client
			if client, r.err = h.connect(l); r.err == nil {
				r.value, r.err = do(client)
			}
			l.calls.Add(-1)
			done <- r
		}()
		var r result
		select {
		case <-ctx.Done():
			return zero, uncertain, context.Cause(ctx)
		case r = <-done:
		}
		lost, later := classify(r.err)
		if !lost && !later {
			return r.value, uncertain, translate(r.err)
		}
		uncertain = uncertain || lost
		patience := h.retryFor
		if lost && !h.reached.Load() {
			patience /= 20 // More likely a wrong address than a restart.
		}
		if time.Since(start) >= patience {
			if lost {
				return zero, uncertain, fmt.Errorf("no answer from the namenode at %s (is it running, and is that its RPC port?): %w", h.addresses, r.err)
			}
			return zero, uncertain, translate(r.err)
		}
		if err := sleep(ctx, backoff(failures)); err != nil {
			return zero, uncertain, err
		}
	}
}

// classify tells a call that got no answer, and one that was told to come back later.
func classify(err error) (lost, later bool) {
	if err == nil {
		return false, false
	}
	if remote, ok := errors.AsType[exception](err); ok {
		class := exceptionName(remote)
		return false, class == "RetriableException" || class == "StandbyException" || class == "NotReplicatedYetException" ||
			class == "SafeModeException" && strings.Contains(remote.Message(), "automatically")
	}
	if _, ok := errors.AsType[setupError](err); ok {
		return false, false
	}
	// The library passes these causes on only as text.
	switch text := err.Error(); {
	case strings.Contains(text, "StandbyException"):
		return false, true
	case strings.Contains(text, "SASL handshake"):
		return strings.Contains(text, "EOF") || strings.Contains(text, "connection reset"), false
	case strings.Contains(text, "no available namenodes"), strings.Contains(text, "no namenode addresses"), strings.HasSuffix(text, "EOF"):
		return true, false
	}
	_, network := errors.AsType[*net.OpError](err)
	return network, false
}

// A setupError is a fault in settings or credentials, which no retry will mend.
type setupError struct{ error }

func (e setupError) Unwrap() error { return e.error }

// An exception is an error that the namenode raised.
type exception interface {
	error
	hdfs.Error
}

func exceptionName(remote exception) string {
	return remote.Exception()[strings.LastIndexByte(remote.Exception(), '.')+1:]
}

// A serverError is the namenode's own account of a refusal.
type serverError struct {
	class, message string
	kind           error
}

func (e *serverError) Error() string { return e.message }
func (e *serverError) Unwrap() error { return e.kind }

var errorKinds = map[string]error{
	"FileNotFoundException":            syscall.ENOENT,
	"AccessControlException":           fs.ErrPermission,
	"FileAlreadyExistsException":       syscall.EEXIST,
	"AlreadyBeingCreatedException":     fs.ErrExist,
	"ParentNotDirectoryException":      ErrNotDir,
	"PathIsNotEmptyDirectoryException": ErrNotEmpty,
}

func translate(err error) error {
	remote, ok := errors.AsType[exception](err)
	if !ok {
		// That is all the library says of a reply that ends the connection.
		if err != nil && strings.Contains(err.Error(), "unexpected sequence number") {
			return errors.New("the namenode refused the connection; if it is secure, set hadoop.security.authentication=kerberos")
		}
		return err
	}
	class := exceptionName(remote)
	message, _, _ := strings.Cut(remote.Message(), "\n\tat ") // Drops Java's stack trace.
	message = cmp.Or(strings.Join(strings.Fields(message), " "), class)
	kind := errorKinds[class]
	switch {
	case strings.Contains(message, "is not a directory"):
		return ErrNotDir
	case errors.Is(kind, fs.ErrPermission) && strings.Contains(message, "access=EXECUTE") && strings.Contains(message, ":-r"):
		return ErrNotDir // Old servers say only that an ancestor, a file, cannot be entered.
	}
	if _, plain := kind.(syscall.Errno); plain { //nolint:errorlint // The kinds are not wrapped.
		return kind
	}
	return &serverError{class, message, kind}
}

// call makes one call on a link.
func (h *hdfsFS) call(ctx context.Context, l *link, method string, request fields, reply proto.Message) (uncertain bool, err error) {
	body := new(pb.Empty)
	body.ProtoReflect().SetUnknown([]byte(request))
	_, uncertain, err = retry(ctx, h, l, func(c *hdfs.Client) (struct{}, error) {
		return struct{}{}, executorOf(c).Execute(method, body, reply)
	})
	return uncertain, err
}

// do makes a call that is safe to repeat, and names the operation and the file in its error.
func (h *hdfsFS) do(ctx context.Context, op, name, method string, request fields, reply proto.Message) error {
	_, err := h.call(ctx, h.pick(), method, request, reply)
	return pathError(op, h.uri+name, err)
}

// fields is a request in its wire form. Hadoop's servers insist on their required fields even
// when those are zero, which generated proto3 code would leave out.
type fields []byte

func (f fields) text(n protowire.Number, s string) fields {
	return protowire.AppendString(protowire.AppendTag(f, n, protowire.BytesType), s)
}

func (f fields) number(n protowire.Number, v int64) fields {
	return protowire.AppendVarint(protowire.AppendTag(f, n, protowire.VarintType), uint64(v))
}

func (f fields) flag(n protowire.Number, v bool) fields {
	return f.number(n, int64(protowire.EncodeBool(v)))
}

// message leaves out a nil one.
func (f fields) message(n protowire.Number, m proto.Message) fields {
	if !m.ProtoReflect().IsValid() {
		return f
	}
	body, _ := proto.MarshalOptions{AllowPartial: true}.Marshal(m)
	return f.text(n, string(body))
}

// about starts a request whose first field is a name, as most are.
func about(name string) fields { return fields{}.text(1, name) }
