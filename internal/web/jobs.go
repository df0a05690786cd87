package web

import (
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"time"

	"github.com/millrace-project/millrace/internal/cpuprofile"
	"github.com/millrace-project/millrace/internal/events"
	"github.com/millrace-project/millrace/internal/plan"
)

// numbers reads a request's numeric parameters, and keeps the first mistake.
type numbers struct {
	r   *http.Request
	err error
}

func (n *numbers) get(name string, fallback, most int) int {
	text := n.r.URL.Query().Get(name)
	if text == "" {
		return fallback
	}
	value, err := strconv.Atoi(text)
	if (err != nil || value < 0 || value > most) && n.err == nil {
		n.err = requestError{http.StatusBadRequest, fmt.Sprintf("%s must be a whole number from 0 to %d", name, most)}
	}
	return value
}

const anyNumber = 1<<31 - 1

// view answers a request about a program, unless its parameters were wrong.
func view[T any](s *Site, n numbers, look func(*events.Program) T) (result T, err error) {
	if n.err != nil {
		return result, n.err
	}
	err = s.History.View(n.r.PathValue("id"), func(p *events.Program) { result = look(p) })
	return result, err
}

// cluster answers null where there is no jobtracker.
func (s *Site) cluster(*http.Request) (*plan.Cluster, error) {
	if scheduler := s.scheduler.Load(); scheduler != nil {
		return new((*scheduler).Cluster()), nil
	}
	return nil, nil
}

func (s *Site) jobs(*http.Request) ([]events.Summary, error) { return s.History.List() }

func (s *Site) job(r *http.Request) (events.Report, error) {
	n := numbers{r: r}
	stages := n.get("stages", 100, anyNumber)
	return view(s, n, func(p *events.Program) events.Report { return p.Report(stages) })
}

func (s *Site) timeline(r *http.Request) (events.Timeline, error) {
	n := numbers{r: r}
	stage := plan.StageID(n.get("stage", 0, anyNumber))
	return view(s, n, func(p *events.Program) events.Timeline { return p.Timeline(stage) })
}

type attemptPage struct {
	Attempts []events.Attempt
	Total    int
}

func (s *Site) attempts(r *http.Request) (attemptPage, error) {
	n := numbers{r: r}
	q := events.Query{
		Stage: plan.StageID(n.get("stage", 0, anyNumber)), State: plan.State(r.URL.Query().Get("state")), Order: r.URL.Query().Get("order"),
		Offset: n.get("offset", 0, anyNumber), Limit: n.get("limit", 100, 10_000),
	}
	return view(s, n, func(p *events.Program) (page attemptPage) {
		page.Attempts, page.Total = p.Attempts(q)
		return page
	})
}

func (s *Site) attempt(r *http.Request) (events.Attempt, error) {
	return s.findAttempt(r, r.PathValue("attempt"))
}

func (s *Site) findAttempt(r *http.Request, name string) (events.Attempt, error) {
	var id plan.AttemptID
	_, _ = fmt.Sscanf(name, "attempt_%d_%d", &id.Epoch, &id.Seq) // A malformed name is not found.
	attempt, err := view(s, numbers{r: r}, func(p *events.Program) events.Attempt {
		attempt, _ := p.Attempt(id)
		return attempt
	})
	if err == nil && attempt.ID != name {
		err = requestError{http.StatusNotFound, fmt.Sprintf("the job has no attempt %q", name)}
	}
	return attempt, err
}

// controller returns the jobtracker that runs a request's program, or nil if it is local.
func (s *Site) controller(r *http.Request) (Scheduler, error) {
	summary, err := view(s, numbers{r: r}, (*events.Program).Summary)
	switch scheduler := s.scheduler.Load(); {
	case err != nil:
		return nil, err
	case summary.State != plan.Running:
		return nil, requestError{http.StatusConflict, summary.ID + " is not running"}
	case summary.Local:
		return nil, nil
	case scheduler == nil:
		return nil, requestError{http.StatusConflict, summary.ID + " runs on a cluster: use its jobtracker's pages, or millrace job"}
	default:
		return *scheduler, nil
	}
}

func (s *Site) kill(r *http.Request) (struct{}, error) {
	scheduler, err := s.controller(r)
	if err != nil {
		return struct{}{}, err
	} else if scheduler == nil {
		return struct{}{}, s.History.Kill(r.Context(), r.PathValue("id"))
	}
	return struct{}{}, scheduler.Kill(r.PathValue("id"))
}

func (s *Site) profile(w http.ResponseWriter, r *http.Request) {
	profile, err := s.takeProfile(r)
	if err != nil {
		writeError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": r.PathValue("id") + ".pprof"}))
	_, _ = w.Write(profile)
}

func (s *Site) takeProfile(r *http.Request) ([]byte, error) {
	n := numbers{r: r}
	duration := time.Duration(max(1, n.get("seconds", 10, 600))) * time.Second
	if n.err != nil {
		return nil, n.err
	}
	scheduler, err := s.controller(r)
	if err != nil {
		return nil, err
	}
	var only events.Attempt
	if name := r.URL.Query().Get("attempt"); name != "" {
		if only, err = s.findAttempt(r, name); err != nil {
			return nil, err
		} else if only.State != plan.Running {
			return nil, requestError{http.StatusConflict, name + " is not running"}
		}
	}
	parts := make([][]byte, 1)
	if scheduler == nil {
		parts[0], err = s.History.Profile(r.Context(), r.PathValue("id"), duration)
	} else {
		parts, err = scheduler.Profile(r.Context(), r.PathValue("id"), only.Tracker, duration)
	}
	if err != nil {
		return nil, err
	}
	return cpuprofile.Merge(parts, only.ID)
}
