package events

import (
	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/plan"
)

// A Monitor follows a program from inside its driver. If the program is local, it also does
// the jobtracker's part: it records the program, and answers the [History]'s requests.
type Monitor struct {
	queue   *queue
	program *Program
	writer  *writer
	inbox   inbox
}

// NewMonitor starts a Monitor. kill ends the program, and warn is told if it cannot be recorded.
func NewMonitor(c *conf.Conf, kill func(), warn func(error)) *Monitor {
	m := &Monitor{program: NewProgram("")}
	m.queue = newQueue(func(events []plan.Event) {
		for _, e := range events {
			if e.ProgramStarted != nil && e.ProgramStarted.Local && conf.KeepHistory.Get(c) {
				m.writer = &writer{history: Open(c), id: e.Program, warn: warn}
				m.inbox = inbox{history: m.writer.history, id: e.Program, kill: kill}
			}
			m.program.Apply(e)
		}
		if m.writer != nil {
			m.writer.write(events)
			m.writer.history.sweepIfDue()
			m.inbox.check()
		}
	})
	return m
}

// Observe takes an event, and never blocks.
func (m *Monitor) Observe(e plan.Event) { m.queue.add(e) }

// Close finishes the record, and returns the program.
func (m *Monitor) Close() *Program {
	m.queue.close()
	if m.writer != nil {
		m.inbox.close()
		m.writer.close()
	}
	return m.program
}
