package scheduler_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/scheduler"
)

var rewrite = flag.Bool("rewrite", false, "write what the scenarios do into their files, to be reviewed as a diff")

// TestScenarios runs the files in testdata. A line that starts with ">" is a command (see
// scenario.run), and the indented lines after it are what the scheduler does in response.
func TestScenarios(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no scenarios")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			s := &scenario{t: t, now: epoch, ledgers: map[string]*scheduler.Ledger{}, policies: map[string]scheduler.Policy{}}
			s.restart(options{})
			var got strings.Builder
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, "  ") {
					got.WriteString(line)
				}
				if command, ok := strings.CutPrefix(line, ">"); ok {
					for _, said := range s.run(strings.Fields(command)) {
						got.WriteString("  " + said + "\n")
					}
				}
			}
			if *rewrite {
				if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got.String() != string(want) {
				t.Errorf("the scenario now goes as follows; -rewrite accepts that:\n%s", &got)
			}
		})
	}
}

type scenario struct {
	t *testing.T
	*scheduler.Scheduler
	now      time.Time
	epoch    uint64
	ledgers  map[string]*scheduler.Ledger
	policies map[string]scheduler.Policy
	launches map[uint64]scheduler.Order
	stages   []*plan.Stage // For the next job.
	jobs     plan.JobID
	said     []string
}

// options are a command's words, as KEY=VALUE or as flags.
type options map[string]string

func (o options) has(key string) bool { _, ok := o[key]; return ok }

func (o options) int(key string, fallback int) int {
	if n, err := strconv.Atoi(o[key]); err == nil {
		return n
	}
	return fallback
}

func (o options) list(key string) []string {
	return strings.FieldsFunc(o[key], func(r rune) bool { return r == ',' })
}

func (o options) duration(key string, fallback time.Duration) time.Duration {
	if d, err := time.ParseDuration(o[key]); err == nil {
		return d
	}
	return fallback
}

func numbers[T ~int | ~uint64](words []string) (all []T) {
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			all = append(all, T(n))
		}
	}
	return all
}

func (s *scenario) restart(o options) {
	s.epoch++
	s.Scheduler = scheduler.New(scheduler.Config{Epoch: s.epoch, KillGrace: 10 * time.Second, Pipeline: o.has("pipeline")}, s.now)
	s.launches = map[uint64]scheduler.Order{}
}

func (s *scenario) run(words []string) []string {
	o, name := options{}, ""
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		o[key], name = value, cmp.Or(name, word)
	}
	s.said = nil
	switch words[0] {
	case "restart":
		s.restart(o)
	case "join":
		info := scheduler.TrackerInfo{Address: name, Host: name, Rack: o["rack"], Slots: o.int("slots", 1), Memory: int64(o.int("gib", 8)) << 30}
		for _, program := range o.list("holds") {
			info.Holdings = append(info.Holdings, scheduler.Holding{Program: program, Memory: 1 << 30})
		}
		s.Join(info)
	case "leave":
		s.Leave(name, "it died")
	case "drain":
		s.Drain(name)
	case "exit":
		s.ExecutorEnded(name, words[2], o.has("spilled"))
	case "attach":
		s.attach(name, o)
	case "detach":
		s.Detach(name)
	case "end":
		s.End(name)
	case "stage":
		s.defineStage(numbers[plan.StageID](words[1:2])[0], o)
	case "submit":
		s.jobs++
		job := &plan.Job{ID: s.jobs, Stages: s.stages}
		s.stages = nil
		s.ledgers[name].Submit(job)
		s.Submit(name, job)
	case "cancel":
		s.Cancel(name, plan.JobID(o.int("job", 0)))
	case "release":
		release := plan.Release{Stages: numbers[plan.StageID](o.list("stages")), Datasets: numbers[plan.DatasetID](o.list("datasets"))}
		s.ledgers[name].Release(release)
		s.Release(name, release)
	case "ok", "fail", "progress":
		for _, seq := range numbers[uint64](words[1:]) {
			s.report(words[0], s.launches[seq], o)
		}
	case "wait":
		for end := s.now.Add(options{"": name}.duration("", 0)); s.now.Before(end); s.flush() {
			s.now = s.now.Add(scheduler.TickInterval)
			s.Advance(s.now)
		}
	default:
		s.t.Fatalf("unknown command %q", words[0])
	}
	s.flush()
	return s.said
}

func (s *scenario) attach(id string, o options) {
	if s.ledgers[id] == nil {
		s.ledgers[id], s.policies[id] = &scheduler.Ledger{}, scheduler.Policy{
			MaxAttempts: o.int("attempts", 4), MaxLosses: o.int("losses", 10), Timeout: o.duration("timeout", 0), LocalityWait: time.Second,
			Speculate: o.has("speculate"), SpeculateAfter: 5 * time.Second, Memory: int64(o.int("gib", 1)) << 30,
		}
	}
	s.Attach(id, s.policies[id], s.ledgers[id].Replay())
}

