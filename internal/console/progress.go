package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

type stage struct {
	plan.StageStarted
	started time.Time
	running map[plan.AttemptID]attempt
}

type attempt struct {
	index      int
	read, size int64
}

func (s *stage) advance(p *plan.AttemptProgress) {
	if a, ok := s.running[p.Attempt]; ok {
		a.read = p.Bytes
		s.running[p.Attempt] = a
	}
}

// fraction counts a running task by its furthest attempt, and reaches 1 only when all are done.
func (s *stage) fraction() float64 {
	if s.Done >= s.Tasks {
		return 1
	}
	furthest := map[int]float64{}
	for _, a := range s.running {
		if a.size > 0 {
			furthest[a.index] = max(furthest[a.index], min(1, float64(a.read)/float64(a.size)))
		}
	}
	done := float64(s.Done)
	for _, part := range furthest {
		done += part
	}
	return min(0.99, done/float64(s.Tasks))
}

func (s *stage) title() string {
	return strings.Join(strings.Fields(Printable(s.Name)), " ")
}

// bars shares width columns between as many stages as fit.
func bars(stages []*stage, width int) string {
	const leastWidth, gap = 50, "   "
	shown := stages[:max(1, min(len(stages), width/leastWidth))]
	var more string
	if len(shown) < len(stages) {
		more = fmt.Sprintf("  +%d more", len(stages)-len(shown))
	}
	parts := make([]string, len(shown))
	for i, s := range shown {
		parts[i] = s.bar((width - len(more) - len(gap)*(len(shown)-1)) / len(shown))
	}
	return truncate(strings.Join(parts, gap)+more, width)
}

func (s *stage) bar(width int) string {
	fraction := s.fraction()
	figures := fmt.Sprintf(" %3d%% %d/%d %s", int(100*fraction), s.Done, s.Tasks, time.Since(s.started).Truncate(time.Second))
	title := truncate(s.title(), (width-len(figures))*3/5) + " "
	cells := max(0, min(40, width-len(figures)-columns(title)))
	full := int(fraction * float64(cells))
	return title + strings.Repeat("█", full) + strings.Repeat("░", cells-full) + figures
}

func plainLine(stages []*stage, jobsDone int) string {
	const most = 4
	var parts []string
	for _, s := range stages[:min(len(stages), most)] {
		parts = append(parts, fmt.Sprintf("%s %d%% (%d/%d tasks)", s.title(), int(100*s.fraction()), s.Done, s.Tasks))
	}
	if len(stages) > most {
		parts = append(parts, fmt.Sprintf("%d more stages", len(stages)-most))
	}
	if jobsDone > 0 {
		parts = append(parts, fmt.Sprintf("jobs done: %d", jobsDone))
	}
	return strings.Join(parts, "; ")
}

// runeColumns errs on the wide side, since a line that wraps cannot be redrawn.
func runeColumns(r rune) int {
	if r >= 0x1100 && r != '█' && r != '░' && r != '…' {
		return 2
	}
	return 1
}

func columns(text string) (n int) {
	for _, r := range text {
		n += runeColumns(r)
	}
	return n
}

func truncate(text string, width int) string {
	if columns(text) <= width {
		return text
	}
	for i, r := range text {
		if width -= runeColumns(r); width < 1 {
			return text[:i] + "…"
		}
	}
	return text
}
