package jobtracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/millrace-project/millrace/internal/artifact"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/scheduler"
	"github.com/millrace-project/millrace/internal/transport"
)

func (s *Server) handleClients(server *transport.Server) {
	protocol.Capacity.Handle(server, func(_ context.Context, policy scheduler.Policy) (plan.Capacity, error) {
		return call(s, func() (plan.Capacity, error) {
			capacity, err := s.scheduler.Capacity(policy)
			if err != nil {
				err = fmt.Errorf("%w: %w", protocol.ErrRefused, err)
			}
			return capacity, err
		})
	})
	protocol.GetPlatform.Handle(server, func(context.Context, struct{}) (string, error) { return protocol.Platform, nil })
	protocol.Deploy.Handle(server, func(_ context.Context, deployment protocol.Deployment) (string, error) {
		return call(s, func() (string, error) { return s.deploy(&deployment) })
	})
	protocol.Cluster.Handle(server, func(context.Context, struct{}) (plan.Cluster, error) { return s.Cluster(), nil })
	protocol.List.Handle(server, func(context.Context, struct{}) ([]plan.ProgramStatus, error) {
		return call(s, func() ([]plan.ProgramStatus, error) { return s.list(true), nil })
	})
	protocol.Status.Handle(server, func(_ context.Context, id string) (plan.ProgramStatus, error) { return s.status(id) })
	protocol.Wait.Handle(server, s.wait)
	protocol.Kill.Handle(server, func(_ context.Context, id string) (plan.ProgramStatus, error) {
		if err := s.Kill(id); err != nil {
			return plan.ProgramStatus{}, err
		}
		return s.status(id)
	})
	protocol.Drain.Handle(server, func(_ context.Context, name string) ([]string, error) {
		return call(s, func() ([]string, error) { return s.drain(name) })
	})
	protocol.Profiles.Handle(server, func(ctx context.Context, id string) ([][]byte, error) { return s.Profile(ctx, id, "", 0) })
	protocol.Logs.Handle(server, s.serveLogs)
}

func (s *Server) handleArtifacts(server *transport.Server) {
	protocol.Missing.Handle(server, func(_ context.Context, hashes []artifact.Hash) ([]artifact.Hash, error) {
		return slices.DeleteFunc(hashes, s.artifacts.Has), nil
	})
	protocol.Upload.Handle(server, func(ctx context.Context, stream *transport.Stream[struct{}, artifact.Hash]) error {
		hash, err := stream.Recv()
		if err != nil {
			return err
		}
		return s.artifacts.Ensure(ctx, hash, func() error {
			if err := stream.Send(struct{}{}); err != nil {
				return err
			}
			s.daemon.Log.Info("receiving an artifact", "hash", hash, "from", transport.PeerHost(ctx))
			return s.artifacts.Put(hash, stream)
		})
	})
	protocol.Download.Handle(server, func(_ context.Context, stream *transport.Stream[struct{}, artifact.Hash]) error {
		hash, err := stream.Recv()
		if err != nil {
			return err
		}
		file, err := os.Open(s.artifacts.Path(hash))
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(stream, file)
		return err
	})
}

// withProgram runs f in the loop, on the program with an id.
func withProgram[T any](s *Server, id string, f func(*program) T) (T, error) {
	return call(s, func() (result T, err error) {
		if p := s.programs[id]; p != nil {
			return f(p), nil
		}
		return result, fmt.Errorf("%w: %q; millrace job -list all shows those that the jobtracker knows", protocol.ErrNoProgram, id)
	})
}

// Cluster describes the trackers and the running programs.
func (s *Server) Cluster() plan.Cluster {
	cluster := plan.Cluster{Started: s.started, Epoch: s.epoch}
	s.loop.Call(func() { cluster.Trackers, cluster.Programs = s.scheduler.Trackers(), s.list(false) })
	return cluster
}

func (s *Server) status(id string) (plan.ProgramStatus, error) { return withProgram(s, id, s.describe) }

func (s *Server) wait(ctx context.Context, id string) (plan.ProgramStatus, error) {
	done, err := withProgram(s, id, func(p *program) chan struct{} { return p.done })
	if err != nil {
		return plan.ProgramStatus{}, err
	}
	select {
	case <-done:
		return s.status(id)
	case <-ctx.Done():
		return plan.ProgramStatus{}, ctx.Err()
	}
}

// Kill ends a program, if it is running. When it returns, no restart can undo that.
func (s *Server) Kill(id string) error {
	status, err := withProgram(s, id, func(p *program) plan.ProgramStatus {
		s.kill(p)
		return p.status
	})
	if err != nil {
		return err
	}
	return s.archive.saveDurably(status)
}

func (s *Server) drain(name string) (addresses []string, err error) {
	for _, t := range s.trackers {
		if t.address == name || t.host == name {
			t.draining, addresses = true, append(addresses, t.address)
			t.send(protocol.Command{Drain: true})
			s.scheduler.Drain(t.address)
		}
	}
	if addresses == nil {
		return nil, fmt.Errorf("no tasktracker is at %q; millrace job -list-active-trackers shows them", name)
	}
	slices.Sort(addresses)
	return addresses, nil
}

// Profile returns CPU profiles, in pprof's format, of a program's executors: the one on the
// tracker with the given address, or all if that is empty. A duration of 0 ends and returns
// the profiles that the program's settings asked for.
func (s *Server) Profile(ctx context.Context, id, tracker string, duration time.Duration) ([][]byte, error) {
	addresses, err := withProgram(s, id, func(*program) (addresses []string) {
		for _, t := range s.trackers {
			if t.introduced[id] && (tracker == "" || tracker == t.address) {
				addresses = append(addresses, t.address)
			}
		}
		return addresses
	})
	if err != nil {
		return nil, err
	}
	profiles, failures := make([][]byte, len(addresses)), make([]error, len(addresses))
	var calls sync.WaitGroup
	for i, address := range addresses {
		calls.Go(func() {
			profiles[i], failures[i] = protocol.Profile.Call(ctx, s.client, address, protocol.ProfileRequest{Program: id, Duration: duration})
		})
	}
	calls.Wait()
	if profiles = slices.DeleteFunc(profiles, func(p []byte) bool { return len(p) == 0 }); len(profiles) == 0 && duration > 0 {
		return nil, errors.Join(errors.New("no executor gave a profile: it has ended, or is already being profiled"), errors.Join(failures...))
	}
	return profiles, nil
}

func (s *Server) serveLogs(ctx context.Context, stream *transport.Stream[protocol.LogChunk, protocol.LogRequest]) error {
	const poll = 100 * time.Millisecond
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	for {
		over, err := withProgram(s, request.Program, func(p *program) bool { return p.finished && p.host == nil })
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(request.From)) {
			for {
				chunk, err := s.archive.read(request.Program, name, request.From[name])
				if err != nil {
					return err
				} else if len(chunk.Data) == 0 {
					break
				}
				if err := stream.Send(chunk); err != nil {
					return err
				}
				request.From[name] = chunk.Offset + int64(len(chunk.Data))
			}
		}
		if over || !request.Follow {
			return nil
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
