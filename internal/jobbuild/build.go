package jobbuild

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
)

// A Builder runs the go command, and keeps what it makes in the user's cache directory.
type Builder struct {
	// Log gets the compiler's messages, and warnings. It must be safe for concurrent use.
	Log io.Writer
	// SkipCheck turns off the source check.
	SkipCheck bool
}

// A Form is what a package is built as.
type Form int

// The forms.
const (
	Plugin     Form = iota
	Executable      // static, unless the environment has CGO_ENABLED=1
	Either          // an executable if the package has a main function
)

// Build compiles and checks the package in dir. A zero platform leaves that to GOOS and GOARCH.
// The artifact lies in the cache, and the next build of the same kind replaces it.
func (b Builder) Build(ctx context.Context, dir string, form Form, platform Platform) (*Artifact, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if form, err = b.chooseForm(dir, form); err != nil {
		return nil, err
	}
	var flags, env []string
	if platform != (Platform{}) {
		env = []string{"GOOS=" + platform.OS, "GOARCH=" + platform.Arch}
	}
	name := filepath.Base(dir)
	if form == Plugin {
		if err := canBuildPlugins(ctx, dir, env); err != nil {
			return nil, err
		}
		name, flags = name+".so", []string{"-buildmode=plugin"}
	} else if os.Getenv("CGO_ENABLED") == "" {
		env = append(env, "CGO_ENABLED=0")
	}
	cache, unlock, err := lockCache("jobs", dir, platform.String(), name, os.Getenv("GOOS"), os.Getenv("GOARCH"))
	if err != nil {
		return nil, err
	}
	defer unlock()
	output := filepath.Join(cache, name)
	notice := time.AfterFunc(5*time.Second, func() {
		fmt.Fprintf(b.Log, "millrace: building %s; the first build also compiles the framework\n", name)
	})
	defer notice.Stop()
	if err := b.goBuild(ctx, dir, output, flags, env); err != nil {
		return nil, fmt.Errorf("building %s: %w", dir, err)
	}
	a, err := Open(output)
	if err != nil {
		return nil, err
	}
	return a, b.checkOnce(ctx, a, dir)
}

// chooseForm looks for the functions by which the forms are entered.
func (b Builder) chooseForm(dir string, form Form) (Form, error) {
	pkg, err := build.ImportDir(dir, 0)
	if errors.As(err, new(*build.NoGoError)) {
		return form, fmt.Errorf("%s has no Go files; `millrace new DIR` starts a job", dir)
	} else if err == nil && pkg.Name != "main" {
		return form, fmt.Errorf("%s holds package %s, but a job is a package main", dir, pkg.Name)
	} else if _, statErr := os.Stat(dir); statErr != nil {
		return form, statErr
	}
	functions := map[string]*ast.FuncDecl{}
	for _, name := range append(pkg.GoFiles, pkg.CgoFiles...) {
		file, parseErr := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, parser.SkipObjectResolution)
		if err = errors.Join(err, parseErr); err != nil {
			break
		}
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Recv == nil && f.Body != nil {
				functions[f.Name.Name] = f
			}
		}
	}
	main, run := functions["main"], functions["Run"]
	switch {
	case err != nil: // The compiler will say it better.
		return min(form, Executable), nil
	case form != Plugin && main != nil:
		return Executable, nil
	case form == Executable:
		return form, fmt.Errorf("%s has no main function; add:\n\tfunc main() { mapreduce.Main(Run) }", dir)
	case run == nil:
		return form, fmt.Errorf("%s has no Run, where a plugin starts; build with -static, or add:\n\t"+
			"func Run(d *mapreduce.Driver, args []string) error", dir)
	case main != nil && len(main.Body.List) > 1:
		return form, fmt.Errorf("the main function in %s does more than call mapreduce.Main, and a plugin would skip it; "+
			"move the rest into Run or init, or build with -static", dir)
	}
	return Plugin, nil
}

func canBuildPlugins(ctx context.Context, dir string, env []string) error {
	values, err := goEnv(ctx, dir, env, "GOOS", "CGO_ENABLED")
	if err == nil && (values[0] != "linux" || values[1] != "1") {
		err = errors.New("a plugin can only be built for Linux, with a C compiler and CGO_ENABLED=1; " +
			"`millrace build -static` makes an executable, which needs neither")
	}
	return err
}

var errNoGo = errors.New("the go command is not on PATH; install Go 1.27 from https://go.dev/dl")

func goCommand(ctx context.Context, dir string, env []string, args ...string) (*exec.Cmd, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	if cmd.Err != nil {
		return nil, errNoGo
	}
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	return cmd, nil
}

func goEnv(ctx context.Context, dir string, env []string, names ...string) ([]string, error) {
	cmd, err := goCommand(ctx, dir, env, append([]string{"env"}, names...)...)
	if err != nil {
		return nil, err
	}
	var messages strings.Builder
	cmd.Stderr = &messages
	output, err := cmd.Output()
	values := strings.Split(string(output), "\n")
	if err != nil || len(values) < len(names) {
		return nil, fmt.Errorf("go env: %s", strings.TrimSpace(messages.String()))
	}
	return values, nil
}

func (b Builder) goBuild(ctx context.Context, dir, output string, flags, env []string) error {
	cmd, err := goCommand(ctx, dir, env, append([]string{"build", "-o", output}, flags...)...)
	if err != nil {
		return err
	}
	var messages strings.Builder
	cmd.Stderr = io.MultiWriter(b.Log, &messages)
	switch err := cmd.Run(); {
	case err != nil && strings.Contains(messages.String(), "when dynamic linking"):
		return errors.New("a dependency has assembly that cannot go into a plugin; use `millrace build -static`")
	case err != nil && strings.Contains(messages.String(), "build constraints exclude all Go files") && slices.Contains(env, "CGO_ENABLED=0"):
		return errors.New("it failed without cgo; if a dependency needs C, set CGO_ENABLED=1")
	default:
		return err
	}
}

// cachePath names a place in the user's cache directory after key, and makes its parent.
func cachePath(kind string, key ...string) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "millrace", kind)
	return filepath.Join(dir, fmt.Sprintf("%x", xxh3.HashString128(strings.Join(key, "\x00")).Bytes())), os.MkdirAll(dir, 0o700)
}

// lockCache returns a directory in the cache, for which other processes wait until unlock.
func lockCache(kind string, key ...string) (dir string, unlock func(), err error) {
	if dir, err = cachePath(kind, key...); err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		lock.Close()
		return "", nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	return dir, func() { lock.Close() }, nil
}

// Install copies the artifact to path, in one step, so that a job running from there is unharmed.
func (a *Artifact) Install(path string) error {
	if _, err := os.Lstat(path); err == nil {
		if _, err := Open(path); err != nil {
			return fmt.Errorf("%s exists and is not a built job; choose another name with -o", path)
		}
	}
	content, err := os.ReadFile(a.Path)
	if err != nil {
		return err
	}
	temporary := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, content, 0o777); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}
