package commit

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/fspath"
)

// An input is a name or pattern that the job reads in the output's store.
type input struct {
	given   string
	pattern []string
}

func elements(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
}

// meets reports whether name is something that pattern matches, or lies above or below it.
func meets(pattern []string, name string) bool {
	for i, element := range elements(name) {
		if i < len(pattern) && !fspath.MatchElement(pattern[i], element) {
			return false
		}
	}
	return true
}

// findInputs returns the inputs in the output's store, under every name that leads to them.
func findInputs(ctx context.Context, c *conf.Conf, out output, spec Spec) ([]input, error) {
	var inputs []input
	for _, given := range spec.Inputs {
		fsys, pattern, err := dfs.Resolve(ctx, c, given)
		if err != nil {
			return nil, fmt.Errorf("cannot check the input: %w", err)
		}
		if !dfs.SameStore(ctx, fsys, out.fsys, out.name) {
			continue
		}
		patterns, err := fspath.Alternatives(pattern)
		if err != nil {
			return nil, err
		}
		for _, p := range patterns {
			inputs = append(inputs, input{given, elements(p)}, input{given, elements(dfs.RealName(fsys, p))})
		}
		if dfs.IsLocal(fsys) && (spec.Mode == Overwrite || spec.Mode == ReplaceDirs) {
			for _, target := range linkTargets(ctx, pattern) {
				inputs = append(inputs, input{given, elements(target)})
			}
		}
	}
	return inputs, nil
}

// linkTargets returns where the symbolic links in and below a local input lead. What cannot
// be read is left for the job's input to report.
func linkTargets(ctx context.Context, pattern string) (targets []string) {
	matches, _ := dfs.Glob(ctx, dfs.Local, pattern)
	for _, match := range matches {
		root := dfs.RealName(dfs.Local, match.Name)
		if root != match.Name {
			targets = append(targets, root)
		}
		_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type() == fs.ModeSymlink {
				targets = append(targets, dfs.RealName(dfs.Local, name))
			}
			return ctx.Err()
		})
	}
	return targets
}

func isLink(name string) bool {
	stat, err := os.Lstat(name)
	return err == nil && stat.Mode().Type() == fs.ModeSymlink
}

func checkOverlap(inputs []input, out string, mode Mode) error {
	for _, in := range inputs {
		if len(in.pattern) <= len(elements(out)) && meets(in.pattern, out) {
			return fmt.Errorf("%w: the output is, or is inside, the input %s; write somewhere else", ErrOverlap, in.given)
		}
	}
	if mode == Overwrite {
		return checkSpared(inputs, out)
	}
	return nil
}

// checkSpared refuses to replace a name that is or holds an input.
func checkSpared(inputs []input, name string) error {
	for _, in := range inputs {
		if path.Base(name) != successName && meets(in.pattern, name) {
			return fmt.Errorf("%w: replacing %s would destroy the input %s; write somewhere else", ErrOverlap, name, in.given)
		}
	}
	return nil
}
