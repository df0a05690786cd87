package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/events/eventstest"
	"github.com/millrace-project/millrace/internal/plan"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func historyIn(t testing.TB, dir string) *History {
	c, err := conf.New(map[string]string{conf.HistoryDir.Key: dir})
	must(t, err)
	return Open(c)
}

// record returns the recorder still open, with everything flushed.
func record(t testing.TB, h *History, events []plan.Event) *Recorder {
	r := NewRecorder(h, func(err error) { t.Error(err) })
	for _, e := range events {
		r.Observe(e)
	}
	r.Flush()
	return r
}

func inMemory(events []plan.Event) *Program {
	p := NewProgram(events[0].Program)
	for _, e := range events {
		p.Apply(e)
	}
	return p
}

func TestFollowingGivesWhatTheEventsSay(t *testing.T) {
	h, events := historyIn(t, t.TempDir()), eventstest.Program("job_1", 300, 3, eventstest.Steady)
	r := record(t, h, events[:200])
	defer r.Close()
	report, err := h.Report("job_1")
	if s := report.Stages[0]; err != nil || report.State != plan.Running || s.Running == 0 || s.Running+2*s.Done != 200-3 || report.Counters[plan.BytesRead] != int64(1000*s.Done) {
		t.Fatalf("half way: %+v, %v", report, err)
	}
	for _, e := range events[200:] {
		r.Observe(e)
	}
	r.Flush()
	describe := func(p *Program) string {
		attempts, _ := p.Attempts(Query{Limit: 1000})
		for i := range attempts {
			attempts[i].Started = attempts[i].Started.UTC()
		}
		text, err := json.Marshal(attempts)
		must(t, err)
		s := p.Report(1).Stages[0]
		return fmt.Sprint(string(text), s.Durations, s.Counters, s.Done, p.Summary().Seconds)
	}
	must(t, h.View("job_1", func(p *Program) {
		if got, want := describe(p), describe(inMemory(events)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}))
}

func TestRestartCarriesOnAfterATornBlock(t *testing.T) {
	h, events := historyIn(t, t.TempDir()), eventstest.Program("job_1", 50, 1, eventstest.Steady)
	record(t, h, events[:40]).Close()
	path := filepath.Join(h.dir, "job_1.events")
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, append(data, 0, 0, 0, 9, 'x'), 0o600))
	if list, err := h.List(); err != nil || len(list) != 1 || list[0].State != plan.Lost {
		t.Fatalf("with no recorder: %v, %v", list, err)
	}
	record(t, h, append(events[:1:1], events[40:]...)).Close()
	list, err := h.List()
	must(t, err)
	report, err := h.Report("job_1")
	if err != nil || report.Summary != list[0] || report.State != plan.Succeeded || report.Stages[0].Done != 50 || len(report.Notices) != 1 {
		t.Errorf("listed as %+v, reported as %+v, %v", list, report, err)
	}
}

