package datanode

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/millrace-project/millrace/dfs/datanode/internal/store"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
	"github.com/millrace-project/millrace/internal/vfs/crashfs"
)

// A script is a connection that has already said all that it will.
type script struct {
	net.Conn
	in io.Reader
}

func (s script) Read(p []byte) (int, error)     { return s.in.Read(p) }
func (script) Write(p []byte) (int, error)      { return len(p), nil }
func (script) Close() error                     { return nil }
func (script) SetReadDeadline(time.Time) error  { return nil }
func (script) SetWriteDeadline(time.Time) error { return nil }

// Whatever a client with a token for block 2 sends, the datanode survives, block 1 is
// untouched, and no replica fails its checksums. It knows no other datanode, so it dials nothing.
func FuzzTransfers(f *testing.F) {
	key, data := hdfswire.TokenKey("key"), bytes.Repeat([]byte("data"), 200)
	header := func(id uint64) *pb.OpHeader {
		// The token must not expire, or saved inputs would stop reaching anything.
		token := key.Issue(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC), id, hdfswire.AccessRead, hdfswire.AccessWrite)
		return &pb.OpHeader{Client: new(""), Base: &pb.BlockHeader{Block: &pb.Block{Pool: new(""), Id: &id, Stamp: new(uint64(1)), Length: new(int64(len(data)))}, Token: token}}
	}
	write := func(id uint64, stage pb.Stage, at int64) []byte {
		var out bytes.Buffer
		_ = hdfswire.WriteOp(&out, hdfswire.OpWrite, &pb.OpWrite{
			Header: header(id), Stage: &stage, PipelineSize: new(uint32(1)), MinLength: &at, MaxLength: &at, NewStamp: new(uint64(2)), Checksum: hdfswire.DefaultChecksum.Proto(),
		})
		packet := hdfswire.Packet{Offset: at, Data: data, Sums: hdfswire.DefaultChecksum.Append(nil, data)}
		return (&hdfswire.Packet{Offset: at + int64(len(data)), Last: true}).AppendHead(append(packet.AppendHead(out.Bytes()), data...))
	}
	var reads, transfer bytes.Buffer
	_ = hdfswire.WriteOp(&reads, hdfswire.OpChecksum, &pb.OpChecksum{Header: header(2).Base, Options: &pb.ChecksumOptions{Type: new(uint32(2))}})
	_ = hdfswire.WriteOp(&reads, hdfswire.OpRead, &pb.OpRead{Header: header(2), Offset: new(int64(600)), Length: new(int64(10))})
	_ = hdfswire.WriteOp(&transfer, hdfswire.OpTransfer, &pb.OpTransfer{Header: header(2)})
	for _, second := range [][]byte{write(2, pb.Stage_APPEND, int64(len(data))), reads.Bytes(), transfer.Bytes()} {
		f.Add(write(2, pb.Stage_CREATE, 0), second)
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		log := slog.New(slog.DiscardHandler)
		stopped, stop := context.WithCancel(t.Context())
		stop()
		s := &server{Daemon: &daemon.Daemon{Log: log}, ctx: stopped}
		s.access.Store(&access{tokens: key})
		var err error
		if s.store, err = store.Open(store.Config{Disk: crashfs.New(), Dirs: []string{"/d"}, Log: log}); err != nil {
			t.Fatal(err)
		}
		for _, input := range [][]byte{write(1, pb.Stage_CREATE, 0), first, second} {
			_ = s.serveTransfers(script{in: bytes.NewReader(input)})
		}
		if got := s.store.Freeze(1, 0); got != (hdfswire.Replica{ID: 1, Stamp: 1, Length: int64(len(data)), State: hdfswire.Finalized}) {
			t.Errorf("block 1 became %+v", got)
		}
		for _, r := range s.store.All() {
			if err := s.store.Verify(r.ID, func(int) error { return nil }); err != nil {
				t.Error(err)
			}
		}
	})
}
