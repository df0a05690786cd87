// Package s3test serves S3 from memory, on loopback, for tests.
package s3test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/millrace-project/millrace/conf"
)

// URI is the server's one bucket.
const URI = "s3a://bucket"

// A Server ends with its test.
type Server struct {
	// Conf has the endpoint and static credentials.
	Conf *conf.Conf

	s3        http.Handler
	intercept atomic.Pointer[Interceptor]
}

// An Interceptor answers a request, by itself or through s3.
type Interceptor func(w http.ResponseWriter, r *http.Request, s3 http.Handler)

// Start starts a server with an empty bucket.
func Start(t testing.TB) *Server {
	t.Helper()
	backend := s3mem.New()
	if err := backend.CreateBucket("bucket"); err != nil {
		t.Fatal(err)
	}
	s := &Server{s3: gofakes3.New(backend).Server()}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	var err error
	s.Conf, err = conf.New(map[string]string{
		conf.S3Endpoint.Key: server.URL, conf.S3Region.Key: "us-east-1",
		conf.S3AccessKey.Key: "test", conf.S3SecretKey.Key: "test-secret", conf.S3PartSize.Key: "5m",
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Intercept sends later requests to f, or straight to the store again if f is nil.
func (s *Server) Intercept(f Interceptor) { s.intercept.Store(&f) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if f := s.intercept.Load(); f != nil && *f != nil {
		(*f)(w, r, s.s3)
	} else {
		s.s3.ServeHTTP(w, r)
	}
}

// PendingUploads counts the uploads that have been neither completed nor aborted.
func (s *Server) PendingUploads() int {
	reply := httptest.NewRecorder()
	s.s3.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/bucket?uploads", nil))
	return strings.Count(reply.Body.String(), "<UploadId>")
}
