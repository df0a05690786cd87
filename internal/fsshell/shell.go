// Package fsshell is `millrace fs`: Hadoop's file system shell, with its flags, output and
// exit codes, over any store.
package fsshell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/console"
)

// Exit codes, as in Hadoop.
const (
	exitFailed      = 1
	exitInterrupted = 130
	exitUsage       = 255
)

// A shell runs one command. It reports a failure for one path and goes on to the next.
type shell struct {
	ctx     context.Context
	conf    *conf.Conf
	command command
	flags   map[string]string
	in      io.Reader
	out     *bufio.Writer

	mu     sync.Mutex // Guards what follows, as files are copied in parallel.
	errOut io.Writer
	failed bool
}

// A usageError is a mistake in the command line.
type usageError string

func (e usageError) Error() string { return string(e) }

func usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

// errFalse fails the command without a message.
var errFalse = errors.New("false")

// Run runs a command line such as -ls /data, and returns the exit code.
func Run(ctx context.Context, c *conf.Conf, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		fmt.Fprint(stderr, Help())
		return exitUsage
	}
	cmd, ok := find(args[0])
	if !ok || !strings.HasPrefix(args[0], "-") {
		fmt.Fprintf(stderr, "%s: Unknown command\n", args[0])
		if ok {
			fmt.Fprintf(stderr, "Did you mean -%s?  This command begins with a dash.\n", args[0])
		} else {
			fmt.Fprintln(stderr, "For a list, run: millrace fs -help")
		}
		return exitUsage
	}
	s := &shell{ctx: ctx, conf: c, command: cmd, in: stdin, out: bufio.NewWriterSize(stdout, 64<<10), errOut: stderr}
	operands, err := s.parse(args[1:])
	if err == nil {
		err = cmd.run(s, operands)
	}
	if mistake, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintf(stderr, "-%s: %s\n%s\n", cmd.name, mistake, cmd.usage())
		return exitUsage
	}
	if flushErr := s.out.Flush(); !s.failed && err == nil {
		err = flushErr
	}
	s.report(err)
	switch {
	case ctx.Err() != nil:
		return exitInterrupted
	case s.failed:
		return exitFailed
	}
	return 0
}

// parse takes the flags from the front of args, and checks how many operands follow.
func (s *shell) parse(args []string) ([]string, error) {
	s.flags = map[string]string{}
	known := strings.Fields(s.command.flags)
	for len(args) > 0 && strings.HasPrefix(args[0], "-") && args[0] != "-" {
		name := args[0][1:]
		if name == "-" {
			args = args[1:]
			break
		} else if slices.Contains(known, name) {
			s.flags[name], args = "", args[1:]
		} else if slices.Contains(known, name+"=") {
			if len(args) == 1 {
				return nil, usagef("Option -%s needs a value", name)
			}
			s.flags[name], args = args[1], args[2:]
		} else if s.command.dashOperand {
			break
		} else if name == "D" || name == "fs" || name == "conf" {
			return nil, usagef("Illegal option -%s: it goes before -%s", name, s.command.name)
		} else {
			return nil, usagef("Illegal option -%s", name)
		}
	}
	if len(args) < s.command.least {
		return nil, usagef("Not enough arguments: expected %d but got %d", s.command.least, len(args))
	} else if s.command.most > 0 && len(args) > s.command.most {
		return nil, usagef("Too many arguments: expected %d but got %d", s.command.most, len(args))
	}
	return args, nil
}

// has reports whether any of the flags was given.
func (s *shell) has(flags ...string) bool {
	return slices.ContainsFunc(flags, func(flag string) bool {
		_, given := s.flags[flag]
		return given
	})
}

// report prints an error, if there is one, and fails the command.
func (s *shell) report(err error) {
	if err == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = true
	if !errors.Is(err, errFalse) && s.ctx.Err() == nil {
		fmt.Fprintf(s.errOut, "%s: %s\n", s.command.name, console.Printable(describe(err)))
	}
}

// printf leaves a failure for Run, which finds it when it flushes.
func (s *shell) printf(format string, args ...any) { fmt.Fprintf(s.out, format, args...) }

// Help returns the list of commands.
func Help() string {
	var text strings.Builder
	text.WriteString("Usage: millrace fs [-fs URI] [-D key=value]... COMMAND\n\n")
	for _, c := range commands() {
		fmt.Fprintf(&text, "  -%s %s\n", c.name, c.synopsis)
	}
	text.WriteString("\nPaths may be globs. For more on a command, run: millrace fs -help ls\n\nExample: millrace fs -put books /data\n")
	return text.String()
}

func (s *shell) help(names []string) error {
	if len(names) == 0 {
		s.printf("%s", Help())
	}
	for _, name := range names {
		c, ok := find(name)
		if !ok {
			return usagef("%s: Unknown command", name)
		}
		s.printf("%s\n\n%s\n\nExample: millrace fs -%s %s\n", c.usage(), c.summary, c.name, c.example)
	}
	return nil
}
