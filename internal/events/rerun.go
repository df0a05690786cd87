package events

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/console"
	"github.com/millrace-project/millrace/internal/plan"
)

// rerunCommand returns the program's own command line with the options that make it run one
// task locally. It keeps the number of slots, because splits are cut to suit it.
func rerunCommand(start plan.ProgramStarted, stage plan.StageID, index int) string {
	if start.OptionsEnd < 1 || start.OptionsEnd > len(start.Command) || start.Settings[conf.RerunTask.Key] != "" {
		return ""
	}
	words := slices.Insert(slices.Clone(start.Command), start.OptionsEnd,
		"-jt", fmt.Sprintf("local[%d]", max(1, start.Capacity.Slots)), "-D", fmt.Sprintf("%s=%d:%d", conf.RerunTask.Key, stage, index))
	for i, word := range words {
		words[i] = console.ShellWord(word)
	}
	return strings.Join(words, " ")
}
