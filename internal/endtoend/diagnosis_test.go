package endtoend

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/events"
)

// inBothModes runs a test locally with millrace history, and on a cluster with its jobtracker's pages.
func inBothModes(t *testing.T, test func(*testing.T, rig, site)) {
	t.Run("local", func(t *testing.T) {
		r := newRig(t, map[string]string{conf.JobTracker.Key: "local[4]", conf.HistoryWebPort.Key: "0"})
		link, _ := r.background("millrace history", linkPattern)
		test(t, r, site(link))
	})
	t.Run("cluster", func(t *testing.T) {
		r := newCluster(t, threeHosts, nil)
		test(t, r, jobsLink(r.run("start-all.sh", 0)))
	})
}

func TestFailureEndsWithACommandThatRerunsTheSplit(t *testing.T) {
	inBothModes(t, func(t *testing.T, r rig, _ site) {
		numbers := strings.Repeat("1234567\n", 1<<20)
		r.write("my input", numbers+"oops\n"+numbers[:800])
		lines := strings.Split(strings.TrimSpace(r.run(`job -fs file:/// parse "my input" out`, 1, "oops", "To run just that task again")), "\n")
		rerun := lines[len(lines)-1]
		r.run(rerun, 1, `parsing "oops"`)

		r.write("my input", "bad1234\n"+numbers[8:]+"4321\n"+numbers[:800]) // The fault moves to another split.
		r.run(rerun, 0, "ran again without failing")
		r.run("test ! -e out", 0)
	})
}

func TestRerunOfOtherWaysToSubmit(t *testing.T) {
	r := newCluster(t, "127.0.0.1", map[string]string{conf.ManagedDFS.Key: "false", conf.DefaultFS.Key: "file:///"})
	r.run("start-all.sh", 0)
	r.write("in", "oops\n")
	for _, line := range []string{
		"millrace submit --skip-check --deploy-mode cluster --wait " + binDir + "/job parse in out",
		`millrace streaming -input in -output out -mapper "sh -c 'cat >&2; exit 3'"`,
	} {
		_, rest, _ := strings.Cut(r.run(line, 1, "To run just that task again"), "publishing nothing:\n")
		rerun, _, _ := strings.Cut(rest, "\n")
		r.run(rerun, 1, "oops", "failed on localhost")
	}
}

// samplesIn counts a profile's samples in the named function, and those of other attempts than the one given.
func samplesIn(t *testing.T, data []byte, function, attempt string) (inside, foreign int) {
	t.Helper()
	p, err := profile.ParseData(data)
	if err != nil {
		t.Fatalf("%v: %.200s", err, data)
	}
	for _, s := range p.Sample {
		if slices.ContainsFunc(s.Location[0].Line, func(l profile.Line) bool { return l.Function.Name == function }) {
			inside++
		}
		if !s.HasLabel("attempt", attempt) {
			foreign++
		}
	}
	return inside, foreign
}

func TestProfilesNameTheUsersFunctions(t *testing.T) {
	inBothModes(t, func(t *testing.T, r rig, link site) {
		r.run("job -D millrace.profile=cpu.pprof busy", 0)
		data, err := os.ReadFile(r.home + "/cpu.pprof")
		must(t, err)
		if inside, _ := samplesIn(t, data, "main.spin", ""); inside == 0 {
			t.Error("the whole job's profile has no samples in main.spin")
		}

		id, _ := r.background("job gated never", "job_.*")
		var attempt string
		eventually(t, "the busy task", func() bool {
			body, _ := fetch(t, link.url("/api/jobs/"+id+"/attempts?state=running"))
			for _, a := range decode[struct{ Attempts []events.Attempt }](t, string(body)).Attempts {
				if a.Index == 2 {
					attempt = a.ID
				}
			}
			return attempt != ""
		})
		eventually(t, "samples of the busy task", func() bool {
			data, status := fetch(t, link.url("/api/jobs/"+id+"/profile?seconds=1&attempt="+attempt))
			if status != 200 {
				t.Logf("%s", data) // Its executor may still be starting.
				return false
			}
			inside, foreign := samplesIn(t, data, "main.spin", attempt)
			if foreign > 0 {
				t.Fatalf("%d samples are of other attempts", foreign)
			}
			return inside > 0
		})
	})
}

func TestSlowHostIsNamedInTheCommandsOutput(t *testing.T) {
	r := newCluster(t, threeHosts, map[string]string{conf.ManagedDFS.Key: "false"})
	r.run("start-all.sh", 0)
	r.run("job slow-host", 0, "Findings:", "Host 127.0.0.2 is straggling")
}
