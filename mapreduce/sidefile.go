package mapreduce

import (
	"io"

	"github.com/millrace-project/millrace/internal/flow"
)

// SaveFile adds a file to the job's output under exactly the given name, which no other task
// may use. It is published with the rest, and is not compressed.
func (t *Task) SaveFile(name string, content io.Reader) error {
	if err := checkName(name); err != nil {
		return err
	}
	file := flow.NewFile(t.engine())
	file.Create(name, true)
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	file.Close()
	return nil
}
