package flow

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/commit"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/plan"
)

// An Action runs a Sink over some partitions of a Node.
type Action struct {
	Name       string
	Node       *Node
	Partitions []int
	Sink       Sink
	// Output, if set, is where tasks may write files.
	Output *Output
	// Rehearsal marks a trial run of user code, whose counts and files are thrown away.
	Rehearsal bool
	// SideEffects and MaxRunning are as in plan.Stage.
	SideEffects bool
	MaxRunning  int
	// MapSideEffects gives SideEffects to the shuffles that the action runs.
	MapSideEffects bool
}

// A Result is what an Action's winning attempts produced.
type Result struct {
	// Values has what the Sink returned for each of the partitions.
	Values [][]byte
	Files  []commit.File

	ledger *Ledger
	node   *Node
	// tally is the job's counters, and own what users counted in the action's Sink.
	tally, own plan.Counters
}

// Counters returns the built-in counters of the action's job, and the user's for all of the
// dataset's lineage, even where an earlier job did that work.
func (r Result) Counters() plan.Counters {
	if r.node == nil {
		return nil
	}
	ids := map[plan.DatasetID]bool{}
	var visit func(*Node)
	visit = func(n *Node) {
		if ids[n.id] {
			return
		}
		ids[n.id] = true
		for _, parent := range n.Parents {
			visit(parent.Node)
		}
		for _, s := range n.Shuffles {
			ids[plan.DatasetID(s.id)] = true
			visit(s.over)
		}
	}
	visit(r.node)
	total := r.ledger.countedIn(slices.Collect(maps.Keys(ids))...)
	runtime.KeepAlive(r.node)
	total.Add(r.own)
	maps.Copy(total, builtIn(r.tally))
	return total
}

// Run runs an Action, and any shuffles that it needs and that have not run yet.
func (d *Driver) Run(a Action) (Result, error) {
	defer runtime.KeepAlive(a.Node)
	stage := &plan.Stage{ID: plan.StageID(d.NewID()), Name: a.Name, SideEffects: a.SideEffects, Provisional: !a.SideEffects, MaxRunning: a.MaxRunning}
	defer d.p.ledger.retire(plan.DatasetID(stage.ID))
	if a.Rehearsal {
		d.p.ledger.Ignore(plan.DatasetID(stage.ID))
	}
	pending, rerun, err := d.submit(a, stage)
	if err != nil || pending == nil {
		return Result{}, err
	}
	type task struct {
		stage plan.StageID
		index int
	}
	result := Result{Values: make([][]byte, len(a.Partitions)), ledger: d.p.ledger, node: a.Node}
	files := map[task][]commit.File{}
	room := conf.MaxResultSize.Get(d.p.conf)
	result.tally, err = pending.Wait(d.ctx, func(win driver.Win) error {
		var r taskResult
		if len(win.Outcome.Result) > 0 {
			r = Decode[taskResult](win.Outcome.Result)
		}
		d.p.ledger.record(r.updates)
		if id := (task{win.Stage, win.Index}); r.files != nil || files[id] != nil {
			files[id] = r.files
		}
		if win.Stage == stage.ID {
			room -= int64(len(r.value) - len(result.Values[win.Index]))
			result.Values[win.Index] = r.value
		}
		if room < 0 {
			return ResultTooLarge(d.p.conf)
		}
		return nil
	})
	d.p.ledger.addJob(result.tally)
	if err != nil {
		return Result{}, err
	}
	if rerun {
		return Result{}, ErrRerunDone
	}
	result.own = d.p.ledger.countedIn(plan.DatasetID(stage.ID))
	inOrder := func(a, b task) int { return cmp.Or(cmp.Compare(a.stage, b.stage), cmp.Compare(a.index, b.index)) }
	for _, id := range slices.SortedFunc(maps.Keys(files), inOrder) {
		result.Files = append(result.Files, files[id]...)
	}
	return result, nil
}

// submit returns no job if the action is skipped on the way to a rerun.
func (d *Driver) submit(a Action, stage *plan.Stage) (job *driver.Pending, rerun bool, err error) {
	d.p.defining.Lock()
	defer d.p.defining.Unlock()
	c := compiler{d: d, sideEffects: a.MapSideEffects, files: fileAccess{a.Output, a.Rehearsal}, fresh: map[*Shuffle]bool{}}
	if err := c.stage(stage, a.Node, a.Partitions, a.Sink, c.files); err != nil {
		return nil, false, err
	}
	if d.Rerunning() {
		if rerun, err = c.cutToRerun(); err != nil || !rerun && (a.SideEffects || a.Output != nil) {
			return nil, false, err
		}
	}
	c.submitted()
	return d.p.session.Submit(&plan.Job{ID: plan.JobID(d.p.jobs.Add(1)), Name: a.Name, Stages: c.stages}), rerun, nil
}

// ResultTooLarge is the error for an action that brings too much to the driver.
func ResultTooLarge(c *conf.Conf) error {
	return fmt.Errorf("the result is over %d bytes, the limit set by %s: save it to files, or walk it a partition at a time",
		conf.MaxResultSize.Get(c), conf.MaxResultSize.Key)
}
