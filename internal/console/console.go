// Package console shows a program's progress to whoever started it: a line of progress bars
// on a terminal, and an occasional plain line anywhere else.
//
// Progress is drawn by a timer, not by events, so a short program prints none, and one that
// runs a thousand jobs prints no more than one that runs a single job for as long.
package console

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/millrace-project/millrace/internal/plan"
)

const (
	barInterval  = 150 * time.Millisecond
	lineInterval = 5 * time.Second
	// After the first few, warnings are held to one for each lineInterval.
	warningBurst = 5
)

// A Console turns events into text. It is safe for concurrent use.
type Console struct {
	out   io.Writer
	width func() int // nil unless out is a terminal

	mu       sync.Mutex
	timer    *time.Timer
	closed   bool
	stages   []*stage // those that are running, oldest first
	jobsDone int
	program  string
	barShown bool
	lastLine string

	warnings, withheld int
	lastWarning        string
	lastWarningTime    time.Time
}

// New returns a console that writes to out, which should be standard error.
func New(out io.Writer) *Console {
	c := &Console{out: out}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		c.width = func() int {
			if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
				return width
			}
			return 80
		}
	}
	return c
}

// Observe takes the program's next event.
func (c *Console) Observe(e plan.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	switch {
	case e.ProgramStarted != nil:
		if !e.ProgramStarted.Local && c.program == "" {
			c.println(fmt.Sprintf("Submitted %s (%s)", e.Program, e.ProgramStarted.Name))
		}
		c.program = e.Program
	case e.StageStarted != nil:
		c.dropStage(e.StageStarted.Stage)
		c.stages = append(c.stages, &stage{StageStarted: *e.StageStarted, started: time.Now(), running: map[plan.AttemptID]attempt{}})
		if c.timer == nil {
			c.timer = time.AfterFunc(c.interval(), c.tick)
		}
	case e.StageEnded != nil:
		c.dropStage(e.StageEnded.Stage)
	case e.JobEnded != nil:
		c.jobsDone++
		c.eraseBar() // The program may be about to print its results.
	case e.AttemptStarted != nil:
		if s := c.stage(e.AttemptStarted.Stage); s != nil {
			s.running[e.AttemptStarted.Attempt] = attempt{index: e.AttemptStarted.Index, size: e.AttemptStarted.Size}
		}
	case e.AttemptProgress != nil:
		if s := c.stage(e.AttemptProgress.Stage); s != nil {
			s.advance(e.AttemptProgress)
		}
	case e.AttemptEnded != nil:
		c.attemptEnded(e.AttemptEnded)
	case e.OutputLost != nil:
		if s := c.stage(e.OutputLost.Stage); s != nil {
			s.Done = max(0, s.Done-len(e.OutputLost.Indexes))
		}
		c.warn(fmt.Sprintf("Lost the output of %d tasks of stage %d: %s", len(e.OutputLost.Indexes), e.OutputLost.Stage, e.OutputLost.Reason))
	case e.Notice != nil:
		c.warn(e.Notice.Message)
	}
}

func (c *Console) attemptEnded(a *plan.AttemptEnded) {
	if s := c.stage(a.Stage); s != nil {
		delete(s.running, a.Attempt)
		if a.State == plan.Succeeded {
			s.Done = min(s.Done+1, s.Tasks)
		}
	}
	if a.State == plan.Failed {
		cause, _, _ := strings.Cut(a.Error, "\n")
		c.warn(fmt.Sprintf("Task %d of stage %d failed on %s (try %d): %s", a.Index, a.Stage, a.Host, a.Try+1, truncate(cause, 300)))
	}
}

func (c *Console) stage(id plan.StageID) *stage {
	for _, s := range c.stages {
		if s.Stage == id {
			return s
		}
	}
	return nil
}

func (c *Console) dropStage(id plan.StageID) {
	c.stages = slices.DeleteFunc(c.stages, func(s *stage) bool { return s.Stage == id })
}

func (c *Console) warn(message string) {
	if message == c.lastWarning {
		return
	}
	if c.warnings >= warningBurst && time.Since(c.lastWarningTime) < lineInterval {
		c.withheld++
		return
	}
	c.warnings++
	c.lastWarning, c.lastWarningTime = message, time.Now()
	c.println(message)
}

func (c *Console) interval() time.Duration {
	if c.width != nil {
		return barInterval
	}
	return lineInterval
}

func (c *Console) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	c.timer.Reset(c.interval())
	switch {
	case len(c.stages) == 0:
		c.eraseBar()
	case c.width != nil:
		// One line, with the cursor left at its start: moving up would erase the program's own output.
		fmt.Fprint(c.out, "\r"+bars(c.stages, c.width()-1)+eraseToEnd+"\r")
		c.barShown = true
	default:
		if line := plainLine(c.stages, c.jobsDone); line != c.lastLine {
			c.lastLine = line
			c.println(time.Now().Format(time.TimeOnly) + " " + line)
		}
	}
}

const eraseToEnd = "\x1b[K"

func (c *Console) eraseBar() {
	if c.barShown {
		fmt.Fprint(c.out, "\r"+eraseToEnd)
		c.barShown = false
	}
}

func (c *Console) println(line string) {
	c.eraseBar()
	fmt.Fprintln(c.out, Printable(line))
}

// Println prints a line clear of the progress bars, with control characters made harmless.
func (c *Console) Println(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.println(line)
}

// Close stops the progress display. Summary and Println still work.
func (c *Console) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed = true; c.timer != nil {
		c.timer.Stop()
	}
	if c.eraseBar(); c.withheld > 0 {
		c.println(fmt.Sprintf("%d more warnings are in the job's history.", c.withheld))
		c.withheld = 0
	}
}

// Printable replaces the characters with which a name, key or log line could drive a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// ShellWord quotes text, if it needs it, so that a shell takes it as one word and expands nothing.
func ShellWord(text string) string {
	plain := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("@%+=:,./_-", r)
	}
	if text != "" && strings.TrimFunc(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
