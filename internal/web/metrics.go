package web

import (
	"fmt"
	"net/http"
	"runtime/metrics"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func (s *Site) health(w http.ResponseWriter, _ *http.Request) {
	if s.Daemon != nil {
		if err := s.Daemon.Health(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
	}
	fmt.Fprintln(w, "ok")
}

var processStarted = time.Now()

// metrics writes Prometheus's text format. Its client library would do no more for plain
// numbers, and every job that this binary runs would pay for starting it.
func (s *Site) metrics(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	write := func(name, kind, help string, value float64) {
		help = strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(help)
		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n%[1]s %[4]s\n", name, help, kind, strconv.FormatFloat(value, 'f', -1, 64))
	}
	prefix, healthy := "millrace_"+string(s.Daemon.Role)+"_", 0.0
	if s.Daemon.Health() == nil {
		healthy = 1
	}
	write(prefix+"healthy", "gauge", "1 if the health check passes.", healthy)
	for _, m := range s.Daemon.Metrics() {
		kind := "gauge"
		if m.IsCounter {
			kind = "counter"
		}
		write(prefix+m.Name, kind, m.Help, m.Read())
	}
	samples := []metrics.Sample{{Name: "/sched/goroutines:goroutines"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/total:bytes"}}
	metrics.Read(samples)
	write("go_goroutines", "gauge", "Goroutines that exist.", float64(samples[0].Value.Uint64()))
	write("go_memstats_heap_alloc_bytes", "gauge", "Bytes in heap objects.", float64(samples[1].Value.Uint64()))
	write("go_memstats_sys_bytes", "gauge", "Bytes obtained from the system.", float64(samples[2].Value.Uint64()))
	write("process_start_time_seconds", "gauge", "When the daemon started, in Unix time.", float64(processStarted.Unix()))
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		write("process_cpu_seconds_total", "counter", "CPU time used by the daemon itself.", time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds())
	}
}
