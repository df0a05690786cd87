package tasktracker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/transport"
)

// locate returns a program's scratch directories, and the way to its executor if it has one.
func (t *tracker) locate(id string) (dirs []string, errands *net.UnixConn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.programs[id]
	if p == nil {
		return nil, nil
	}
	if p.executor != nil {
		errands = p.executor.errands
	}
	return t.space.Sub(p.dir, "data"), errands
}

// serveFetch serves output that is on disk by itself, so that it outlives its executor, and relays the rest.
func (t *tracker) serveFetch(ctx context.Context, stream *transport.Stream[struct{}, protocol.FetchRequest]) error {
	fetch, err := stream.Recv()
	if err != nil {
		return err
	}
	dirs, errands := t.locate(fetch.Program)
	if dirs == nil {
		return fmt.Errorf("this tasktracker has nothing of %s", fetch.Program)
	}
	if errands == nil || t.outputs.CanServe(dirs, fetch.Request) {
		return t.outputs.Serve(dirs, stream, fetch.Request)
	}
	return runErrand(ctx, errands, protocol.Errand{Fetch: &fetch.Request}, stream)
}

func (t *tracker) serveProfile(ctx context.Context, request protocol.ProfileRequest) ([]byte, error) {
	_, errands := t.locate(request.Program)
	if errands == nil {
		return nil, nil
	}
	var profile bytes.Buffer
	err := runErrand(ctx, errands, protocol.Errand{Profile: &request}, &profile)
	return profile.Bytes(), err
}

// runErrand hands an executor a socket of its own for one request, and copies the answer to w.
func runErrand(ctx context.Context, errands *net.UnixConn, errand protocol.Errand, w io.Writer) error {
	conn, theirs, err := connPair(streamSocket)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, _, err = errands.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(theirs.Fd())), nil)
	if err := errors.Join(err, theirs.Close()); err != nil {
		return fmt.Errorf("reaching the executor: %w", err)
	}
	if err := protocol.WriteMessage(conn, errand); err != nil {
		return err
	}
	_, err = io.Copy(w, conn)
	return err
}
