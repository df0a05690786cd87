// Package web serves the pages, the JSON API behind them, and each daemon's health check
// and metrics. The pages are the plain files in static/, which build their content from the
// API with DOM calls only, so nothing that a user wrote is ever parsed as markup.
package web

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/events"
	"github.com/millrace-project/millrace/internal/hdfsadmin"
	"github.com/millrace-project/millrace/internal/plan"
)

//go:embed static
var static embed.FS

// A Site is one server's pages. Those whose source is nil are left out.
type Site struct {
	// Token opens everything but the health check.
	Token string
	// Daemon gives the health check and metrics.
	Daemon *daemon.Daemon
	// History gives the job pages.
	History *events.History
	// Storage gives the storage page.
	Storage func(context.Context) (hdfsadmin.Report, error)
	// Files gives the file browser, over its default file system and as its user.
	Files *conf.Conf

	scheduler atomic.Pointer[Scheduler]
}

// A Scheduler is a jobtracker.
type Scheduler interface {
	Cluster() plan.Cluster
	Kill(program string) error
	// Profile returns a CPU profile from each of a program's executors, or from that of one tracker.
	Profile(ctx context.Context, program, tracker string, duration time.Duration) ([][]byte, error)
}

// SetScheduler adds the cluster to the pages, which may already be in use.
func (s *Site) SetScheduler(scheduler Scheduler) { s.scheduler.Store(&scheduler) }

// Serve serves until ctx ends, and closes the listener.
func (s *Site) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s.Handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Handler returns the whole site.
func (s *Site) Handler() http.Handler {
	page := func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, static, "static/page.html") }
	mux := http.NewServeMux()
	mux.Handle("GET /static/", http.FileServerFS(static))
	mux.HandleFunc("GET /{$}", page)
	mux.Handle("GET /api/site", api(s.describe))
	if s.Daemon != nil {
		mux.HandleFunc("GET /metrics", s.metrics)
	}
	if s.History != nil {
		mux.HandleFunc("GET /jobs/{id}", page)
		mux.Handle("GET /api/cluster", api(s.cluster))
		mux.Handle("GET /api/jobs", api(s.jobs))
		mux.Handle("GET /api/jobs/{id}", api(s.job))
		mux.Handle("GET /api/jobs/{id}/timeline", api(s.timeline))
		mux.Handle("GET /api/jobs/{id}/attempts", api(s.attempts))
		mux.Handle("GET /api/jobs/{id}/attempts/{attempt}", api(s.attempt))
		mux.Handle("POST /api/jobs/{id}/kill", api(s.kill))
		mux.HandleFunc("GET /api/jobs/{id}/profile", s.profile)
	}
	if s.Storage != nil {
		mux.HandleFunc("GET /storage", page)
		mux.Handle("GET /api/storage", api(func(r *http.Request) (hdfsadmin.Report, error) { return s.Storage(r.Context()) }))
	}
	if s.Files != nil {
		mux.HandleFunc("GET /files", page)
		mux.Handle("GET /api/files", api(s.files))
	}
	open := http.NewServeMux()
	open.HandleFunc("GET /health", s.health)
	open.Handle("/", s.requireToken(mux))
	return withSafeHeaders(http.NewCrossOriginProtection().Handler(open))
}

// A description tells the pages what there is to show.
type description struct {
	Role, Host           string
	Jobs, Storage, Files bool
}

func (s *Site) describe(*http.Request) (description, error) {
	d := description{Role: "history", Jobs: s.History != nil, Storage: s.Storage != nil, Files: s.Files != nil}
	if s.Daemon != nil {
		d.Role, d.Host = string(s.Daemon.Role), s.Daemon.Host
	}
	return d, nil
}

// api serves a function's result as JSON.
func api[T any](answer func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if result, err := answer(r); err != nil {
			writeError(w, err)
		} else {
			writeJSON(w, http.StatusOK, result)
		}
	}
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // It fails only if the client has gone.
}

// A requestError is a mistake in a request, with its HTTP status.
type requestError struct {
	status  int
	message string
}

func (e requestError) Error() string { return e.message }

func writeError(w http.ResponseWriter, err error) {
	mistake := requestError{status: http.StatusInternalServerError}
	switch {
	case errors.As(err, &mistake):
	case errors.Is(err, fs.ErrNotExist):
		mistake.status = http.StatusNotFound
	case errors.Is(err, fs.ErrPermission):
		mistake.status = http.StatusForbidden
	}
	writeJSON(w, mistake.status, struct{ Error string }{err.Error()})
}
