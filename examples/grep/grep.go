// Package grep keeps the lines that match a pattern, as a map-only job.
package grep

import (
	"regexp"

	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/text"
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
	matches := text.Matcher(regexp.MustCompile(pattern))
	return func(_ *mapreduce.Task, line string, emit func(string)) error {
		if matches(line) {
			emit(line)
		}
		return nil
	}
}
