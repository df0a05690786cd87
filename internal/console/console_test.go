package console

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

func runJob(c *Console, id int, name string, takes time.Duration) {
	info := plan.AttemptInfo{Stage: plan.StageID(id), Size: 100}
	c.Observe(plan.Event{StageStarted: &plan.StageStarted{Stage: info.Stage, Name: name, Tasks: 2, Done: 1}})
	c.Observe(plan.Event{AttemptStarted: &plan.AttemptStarted{AttemptInfo: info}})
	c.Observe(plan.Event{AttemptProgress: &plan.AttemptProgress{Stage: info.Stage, Bytes: 50}})
	time.Sleep(takes)
	c.Observe(plan.Event{AttemptEnded: &plan.AttemptEnded{AttemptInfo: info, State: plan.Succeeded}})
	c.Observe(plan.Event{StageEnded: &plan.StageEnded{Stage: info.Stage}})
	c.Observe(plan.Event{JobEnded: &plan.JobEnded{}})
}

// output returns what a console prints during program, on a terminal if width is not 0.
func output(t *testing.T, width int, program func(*Console)) string {
	var out strings.Builder
	synctest.Test(t, func(*testing.T) {
		c := New(&out)
		if width > 0 {
			c.width = func() int { return width }
		}
		program(c)
		c.Close()
	})
	return out.String()
}

func TestShortProgramPrintsNothing(t *testing.T) {
	for _, width := range []int{0, 80} {
		if got := output(t, width, func(c *Console) { runJob(c, 1, "map", 30*time.Millisecond) }); got != "" {
			t.Errorf("got %q", got)
		}
	}
}

func TestPlainLinesComeOnlyWithNews(t *testing.T) {
	got := output(t, 0, func(c *Console) { runJob(c, 1, "map at a.go:1", time.Minute) })
	if !strings.HasSuffix(got, " map at a.go:1 75% (1/2 tasks)\n") || strings.Count(got, "\n") != 1 {
		t.Errorf("got %q", got)
	}
}

func TestNoFlood(t *testing.T) {
	got := output(t, 0, func(c *Console) {
		for i := range 1000 {
			runJob(c, i, "count", 11*time.Millisecond)
			c.Observe(plan.Event{AttemptEnded: &plan.AttemptEnded{State: plan.Failed, Error: fmt.Sprint("flaky ", i)}})
		}
	})
	if strings.Count(got, "\n") > 12 || !strings.Contains(got, "flaky 0") || !strings.Contains(got, "more warnings") {
		t.Errorf("got %s", got)
	}
}

func TestBarFitsAndIsErased(t *testing.T) {
	for _, width := range []int{5, 40, 80, 200} {
		got := output(t, width, func(c *Console) {
			runJob(c, 1, "map\x1b[2J\n at 数据数据数据数据数据数据数据.go:1", 200*time.Millisecond)
		})
		bar, rest, _ := strings.Cut(got[1:], eraseToEnd)
		if columns(bar) >= width || strings.ContainsAny(bar, "\x1b\n") || rest != "\r\r"+eraseToEnd || width > 5 && !strings.Contains(bar, "75% 1/2") {
			t.Errorf("width %d: got %q", width, got)
		}
	}
}

func TestSummary(t *testing.T) {
	got := output(t, 0, func(c *Console) {
		c.Summary(plan.Counters{plan.BytesRead: 7, plan.SpilledBytes: 0, {Group: "App", Name: "bad"}: 0})
	})
	if want := "Counters: 2\n\tFile System Counters\n\t\tBytes Read=7\n\tApp\n\t\tbad=0\n"; got != want {
		t.Errorf("got %q", got)
	}
}
