package rdd

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/mapreduce"
)

// Checkpoint computes r now, writes it to a new directory under dir, and returns a dataset
// that reads it from there, with the same partitions and partitioning but no lineage. Use it
// every so often in a long loop, so that planning stays short and old shuffles are freed.
// On a cluster, dir must be in a store that every host can read.
//
// The files are removed once no dataset leads to them, or when the program ends. To keep
// data, use [RDD.Save].
func (r RDD[T]) Checkpoint(dir string) (RDD[T], error) {
	d, name := r.d, flow.At("checkpoint")
	if err := flow.CheckValue[T](); err != nil {
		return RDD[T]{}, named(name, err)
	}
	if flow.Codec[T]().Addresses {
		return RDD[T]{}, fmt.Errorf("%s: records that hold interface values cannot be stored", name)
	}
	before, err := r.node(d)
	if err != nil {
		return RDD[T]{}, err
	}
	c := d.Conf()
	fsys, path, err := dfs.Resolve(d.Context(), c, fmt.Sprintf("%s/%s-%d", strings.TrimSuffix(dir, "/"), d.ID(), d.NewID()))
	if err != nil {
		return RDD[T]{}, err
	}
	if _, err := r.Save(mapreduce.Dest{Path: fsys.URI() + path, Compression: "none"}, newCheckpointEncoder[T]); err != nil {
		return RDD[T]{}, err
	}
	remove := d.AtClose(func() error { return fsys.RemoveAll(context.Background(), path) })
	if d.Rerunning() { // Nothing was saved.
		d.NewID()
		return r, nil
	}
	stored := From((*mapreduce.Driver)(d), checkpoint[T]{fsys.URI() + path})
	n, err := stored.node(d)
	if err != nil {
		return RDD[T]{}, err
	}
	if n.Partitions != before.Partitions {
		return RDD[T]{}, fmt.Errorf("%s: %s has %d files, not %d", name, path, n.Partitions, before.Partitions)
	}
	n.Name, n.Partitioning = name, before.Partitioning
	runtime.AddCleanup(n, func(remove func()) { go remove() }, remove)
	return stored, nil
}

// A checkpoint file is an s2 stream, for its checksums, of chunks:
//
//	uvarint number of records | uvarint length | records
//
// It ends with a chunk of no records, so that a cut-off file is noticed.
const checkpointChunk = 128 << 10

type checkpointEncoder[T any] struct {
	out          *s2.Writer
	appendRecord func([]byte, T) []byte
	chunk        []byte
	records      uint64
}

func newCheckpointEncoder[T any](w io.Writer) mapreduce.Encoder[T] {
	out := s2.NewWriter(w, s2.WriterConcurrency(1), s2.WriterUncompressed(), s2.WriterBlockSize(checkpointChunk))
	return &checkpointEncoder[T]{out: out, appendRecord: flow.Codec[T]().Append}
}

func (e *checkpointEncoder[T]) Encode(record T) error {
	e.records++
	if e.chunk = e.appendRecord(e.chunk, record); len(e.chunk) < checkpointChunk {
		return nil
	}
	return e.flush()
}

func (e *checkpointEncoder[T]) flush() error {
	_, _ = e.out.Write(binary.AppendUvarint(binary.AppendUvarint(nil, e.records), uint64(len(e.chunk)))) // The writer repeats its error.
	_, err := e.out.Write(e.chunk)
	e.chunk, e.records = e.chunk[:0], 0
	return err
}

func (e *checkpointEncoder[T]) Close() (err error) {
	if e.records > 0 {
		err = e.flush()
	}
	return errors.Join(err, e.flush(), e.out.Close())
}

// A checkpoint is the Input of one directory.
type checkpoint[T any] struct {
	dir string
}

func (c checkpoint[T]) Splits(d *mapreduce.Driver, _ int) ([]mapreduce.Split, error) {
	fsys, dir, err := dfs.Resolve(d.Context(), d.Conf(), c.dir)
	if err != nil {
		return nil, err
	}
	entries, err := dfs.ListLocated(d.Context(), fsys, dir)
	files := map[string]dfs.Info{}
	for _, entry := range entries {
		files[entry.Base()] = entry
	}
	var splits []mapreduce.Split
	for {
		file, ok := files[fmt.Sprintf("part-%05d", len(splits))]
		if !ok {
			return splits, err
		}
		split := mapreduce.Split{Files: []mapreduce.FileRange{{Path: fsys.URI() + file.Name, Length: file.Size}}, Size: file.Size}
		if len(file.Blocks) > 0 {
			split.Hosts = file.Blocks[0].Hosts
		}
		splits = append(splits, split)
	}
}

func (checkpoint[T]) Read(t *Task, s mapreduce.Split, emit func(T)) error {
	fsys, name, err := dfs.Resolve(t, t.Conf(), s.Files[0].Path)
	if err != nil {
		return err
	}
	file, err := fsys.Open(t, name)
	if err != nil {
		return err
	}
	defer file.Close()
	in := bufio.NewReader(s2.NewReader(file, s2.ReaderMaxBlockSize(checkpointChunk)))
	decode, decoder := flow.Codec[T]().Decode, new(codec.Decoder)
	for {
		var length uint64
		records, err := binary.ReadUvarint(in)
		if err == nil {
			length, err = binary.ReadUvarint(in)
		}
		if err == nil {
			decoder.Data = make([]byte, length)
			_, err = io.ReadFull(in, decoder.Data)
		}
		if err != nil {
			return fmt.Errorf("checkpoint file %s is damaged or cut off: %w", s.Files[0].Path, err)
		}
		if records == 0 {
			return nil
		}
		t.AddBytesRead(int64(length))
		for range records {
			emit(decode(decoder))
		}
	}
}
