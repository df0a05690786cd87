package dfs

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
)

// An earlyAnswer replies without reading the request, and keeps its body as net/http does.
type earlyAnswer struct {
	failure error
	body    io.Reader
}

func (e *earlyAnswer) RoundTrip(r *http.Request) (*http.Response, error) {
	if e.body = r.Body; e.failure != nil {
		return nil, e.failure
	}
	return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody}, nil
}

func TestAnAnsweredRequestLeavesItsBodyToTheRetry(t *testing.T) {
	for _, failure := range []error{nil, errors.New("reset")} {
		server, source := &earlyAnswer{failure: failure}, strings.NewReader("part")
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, "http://bucket.invalid/key", source)
		if err != nil {
			t.Fatal(err)
		}
		if response, err := (fencedTransport{server}).RoundTrip(request); err == nil {
			_ = response.Body.Close()
		}
		if taken, _ := io.ReadAll(server.body); len(taken) > 0 || source.Len() != len("part") {
			t.Errorf("after %v, the old request took %q", failure, taken)
		}
	}
}
