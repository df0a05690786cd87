package dfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
)

// An hdfsWriter writes a new file, block by block. The library's own writer is not used,
// because one dead datanode fails all its writes until the namenode gives that node up.
type hdfsWriter struct {
	ctx     context.Context
	h       *hdfsFS
	link    *link
	client  *hdfs.Client
	name    string
	id      int64
	options CreateOptions

	pending  []byte // What does not yet fill a packet.
	pipeline *pipeline
	previous *pb.Block
	err      error
	kept     bool
}

func (h *hdfsFS) Create(ctx context.Context, name string, options CreateOptions) (Writer, error) {
	options.BlockSize = cmp.Or(options.BlockSize, h.blockSize)
	options.Replication = cmp.Or(options.Replication, h.replicas)
	w, err := h.create(ctx, name, options)
	return w, pathError("create", h.uri+name, err)
}

func (h *hdfsFS) create(ctx context.Context, name string, options CreateOptions) (Writer, error) {
	if chunk := int64(hdfswire.DefaultChecksum.ChunkSize); options.BlockSize <= 0 || options.BlockSize%chunk != 0 {
		return nil, fmt.Errorf("the block size, %d, is not a multiple of %d", options.BlockSize, chunk)
	}
	l, client, err := h.linked(ctx)
	if err != nil {
		return nil, err
	}
	mode := 0o666 &^ h.umask
	var reply pb.StatusReply
	// Once it is sent, an interrupt must not leave us unaware of the file.
	uncertain, err := h.call(context.WithoutCancel(ctx), l, "create", about(name).message(2, permission(mode)).text(3, client.Name()).
		number(4, createOnly).flag(5, false).number(6, int64(options.Replication)).number(7, options.BlockSize), &reply)
	if refusal, ok := errors.AsType[*serverError](err); ok && refusal.class == "UnknownCryptoProtocolVersionException" {
		return h.openWithLibrary(ctx, client, name, true, func(c *hdfs.Client) (*hdfs.FileWriter, error) {
			return c.CreateFile(name, options.Replication, options.BlockSize, mode)
		})
	}
	if uncertain && errors.Is(err, fs.ErrExist) {
		// If the lost call did not make the file, we lack its lease, and the next call fails.
		if status, _ := h.status(ctx, "create", name); status != nil && status.GetLength() == 0 && status.GetType() != typeDir {
			reply.Status, err = status, nil
		}
	}
	if err != nil {
		return nil, err
	} else if reply.Status == nil {
		return nil, errors.New("the namenode did not describe the new file")
	}
	w := &hdfsWriter{ctx: ctx, h: h, link: l, client: client, name: name, id: int64(reply.Status.GetId()), options: options}
	if err := erasureCoded(newerFields(reply.Status)); err != nil {
		w.Abort()
		return nil, err
	}
	return w, nil
}

func (w *hdfsWriter) Write(p []byte) (int, error) {
	total := len(p)
	for w.err == nil && len(p) > 0 {
		room := w.options.BlockSize
		if w.pipeline != nil {
			room -= w.pipeline.length
		}
		want := int(min(room, packetSize)) - len(w.pending)
		piece := p[:min(want, len(p))]
		if p = p[len(piece):]; len(piece) < want || len(w.pending) > 0 {
			w.pending = append(w.pending, piece...)
			if len(piece) < want {
				break
			}
			piece, w.pending = w.pending, w.pending[:0]
		}
		w.fail(w.send(piece))
	}
	if w.err != nil {
		return 0, w.err
	}
	return total, nil
}

func (w *hdfsWriter) fail(err error) {
	if err != nil {
		w.err = pathError("write", w.h.uri+w.name, cmp.Or(context.Cause(w.ctx), err))
	}
}

func (w *hdfsWriter) send(data []byte) error {
	if w.pipeline == nil {
		if err := w.startBlock(); err != nil {
			return err
		}
	}
	if err := w.pipeline.send(data); err != nil || w.pipeline.length < w.options.BlockSize {
		return err
	}
	return w.endBlock()
}

// blockTries is how many sets of datanodes a block is offered to.
const blockTries = 6

func (w *hdfsWriter) startBlock() error {
	var failure error
	start, since := time.Now(), time.Time{}
	for range blockTries {
		request := about(w.name).text(2, w.client.Name()).message(3, w.previous).number(5, w.id)
		excluded := w.h.shunned.current(since)
		for _, node := range excluded {
			request = request.message(4, node)
		}
		var reply pb.BlockReply
		if err := w.call("addBlock", request, &reply); err != nil && len(excluded) > 0 && since.IsZero() {
			since = start // Those that failed before may have come back.
			continue
		} else if err != nil {
			return errors.Join(failure, err)
		}
		p := &pipeline{file: w, block: reply.Block.Block, token: reply.Block.Token, nodes: reply.Block.Nodes, storages: reply.Block.StorageIds, types: reply.Block.StorageTypes}
		if failure = p.start(); failure == nil {
			w.pipeline = p
			return nil
		}
		abandon := fields{}.message(1, p.block).text(2, w.name).text(3, w.client.Name()).number(4, w.id)
		if err := w.call("abandonBlock", abandon, new(pb.Empty)); err != nil {
			return errors.Join(failure, err)
		}
	}
	return failure
}

