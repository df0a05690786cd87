package endtoend

import (
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/plan"
)

func TestJobCommand(t *testing.T) {
	r := newCluster(t, "127.0.0.1\n127.0.0.2", map[string]string{conf.ManagedDFS.Key: "false", conf.DefaultFS.Key: "file:///"})
	r.run("millrace job -list", 1, "no cluster secret")
	r.run("start-all.sh", 0)
	r.run("millrace job -list --json", 0, "[]")
	r.run("millrace job -list-active-trackers", 0, "127.0.0.1:", "127.0.0.2:", "active")

	r.write("in", "1\n2\n3\n")
	done := strings.Fields(r.run("sh -c 'job parse in out 2>/dev/null'", 0))[0]
	r.run("millrace job -wait "+done, 0, done, "succeeded", "Map input records")
	if status := decode[plan.ProgramStatus](t, r.run("millrace job -status "+done+" --json", 0)); status.Counters[plan.MapInputRecords] != 3 {
		t.Errorf("got %+v", status)
	}
	r.run("millrace job -kill "+done, 0, "had already succeeded")

	id, driverExit := r.background("job gated never", `job_\w+`)
	_, followerExit := r.background("sh -c 'millrace job -logs "+id+" -follow | tee followed'", "about to fail")
	_, waiterExit := r.background("sh -c 'echo waiting; exec millrace job -wait "+id+" >waited'", "waiting")
	eventually(t, "two tasks to end", func() bool {
		return decode[plan.ProgramStatus](t, r.run("millrace job -status "+id+" --json", 0)).Done == 2
	})
	r.run("millrace job -status "+id, 0, "running", "2 done")
	if running := r.run("millrace job -list", 0, id); strings.Contains(running, done) {
		t.Errorf("an ended job is listed as running:\n%s", running)
	}

	r.run("millrace job -kill "+id, 0, "Killed "+id)
	if driver, waiter := driverExit(), waiterExit(); driver == 0 || waiter != 1 {
		t.Errorf("after a kill, the program exited with %d and -wait with %d", driver, waiter)
	}
	followerExit()
	r.run("cat waited", 0, "killed")
	r.run("cat followed", 0, "bad record")

	r.run("stop-all.sh", 0)
	r.run("millrace job -status "+id, 1, "no jobtracker answers")
	r.run("start-all.sh", 0)
	r.run("millrace job -list all", 0, done, "succeeded", id, "killed")
	r.run("millrace job -logs "+id, 0, "about to fail", "bad record")
	for _, action := range []string{"status", "wait", "kill", "logs"} {
		r.run("millrace job -"+action+" job_1_1", 1, "no such job", "-list all")
		r.run("millrace job -"+action, 2, "usage:", "ID")
	}
}
