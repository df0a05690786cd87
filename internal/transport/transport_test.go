package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/plan"
)

const (
	echo     = Method[plan.Outcome, plan.Outcome]("echo")
	ask      = Method[string, string]("ask")
	chat     = Duplex[plan.Outcome, plan.Outcome]("chat")
	transfer = Bulk[int, int]("transfer")
)

type fixture struct {
	client  *Client
	secret  Secret
	address string
	stop    func()
}

func start(t testing.TB, register func(*Server)) fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	f := fixture{secret: NewSecret(), address: listener.Addr().String()}
	server := NewServer(f.secret, "tester", nil)
	echo.Handle(server, func(_ context.Context, o plan.Outcome) (plan.Outcome, error) { return o, nil })
	register(server)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- server.Serve(ctx, listener) }()
	f.stop = sync.OnceFunc(func() { cancel(); must(t, <-done) })
	f.client = NewClient(f.secret, "")
	t.Cleanup(func() { f.client.Close(); f.stop() })
	return f
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestConcurrentCallsShareOneConnection(t *testing.T) {
	f := start(t, func(*Server) {})
	var dials atomic.Int32
	f.client.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		dials.Add(1)
		return Dial(ctx, "", address)
	}
	var calls sync.WaitGroup
	for _, size := range []int{0, 1, smallFrame, maxFrameSize - 100, maxFrameSize, 5 << 20} {
		calls.Go(func() {
			want := plan.Outcome{Result: noise(size), Log: "\xff not UTF-8", Counters: plan.Counters{plan.BytesRead: 1 << 60}, Failure: &plan.Failure{}}
			if got, err := echo.Call(t.Context(), f.client, f.address, want); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("a message with %d bytes came back changed (%v)", size, err)
			}
		})
	}
	if calls.Wait(); dials.Load() != 1 {
		t.Errorf("dialled %d times", dials.Load())
	}
}

func TestMessagesCanGrow(t *testing.T) {
	type old struct{ A int }
	type grown struct {
		A int
		B []string
	}
	f := start(t, func(s *Server) {
		Method[old, old]("m").Handle(s, func(_ context.Context, o old) (old, error) { return o, nil })
	})
	got, err := Method[grown, grown]("m").Call(t.Context(), f.client, f.address, grown{7, []string{"new"}})
	if err != nil || got.A != 7 || got.B != nil {
		t.Fatal(got, err)
	}
}

func TestErrorsSurviveTheWire(t *testing.T) {
	const errBusy = Code("busy")
	f := start(t, func(s *Server) {
		ask.Handle(s, func(_ context.Context, q string) (string, error) {
			if q == "panic" {
				panic("boom")
			}
			return "", fmt.Errorf("/a: %w, %w", errBusy, fs.ErrNotExist)
		})
	})
	_, err := ask.Call(t.Context(), f.client, f.address, "")
	wantError(t, err, errBusy)
	wantError(t, err, fs.ErrNotExist)
	if errors.Is(err, fs.ErrExist) || !errors.As(err, new(*RemoteError)) || err.Error() != "/a: busy, file does not exist" {
		t.Errorf("got %#v", err)
	}
	if _, err = ask.Call(t.Context(), f.client, f.address, "panic"); err == nil || !strings.Contains(err.Error(), "boom") {
		t.Errorf("got %v", err)
	}
	_, err = Method[int, int]("absent").Call(t.Context(), f.client, f.address, 0)
	wantError(t, err, ErrUnknownMethod)
}

func TestStrangersAreRefused(t *testing.T) {
	f := start(t, func(*Server) {})
	call := func(c *Client, address string) error {
		defer c.Close()
		_, err := echo.Call(t.Context(), c, address, plan.Outcome{})
		return err
	}
	wantError(t, call(NewClient(NewSecret(), ""), f.address), ErrWrongSecret)

	trusting := NewClient(NewSecret(), "") // Leaves the refusal to the server.
	trusting.tls.VerifyConnection = nil
	wantError(t, call(trusting, f.address), ErrLost)

	future := NewClient(f.secret, "")
	future.versions = hello{Oldest: 8, Newest: 9}
	wantError(t, call(future, f.address), ErrIncompatible)

	next := NewClient(f.secret, "")
	next.versions.Newest++
	must(t, call(next, f.address))

	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	wantError(t, call(NewClient(f.secret, ""), web.Listener.Addr().String()), ErrIncompatible)
}

