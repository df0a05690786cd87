package executor

import (
	"io"
	"sync"
)

const (
	logTail = 8 << 10
	// logLimit bounds what one attempt sends to the executor's log. Its tail is always kept.
	logLimit = 16 << 20
)

// A taskLog passes an attempt's lines on, and keeps the last of them for its outcome.
type taskLog struct {
	out io.Writer

	mu      sync.Mutex
	last    []byte
	written int
}

func (l *taskLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last = append(l.last, line[max(len(line)-logTail, 0):]...); len(l.last) > 2*logTail {
		l.last = append(l.last[:0], l.last[len(l.last)-logTail:]...)
	}
	if l.out != nil && l.written < logLimit {
		_, _ = l.out.Write(line) // A full log disk is no reason to fail a task.
		if l.written += len(line); l.written >= logLimit {
			_, _ = io.WriteString(l.out, "This attempt has logged 16 MiB. From here on only its last lines are kept.\n")
		}
	}
	return len(line), nil
}

func (l *taskLog) tail() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.last[max(len(l.last)-logTail, 0):])
}
