// Package sourcecheck finds, in a job's source, state that task code expects to share with
// the driver. Such a job works in local mode, which is one process, and goes wrong on a cluster.
//
// It reports functions given to the framework that capture variables; package-level variables
// that one side assigns and the other reads; and those that each process initialises
// differently. An analyzer summarises each of the user's packages (collect.go), and the
// summaries are then judged together (judge.go), since the two sides may be packages apart.
//
// It follows names, not pointers: what is changed through reflection, or through a pointer
// kept in a struct, escapes it.
package sourcecheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"
)

// Directive, in the comment of a package-level variable, says that each process is meant to
// have its own.
const Directive = "//millrace:perprocess"

// A Problem is one finding, with its fix.
type Problem struct {
	Position token.Position
	Message  string
}

func (p Problem) Error() string {
	return fmt.Sprintf("%s:%d: %s", p.Position.Filename, p.Position.Line, p.Message)
}

// A Program is a main package, and the user's other packages that it imports.
type Program struct {
	// Path is the main package's import path.
	Path string
	// Files are the source files of all the packages.
	Files []string

	config   packages.Config
	patterns []string
}

// Find lists the program whose main package is in dir. flags and env are as for go build.
func Find(ctx context.Context, dir string, flags, env []string) (*Program, error) {
	p := &Program{config: packages.Config{
		Context: ctx, Dir: dir, BuildFlags: flags, Env: env,
		Mode: packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedDeps | packages.NeedModule,
	}}
	roots, err := load(&p.config, ".")
	if err != nil {
		return nil, err
	}
	p.Path = roots[0].PkgPath
	for pkg := range packages.Postorder(roots) {
		m := pkg.Module
		onDisk := m != nil && (m.Main || m.Replace != nil && m.Replace.Version == "")
		if pkg == roots[0] || onDisk && !isFramework(pkg.PkgPath) {
			p.patterns, p.Files = append(p.patterns, pkg.PkgPath), append(p.Files, pkg.GoFiles...)
		}
	}
	return p, nil
}

func load(config *packages.Config, patterns ...string) ([]*packages.Package, error) {
	roots, err := packages.Load(config, patterns...)
	if err == nil && len(roots) == 0 {
		err = fmt.Errorf("no Go package in %s", config.Dir)
	}
	for _, pkg := range roots {
		for _, e := range pkg.Errors {
			err = errors.Join(err, e)
		}
	}
	return roots, err
}

// Check returns the program's problems, in the order of the source.
func (p *Program) Check() ([]Problem, error) {
	config := p.config
	config.Mode = packages.LoadSyntax
	pkgs, err := load(&config, p.patterns...)
	if err != nil {
		return nil, err
	}
	graph, err := checker.Analyze([]*analysis.Analyzer{analyzer}, pkgs, nil)
	if err != nil {
		return nil, err
	}
	whole := newSummary()
	for _, action := range graph.Roots {
		if action.Err != nil {
			return nil, action.Err
		}
		whole.merge(action.Result.(*summary))
	}
	problems := judge(pkgs[0].Fset, whole)
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(strings.Compare(a.Position.Filename, b.Position.Filename), a.Position.Offset-b.Position.Offset,
			strings.Compare(a.Message, b.Message))
	})
	return slices.Compact(problems), nil
}
