package endtoend

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/testport"
)

// binDir holds millrace and job.
var binDir string

func TestMain(m *testing.M) {
	if runtime.GOOS != "linux" {
		fmt.Println("skipped: only Linux has 127.0.0.2 without being asked")
		return
	}
	var err error
	if binDir, err = os.MkdirTemp("", "millrace-bin"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", binDir, "../../cmd/millrace", "./testdata/job").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, output))
	}
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

// A rig is a user with a home directory and settings of their own.
type rig struct {
	t    testing.TB
	home string
}

func newRig(t testing.TB, settings map[string]string) rig {
	r := rig{t, t.TempDir()}
	r.write("conf/core-site.xml", string(conf.Marshal(settings)))
	return r
}

// newCluster has the shipped settings but for the ports, and stops the cluster when the test ends.
func newCluster(t testing.TB, workers string, changes map[string]string) rig {
	shipped, err := conf.Load("../../conf")
	must(t, err)
	settings := shipped.Values()
	for _, key := range []string{conf.JobTracker.Key, conf.DefaultFS.Key} {
		settings[key] = regexp.MustCompile(`\d+$`).ReplaceAllString(settings[key], testport.Reserve(t))
	}
	for _, port := range []conf.Setting[int]{
		conf.JobTrackerWebPort, conf.TaskTrackerWebPort, conf.NameNodeWebPort, conf.DataNodeWebPort, conf.TrackerPort, conf.DataNodePort,
	} {
		settings[port.Key] = "0"
	}
	settings[conf.TrackerSlots.Key] = "2"
	maps.Copy(settings, changes)
	r := newRig(t, settings)
	r.write("conf/workers", workers)
	t.Cleanup(func() { r.try("stop-all.sh") })
	return r
}

func (r rig) write(name, text string) {
	path := filepath.Join(r.home, name)
	must(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(r.t, os.WriteFile(path, []byte(text), 0o600))
}

// command prepares a shell command line, with the binaries and the scripts on its PATH.
func (r rig) command(line string) *exec.Cmd {
	scripts, err := filepath.Abs("../../scripts")
	must(r.t, err)
	cmd := exec.Command("sh", "-c", "exec "+line)
	cmd.Dir = r.home
	cmd.Env = []string{"HOME=" + r.home, "MILLRACE_CONF_DIR=" + r.home + "/conf", "PATH=" + binDir + ":" + scripts + ":" + os.Getenv("PATH")}
	return cmd
}

func (r rig) try(line string) (output string, code int) {
	cmd := r.command(line)
	data, _ := cmd.CombinedOutput()
	return string(data), cmd.ProcessState.ExitCode()
}

// run checks a command's exit code, and that its output has all of parts.
func (r rig) run(line string, code int, parts ...string) string {
	r.t.Helper()
	output, got := r.try(line)
	if got != code {
		r.t.Fatalf("%s: exit code %d, want %d:\n%s", line, got, code, output)
	}
	wantText(r.t, output, parts...)
	return output
}

// background starts a command, and returns the first match of pattern in its output and a function that waits for its exit code.
func (r rig) background(line, pattern string) (match string, wait func() int) {
	cmd := r.command(line)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	must(r.t, err)
	must(r.t, cmd.Start())
	wait = sync.OnceValue(func() int { _ = cmd.Wait(); return cmd.ProcessState.ExitCode() })
	r.t.Cleanup(func() { _ = cmd.Process.Signal(syscall.SIGTERM); wait() })
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if match = regexp.MustCompile(pattern).FindString(lines.Text()); match != "" {
			return match, wait
		}
	}
	r.t.Fatalf("%s: exit code %d: %s", line, wait(), &stderr)
	return "", nil
}

const linkPattern = `http://\S+token=\w+`

// A site is the link that a command printed.
type site string

func jobsLink(startOutput string) site {
	_, rest, _ := strings.Cut(startOutput, "Jobs:")
	return site(regexp.MustCompile(linkPattern).FindString(rest))
}

func (s site) url(path string) string {
	base, token, _ := strings.Cut(string(s), "/?")
	if strings.Contains(path, "?") {
		return base + path + "&" + token
	}
	return base + path + "?" + token
}

func fetch(t testing.TB, url string) (body []byte, status int) {
	t.Helper()
	response, err := (&http.Client{Timeout: time.Minute}).Get(url)
	must(t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	must(t, err)
	return body, response.StatusCode
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}