func (s *scenario) defineStage(id plan.StageID, o options) {
	st := &plan.Stage{
		ID: id, Name: fmt.Sprint("stage ", id), Parents: numbers[plan.StageID](o.list("reads")), Tasks: make([]plan.Task, o.int("tasks", 1)),
		Durable: o.has("durable"), SideEffects: o.has("side-effects"), Provisional: o.has("provisional"), MaxRunning: o.int("max", 0),
	}
	for i := range st.Tasks {
		if hosts := o.list("hosts"); len(hosts) > 0 {
			st.Tasks[i].Hosts = []string{hosts[i%len(hosts)]}
		}
		if dataset := plan.DatasetID(o.int("cached", 0)); dataset != 0 {
			st.Operators = []plan.Operator{{Dataset: dataset, Name: "the dataset", Cached: true}}
			st.Tasks[i].Blocks = []plan.BlockID{{Dataset: dataset, Partition: i}}
		}
	}
	s.stages = append(s.stages, st)
}

var recordsCounter = plan.Counter{Group: "user", Name: "records"}

func (s *scenario) report(kind string, launch scheduler.Order, o options) {
	a := launch.Assignment
	if a == nil {
		s.t.Fatal("no such attempt")
	}
	if kind == "progress" {
		s.Progress(launch.Tracker, a.Attempt, plan.Progress{Beats: uint64(s.now.UnixNano())})
		return
	}
	report := &scheduler.Report{Attempt: a.Attempt, Elapsed: o.duration("took", time.Second), Declined: o.has("declined")}
	report.Outcome = plan.Outcome{Fingerprint: uint64(o.int("print", 0)), Counters: plan.Counters{recordsCounter: int64(o.int("records", 1))}}
	for _, block := range a.Task.Blocks {
		report.Outcome.Cached = append(report.Outcome.Cached, plan.CachedBlock{ID: block, Fingerprint: uint64(o.int("block", 0)), Stored: true})
	}
	if kind == "fail" {
		report.Outcome.Failure = &plan.Failure{Message: "boom", Permanent: o.has("permanent")}
	}
	if index := o.int("fetch", -1); index >= 0 {
		parent := a.Stage.Parents[0]
		report.Outcome.Failure = &plan.Failure{Message: "cannot fetch", Fetch: &plan.FetchFailure{Stage: parent, Index: index, Output: a.Inputs[parent][index], Unreachable: o.has("unreachable")}}
	}
	s.Finish(launch.Tracker, report)
}

var actionNames = map[scheduler.Action]string{
	scheduler.Kill: "kill", scheduler.Abandon: "abandon", scheduler.Discard: "discard", scheduler.Forget: "forget",
	scheduler.Prune: "forget", scheduler.Evict: "evict", scheduler.Drop: "drop", scheduler.Dismiss: "dismiss",
}

func (s *scenario) flush() {
	out := s.Flush()
	if err := s.Audit(); err != nil {
		s.t.Fatal(err)
	}
	for _, update := range out.Updates {
		s.ledgers[update.Program].Apply(update)
	}
	for _, event := range out.Events {
		// A success, or the start or end of a stage, is plain from the command.
		if said := describeEvent(event); said != "" && (event.AttemptEnded == nil || event.AttemptEnded.State != plan.Succeeded) {
			s.said = append(s.said, said)
		}
	}
	for _, order := range out.Orders {
		what := order.Program
		switch order.Action {
		case scheduler.Launch:
			s.launches[order.Attempt.Seq] = order
			continue
		case scheduler.Kill, scheduler.Abandon, scheduler.Discard:
			what = fmt.Sprint("#", order.Attempt.Seq)
		case scheduler.Prune:
			what = fmt.Sprint("all datasets but ", order.Release.Datasets)
		case scheduler.Forget:
			if what = fmt.Sprint("stages ", order.Release.Stages); order.Release.Stages == nil {
				what = fmt.Sprint("datasets ", order.Release.Datasets)
			}
		}
		s.said = append(s.said, strings.TrimSpace(fmt.Sprintf("%s: %s %s", order.Tracker, actionNames[order.Action], what)))
	}
}

func describeEvent(e plan.Event) string {
	switch {
	case e.AttemptStarted != nil:
		a := e.AttemptStarted
		said := fmt.Sprintf("#%d starts on %s: %s task %d.%d", a.Attempt.Seq, a.Tracker, e.Program, a.Stage, a.Index)
		if a.Locality != "" {
			said += ", locality " + string(a.Locality)
		}
		if a.Speculative {
			said += ", speculative"
		}
		return said
	case e.AttemptEnded != nil:
		return strings.TrimSuffix(fmt.Sprintf("#%d %s: %s", e.AttemptEnded.Attempt.Seq, e.AttemptEnded.State, e.AttemptEnded.Error), ": ")
	case e.OutputLost != nil:
		return fmt.Sprintf("%s stage %d loses %v: %s", e.Program, e.OutputLost.Stage, e.OutputLost.Indexes, e.OutputLost.Reason)
	case e.JobEnded != nil:
		var counters []string
		for counter, n := range e.JobEnded.Counters {
			counters = append(counters, fmt.Sprintf("%s=%d", strings.Fields(counter.Name)[0], n))
		}
		slices.Sort(counters)
		return strings.TrimSpace(fmt.Sprintf("%s job %d %s %v %s", e.Program, e.JobEnded.Job, e.JobEnded.State, counters, e.JobEnded.Error))
	case e.Notice != nil:
		return e.Program + " is told: " + e.Notice.Message
	}
	return ""
}
