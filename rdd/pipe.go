package rdd

import (
	"errors"
	"slices"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/child"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/flow"
)

// Pipe passes each partition's lines through a run of a program, and returns the lines that it
// prints. command is the program and its arguments; no shell is involved. It runs in the
// directory of the files given with -files. A non-zero exit fails the task. It does not shuffle.
func Pipe(r RDD[string], command ...string) RDD[string] {
	if len(command) == 0 {
		return failed[string](r.d, "pipe", errors.New("there is no command"))
	}
	return narrow(r, "pipe", slices.Clone(command), func(t *flow.Task, command []string, read func(func(string)), emit func(string)) {
		log := t.Log()
		program := child.Command{
			Args: command, Dir: t.Config().WorkDir, LineLimit: conf.MaxLineLength.Get(t.Config().Conf), Progress: t.Beat,
			Stderr: func(line string) bool {
				log.Info(line)
				return true
			},
		}
		t.Check(program.Run(t.Context(), func(in *child.Input) {
			for line := range executor.Seq(t, read) {
				if !in.Line(line) {
					return
				}
			}
		}, emit))
	})
}