func (w *hdfsWriter) endBlock() error {
	if err := w.pipeline.finish(); err != nil {
		return err
	}
	w.previous, w.pipeline = w.pipeline.block, nil
	return nil
}

func (w *hdfsWriter) call(method string, request fields, reply proto.Message) error {
	_, err := w.h.call(w.ctx, w.link, method, request, reply)
	return err
}

func (w *hdfsWriter) Close() error {
	if w.err == nil && len(w.pending) > 0 {
		w.fail(w.send(w.pending))
	}
	if w.err == nil && w.pipeline != nil {
		w.fail(w.endBlock())
	}
	if w.err == nil {
		w.fail(w.h.untilComplete(w.ctx, func() (bool, error) {
			var reply pb.BoolReply
			err := w.call("complete", about(w.name).text(2, w.client.Name()).message(3, w.previous).number(4, w.id), &reply)
			return err == nil && reply.GetResult(), err
		}))
	}
	if w.err != nil {
		w.hangUp()
		return w.err
	}
	w.kept, w.pending = true, nil
	w.fail(fs.ErrClosed)
	return nil
}

// untilComplete waits for the namenode to hear of the last block from a datanode.
func (h *hdfsFS) untilComplete(ctx context.Context, complete func() (bool, error)) error {
	for start, wait := time.Now(), time.Millisecond; ; wait = min(2*wait, time.Second) {
		if done, err := complete(); done || err != nil {
			return err
		} else if time.Since(start) > h.retryFor {
			return errors.New("no datanode has reported its last block to the namenode")
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}

func (w *hdfsWriter) hangUp() {
	if w.pipeline != nil {
		w.pipeline.stop()
	}
}

func (w *hdfsWriter) Abort() {
	if !w.kept {
		w.kept = true
		w.fail(fs.ErrClosed)
		w.hangUp()
		discard(w.ctx, w.h, w.name)
	}
}

// cleanUpTime bounds what an abort may add to a failure that it cannot report.
const cleanUpTime = 10 * time.Second

func discard(ctx context.Context, fsys FS, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	_ = fsys.Remove(ctx, name)
}

func (h *hdfsFS) Append(ctx context.Context, name string) (Writer, error) {
	status, err := h.status(ctx, "append to", name)
	if err != nil {
		return nil, err
	}
	var w Writer
	_, client, err := h.linked(ctx)
	if err = cmp.Or(err, erasureCoded(newerFields(status))); err == nil {
		w, err = h.openWithLibrary(ctx, client, name, false, func(c *hdfs.Client) (*hdfs.FileWriter, error) { return c.Append(name) })
	}
	return w, pathError("append to", h.uri+name, err)
}

// A libraryWriter appends, or writes in an encryption zone. It fails if a datanode does.
type libraryWriter struct {
	ctx         context.Context
	cancel      context.CancelFunc
	h           *hdfsFS
	file        *hdfs.FileWriter
	name        string
	isNew, done bool
}

func (h *hdfsFS) openWithLibrary(ctx context.Context, client *hdfs.Client, name string, isNew bool, open func(*hdfs.Client) (*hdfs.FileWriter, error)) (Writer, error) {
	// An append that is interrupted still closes its file, so the connections must outlive ctx.
	connections, cancel := context.WithCancel(context.WithoutCancel(ctx))
	file, err := open(withDialer(client, (&dialer{h: h, ctx: connections}).dial))
	if err != nil {
		cancel()
		return nil, translate(err)
	}
	return &libraryWriter{ctx: ctx, cancel: cancel, h: h, file: file, name: name, isNew: isNew}, nil
}

func (w *libraryWriter) Write(p []byte) (n int, err error) {
	// The library copies a write whole, and allocates a block even for an empty one.
	for piece := range slices.Chunk(p, packetSize) {
		if err = context.Cause(w.ctx); err == nil {
			_, err = w.file.Write(piece)
		}
		if err != nil {
			break
		}
		n += len(piece)
	}
	return n, pathError("write", w.h.uri+w.name, translate(err))
}

func (w *libraryWriter) Close() error {
	defer w.cancel()
	err := w.h.untilComplete(w.ctx, func() (bool, error) {
		if err := w.file.Close(); !hdfs.IsErrReplicating(err) {
			return true, translate(err)
		}
		return false, nil
	})
	w.done = err == nil
	return pathError("write", w.h.uri+w.name, err)
}

func (w *libraryWriter) Abort() {
	if !w.done {
		_ = w.Close()
		if w.done = true; w.isNew {
			discard(w.ctx, w.h, w.name)
		}
	}
}