func TestSourceAddressIsBound(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("127.0.0.2 is not configured by default here")
	}
	f := start(t, func(s *Server) {
		ask.Handle(s, func(ctx context.Context, _ string) (string, error) { return PeerHost(ctx), nil })
	})
	client := NewClient(f.secret, "127.0.0.2")
	defer client.Close()
	if got, err := ask.Call(t.Context(), client, f.address, ""); got != "127.0.0.2" {
		t.Fatal(got, err)
	}
}

func TestBytesBetweenMessages(t *testing.T) {
	f := start(t, func(s *Server) {
		transfer.Handle(s, func(_ context.Context, s *Stream[int, int]) error {
			n, err := io.Copy(s, struct{ io.Reader }{s})
			if err != nil {
				return err
			}
			return s.Send(int(n))
		})
	})
	s, err := transfer.Open(t.Context(), f.client, f.address)
	must(t, err)
	defer s.Close()
	want := noise(9<<20 + 1)
	go func() { _, _ = s.Write(want); _ = s.CloseSend() }()
	var got bytes.Buffer
	_, err = io.Copy(&got, s)
	must(t, err)
	if n, err := s.Recv(); err != nil || n != len(want) || !bytes.Equal(got.Bytes(), want) {
		t.Fatal(n, err)
	}
	_, err = s.Recv()
	wantError(t, err, io.EOF)
}

func flood(w io.Writer) error {
	for block := make([]byte, 1<<20); ; {
		if _, err := w.Write(block); err != nil {
			return err
		}
	}
}

func TestAbandonedDownloadsStopTheSenderAndFreeTheirPlace(t *testing.T) {
	ended := make(chan error)
	f := start(t, func(s *Server) {
		transfer.Handle(s, func(ctx context.Context, s *Stream[int, int]) error {
			if n, err := s.Recv(); err == nil && n == 0 {
				ended <- flood(s)
			}
			<-ctx.Done()
			return nil
		})
	})
	for i := range MaxBulkStreams + 2 {
		s, err := transfer.Open(t.Context(), f.client, f.address)
		must(t, err)
		must(t, s.Send(i))
		if i == 0 { // Its handler must have the request before the stream is lost.
			_, err = io.ReadFull(s, make([]byte, 1))
			must(t, err)
		}
		if s.Close(); i == 0 {
			wantError(t, <-ended, ErrLost)
		}
	}
}

func TestUploadLearnsOfTheHandlersError(t *testing.T) {
	f := start(t, func(s *Server) {
		transfer.Handle(s, func(context.Context, *Stream[int, int]) error { return fs.ErrPermission })
	})
	s, err := transfer.Open(t.Context(), f.client, f.address)
	must(t, err)
	defer s.Close()
	wantError(t, flood(s), fs.ErrPermission)
}

func TestLostServerIsNeverACleanEnd(t *testing.T) {
	f := start(t, func(s *Server) {
		transfer.Handle(s, func(ctx context.Context, s *Stream[int, int]) error {
			_, _ = s.Write([]byte("half"))
			<-ctx.Done()
			return nil
		})
	})
	s, err := transfer.Open(t.Context(), f.client, f.address)
	must(t, err)
	defer s.Close()
	_, err = io.ReadFull(s, make([]byte, 4))
	must(t, err)
	f.stop()
	_, err = io.ReadAll(s)
	wantError(t, err, ErrLost)
}

func TestCancellationReachesTheHandler(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	f := start(t, func(s *Server) {
		ask.Handle(s, func(ctx context.Context, _ string) (string, error) {
			cancel()
			<-ctx.Done()
			close(ended)
			return "", nil
		})
	})
	_, err := ask.Call(ctx, f.client, f.address, "")
	wantError(t, err, context.Canceled)
	<-ended
}

func TestClientDialsAgain(t *testing.T) {
	f := start(t, func(*Server) {})
	_, err := echo.Call(t.Context(), f.client, f.address, plan.Outcome{})
	must(t, err)
	l, err := f.client.link(t.Context(), route{address: f.address})
	must(t, err)
	l.session.Close()
	_, err = echo.Call(t.Context(), f.client, f.address, plan.Outcome{})
	must(t, err)
}

