package streaming

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/child"
	"github.com/millrace-project/millrace/internal/lines"
	"github.com/millrace-project/millrace/mapreduce"
)

// A role is what a script is for.
type role string

const (
	mapping   role = "mapper"
	combining role = "combiner"
	reducing  role = "reducer"
)

// A script is a step that another program does.
type script struct {
	*plan
	role role
	args []string
	// A line of its input is a key, inSeparator and a value, or just one of the two.
	sendKeys, sendValues bool
	inSeparator          string
	// The key of a line of its output is keyFields fields, or all of it if that is 0.
	outSeparator string
	keyFields    int
}

func (p *plan) newScript(r role, commandLine string) (step, error) {
	c := p.conf
	s := &script{
		plan: p, role: r, args: splitCommand(commandLine), sendKeys: true, inSeparator: conf.ReduceInputSeparator.Get(c),
		outSeparator: conf.ReduceOutputSeparator.Get(c), keyFields: conf.ReduceOutputKeyFields.Get(c),
	}
	if len(s.args) == 0 {
		return nil, fmt.Errorf("the %s command is empty", r)
	}
	side := "reduce"
	if r == mapping {
		side = "map"
	}
	keyOnlyIn, inErr := p.keyOnly("stream." + side + ".input")
	keyOnlyOut, outErr := p.keyOnly("stream." + side + ".output")
	if s.sendValues = !keyOnlyIn; r == mapping {
		s.inSeparator, s.outSeparator, s.keyFields = conf.MapInputSeparator.Get(c), conf.MapOutputSeparator.Get(c), conf.MapOutputKeyFields.Get(c)
		if s.sendKeys = p.inputFormat != textInput; conf.IgnoreInputKey.IsSet(c) {
			s.sendKeys = !conf.IgnoreInputKey.Get(c)
		}
		s.sendKeys = s.sendKeys || keyOnlyIn
		p.inputKeys = s.sendKeys
	}
	if keyOnlyOut {
		s.keyFields = 0
	}
	if r != combining {
		p.noValues = keyOnlyOut
	}
	return s.run, cmp.Or(inErr, outErr)
}

func (p *plan) keyOnly(key string) (bool, error) {
	switch protocol := strings.ToLower(p.setting("", key)); protocol {
	case "", "text":
		return false, nil
	case "keyonlytext":
		return true, nil
	default:
		return false, fmt.Errorf("the protocol %s (from -io or %s) is not supported: use text or keyonlytext", protocol, key)
	}
}

// splitCommand cuts a command line as Hadoop does: both spaces and quotation marks end an
// argument, and nothing else is special.
func splitCommand(line string) (args []string) {
	var quote byte
	start := 0
	for i := 0; i <= len(line); i++ {
		switch {
		case i == len(line), quote == 0 && line[i] == ' ':
		case quote == 0 && (line[i] == '"' || line[i] == '\''):
			quote = line[i]
		case quote != 0 && line[i] == quote:
			quote = 0
		default:
			continue
		}
		if i > start {
			args = append(args, line[start:i])
		}
		start = i + 1
	}
	return args
}

// cut divides a line of output. One with too few fields is all key.
func (s *script) cut(line string) (key, value string) {
	for at, fields := 0, s.keyFields; fields > 0; fields-- {
		var n int
		if len(s.outSeparator) == 1 {
			n = strings.IndexByte(line[at:], s.outSeparator[0])
		} else {
			n = strings.Index(line[at:], s.outSeparator)
		}
		if n < 0 {
			break
		} else if fields == 1 {
			return line[:at+n], line[at+n+len(s.outSeparator):]
		}
		at += n + len(s.outSeparator)
	}
	return line, ""
}

func (s *script) run(t *mapreduce.Task, records iter.Seq2[string, string], emit func(key, value string)) error {
	space, err := newWorkspace(t)
	if err != nil {
		return err
	}
	defer space.remove()
	command := child.Command{
		Args: s.args, Dir: space.work, Env: s.environment(t, space), LineLimit: conf.MaxLineLength.Get(s.conf),
		Stderr:   reporter{t, t.Log(), conf.ReporterPrefix.Get(s.conf)}.line,
		Progress: t.Beat, IgnoreStatus: !conf.ExitIsFailure.Get(s.conf),
	}
	// What a reducer prints without having been given anything is dropped, as in Hadoop.
	keep := s.role == mapping
	err = command.Run(t, func(in *child.Input) {
		records(func(key, value string) bool {
			if keep = true; !s.sendKeys {
				return in.Line(value)
			} else if !s.sendValues {
				return in.Line(key)
			}
			return in.Pair(key, s.inSeparator, value)
		})
	}, func(line string) {
		if keep {
			emit(s.cut(line))
		}
	})
	if err != nil {
		return s.explain(t, err)
	}
	return space.saveSideFiles(t)
}

func (s *script) explain(t *mapreduce.Task, err error) error {
	t.SetPosition("", 0) // Records wait in pipes, so the last one sent is not the one at fault.
	if files := t.Split().Files; len(files) > 0 {
		err = fmt.Errorf("the %s failed on %s: %w", s.role, strings.TrimPrefix(files[0].Path, "file://"), err)
	} else {
		err = fmt.Errorf("the %s failed: %w", s.role, err)
	}
	if tooLong := new(lines.TooLongError); errors.As(err, &tooLong) {
		return mapreduce.Permanent(fmt.Errorf("%w: raise %s", err, conf.MaxLineLength.Key))
	} else if errors.Is(err, child.ErrNotFound) {
		return fmt.Errorf("%w; send a script to the tasks with -files, and name it without its directory", err)
	}
	return err
}

// A reporter acts on what a script prints on standard error.
type reporter struct {
	task   *mapreduce.Task
	log    *slog.Logger
	prefix string
}

func (r reporter) line(line string) (isMessage bool) {
	report, ok := strings.CutPrefix(line, r.prefix)
	if !ok {
		if line != "" {
			r.log.Info(line)
		}
		return true
	}
	switch kind, text, _ := strings.Cut(report, ":"); kind {
	case "status":
		r.task.SetStatus(strings.TrimSpace(text))
		return false
	case "counter":
		group, rest, _ := strings.Cut(strings.TrimSpace(text), ",")
		name, amount, _ := strings.Cut(rest, ",")
		if n, err := strconv.ParseInt(amount, 10, 64); err == nil {
			r.task.Add(mapreduce.Counter{Group: group, Name: name}, n)
			return false
		}
	}
	r.log.Warn("ignored a report that is neither counter:GROUP,NAME,INTEGER nor status:TEXT", "line", line)
	return false
}
