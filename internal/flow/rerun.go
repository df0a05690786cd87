package flow

import (
	"errors"
	"fmt"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/plan"
)

// ErrRerunDone ends a program whose one rerun task has succeeded.
var ErrRerunDone = errors.New("the task ran again without failing; nothing was published")

// Rerunning reports whether the program is to run one task again. It plans everything as
// before, so that stages get the same numbers, but runs only what that task needs.
func (d *Driver) Rerunning() bool { return conf.RerunTask.Get(d.p.conf) != "" }

// cutToRerun ends the job at the task to be run again, and reports whether it has that task.
func (c *compiler) cutToRerun() (bool, error) {
	var id plan.StageID
	var index int
	wanted := conf.RerunTask.Get(c.d.p.conf)
	if _, err := fmt.Sscanf(wanted, "%d:%d", &id, &index); err != nil {
		return false, fmt.Errorf("setting %s=%q: want STAGE:INDEX", conf.RerunTask.Key, wanted)
	}
	for i, stage := range c.stages {
		if stage.ID != id {
			continue
		}
		if index < 0 || index >= len(stage.Tasks) {
			return false, fmt.Errorf("stage %d has %d tasks, so no task %d: give the same arguments and number of slots as in the run that failed", id, len(stage.Tasks), index)
		}
		stage.Tasks, stage.Reducers = stage.Tasks[index:index+1], 0
		c.stages = c.stages[:i+1]
		return true, nil
	}
	return false, nil
}
