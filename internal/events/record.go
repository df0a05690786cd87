package events

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

// A Recorder writes the events of any number of programs to a history.
type Recorder struct {
	queue   *queue
	writers map[string]*writer
}

// NewRecorder starts a Recorder. A failure to record is passed to warn, and fails no program.
func NewRecorder(h *History, warn func(error)) *Recorder {
	r := &Recorder{writers: map[string]*writer{}}
	r.queue = newQueue(func(events []plan.Event) {
		byProgram := map[string][]plan.Event{}
		for _, e := range events {
			if r.writers[e.Program] == nil && (e.ProgramStarted != nil || e.ProgramEnded != nil) {
				r.writers[e.Program] = &writer{history: h, id: e.Program, warn: warn}
			}
			byProgram[e.Program] = append(byProgram[e.Program], e)
		}
		for id, events := range byProgram {
			if w := r.writers[id]; w != nil {
				if w.write(events); w.ended {
					w.close()
					delete(r.writers, id)
				}
			}
		}
		h.sweepIfDue()
	})
	return r
}

// Observe takes an event, and never blocks.
func (r *Recorder) Observe(e plan.Event) { r.queue.add(e) }

// Flush returns once all that was observed is in the history.
func (r *Recorder) Flush() { r.queue.flush() }

// Close flushes, and leaves the files of running programs for the next Recorder to continue.
func (r *Recorder) Close() {
	r.queue.close()
	for _, w := range r.writers {
		w.close()
	}
}

// A writer appends to one program's file. It holds the file's lock, which is how readers
// tell a running program from one that died.
type writer struct {
	history *History
	id      string
	warn    func(error)

	file                *os.File
	size                int64
	failed, full, ended bool
	running             map[plan.AttemptID]progressPace
}

// progressPace spaces an attempt's progress ever wider, so that a long task takes little room.
type progressPace struct{ started, next time.Time }

func (w *writer) write(events []plan.Event) {
	if len(events) == 0 || w.ended {
		return
	}
	if last := slices.IndexFunc(events, func(e plan.Event) bool { return e.ProgramEnded != nil }); last >= 0 {
		events, w.ended = events[:last+1], true
	}
	if w.failed {
		return
	}
	if err := w.append(events); err != nil {
		w.failed = true
		w.warn(fmt.Errorf("%s is not being recorded: %w", w.id, err))
	}
}

func (w *writer) append(events []plan.Event) (err error) {
	var data []byte
	if w.file == nil {
		if err := w.open(); err != nil {
			return err
		} else if w.size == 0 {
			data = []byte(header)
		}
	}
	standsAlone := func(e plan.Event) bool { return e.ProgramStarted != nil || e.ProgramEnded != nil }
	for events = w.thin(events); len(events) > 0; {
		n := min(len(events), 2*batchSize)
		if i := slices.IndexFunc(events[:n], standsAlone); i >= 0 {
			n = max(i, 1)
		}
		if data, err = appendBlock(data, events[:n]); err != nil {
			return err
		}
		events = events[n:]
	}
	n, err := w.file.WriteAt(data, w.size)
	w.size += int64(n)
	return err
}

func (w *writer) open() error {
	path, err := w.history.path(w.id, eventsSuffix)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(w.history.dir, 0o700); err != nil {
		return err
	}
	if w.file, err = os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return err
	}
	_ = syscall.Flock(int(w.file.Fd()), syscall.LOCK_EX) // Without locks, the program only looks interrupted until it ends.
	w.running = map[plan.AttemptID]progressPace{}
	info, err := w.file.Stat()
	if err != nil || info.Size() < int64(len(header)) {
		return err
	}
	// A restarted jobtracker carries on after the last whole block.
	if w.size, err = replay(w.file, 0, info.Size(), nil); err != nil {
		return err
	}
	return w.file.Truncate(w.size)
}

// thin drops what a reader will not miss: the starts of attempts that have ended already, and most progress.
func (w *writer) thin(events []plan.Event) []plan.Event {
	kept := make([]plan.Event, 0, len(events)/2+4)
	if w.size > w.history.maxSize/4 {
		if !w.full {
			kept = append(kept, plan.Event{Time: events[0].Time, Notice: &plan.Notice{Message: "This program has filled its share of the history, so only its end will be recorded."}})
		}
		if w.full = true; w.ended {
			kept = append(kept, events[len(events)-1])
		}
		return kept
	}
	for _, e := range events {
		if e.AttemptStarted != nil {
			w.running[e.AttemptStarted.Attempt] = progressPace{started: e.Time}
		} else if e.AttemptEnded != nil {
			delete(w.running, e.AttemptEnded.Attempt)
		}
	}
	for _, e := range events {
		if e.AttemptStarted != nil {
			if _, running := w.running[e.AttemptStarted.Attempt]; !running {
				continue
			}
		} else if e.AttemptProgress != nil {
			pace, running := w.running[e.AttemptProgress.Attempt]
			if !running || e.Time.Before(pace.next) {
				continue
			}
			pace.next = e.Time.Add(max(time.Second, e.Time.Sub(pace.started)/20))
			w.running[e.AttemptProgress.Attempt] = pace
		}
		e.Program = "" // The file's name says it.
		kept = append(kept, e)
	}
	return kept
}

func (w *writer) close() {
	if w.file != nil {
		w.file.Close()
	}
}
