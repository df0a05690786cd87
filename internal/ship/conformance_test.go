package ship

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestEveryBuildModeShipsToAnotherProcess(t *testing.T) {
	cgo, err := exec.Command("go", "env", "CGO_ENABLED").Output()
	if err != nil {
		t.Skip("needs the go command:", err)
	}
	const want = "LIBRARY literal 1s float64 int8 *main.Driver 7 int16 3uint8 b boolbool driver's-01XYZ "
	for _, mode := range []struct {
		name  string
		flags []string
	}{
		{"plain", nil},
		{"pie", []string{"-buildmode=pie"}},
		{"stripped", []string{"-ldflags=-s -w"}},
		{"unoptimized", []string{"-gcflags=" + module + "...=-N -l"}},
		{"race", []string{"-race"}},
		{"plugin", []string{"-buildmode=plugin"}},
	} {
		t.Run(mode.name, func(t *testing.T) {
			if (mode.name == "race" || mode.name == "plugin") && (strings.TrimSpace(string(cgo)) != "1" || runtime.GOOS != "linux") {
				t.Skip("needs Linux and a C compiler")
			}
			t.Parallel()
			program := build(t, "./testdata/conformance", mode.flags...)
			cmd := exec.Command(program)
			if mode.name == "plugin" {
				cmd = exec.Command(build(t, "../loader"))
				cmd.Env = append(os.Environ(), PluginVariable+"="+program)
			}
			if got, err := cmd.CombinedOutput(); err != nil || string(got) != want {
				t.Errorf("got %q and error %v, want %q", got, err, want)
			}
		})
	}
}

func build(t *testing.T, pkg string, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a program")
	args := append(append([]string{"build", "-o", path}, flags...), pkg)
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return path
}
