package clustertest_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/clustertest"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/transport"
	mr "github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/rdd"
)

func TestKillIsDurable(t *testing.T) {
	t.Parallel()
	c, g, out := clustertest.Start(t, nil), gate(t.TempDir()), filepath.Join(t.TempDir(), "out")
	d := open(t, c.Conf, nil)
	wait := background(func() error { return sumJob(d, g, out) })
	g.await(t, 6)
	must(driver.Call(t.Context(), client(t, c), protocol.Kill, d.ID()))
	c.JobTracker.Kill()
	check(t, c.JobTracker.Start())
	wantError(t, wait(), "killed")
	_, err := rdd.Parallelize(d, upTo(1), 1).Count()
	wantError(t, err, "killed")
	if status := must(client(t, c).Wait(t.Context(), d.ID())); status.State != plan.Killed {
		t.Errorf("after a restart the program is %s", status.State)
	}
	if _, err := os.Stat(out); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the output is there: %v", err)
	}
	awaitClean(t, c)
	_, err = client(t, c).Wait(t.Context(), "job_1_1")
	wantError(t, err, "no such job")
}

func startDriver(t *testing.T, c *clustertest.Cluster, g gate) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), "--", string(g), filepath.Join(t.TempDir(), "out"))
	cmd.Env = append(os.Environ(), "MILLRACE_CONF_DIR="+c.ConfDir)
	check(t, cmd.Start())
	return cmd
}

func TestDriverDies(t *testing.T) {
	t.Parallel()
	c, g := clustertest.Start(t, settings{conf.DriverExpiry.Key: "100ms"}), gate(t.TempDir())
	cmd := startDriver(t, c, g)
	g.await(t, 6)
	id := must(driver.Call(t.Context(), client(t, c), protocol.List, struct{}{}))[0].ID
	check(t, cmd.Process.Kill())
	wantError(t, cmd.Wait(), "killed")
	if status := must(client(t, c).Wait(t.Context(), id)); status.State != plan.Failed || !strings.Contains(status.Error, "driver died") {
		t.Errorf("the program is %+v", status)
	}
	awaitClean(t, c)
}

// A jobtracker that has lost everybody cannot tell who is cut off.
func TestLoneJobTrackerGivesUpNoDriver(t *testing.T) {
	t.Parallel()
	c, g := clustertest.Start(t, settings{conf.DriverExpiry.Key: "100ms"}), gate(t.TempDir())
	cmd, jobs := startDriver(t, c, g), client(t, c)
	g.await(t, 6)
	for _, tracker := range c.Trackers {
		check(t, tracker.Stop())
	}
	eventually(t, "the tasktrackers have left", func() bool {
		return len(must(driver.Call(t.Context(), jobs, protocol.Cluster, struct{}{})).Trackers) == 0
	})
	check(t, cmd.Process.Kill())
	wantError(t, cmd.Wait(), "killed")
	time.Sleep(time.Second)
	program := must(driver.Call(t.Context(), jobs, protocol.List, struct{}{}))[0]
	check(t, c.Trackers[0].Start())
	if later := must(jobs.Wait(t.Context(), program.ID)); program.State != plan.Running || later.State != plan.Failed {
		t.Errorf("the program was %s without a tasktracker, and then %s", program.State, later.State)
	}
}

func TestDeploy(t *testing.T) {
	t.Parallel()
	c, table := clustertest.Start(t, nil), filepath.Join(t.TempDir(), "table")
	check(t, os.WriteFile(table, []byte("shipped"), 0o600))
	deploy := func(args ...string) string {
		return must(driver.Deploy(t.Context(), must(c.Conf.With(settings{conf.Files.Key: table})), driver.Deployment{Executable: must(os.Executable()), Args: args, Name: "nightly"}))
	}
	follow := func(id string) (plan.ProgramStatus, string) {
		var stdout, stderr bytes.Buffer
		status := must(driver.Follow(t.Context(), c.Conf, id, &stdout, &stderr))
		return status, stdout.String()
	}

	g := gate(t.TempDir())
	id := deploy(string(g), filepath.Join(t.TempDir(), "out"))
	g.await(t, 6)
	c.JobTracker.Kill()
	check(t, c.JobTracker.Start())
	g.open(t)
	if status, stdout := follow(id); status.State != plan.Succeeded || status.Name != "nightly" {
		t.Errorf("got %+v, and the output %q", status, stdout)
	}

	id = deploy(string(g), filepath.Join(t.TempDir(), "out"))
	if _, stdout := follow(id); stdout != "driving "+id+"\nfound [shipped] <nil>\n" {
		t.Errorf("the driver printed %q", stdout)
	}
	if status, _ := follow(deploy()); status.State != plan.Failed || !strings.Contains(status.Error, "GATE OUT") {
		t.Errorf("with bad arguments: %+v", status)
	}

	g = gate(t.TempDir())
	id = deploy(string(g), filepath.Join(t.TempDir(), "out"))
	g.await(t, 6)
	must(driver.Call(t.Context(), client(t, c), protocol.Kill, id))
	if status, _ := follow(id); status.State != plan.Killed {
		t.Errorf("after a kill: %+v", status)
	}
	awaitClean(t, c)
}

