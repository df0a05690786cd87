// Package jobbuild turns what a user submits (a package directory, an executable or a plugin)
// into a program that can be started, and runs the source check on the way.
package jobbuild

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
)

const module = "github.com/millrace-project/millrace"

// A Platform is where a program can run.
type Platform struct{ OS, Arch string }

func (p Platform) String() string { return p.OS + "/" + p.Arch }

// Here is this machine's platform.
var Here = Platform{runtime.GOOS, runtime.GOARCH}

// An Artifact is a built job.
type Artifact struct {
	Path string // absolute
	info *debug.BuildInfo
}

// Open reads how the file at path was built, and refuses one that is not a job.
func Open(path string) (*Artifact, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Go plugin, executable or package directory (%w); `millrace new DIR` starts a job", path, err)
	}
	if info.Main.Path != module && !slices.ContainsFunc(info.Deps, func(m *debug.Module) bool { return m.Path == module }) {
		return nil, fmt.Errorf("%s does not use Millrace; to run other programs as mapper and reducer, see millrace streaming -help", path)
	}
	abs, err := filepath.Abs(path)
	return &Artifact{abs, info}, err
}

func (a *Artifact) setting(key string) string {
	for _, s := range a.info.Settings {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

// IsPlugin reports whether the artifact needs a loader.
func (a *Artifact) IsPlugin() bool { return a.setting("-buildmode") == "plugin" }

// Platform returns what the artifact was built for.
func (a *Artifact) Platform() Platform { return Platform{a.setting("GOOS"), a.setting("GOARCH")} }

// toolchain returns the flags and environment that make the go command compile packages as
// it did for the artifact.
func (a *Artifact) toolchain() (flags, env []string) {
	for _, s := range a.info.Settings {
		switch s.Key {
		case "-race", "-msan", "-asan", "-trimpath", "-tags", "-gcflags", "-asmflags":
			flags = append(flags, s.Key+"="+s.Value)
		case "-pgo":
			if _, err := os.Stat(s.Value); err == nil {
				flags = append(flags, s.Key+"="+s.Value)
			}
		case "CGO_ENABLED", "GOOS", "GOARCH", "GOAMD64", "GOARM64", "GOEXPERIMENT", "GOFIPS140":
			env = append(env, s.Key+"="+s.Value)
		}
	}
	return flags, env
}
