package flow

import (
	"encoding/binary"
	"fmt"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/executor"
)

// A List is records encoded one after another, after their number.
type List []byte

// NewList encodes what produce emits. It calls grown, unless that is nil, with the size so far.
func NewList[T any](produce func(emit func(T)), grown func(size int)) List {
	appendRecord := Codec[T]().Append
	list, n := make([]byte, 8, 64), uint64(0)
	produce(func(record T) {
		if list, n = appendRecord(list, record), n+1; grown != nil {
			grown(len(list))
		}
	})
	binary.LittleEndian.PutUint64(list, n)
	return list
}

// Len returns the number of records.
func (l List) Len() int { return int(binary.LittleEndian.Uint64(l)) }

// ReadList decodes and emits each record.
func ReadList[T any](l List, emit func(T)) {
	decode, decoder := Codec[T]().Decode, &codec.Decoder{Data: l[8:]}
	for range l.Len() {
		emit(decode(decoder))
	}
}

// Discard returns the Sink that computes n and drops its records.
func Discard[T any](n *Node) Sink { return discarder[T]{RefTo[T](n)} }

type discarder[T any] struct {
	source Ref[T]
}

func (s discarder[T]) Drain(t *Task, partition int) []byte {
	s.source.Read(t, partition, func(T) {})
	return nil
}

type collector[T any] struct {
	source Ref[T]
}

func (c collector[T]) Drain(t *Task, partition int) []byte {
	limit := conf.MaxResultSize.Get(t.Config().Conf)
	return NewList(func(emit func(T)) { c.source.Read(t, partition, emit) }, func(size int) {
		if int64(size) > limit {
			t.Fail(executor.Permanent(ResultTooLarge(t.Config().Conf)))
		}
	})
}

// CollectLists runs a, which needs no Sink. Each of the result's values is a List.
func CollectLists[T any](d *Driver, a Action) (Result, error) {
	if err := CheckValue[T](); err != nil {
		return Result{}, fmt.Errorf("%s: %w", a.Name, err)
	}
	a.Sink = collector[T]{RefTo[T](a.Node)}
	return d.Run(a)
}

// Collect is CollectLists with the records decoded, in the order of their partitions.
func Collect[T any](d *Driver, a Action) ([]T, Result, error) {
	result, err := CollectLists[T](d, a)
	n := 0
	for _, list := range result.Values {
		n += List(list).Len()
	}
	records := make([]T, 0, n)
	for _, list := range result.Values {
		ReadList(list, func(record T) { records = append(records, record) })
	}
	return records, result, err
}
