package mapreduce

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/flow"
	"github.com/millrace-project/millrace/internal/plan"
)

// A Task is one attempt to compute one partition. It is a [context.Context] that is
// cancelled if the attempt is killed.
//
// Emit functions, iterators, named outputs, Defer, SaveFile, Split, Position and SetPosition
// belong to the goroutine that was handed the Task. They may panic to unwind it; do not
// recover from that. The other methods may be called from any goroutine.
type Task executor.Task

var _ context.Context = (*Task)(nil)

func (t *Task) engine() *executor.Task { return (*executor.Task)(t) }

// Deadline implements [context.Context].
func (t *Task) Deadline() (time.Time, bool) { return t.engine().Context().Deadline() }

// Done implements [context.Context].
func (t *Task) Done() <-chan struct{} { return t.engine().Context().Done() }

// Err implements [context.Context].
func (t *Task) Err() error { return t.engine().Context().Err() }

// Value implements [context.Context].
func (t *Task) Value(key any) any { return t.engine().Context().Value(key) }

// Add adds n to a counter. Only one attempt of each task counts.
func (t *Task) Add(c Counter, n int64) { t.engine().Add(plan.Counter(c), n) }

// Conf returns the program's settings.
func (t *Task) Conf() *conf.Conf { return t.engine().Config().Conf }

// Partition returns the number of the split being mapped, or of the partition being reduced.
func (t *Task) Partition() int { return t.engine().Partition() }

// ProgramID returns the program's identity, as [Driver.ID] does.
func (t *Task) ProgramID() string { return flow.ProgramID(t.engine()) }

// ID returns a name that all attempts at this task share, and that no other task of any
// program has. It can make a side effect happen once.
func (t *Task) ID() string {
	a := t.engine().Assignment()
	return fmt.Sprintf("%s_%d_%06d", t.ProgramID(), a.Stage.ID, a.Index)
}

// Split returns the split that the task reads, or the zero Split if it reads no files.
func (t *Task) Split() (s Split) {
	if data := flow.InputData(t.engine()); data != nil {
		s = flow.Decode[Split](data)
	}
	return s
}

// Attempt returns a name that no other attempt in the program has.
func (t *Task) Attempt() string { return t.engine().Assignment().Attempt.String() }

// Try returns the number of earlier attempts at this task.
func (t *Task) Try() int { return t.engine().Assignment().Try }

// Position returns the file and the offset of the record being mapped, if it is from a file.
func (t *Task) Position() (file string, offset int64) { return t.engine().Position() }

// Log returns the task's logger. Its last lines are shown if the task fails.
func (t *Task) Log() *slog.Logger { return t.engine().Log() }

// SetStatus sets the text shown beside the running task.
func (t *Task) SetStatus(status string) { t.engine().SetStatus(status) }

// Beat shows that the task is alive, while one record takes longer than mapreduce.task.timeout.
func (t *Task) Beat() { t.engine().Beat() }

// Defer has f called after the last record, or when the task fails, in the reverse order of
// the calls to Defer. f may still emit. An error from it fails the task.
func (t *Task) Defer(f func() error) { t.engine().Defer(f) }

// Dir returns the directory that holds the files given with -files and -archives.
func (t *Task) Dir() string { return t.engine().Config().WorkDir }

// Secret returns a secret that was submitted with the program.
func (t *Task) Secret(name string) (string, error) {
	secret, ok := t.engine().Config().Secrets[name]
	if !ok {
		return "", Permanent(fmt.Errorf("no secret %s was submitted with the program: name it in %s", name, conf.Secrets.Key))
	}
	return secret, nil
}

// SetPosition is for an [Input] to call before it emits each record. It is very cheap.
func (t *Task) SetPosition(file string, offset int64) { t.engine().SetPosition(file, offset) }

// AddBytesRead is for an [Input] to report its progress through a split.
func (t *Task) AddBytesRead(n int64) { t.engine().AddBytesRead(n) }

// Permanent marks an error that another attempt would meet too, so that it fails the job at once.
func Permanent(err error) error { return executor.Permanent(err) }
