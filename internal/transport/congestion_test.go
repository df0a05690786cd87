package transport

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

func TestStalledTransfersAreCappedAndDelayNoCall(t *testing.T) {
	f := start(t, func(s *Server) {
		transfer.Handle(s, func(ctx context.Context, s *Stream[int, int]) error {
			if n, err := s.Recv(); err == nil && n == 0 {
				return flood(s)
			}
			<-ctx.Done()
			return nil
		})
	})
	var dials atomic.Int32
	f.client.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		dials.Add(1)
		return Dial(ctx, "", address)
	}
	for i := range MaxBulkStreams {
		s, err := transfer.Open(t.Context(), f.client, f.address)
		must(t, err)
		defer s.Close()
		must(t, s.Send(i))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := transfer.Open(ctx, f.client, f.address)
	wantError(t, err, context.DeadlineExceeded)
	_, err = echo.Call(t.Context(), f.client, f.address, plan.Outcome{})
	if must(t, err); dials.Load() != 2 {
		t.Errorf("transfers and calls have %d connections", dials.Load())
	}
}

func TestACallWhoseConnectionBreaksIsNotRepeated(t *testing.T) {
	conns := make(chan net.Conn, 8)
	var handled atomic.Int32
	f := start(t, func(s *Server) {
		ask.Handle(s, func(context.Context, string) (string, error) {
			handled.Add(1)
			return "", (<-conns).Close()
		})
	})
	f.client.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := Dial(ctx, "", address)
		conns <- conn
		return conn, err
	}
	_, err := ask.Call(t.Context(), f.client, f.address, "")
	if wantError(t, err, ErrLost); handled.Load() != 1 {
		t.Errorf("it was handled %d times", handled.Load())
	}
}

func TestTheWindowIsRaised(t *testing.T) {
	sent := make(chan error, 1)
	f := start(t, func(s *Server) {
		transfer.Handle(s, func(_ context.Context, s *Stream[int, int]) error {
			_, err := s.Write(make([]byte, 1<<20)) // Four of yamux's default windows.
			sent <- err
			return nil
		})
	})
	s, err := transfer.Open(t.Context(), f.client, f.address)
	must(t, err)
	defer s.Close()
	select {
	case err := <-sent:
		must(t, err)
	case <-time.After(time.Minute):
		t.Fatal("the sender waits for a reader")
	}
}