func TestSizeLimits(t *testing.T) {
	_, err := readFrame(bytes.NewReader([]byte{byte(frameMessage), 0, 4, 0, 1}))
	wantError(t, err, ErrTooLarge)

	a, b := net.Pipe()
	sender, receiver := Stream[[]byte, int]{newPipe(t.Context(), a, true)}, Stream[int, []byte]{newPipe(t.Context(), b, false)}
	defer sender.Close()
	receiver.pipe.maxMessage = 1 << 20
	go func() { _ = sender.Send(make([]byte, 2<<20)) }()
	_, err = receiver.Recv()
	wantError(t, err, ErrTooLarge)
}

func TestSecretFile(t *testing.T) {
	c, err := conf.New(map[string]string{conf.StateDir.Key: t.TempDir() + "/state"})
	must(t, err)
	_, err = LoadSecret(c)
	wantError(t, err, fs.ErrNotExist)

	keys := make([]string, 8)
	var masters sync.WaitGroup
	for i := range keys {
		masters.Go(func() {
			if secret, err := EnsureSecret(c); err == nil {
				keys[i] = string(secret.Derive("a"))
			}
		})
	}
	masters.Wait()
	path := conf.SecretFile.Get(c)
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte("\ufeff"+strings.TrimSpace(string(text))+"\r\n"), 0))
	secret, err := LoadSecret(c)
	must(t, err)
	for _, key := range keys {
		if key != string(secret.Derive("a")) || key == string(secret.Derive("b")) {
			t.Fatal("keys must depend on the secret and the purpose alone")
		}
	}
	must(t, os.Chmod(path, 0o644))
	if _, err := LoadSecret(c); err == nil || !strings.Contains(err.Error(), "chmod 600") {
		t.Errorf("a public secret gave %v", err)
	}
	must(t, errors.Join(os.Chmod(path, 0o600), os.WriteFile(path, []byte("password"), 0)))
	if _, err := EnsureSecret(c); err == nil || !strings.Contains(err.Error(), "shorter") {
		t.Errorf("a short secret gave %v", err)
	}
}

// FuzzStream checks that no input hangs or crashes a receiver, or ends cleanly without an end mark.
func FuzzStream(f *testing.F) {
	var seed bytes.Buffer
	message, _ := Marshal(plan.Outcome{Counters: plan.Counters{plan.BytesRead: 1}, Log: "x"})
	_ = writeFrame(&seed, frameBytes, []byte("raw"))
	_ = writeFrame(&seed, frameMessagePart, message[:3])
	_ = writeFrame(&seed, frameMessage, message[3:])
	f.Add(bytes.Clone(seed.Bytes()))
	_ = writeFrame(&seed, frameEnd, nil)
	f.Add(seed.Bytes())
	f.Add([]byte{byte(frameMessage), 0, 0, 0, 0})
	f.Add([]byte{byte(frameError), 0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, input []byte) {
		_, _ = greet(bytes.NewBuffer(bytes.Clone(input)), thisRelease)
		a, b := net.Pipe()
		go func() { _, _ = a.Write(input); a.Close() }()
		s := Stream[int, plan.Outcome]{newPipe(t.Context(), b, false)}
		defer s.Close()
		var err error
		for err == nil {
			if _, err = io.Copy(io.Discard, &s); err == nil {
				_, err = s.Recv()
			}
		}
		if errors.Is(err, io.EOF) && !bytes.Contains(input, []byte{byte(frameEnd), 0}) {
			t.Fatal("a clean end without an end mark")
		}
	})
}

func BenchmarkMessageRoundTrip(b *testing.B) {
	f := start(b, func(s *Server) {
		chat.Handle(s, func(_ context.Context, s *Stream[plan.Outcome, plan.Outcome]) error {
			for {
				if o, err := s.Recv(); err != nil || s.Send(o) != nil {
					return err
				}
			}
		})
	})
	s, err := chat.Open(b.Context(), f.client, f.address)
	must(b, err)
	defer s.Close()
	for b.Loop() {
		must(b, s.Send(plan.Outcome{Counters: plan.Counters{plan.BytesRead: 1, plan.MapInputRecords: 2}}))
		_, err := s.Recv()
		must(b, err)
	}
}

func BenchmarkBulk(b *testing.B) {
	f := start(b, func(s *Server) {
		transfer.Handle(s, func(_ context.Context, s *Stream[int, int]) error { return flood(s) })
	})
	ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
	defer cancel()
	s, err := transfer.Open(ctx, f.client, f.address)
	must(b, err)
	block := make([]byte, 1<<20)
	b.SetBytes(int64(len(block)))
	for b.Loop() {
		_, err := io.ReadFull(s, block)
		must(b, err)
	}
}
