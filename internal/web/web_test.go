package web

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/events"
	"github.com/millrace-project/millrace/internal/events/eventstest"
)

type fakeScheduler struct {
	Scheduler
	killed []string
}

func (f *fakeScheduler) Kill(id string) error {
	f.killed = append(f.killed, id)
	return nil
}

// newSite has job_1, which has ended, and job_2, which runs.
func newSite(t *testing.T) *Site {
	c, err := conf.New(map[string]string{conf.StateDir.Key: t.TempDir(), conf.JobTracker.Key: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	d, err := daemon.Open(c, daemon.JobTracker, nil)
	if err != nil {
		t.Fatal(err)
	}
	site := &Site{Token: "sesame", Daemon: d, History: events.Open(c), Files: c}
	recorder := events.NewRecorder(site.History, func(err error) { t.Error(err) })
	t.Cleanup(func() { recorder.Close(); d.Close() })
	for _, e := range slices.Concat(eventstest.Program("job_1", 30, 2, eventstest.Steady), eventstest.Program("job_2", 30, 2, eventstest.Steady)[:20]) {
		recorder.Observe(e)
	}
	recorder.Flush()
	return site
}

// request takes "METHOD TARGET" and "Name: value" headers.
func request(s *Site, line string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, target, nil)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	w := httptest.NewRecorder()
	s.Handler().ServeHTTP(w, r)
	return w
}

const bearer = "Authorization: Bearer sesame"

func cookieOf(s *Site) string {
	cookie := request(s, "GET /?token=sesame").Result().Cookies()[0]
	return "Cookie: " + cookie.Name + "=" + cookie.Value
}

func TestEverythingNeedsTheToken(t *testing.T) {
	s := newSite(t)
	for _, path := range []string{"/", "/static/main.js", "/metrics", "/jobs/job_1", "/api/jobs", "/api/jobs/job_1", "/api/files"} {
		for want, headers := range map[int][]string{
			http.StatusUnauthorized: {"X: none", bearer + "x", cookieOf(s) + "x", "Authorization: Bearer "},
			http.StatusOK:           {bearer, cookieOf(s)},
		} {
			for _, header := range headers {
				if got := request(s, "GET "+path, header).Code; got != want {
					t.Errorf("%s with %s: got %d, want %d", path, header, got, want)
				}
			}
		}
	}
}

func TestOtherSitesCannotAct(t *testing.T) {
	s, scheduler := newSite(t), new(fakeScheduler)
	s.SetScheduler(scheduler)
	for _, attempt := range [][2]string{
		{"POST /api/jobs/job_2/kill", "Sec-Fetch-Site: cross-site"},
		{"POST /api/jobs/job_2/kill", "Sec-Fetch-Site: same-site"},
		{"POST /api/jobs/job_2/kill", "Origin: http://example.com:81"},
		{"GET /api/jobs/job_2/kill", "Sec-Fetch-Site: same-origin"},
		{"GET /api/jobs/job_2/profile", "Sec-Fetch-Site: cross-site"},
	} {
		if got := request(s, attempt[0], attempt[1], cookieOf(s)).Code; got != http.StatusForbidden && got != http.StatusMethodNotAllowed {
			t.Errorf("%s: got %d", attempt, got)
		}
	}
	request(s, "POST /api/jobs/job_2/kill", "Sec-Fetch-Site: same-origin", cookieOf(s))
	if !slices.Equal(scheduler.killed, []string{"job_2"}) {
		t.Errorf("killed %v", scheduler.killed)
	}
}

func TestMistakenRequests(t *testing.T) {
	s := newSite(t)
	for line, want := range map[string]int{
		"GET /api/jobs/job_9":                      http.StatusNotFound,
		"GET /api/jobs/..%2Fsecret":                http.StatusNotFound,
		"GET /api/jobs/job_1/attempts/attempt_9_9": http.StatusNotFound,
		"GET /api/jobs/job_1/attempts?offset=-1":   http.StatusBadRequest,
		"GET /api/jobs/job_2/profile?seconds=9999": http.StatusBadRequest,
		"POST /api/jobs/job_1/kill":                http.StatusConflict,
		"GET /api/files?path=hdfs://other/":        http.StatusNotFound,
	} {
		if got := request(s, line, bearer); got.Code != want || !strings.Contains(got.Body.String(), `"Error"`) {
			t.Errorf("%s: got %d %s", line, got.Code, got.Body)
		}
	}
}

func get[T any](t *testing.T, s *Site, target string) (result T) {
	t.Helper()
	w := request(s, "GET "+target, bearer)
	if err := json.Unmarshal(w.Body.Bytes(), &result); err != nil || w.Code != http.StatusOK {
		t.Fatal(target, w.Body, err)
	}
	return result
}

func TestAttemptsArePaged(t *testing.T) {
	s := newSite(t)
	if page := get[attemptPage](t, s, "/api/jobs/job_1/attempts?offset=28&limit=5"); page.Total != 30 || len(page.Attempts) != 2 || page.Attempts[0].Index != 28 {
		t.Errorf("got %+v", page)
	}
	if page := get[attemptPage](t, s, "/api/jobs/job_1/attempts?order=slowest&limit=1"); page.Attempts[0].Index != 25 {
		t.Errorf("the slowest is %+v", page.Attempts[0])
	}
}

func TestFileBrowser(t *testing.T) {
	s, dir := newSite(t), t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "a"), []byte{0}, 0o600), os.WriteFile(filepath.Join(dir, "b"), []byte(strings.Repeat("x", 1<<20)), 0o600)); err != nil {
		t.Fatal(err)
	}
	if l := get[listing](t, s, "/api/files?offset=1&path="+dir); l.Total != 2 || len(l.Entries) != 1 || l.Entries[0].Size != 1<<20 {
		t.Errorf("got %+v", l)
	}
	if !get[listing](t, s, "/api/files?path="+dir+"/a").Binary || len(get[listing](t, s, "/api/files?path="+dir+"/b").Preview) != previewSize {
		t.Error("wrong previews")
	}
}

func TestHealthAndMetrics(t *testing.T) {
	s := newSite(t)
	s.Daemon.Counter("things_total", "Things.", func() float64 { return 3e9 })
	if got := request(s, "GET /health").Code; got != http.StatusServiceUnavailable {
		t.Errorf("before it is ready: %d", got)
	}
	s.Daemon.Ready("127.0.0.1:1")
	if got := request(s, "GET /health").Code; got != http.StatusOK {
		t.Errorf("once it is ready: %d", got)
	}
	const want = "millrace_jobtracker_healthy 1\n# HELP millrace_jobtracker_things_total Things.\n# TYPE millrace_jobtracker_things_total counter\nmillrace_jobtracker_things_total 3000000000\n"
	if got := request(s, "GET /metrics", bearer).Body.String(); !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestOnlyOwnPagesStartProfiles(t *testing.T) {
	s := newSite(t)
	// A request that is let in gets as far as its bad duration.
	for header, want := range map[string]int{
		"X: none":                                http.StatusForbidden,
		"Referer: http://other.example/":         http.StatusForbidden,
		"Referer: http://example.com:81/":        http.StatusForbidden,
		"Referer: http://example.com/jobs/job_2": http.StatusBadRequest,
		"Sec-Fetch-Site: same-origin":            http.StatusBadRequest,
		bearer:                                   http.StatusBadRequest,
	} {
		if got := request(s, "GET /api/jobs/job_2/profile?seconds=9999", header, cookieOf(s)).Code; got != want {
			t.Errorf("%s: got %d, want %d", header, got, want)
		}
	}
}
