package dfs

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

func (h *hdfsFS) Open(ctx context.Context, name string) (Reader, error) {
	first, err := h.openStream(ctx, name)
	if err != nil {
		return nil, pathError("open", h.uri+name, err)
	}
	opened := first.status()
	wire, _ := proto.Marshal(opened)
	var status pb.FileStatus
	if err := proto.Unmarshal(wire, &status); err != nil {
		first.Close()
		return nil, pathError("open", h.uri+name, err)
	}
	r := &remoteReader{ctx: ctx, path: h.uri + name, info: hdfsInfo(name, &status)}
	r.size = max(r.info.Size, visibleLength(first.file))
	spare := make(chan *hdfsStream, 1) // The first stream has not yet dialled, so holds nothing.
	spare <- first
	r.open = func(offset, _ int64) (_ io.ReadCloser, err error) {
		var s *hdfsStream
		select {
		case s = <-spare:
		default:
			if s, err = h.openStream(ctx, name); err != nil {
				return nil, err
			}
		}
		if _, err := s.file.Seek(offset, io.SeekStart); err != nil || s.status().GetFileId() != opened.GetFileId() {
			return nil, ErrChanged
		}
		return s.start(), nil
	}
	return r, nil
}

// An hdfsStream is one of the library's readers, which checks CRCs and moves between replicas.
type hdfsStream struct {
	file   *hdfs.FileReader
	dialer *dialer
	cancel context.CancelFunc
}

func (h *hdfsFS) openStream(ctx context.Context, name string) (*hdfsStream, error) {
	s, _, err := retry(ctx, h, h.pick(), func(c *hdfs.Client) (_ *hdfsStream, err error) {
		s := &hdfsStream{dialer: &dialer{h: h, ctx: ctx}, cancel: func() {}}
		if s.file, err = withDialer(c, s.dialer.dial).Open(name); err != nil {
			return nil, err
		} else if s.file.Stat().IsDir() {
			return nil, ErrIsDir
		}
		// An empty read fetches the block locations.
		if _, err := s.file.Read(nil); err != nil && err != io.EOF { //nolint:errorlint // A wrapped one is a broken connection.
			return nil, err
		}
		return s, nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = syscall.ENOENT
	} else if errors.Is(err, ErrErasureCoded) {
		status, _ := h.status(ctx, "open", name) // For the name of its policy.
		err = cmp.Or(erasureCoded(newerFields(status)), ErrErasureCoded)
	}
	return s, err
}

func (s *hdfsStream) status() *hdfs.FileStatus { return s.file.Stat().Sys().(*hdfs.FileStatus) }

func (s *hdfsStream) start() io.ReadCloser {
	s.dialer.ctx, s.cancel = context.WithCancel(s.dialer.ctx)
	// The buffer spares the library reads of less than a chunk, for which it is slow.
	return struct {
		io.Reader
		io.Closer
	}{bufio.NewReaderSize(s, 4<<10), s}
}

func (s *hdfsStream) Read(p []byte) (int, error) {
	n, err := s.file.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("no replica of a block could be read: %w", err)
	}
	return n, err
}

func (s *hdfsStream) Close() error {
	defer s.cancel()
	return s.file.Close()
}
