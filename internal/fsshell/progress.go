package fsshell

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

// progress shows a long copy on standard error: one line redrawn on a terminal, and an
// occasional plain one elsewhere. A short copy prints nothing.
type progress struct {
	done, total atomic.Int64
	stop        func()
}

func (p *progress) add(n int64) { p.done.Add(n) }

func (s *shell) showProgress() *progress {
	// The cursor goes back to the start of the line, so that an error overwrites it.
	every, format, last := 30*time.Second, "%s\n", ""
	if f, ok := s.errOut.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		every, format, last = time.Second/2, "%s\x1b[K\r", "\x1b[K"
	}
	quit, ended := make(chan struct{}), make(chan struct{})
	p := &progress{stop: func() {
		close(quit)
		<-ended
	}}
	say := func(text string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		fmt.Fprint(s.errOut, text)
	}
	go func() {
		defer close(ended)
		for start, tick := time.Now(), time.Tick(every); ; {
			select {
			case <-quit:
				say(last)
				return
			case <-tick:
				say(fmt.Sprintf(format, p.line(time.Since(start))))
			}
		}
	}()
	return p
}

func (p *progress) line(elapsed time.Duration) string {
	done, total := p.done.Load(), p.total.Load()
	text := "copied " + rounded(done)
	if total > 0 {
		text += fmt.Sprintf(" of %s (%d%%)", rounded(total), min(100, 100*done/total))
	}
	return fmt.Sprintf("%s at %s/s", text, rounded(int64(float64(done)/elapsed.Seconds())))
}
