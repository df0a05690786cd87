package dfs

import (
	"io"
	"net/http"
	"sync"
)

// A fencedTransport stops reading a request's body once its response is closed. net/http goes on reading when a server
// answers early, while minio rewinds the same reader to try again; the old request would take bytes from the new one.
type fencedTransport struct{ http.RoundTripper }

func (t fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body == nil || request.Body == http.NoBody {
		return t.RoundTripper.RoundTrip(request)
	}
	body := &fencedBody{source: request.Body}
	request = request.Clone(request.Context())
	request.Body = body
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		_ = body.Close()
		return nil, err
	}
	response.Body = closingBoth{response.Body, body}
	return response, nil
}

// A fencedBody does not touch its source after Close has returned.
type fencedBody struct {
	mu     sync.Mutex
	source io.ReadCloser
}

func (b *fencedBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.source.Read(p)
}

func (b *fencedBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	source := b.source
	b.source = http.NoBody
	return source.Close()
}

type closingBoth struct {
	io.ReadCloser
	request *fencedBody
}

func (c closingBoth) Close() error {
	_ = c.request.Close()
	return c.ReadCloser.Close()
}
