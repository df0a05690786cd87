package tasktracker

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/runner"
)

const (
	// Output goes to the jobtracker at this interval. Of more than the limit, only the end does.
	outputInterval      = 100 * time.Millisecond
	executorOutputLimit = 128 << 10
	driverOutputLimit   = 16 << 20

	maxLine  = 64 << 10
	tailSize = 8 << 10
)

// An output takes what a child prints, masks secrets, and forwards it to the jobtracker,
// where it outlives this host. It keeps enough to explain a crash.
type output struct {
	send   func([]byte)
	masker *strings.Replacer
	prefix string
	limit  int

	mu          sync.Mutex
	partial     []byte // A line that has not ended.
	unsent      []byte
	dropped     int
	timer       *time.Timer
	tail, crash []byte
}

func (t *tracker) newOutput(spec *protocol.Program, log protocol.LogName) *output {
	o := &output{masker: runner.Masker(spec.Masked), limit: driverOutputLimit}
	if log == protocol.TaskLog {
		o.prefix, o.limit = t.info.Host+": ", executorOutputLimit
	}
	o.send = func(data []byte) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.report(protocol.Report{Log: &protocol.LogChunk{Program: spec.ID, Log: log, Data: data}})
	}
	return o
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for piece := range bytes.Lines(data) {
		if o.partial = append(o.partial, piece...); piece[len(piece)-1] == '\n' || len(o.partial) >= maxLine {
			o.endLine()
		}
	}
	if o.timer == nil {
		o.timer = time.AfterFunc(outputInterval, o.flush)
	}
	return len(data), nil
}

func (o *output) endLine() {
	line := o.masker.Replace(string(o.partial))
	o.partial = o.partial[:0]
	// The Go runtime gives the cause first, and may then print more stacks than the tail holds.
	if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
		o.crash = []byte(line)
	} else if o.crash != nil && len(o.crash) < tailSize {
		o.crash = append(o.crash, line...)
	}
	o.tail, _ = keepEnd(append(o.tail, line...), tailSize)
	var cut int
	o.unsent, cut = keepEnd(append(append(o.unsent, o.prefix...), line...), o.limit)
	o.dropped += cut
}

// keepEnd cuts data to its last size bytes, but only when it has twice that, so that the copying stays linear.
func keepEnd(data []byte, size int) (kept []byte, cut int) {
	if len(data) <= 2*size {
		return data, 0
	}
	return append(data[:0], data[len(data)-size:]...), len(data) - size
}

func (o *output) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.dropped > 0 {
		o.send(fmt.Appendf(nil, "%s[%d bytes were printed too fast to keep]\n", o.prefix, o.dropped))
	}
	if len(o.unsent) > 0 {
		o.send(o.unsent)
	}
	o.unsent, o.dropped, o.timer = nil, 0, nil
}

// close sends what is left.
func (o *output) close() {
	o.mu.Lock()
	if len(o.partial) > 0 {
		if o.prefix != "" {
			o.partial = append(o.partial, '\n')
		}
		o.endLine()
	}
	o.mu.Unlock()
	o.flush()
}

// ending returns the last of the output, and the start of the Go runtime's report if there was one.
func (o *output) ending() (tail, crash string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.tail[max(len(o.tail)-tailSize, 0):]), string(o.crash)
}
