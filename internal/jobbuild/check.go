package jobbuild

import (
	"context"
	"debug/elf"
	"debug/gosym"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/internal/sourcecheck"
)

// Check runs the source check on an artifact that was built elsewhere, if its source is at hand.
func (b Builder) Check(ctx context.Context, a *Artifact) error { return b.checkOnce(ctx, a, "") }

// checkOnce remembers the content of artifacts that pass. dir is the source, if known.
func (b Builder) checkOnce(ctx context.Context, a *Artifact, dir string) error {
	if b.SkipCheck {
		return nil
	}
	hash, err := hashFile(a.Path)
	if err != nil {
		return err
	}
	stamp, _ := cachePath("checked", hash) // Without a cache, it is checked each time.
	if _, err := os.Stat(stamp); err == nil {
		return nil
	}
	var program *sourcecheck.Program
	if dir != "" {
		program, err = a.programIn(ctx, dir)
	} else if program = b.findSource(ctx, a); program == nil {
		return nil
	}
	var problems []sourcecheck.Problem
	if err == nil {
		problems, err = program.Check()
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return fmt.Errorf("the source check could not run (-skip-check goes on without it): %w", err)
	case len(problems) > 0:
		return listProblems(problems)
	}
	_ = os.WriteFile(stamp, nil, 0o600)
	return nil
}

func listProblems(problems []sourcecheck.Problem) error {
	var text strings.Builder
	text.WriteString("the job would go wrong on a cluster:")
	wd, _ := os.Getwd()
	for _, p := range problems {
		if near, err := filepath.Rel(wd, p.Position.Filename); err == nil && filepath.IsLocal(near) {
			p.Position.Filename = near
		}
		text.WriteString("\n" + p.Error())
	}
	return errors.New(text.String())
}

func hashFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := xxh3.New()
	_, err = io.Copy(hash, f)
	return fmt.Sprint(hash.Sum128()), err
}

// programIn loads dir as the artifact was built, so that the go command has it all in its cache.
func (a *Artifact) programIn(ctx context.Context, dir string) (*sourcecheck.Program, error) {
	flags, env := a.toolchain()
	if a.IsPlugin() {
		flags = append(flags, "-buildmode=plugin")
	}
	return sourcecheck.Find(ctx, dir, flags, append(os.Environ(), env...))
}

// findSource looks where the artifact was compiled, next to it, and in the working directory.
func (b Builder) findSource(ctx context.Context, a *Artifact) *sourcecheck.Program {
	built, err := os.Stat(a.Path)
	if err != nil {
		return nil
	}
	for i, dir := range []string{a.compiledIn(), filepath.Dir(a.Path), "."} {
		if entries, _ := os.ReadDir(dir); !hasGoFile(entries) {
			continue
		}
		// A program built from a list of files has no import path to compare.
		program, err := a.programIn(ctx, dir)
		if err != nil || program.Path != a.info.Path && (i > 0 || a.info.Path != "command-line-arguments") {
			continue
		}
		for _, name := range program.Files {
			if file, err := os.Stat(name); err == nil && file.ModTime().After(built.ModTime()) {
				fmt.Fprintf(b.Log, "millrace: %s has changed since %s was built, so the source is not checked\n", name, filepath.Base(a.Path))
				return nil
			}
		}
		return program
	}
	return nil
}

func hasGoFile(entries []os.DirEntry) bool {
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".go" {
			return true
		}
	}
	return false
}

// compiledIn returns the main package's directory, if the artifact records it.
func (a *Artifact) compiledIn() string {
	file, err := elf.Open(a.Path)
	if err != nil {
		return ""
	}
	defer file.Close()
	for _, section := range file.Sections {
		if !strings.HasSuffix(section.Name, ".gopclntab") {
			continue
		}
		data, _ := section.Data()
		table, err := gosym.NewTable(nil, gosym.NewLineTable(data, 0))
		if err != nil {
			return ""
		}
		for _, name := range []string{"main.main", a.info.Path + ".Run"} {
			if f := table.LookupFunc(name); f != nil {
				if source, _, _ := table.PCToLine(f.Entry); filepath.IsAbs(source) {
					return filepath.Dir(source)
				}
			}
		}
	}
	return ""
}
