package flow

import (
	"github.com/millrace-project/millrace/internal/codec"
	"github.com/millrace-project/millrace/internal/commit"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/shuffle"
)

// A Sink ends a stage: it pulls one partition through the operators, and disposes of the
// records. What it returns goes to the driver. Like an Operator, it is shipped.
type Sink interface {
	Drain(t *Task, partition int) []byte
}

// stageCode is what executors receive of a stage.
type stageCode struct {
	program  string
	datasets map[plan.DatasetID]dataset
	sink     Sink
	limit    int64
	files    fileAccess
}

type dataset struct {
	op    any
	level shuffle.Level
	// skippable says that a cache hit may keep the dataset from being computed.
	skippable bool
}

// taskData is what they receive of each task.
type taskData struct {
	partition int
	splits    map[plan.BlockID][]byte
	// input is the first of them that has a Description.
	input plan.BlockID
}

// taskResult is what the driver receives back.
type taskResult struct {
	value   []byte
	files   []commit.File
	updates []executor.Update
}

func (c *stageCode) Run(t *Task) []byte {
	t.Env().Limit = c.limit
	var result taskResult
	partition := dataOf(t).partition
	t.Within(plan.DatasetID(t.Assignment().Stage.ID), partition, func(t *Task) { result.value = c.sink.Drain(t, partition) })
	t.CleanUp()
	result.files, result.updates = closeFiles(t), t.Updates()
	if result.value == nil && result.files == nil && result.updates == nil {
		return nil
	}
	return Encode(result)
}

func codeOf(t *Task) *stageCode { return t.Code().(*stageCode) }

func dataOf(t *Task) taskData {
	return executor.State(t, (*taskData)(nil), func() taskData { return Decode[taskData](t.Assignment().Task.Data) })
}

// SplitData returns the Data of the split that a source's operator is being run for.
func SplitData(t *Task) []byte {
	return dataOf(t).splits[plan.BlockID{Dataset: t.Dataset(), Partition: t.Partition()}]
}

// InputData returns the Data of the task's first split that has a Description, or nil.
func InputData(t *Task) []byte { return dataOf(t).splits[dataOf(t).input] }

// ProgramID names the program that the task belongs to.
func ProgramID(t *Task) string { return codeOf(t).program }

// OperatorOf returns the operator of the dataset being computed, or nil outside one.
func OperatorOf(t *Task) any { return codeOf(t).datasets[t.Dataset()].op }

// Holds reports whether the dataset's records have type T.
func (r Ref[T]) Holds(t *Task) bool {
	_, ok := codeOf(t).datasets[r.id].op.(Operator[T])
	return ok
}

// RefByID returns a Ref to a dataset of the running stage.
func RefByID[T any](id plan.DatasetID) Ref[T] { return Ref[T]{id: id} }

// A Ref is how an operator names a parent.
type Ref[T any] struct {
	id    plan.DatasetID
	owned bool
}

// Owning returns a Ref for a reader that may keep or change its records. An operator may reuse
// what it emits, so they are copied, unless they come from the cache and are nobody else's.
func (r Ref[T]) Owning() Ref[T] { return Ref[T]{r.id, true} }

// RefTo returns a Ref to n, whose records have type T.
func RefTo[T any](n *Node) Ref[T] { return Ref[T]{id: n.id} }

// Read emits one partition of the dataset, from the cache if it is there.
func (r Ref[T]) Read(t *Task, partition int, emit func(T)) {
	d, block := codeOf(t).datasets[r.id], plan.BlockID{Dataset: r.id, Partition: partition}
	switch {
	case d.level != 0:
		readCached(t, block, d, emit)
	case r.owned:
		compute(t, block, d, copying(emit))
	default:
		compute(t, block, d, emit)
	}
}

func compute[T any](t *Task, block plan.BlockID, d dataset, emit func(T)) {
	t.Within(block.Dataset, block.Partition, func(t *Task) { d.op.(Operator[T]).Run(t, block.Partition, emit) })
}

// Codec returns T's codec, for a type that the driver has checked or that the engine declares.
func Codec[T any]() *codec.Codec[T] {
	c, err := codec.For[T]()
	if err != nil {
		panic(err)
	}
	return c
}

// KeyCodec is Codec for keys.
func KeyCodec[K any]() *codec.Key[K] {
	c, err := codec.KeyFor[K]()
	if err != nil {
		panic(err)
	}
	return c
}

// cloner returns nil for a type that cannot be changed, or that has no codec to copy it with.
func cloner[T any]() func(T) T {
	if c, err := codec.For[T](); err == nil && !c.Immutable {
		return c.Clone
	}
	return nil
}

// Owned returns a function that makes a value safe to hand out once more.
func Owned[T any]() func(T) T {
	if clone := cloner[T](); clone != nil {
		return clone
	}
	return func(v T) T { return v }
}

// copying makes each record safe to keep before it is emitted.
func copying[T any](emit func(T)) func(T) {
	if clone := cloner[T](); clone != nil {
		return func(record T) { emit(clone(record)) }
	}
	return emit
}

// CheckValue reports whether records of type T can be shuffled, cached or collected.
func CheckValue[T any]() error {
	_, err := codec.For[T]()
	return err
}

// CheckPair reports whether keys of type K can be shuffled with values of type V.
func CheckPair[K, V any]() error {
	if _, err := codec.KeyFor[K](); err != nil {
		return err
	}
	return CheckValue[V]()
}

// Encode returns v as bytes.
func Encode[T any](v T) []byte { return Codec[T]().Append(nil, v) }

// Decode is the inverse of Encode. The result may point into data.
func Decode[T any](data []byte) T { return Codec[T]().Decode(&codec.Decoder{Data: data}) }
