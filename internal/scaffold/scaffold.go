// Package scaffold writes out new job modules and cluster directories, from the copy of the
// framework that the millrace binary carries.
package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/millrace-project/millrace"
)

// FrameworkDir is where a job module keeps its copy of the framework. The module is not
// published, and a copy lets the job build on any machine.
const FrameworkDir = "third_party/millrace"

// NewJob makes dir a module that holds a word count and its test.
func NewJob(dir string) error {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	name := filepath.Base(abs)
	files := map[string][]byte{
		"go.mod":     fmt.Appendf(nil, "module %s\n", modulePath(name)),
		".gitignore": fmt.Appendf(nil, "/%s\n*.so\n", name),
	}
	if err := collect(files, "internal/scaffold/job", func(string) bool { return true }); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
		return fmt.Errorf("%s is a Go module already; to give it this release of Millrace, run: millrace new -update %[1]s", dir)
	}
	if entries, _ := os.ReadDir(dir); slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != ".git" }) {
		return fmt.Errorf("%s is not empty; name a new directory", dir)
	}
	if err := write(dir, files); err != nil {
		return err
	}
	return Update(dir)
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// modulePath has a prefix, so that a job called sort or log does not hide the standard package.
func modulePath(name string) string {
	return "jobs/" + cmp.Or(strings.Trim(notInName.ReplaceAllString(name, "-"), "-"), "job")
}

// Update gives the module in dir this binary's framework, in place of any that it has.
func Update(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil {
		return fmt.Errorf("%w; to start a module, run: millrace new %s", err, dir)
	}
	framework := map[string][]byte{}
	if err := collect(framework, ".", isFrameworkFile); err != nil {
		return err
	}
	goMod, err := requireFramework(text, framework["go.mod"])
	if err != nil {
		return err
	}
	sums, err := os.ReadFile(filepath.Join(dir, "go.sum"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := replaceFramework(filepath.Join(dir, FrameworkDir), framework); err != nil {
		return err
	}
	return write(dir, map[string][]byte{"go.mod": goMod, "go.sum": mergeLines(sums, framework["go.sum"])})
}

// marker is a file that shows a directory to be ours to replace.
const marker, markerText = "README", "This is a copy of the Millrace framework. `millrace new -update` replaces it, so do not edit it.\n"

func replaceFramework(dir string, files map[string][]byte) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		if text, _ := os.ReadFile(filepath.Join(dir, marker)); string(text) != markerText {
			return fmt.Errorf("%s was not written by millrace new; move it away first", dir)
		}
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := write(dir, map[string][]byte{marker: []byte(markerText)}); err != nil {
		return err
	}
	return write(dir, files)
}

func isFrameworkFile(name string) bool {
	return !strings.HasSuffix(name, "_test.go") && !strings.Contains(name, "/testdata/") && !isClusterFile(name) &&
		!strings.HasPrefix(name, "scripts/") && !strings.HasPrefix(name, "internal/scaffold/") && !strings.HasPrefix(name, "internal/jobbuild/")
}

func isClusterFile(name string) bool {
	return strings.HasPrefix(name, "scripts/") && name != "scripts/release.sh" || path.Dir(name) == "conf" && path.Ext(name) != ".go"
}

// requireFramework edits a job's go.mod. It lowers no version that the job has chosen.
func requireFramework(jobText, frameworkText []byte) ([]byte, error) {
	job, err1 := modfile.Parse("go.mod", jobText, nil)
	framework, err2 := modfile.Parse("go.mod", frameworkText, nil)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	var errs []error
	if job.Go == nil || semver.Compare("v"+job.Go.Version, "v"+framework.Go.Version) < 0 {
		errs = append(errs, job.AddGoStmt(framework.Go.Version))
	}
	module := framework.Module.Mod.Path
	errs = append(errs, job.AddRequire(module, "v0.0.0"), job.AddReplace(module, "", "./"+FrameworkDir, ""))
	for _, needed := range framework.Require {
		i := slices.IndexFunc(job.Require, func(r *modfile.Require) bool { return r.Mod.Path == needed.Mod.Path })
		if i < 0 {
			job.AddNewRequire(needed.Mod.Path, needed.Mod.Version, true)
		} else if semver.Compare(job.Require[i].Mod.Version, needed.Mod.Version) < 0 {
			errs = append(errs, job.AddRequire(needed.Mod.Path, needed.Mod.Version))
		}
	}
	job.SetRequireSeparateIndirect(job.Require)
	job.Cleanup()
	return modfile.Format(job.Syntax), errors.Join(errs...)
}

func mergeLines(a, b []byte) []byte {
	lines := strings.FieldsFunc(string(a)+"\n"+string(b), func(r rune) bool { return r == '\n' || r == '\r' })
	slices.Sort(lines)
	return []byte(strings.Join(slices.Compact(lines), "\n") + "\n")
}

// Cluster writes conf/ and scripts/ into dir. It replaces scripts, but keeps any settings
// file that is there.
func Cluster(dir string) error {
	files := map[string][]byte{}
	err := collect(files, ".", func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return isClusterFile(name) && (err != nil || path.Dir(name) != "conf")
	})
	if err != nil {
		return err
	}
	return write(dir, files)
}

// collect adds the embedded files under root that keep accepts, by their names within root.
func collect(files map[string][]byte, root string, keep func(name string) bool) error {
	return fs.WalkDir(millrace.Source, root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && keep(name) {
			files[strings.TrimPrefix(name, root+"/")], err = millrace.Source.ReadFile(name)
		}
		return err
	})
}

func write(dir string, files map[string][]byte) error {
	for name, content := range files {
		target, mode := filepath.Join(dir, name), fs.FileMode(0o666)
		if strings.HasPrefix(string(content), "#!") {
			mode = 0o777
		}
		if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(target, content, mode); err != nil {
			return err
		}
	}
	return nil
}
