package mapreduce

import "github.com/millrace-project/millrace/internal/executor"

// A NamedOutput is a second set of files in a job's output, with its own type and format, as
// in Hadoop's MultipleOutputs. Mappers and reducers write to it, and it is published with the rest.
type NamedOutput[T any] struct {
	name   string
	format Format[T]
}

// NewNamedOutput returns an output whose files are called NAME-m-00000 or NAME-r-00000. A name
// such as "rejects/part" puts them in a subdirectory. A package-level variable may hold it.
// The name alone identifies it: within a task, the first format used with a name applies.
func NewNamedOutput[T any](name string, format Format[T]) NamedOutput[T] {
	return NamedOutput[T]{name, format}
}

type namedOutputKey[T any] string

// Write adds a record to the task's file of this output, which is made on first use.
func (o NamedOutput[T]) Write(t *Task, record T) error {
	task := t.engine()
	return executor.State(task, namedOutputKey[T](o.name), func() Encoder[T] {
		task.Check(checkName(o.name))
		encoder, _ := createFile(task, fileName(task, o.name+phase(task)), o.format)
		return encoder
	}).Encode(record)
}
