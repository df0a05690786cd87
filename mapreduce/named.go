package mapreduce

import (
	"fmt"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/ship"
)

// A NamedOutput is a second set of files in a job's output, with its own type and format, as
// in Hadoop's MultipleOutputs. Mappers and reducers write to it, and it is published with the rest.
type NamedOutput[T any] struct {
	name     string
	format   Format[T]
	formatID string
}

// NewNamedOutput returns an output whose files are called NAME-m-00000 or NAME-r-00000. A name
// such as "rejects/part" puts them in a subdirectory. A package-level variable may hold it.
// A task that writes to one name in two formats fails.
func NewNamedOutput[T any](name string, format Format[T]) NamedOutput[T] {
	return NamedOutput[T]{name, format, ship.Identify(format)}
}

type namedOutputKey[T any] string

type namedFile[T any] struct {
	output  NamedOutput[T]
	encoder Encoder[T]
}

// Write adds a record to the task's file of this output, which is made on first use.
func (o NamedOutput[T]) Write(t *Task, record T) error {
	task := t.engine()
	file := executor.State(task, namedOutputKey[T](o.name), func() *namedFile[T] {
		task.Check(checkName(o.name))
		encoder, _ := createFile(task, fileName(task, o.name+phase(task)), o.format)
		return &namedFile[T]{o, encoder}
	})
	if file.output.formatID != o.formatID {
		task.Fail(Permanent(fmt.Errorf("two named outputs called %q have different formats; give each its own name, or make one and share it", o.name)))
	}
	return file.encoder.Encode(record)
}
