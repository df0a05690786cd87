package jobbuild

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/internal/ship"
)

// Loader returns the path of a loader whose standard library matches the plugin's: the one
// that came with the release, or one built for the purpose.
func (b Builder) Loader(ctx context.Context, plugin *Artifact) (string, error) {
	if plugin.Platform() != Here || Here.OS != "linux" {
		return "", fmt.Errorf("%s is a plugin for %v and this machine is %v, but a plugin can only be submitted from a Linux machine "+
			"of its own kind; submit its package directory instead", plugin.Path, plugin.Platform(), Here)
	}
	want := plugin.recipe()
	if self, err := os.Executable(); err == nil {
		path := filepath.Join(filepath.Dir(self), "..", "lib", "millrace-loader")
		if info, err := buildinfo.ReadFile(path); err == nil && (&Artifact{info: info}).recipe() == want {
			return path, nil
		}
	}
	source, err := millrace.Source.ReadFile("internal/loader/main.go")
	if err != nil {
		return "", err
	}
	dir, unlock, err := lockCache("loaders", want, string(source))
	if err != nil {
		return "", err
	}
	defer unlock()
	path := filepath.Join(dir, "millrace-loader")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := b.buildLoader(ctx, plugin, source, path); err != nil {
		return "", fmt.Errorf("%s needs a loader built as it was (%s), but %w.\n"+
			"Build it again here with `millrace build`, or anywhere with `millrace build -static`", plugin.Path, want, err)
	}
	return path, nil
}

// recipe is all that a plugin and its loader must have in common.
func (a *Artifact) recipe() string {
	flags, env := a.toolchain()
	if debug := a.setting("DefaultGODEBUG"); debug != "" {
		env = append(env, "GODEBUG="+debug)
	}
	return strings.Join(append(append([]string{a.info.GoVersion}, flags...), env...), " ")
}

func (b Builder) buildLoader(ctx context.Context, plugin *Artifact, source []byte, path string) error {
	dir := filepath.Dir(path)
	flags, env := plugin.toolchain()
	env = append([]string{"GOWORK=off", "GOFLAGS=-buildvcs=false", "GOEXPERIMENT=,"}, env...)
	release := releaseOf(plugin.info.GoVersion)
	installed, err := goEnv(ctx, filepath.Dir(dir), env, "GOVERSION", "GOTOOLCHAIN")
	if err != nil {
		return err
	}
	if releaseOf(installed[0]) != release {
		if installed[1] == "local" {
			return fmt.Errorf("the go command here is %s, and GOTOOLCHAIN=local keeps it from fetching another", installed[0])
		}
		env = append(env, "GOTOOLCHAIN="+release)
	}
	goMod := "module millrace-loader\ngo " + strings.TrimPrefix(version.Lang(release), "go") + "\n"
	for setting := range strings.FieldsFuncSeq(plugin.setting("DefaultGODEBUG"), func(r rune) bool { return r == ',' }) {
		goMod += "godebug " + setting + "\n"
	}
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "go.mod"), []byte(goMod), 0o600),
		os.WriteFile(filepath.Join(dir, "main.go"), source, 0o600)); err != nil {
		return err
	}
	if err := b.goBuild(ctx, dir, path+".tmp", flags, env); err != nil {
		return fmt.Errorf("building one failed: %w", err)
	}
	return os.Rename(path+".tmp", path)
}

// releaseOf drops the experiments from a version such as "go1.27.1-X:simd".
func releaseOf(goVersion string) string {
	release, _, _ := strings.Cut(goVersion, "X:")
	return strings.TrimRight(release, " -")
}

// Probe confirms that loader can start plugin, without running the job.
func Probe(ctx context.Context, loader string, plugin *Artifact) error {
	cmd := exec.CommandContext(ctx, loader)
	cmd.Env = append(os.Environ(), ship.PluginVariable+"="+plugin.Path, ship.PluginVariable+"_PROBE=1")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s (%w)", strings.TrimPrefix(strings.TrimSpace(string(output)), "millrace: "), err)
	}
	return nil
}
