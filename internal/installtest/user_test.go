package installtest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/testport"
)

const checkout = "../.."

// scratch holds the checkout's binary, and the home directory of each user in turn. The go command's
// cache knows a package by its path, so in one place the jobs' copies of the framework are compiled once.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "millrace-install"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// A user has an empty home directory, and shares only the go command's caches with the test.
type user struct {
	*testing.T
	home string
	env  []string
}

func newUser(t *testing.T) *user {
	names := []string{"CGO_ENABLED", "GOCACHE", "GOMODCACHE", "GOPROXY", "GOFLAGS", "GOTOOLCHAIN"}
	output, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	values := strings.Split(string(output), "\n")
	if err != nil || values[0] != "1" || runtime.GOOS != "linux" {
		t.Skip("needs Linux, the go command and a C compiler")
	}
	u := &user{T: t, home: filepath.Join(scratch, "home")}
	source, err := filepath.Abs(checkout)
	if err := errors.Join(err, os.Mkdir(u.home, 0o700)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		u.run("test ! -e conf || scripts/stop-all.sh")
		if err := os.RemoveAll(u.home); err != nil {
			t.Error(err)
		}
	})
	u.env = []string{"CHECKOUT=" + source, "HOME=" + u.home, "PATH=" + u.path("bin") + ":" + os.Getenv("PATH")}
	for i := 1; i < len(names); i++ {
		u.env = append(u.env, names[i]+"="+values[i])
	}
	u.ok("go telemetry off") // Or it leaves a process that writes to the home directory.
	u.write("in.txt", "to be or\nnot to be\n")
	return u
}

const wantCounts = "be\t2\nnot\t1\nor\t1\nto\t2\n"

func (u *user) path(name string) string { return filepath.Join(u.home, name) }

func (u *user) write(name, content string) {
	u.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(u.path(name)), 0o777), os.WriteFile(u.path(name), []byte(content), 0o666)); err != nil {
		u.Fatal(err)
	}
}

// run gives a line to the shell, in the home directory.
func (u *user) run(line string) (stdout, stderr string, code int) {
	var out, messages strings.Builder
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", line)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = u.home, u.env, &out, &messages
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		u.Fatal(err)
	}
	return out.String(), messages.String(), cmd.ProcessState.ExitCode()
}

func (u *user) ok(line string) string {
	u.Helper()
	stdout, stderr, code := u.run(line)
	if code != 0 {
		u.Fatalf("%s\nexited with %d:\n%s%s", line, code, stdout, stderr)
	}
	return stdout
}

func (u *user) prints(line, want string) {
	u.Helper()
	if got := u.ok(line); got != want {
		u.Errorf("%s\nprinted %q, want %q", line, got, want)
	}
}

func (u *user) fails(line string, wantCode int, parts ...string) {
	u.Helper()
	_, stderr, code := u.run(line)
	for _, part := range parts {
		if code != wantCode || !strings.Contains(stderr, part) {
			u.Errorf("%s\nexited with %d, want %d and %q in:\n%s", line, code, wantCode, part, stderr)
		}
	}
}

// counts runs a word count whose arguments are still to be added.
func (u *user) counts(command string) {
	u.Helper()
	u.prints("rm -rf out; "+command+" in.txt out; sort out/part-*", wantCounts)
}

var buildOnce = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", scratch, checkout+"/cmd/millrace").CombinedOutput()
})

// buildMillrace puts the checkout's binary on the user's PATH.
func (u *user) buildMillrace() {
	u.Helper()
	if output, err := buildOnce(); err != nil {
		u.Fatalf("%v\n%s", err, output)
	}
	u.ok("mkdir bin; ln ../millrace bin")
}

// useFreePorts edits the shipped settings, so that tests can run side by side.
func (u *user) useFreePorts() {
	var properties string
	for _, setting := range conf.Declarations() {
		if strings.HasPrefix(setting.Key, "millrace.") && strings.HasSuffix(setting.Key, ".port") {
			properties += "<property><name>" + setting.Key + "</name><value>0</value></property>"
		}
	}
	u.ok(fmt.Sprintf(`sed -i 's/:8020/:%s/; s/:8021/:%s/' conf/*.xml; sed -i 's#</configuration>#%s&#' conf/core-site.xml`,
		testport.Reserve(u), testport.Reserve(u), properties))
}

func needsPatience(t *testing.T) {
	if os.Getenv("MILLRACE_TEST_INSTALL") == "" {
		t.Skip("takes minutes; set MILLRACE_TEST_INSTALL=1")
	}
}