func writeZip(t *testing.T, name, content string) string {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	must(must(w.Create(name)).Write([]byte(content)))
	check(t, w.Close())
	path := filepath.Join(t.TempDir(), "a.zip")
	check(t, os.WriteFile(path, data.Bytes(), 0o600))
	return path
}

func TestFilesAndArchives(t *testing.T) {
	t.Parallel()
	c, dir := clustertest.Start(t, nil), t.TempDir()
	file := filepath.Join(dir, "t.txt")
	check(t, os.WriteFile(file, []byte("file"), 0o600))
	shipped := settings{conf.Files.Key: file + "#x," + dir + "#d", conf.Archives.Key: writeZip(t, "sub/y", "archive") + "#a"}
	names := slices.Repeat([]string{"x", "d/t.txt", "a/sub/y"}, 4)
	for _, where := range []string{"local", c.JobTracker.Address, c.JobTracker.Address} {
		shipped[conf.JobTracker.Key] = where
		got, _, err := mr.NewMapJob(mr.Slice(names, 6), readShipped).Collect(open(t, c.Conf, shipped))
		if err != nil || !slices.Equal(got, slices.Repeat([]string{"file", "file", "archive"}, 4)) {
			t.Errorf("%s: got %q, %v", where, got, err)
		}
	}
	for _, tracker := range c.Trackers {
		if n := strings.Count(string(must(os.ReadFile(tracker.LogPath()))), "downloading"); n != 4 {
			t.Errorf("%s made %d downloads for one executable and three files", tracker.Host, n)
		}
	}
	_, _, err := mr.NewMapJob(mr.Slice(names, 1), readShipped).Collect(open(t, c.Conf, settings{conf.Archives.Key: writeZip(t, "../escape", "")}))
	wantError(t, err, "failed: ", "a.zip", "outside")
}

func leakAndCrash(t *mr.Task, how string, _ func(int)) error {
	secret := must(t.Secret("PASSWORD"))
	fmt.Println("printed", secret)
	t.Log().Info("logged", "password", secret)
	switch how {
	case "exit":
		os.Exit(3)
	case "goroutine":
		go panic("lost " + secret)
		<-t.Done()
	}
	return fmt.Errorf("%d letters: %s", len(secret), secret)
}

func TestFailuresAreExplainedWithoutSecrets(t *testing.T) {
	t.Parallel()
	const secret = "correct horse"
	c, file := clustertest.Start(t, nil), filepath.Join(t.TempDir(), "password")
	check(t, os.WriteFile(file, []byte("\ufeff"+secret+"\r\n"), 0o600))
	d := open(t, c.Conf, settings{conf.Secrets.Key: "PASSWORD=" + file, conf.MaxAttempts.Key: "1"})
	for how, want := range map[string][]string{
		"error":     {"13 letters: ********"},
		"exit":      {"exit status 3", "printed ********"},
		"goroutine": {"panic: lost ********"},
	} {
		_, _, err := mr.NewMapJob(mr.Slice([]string{how}, 1), leakAndCrash).Collect(d)
		wantError(t, err, want...)
	}
	check(t, d.Close())
	for _, tracker := range c.Trackers {
		tracker.Kill()
	}
	kept := logs(t, c, d.ID())
	wantError(t, errors.New(kept), "13 letters", "exit status 3", "leakAndCrash", "msg=logged")
	check(t, filepath.WalkDir(c.ConfDir, func(path string, entry fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); !strings.Contains(path, "artifacts") && bytes.Contains(content, []byte(secret)) {
			t.Errorf("%s has the secret", path)
		}
		return nil
	}))
}

func TestNoSecretNoAccess(t *testing.T) {
	t.Parallel()
	c, stranger := clustertest.Start(t, nil), transport.NewClient(transport.NewSecret(), "")
	defer stranger.Close()
	if _, err := protocol.List.Call(t.Context(), stranger, c.JobTracker.Address, struct{}{}); !errors.Is(err, transport.ErrWrongSecret) {
		t.Errorf("the jobtracker answered with %v", err)
	}
	if _, err := protocol.Fetch.Open(t.Context(), stranger, c.Trackers[0].Address); !errors.Is(err, transport.ErrWrongSecret) {
		t.Errorf("a tasktracker answered with %v", err)
	}
}

func TestWaitsForTrackersAndGivesUpOnTheJobTracker(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, nil)
	for _, tracker := range c.Trackers {
		check(t, tracker.Stop())
	}
	var d *mr.Driver
	wait := background(func() (err error) {
		d, err = mr.Open(t.Context(), must(c.Conf.With(settings{conf.ReconnectWait.Key: "100ms"})))
		return err
	})
	jobs := client(t, c)
	eventually(t, "the status says why it waits", func() bool {
		all := must(driver.Call(t.Context(), jobs, protocol.List, struct{}{}))
		return len(all) == 1 && strings.Contains(all[0].Waiting, "no tasktracker")
	})
	check(t, c.Trackers[0].Start())
	check(t, wait())
	defer d.Close()
	must(rdd.Parallelize(d, upTo(5), 5).Count())

	c.JobTracker.Kill()
	_, err := rdd.Parallelize(d, upTo(5), 5).Count()
	wantError(t, err, conf.ReconnectWait.Key)
	_, err = mr.Open(t.Context(), c.Conf)
	wantError(t, err, "no jobtracker answers", "start-all.sh")
}