// The sample was written by the first release, and must never be regenerated.
func TestStoredVersions(t *testing.T) {
	report, err := historyIn(t, "testdata").Report("job_v1")
	if err != nil || report.Name != "sample" || report.Stages[0].Done != 20 || report.Stages[0].Counters[plan.MapInputRecords] != 200 ||
		report.Stages[0].Durations.Min != 1 || report.Failures[0].Log != "last words\n" {
		t.Errorf("got %+v, %v", report, err)
	}
	h := historyIn(t, t.TempDir())
	must(t, os.WriteFile(filepath.Join(h.dir, "job_v2.events"), []byte(headerPrefix+"2\n"), 0o600))
	if _, err := h.Report("job_v2"); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v", err)
	}
	if _, err := h.Report("../job_v2"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestRetention(t *testing.T) {
	h := historyIn(t, t.TempDir())
	h.nextSweep = time.Now().Add(time.Hour)
	for age, id := range []string{"a", "b", "c", "d", "running"} {
		events := eventstest.Program(id, 5, 1, eventstest.Steady)
		if id == "running" {
			events = events[:5]
		}
		defer record(t, h, events).Close()
		then := time.Now().Add(-time.Duration(age) * 12 * 24 * time.Hour)
		must(t, os.Chtimes(filepath.Join(h.dir, id+eventsSuffix), then, then))
	}
	sweeper := historyIn(t, h.dir)
	wantLeft := func(want string) {
		t.Helper()
		sweeper.sweep()
		list, err := sweeper.List()
		var got string
		for _, s := range list {
			got = s.ID + " " + got
		}
		if err != nil || got != want {
			t.Errorf("left %q, want %q (%v)", got, want, err)
		}
	}
	wantLeft("a b c running ")
	sweeper.maxPrograms = 2
	wantLeft("a b running ")
	sweeper.maxSize = 1
	wantLeft("running ")
}

func TestOneProgramCannotFillTheHistory(t *testing.T) {
	h, events := historyIn(t, t.TempDir()), eventstest.Program("job_1", 2000, 1, eventstest.Steady)
	h.maxSize = 100 << 10
	r := record(t, h, nil)
	for i, e := range events {
		if r.Observe(e); i%100 == 0 {
			r.Flush()
		}
	}
	r.Close()
	info, err := os.Stat(filepath.Join(h.dir, "job_1.events"))
	must(t, err)
	if report, _ := h.Report("job_1"); info.Size() > h.maxSize/2 || report.State != plan.Succeeded || len(report.Notices) != 1 {
		t.Errorf("%d bytes: %+v", info.Size(), report)
	}
}

func TestEndlessProgramKeepsItsLastStages(t *testing.T) {
	p := NewProgram("")
	for i := 1; i <= maxStages+500; i++ {
		p.Apply(plan.Event{JobStarted: &plan.JobStarted{Job: plan.JobID(i), Stages: []plan.StageInfo{{ID: plan.StageID(i)}}}})
		p.Apply(plan.Event{JobEnded: &plan.JobEnded{Job: plan.JobID(i)}})
	}
	if r := p.Report(10); len(p.stageByID) != maxStages || r.EarlierStages != maxStages+490 || r.Stages[9].ID != maxStages+500 {
		t.Errorf("%d stages kept, %d earlier", len(p.stageByID), r.EarlierStages)
	}
}

func TestTimelineIsBoundedAndLosesNothing(t *testing.T) {
	for _, hosts := range []int{2, 200} {
		var bars, attempts int
		for _, host := range inMemory(eventstest.Program("job_1", 20_000, hosts, eventstest.Steady)).Timeline(0).Hosts {
			for _, bar := range host.Bars {
				bars, attempts = bars+1, attempts+bar.Count
			}
		}
		if bars > 2*timelineBars || attempts != 20_000 {
			t.Errorf("%d hosts: %d attempts in %d bars", hosts, attempts, bars)
		}
	}
}

func TestStragglingHost(t *testing.T) {
	for want, slow := range map[string]func(task, host int) bool{
		"Host host1 is straggling": func(_, host int) bool { return host == 1 },
		"":                         func(task, _ int) bool { return task%17 == 0 }, // Slow tasks, on no host in particular.
	} {
		for _, hosts := range []int{2, 5} {
			text := FormatFindings(inMemory(eventstest.Program("job_1", 200, hosts, func(task, host int) time.Duration {
				if slow(task, host) {
					return 6 * eventstest.Steady(task, host)
				}
				return eventstest.Steady(task, host)
			})).Findings())
			if !strings.Contains(text, want) || want == "" && text != "" {
				t.Errorf("%d hosts: got %q, want %q", hosts, text, want)
			}
		}
	}
}

func TestRerunCommandKeepsArgumentsAsText(t *testing.T) {
	start := plan.ProgramStarted{Command: []string{"./job", "-jt", "master:8021", "in/*", "it's $HOME"}, OptionsEnd: 3, Capacity: plan.Capacity{Slots: 6}}
	if got, want := rerunCommand(start, 2, 5), `./job -jt master:8021 -jt 'local[6]' -D millrace.rerun.task=2:5 'in/*' 'it'\''s $HOME'`; got != want {
		t.Errorf("got %s", got)
	}
}

// FuzzBatch checks that whatever passes a block's checksum can be shown or is refused.
func FuzzBatch(f *testing.F) {
	block, err := appendBlock(nil, eventstest.Program("", 9, 2, eventstest.Steady))
	must(f, err)
	f.Add(block[4 : len(block)-8])
	f.Fuzz(func(t *testing.T, data []byte) {
		p := NewProgram("")
		_, _ = replay(bytes.NewReader(append([]byte(header), data...)), 0, int64(len(header)+len(data)), p.Apply)
		_ = decodeBatch(data, p.Apply)
		must(t, WriteReport(new(bytes.Buffer), p.Report(10)))
		p.Timeline(0)
		p.Attempts(Query{Order: "largest", Limit: 5})
	})
}

func BenchmarkRecord(b *testing.B) {
	events := eventstest.Program("job_1", 100_000, 10, eventstest.Steady)
	for b.Loop() {
		record(b, historyIn(b, b.TempDir()), events).Close()
	}
}

// BenchmarkFirstView is the server's work for the page of a job of 100,000 tasks.
func BenchmarkFirstView(b *testing.B) {
	dir := b.TempDir()
	record(b, historyIn(b, dir), eventstest.Program("job_1", 100_000, 10, eventstest.Steady)).Close()
	for b.Loop() {
		must(b, historyIn(b, dir).View("job_1", func(p *Program) {
			p.Report(100)
			p.Timeline(0)
			p.Attempts(Query{Order: "slowest", Limit: 10})
		}))
	}
}
