// Package grep keeps the lines that match a pattern, as a map-only job.
package grep

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
)

// Run writes the lines that match a regular expression in Go's syntax.
func Run(d *mapreduce.Driver, args []string) error {
	if len(args) != 3 {
		return mapreduce.Usage("PATTERN IN OUT")
	}
	if _, err := regexp.Compile(args[0]); err != nil {
		return err
	}
	job := mapreduce.NewMapJob(format.Text(args[1]), mapreduce.Bind(args[0], matching))
	_, err := job.Save(d, mapreduce.Dest{Path: args[2]}, format.Lines)
	return err
}

// matching runs once in each task, and returns its mapper.
func matching(pattern string) func(*mapreduce.Task, string, func(string)) error {
	re, required := regexp.MustCompile(pattern), longestLiteral(pattern)
	return func(_ *mapreduce.Task, line string, emit func(string)) error {
		if strings.Contains(line, required) && re.MatchString(line) {
			emit(line)
		}
		return nil
	}
}

// longestLiteral returns text that every match holds. Searching for it is much faster than matching.
func longestLiteral(pattern string) (longest string) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil || parsed.Op != syntax.OpConcat {
		return ""
	}
	for _, part := range parsed.Sub {
		text := string(part.Rune)
		exact := part.Op == syntax.OpLiteral && part.Flags&syntax.FoldCase == 0 && !strings.ContainsRune(text, utf8.RuneError)
		if exact && len(text) > len(longest) {
			longest = text
		}
	}
	return longest
}
