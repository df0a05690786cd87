package namespace

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/millrace-project/millrace/dfs/namenode/internal/edits"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

// Save writes the whole namespace. Equal namespaces give equal bytes.
func (ns *Namespace) Save(w io.Writer) error {
	out, err := hdfswire.AppendMessage(nil, &edits.ImageHeader{
		Cluster: ns.cluster, Index: ns.index, LastInode: ns.lastInode, Epochs: ns.epochs, Retries: ns.retries.order,
		Inodes: uint64(ns.inodes), Blocks: uint64(len(ns.blocks)),
	})
	if err != nil {
		return err
	}
	var record edits.Inode
	for n := range ns.root.Walk() {
		n.describe(&record)
		if out, err = hdfswire.AppendMessage(out, &record); err != nil {
			return err
		}
		if len(out) > 1<<20 {
			if _, err := w.Write(out); err != nil {
				return err
			}
			out = out[:0]
		}
	}
	_, err = w.Write(out)
	return err
}

func (n *Inode) describe(record *edits.Inode) {
	*record = edits.Inode{
		Id: n.ID, Name: n.Name, Owner: n.Owner, Group: n.Group, Mode: uint32(n.Mode), Modified: n.Modified, Accessed: n.Accessed,
		Attributes: n.allXAttrs(), Directory: n.IsDir(), Children: uint64(n.ChildCount()),
		Replication: uint32(n.Replication), BlockSize: n.BlockSize, Blocks: record.Blocks[:0],
	}
	for _, b := range n.Blocks {
		record.Blocks = append(record.Blocks, &edits.Block{Id: b.ID, Stamp: b.Stamp, Length: b.Length})
	}
	if l := n.Lease; l != nil {
		record.Lease = &edits.Lease{Holder: l.Holder, User: l.User, Building: l.Building, Pipeline: l.Pipeline, RecoveryStamp: l.RecoveryStamp, Truncating: l.Truncating}
	}
}

// An imageReader reads records of any size, and takes memory only for bytes that are there.
type imageReader struct {
	*bufio.Reader
	record bytes.Buffer
}

func (r *imageReader) next(m proto.Message) error {
	size, err := binary.ReadUvarint(r)
	if r.record.Reset(); err == nil {
		_, err = io.CopyN(&r.record, r.Reader, int64(min(size, math.MaxInt64)))
	}
	if err != nil {
		return err
	}
	return proto.Unmarshal(r.record.Bytes(), m)
}

// Load reads what Save wrote.
func Load(r io.Reader) (*Namespace, error) {
	in := &imageReader{Reader: bufio.NewReaderSize(r, 1<<16)}
	var header edits.ImageHeader
	if err := in.next(&header); err != nil {
		return nil, fmt.Errorf("reading the image's header: %w", err)
	}
	ns := empty(header.Cluster, header.Index, min(header.Blocks, 1<<20))
	ns.lastInode, ns.epochs = header.LastInode, header.Epochs
	for _, retry := range header.Retries {
		ns.retries.add(retry)
	}
	var err error
	if ns.root, err = ns.loadTree(in, new(edits.Inode)); err != nil {
		return nil, fmt.Errorf("reading inode %d of the image: %w", ns.inodes, err)
	}
	if uint64(ns.inodes) != header.Inodes || uint64(len(ns.blocks)) != header.Blocks || !ns.root.IsDir() {
		return nil, errors.New("the image's contents do not match its header")
	}
	return ns, nil
}

func (ns *Namespace) loadTree(in *imageReader, record *edits.Inode) (*Inode, error) {
	if err := in.next(record); err != nil {
		return nil, err
	}
	ns.inodes++
	n := &Inode{
		ID: record.Id, Name: record.Name, Ownership: ns.intern(Ownership{record.Owner, record.Group}), Mode: uint16(record.Mode),
		Modified: record.Modified, Accessed: record.Accessed, Replication: uint16(record.Replication), BlockSize: record.BlockSize,
		Blocks: make([]*Block, len(record.Blocks)),
	}
	if len(record.Attributes) > 0 {
		n.xattrs = new(record.Attributes)
	}
	for i, b := range record.Blocks {
		n.Blocks[i] = &Block{ID: b.Id, Stamp: b.Stamp, Length: b.Length, File: n}
		ns.blocks[b.Id] = n.Blocks[i]
	}
	if l := record.Lease; l != nil {
		ns.lease(n, &Lease{Holder: l.Holder, User: l.User, Building: l.Building, Pipeline: l.Pipeline, RecoveryStamp: l.RecoveryStamp, Truncating: l.Truncating})
	}
	if !record.Directory {
		return n, nil
	}
	n.children = new(children)
	for range record.Children {
		child, err := ns.loadTree(in, record)
		if err != nil {
			return nil, err
		}
		child.parent = n
		n.children.Load(child.Name, child)
	}
	return n, nil
}
