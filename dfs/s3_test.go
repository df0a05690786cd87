package dfs_test

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/storetest"
)

func TestUploadAppearsOnlyWhenCompleted(t *testing.T) {
	t.Parallel()
	d, ctx := storetest.S3(t), t.Context()
	store := d.FS.(dfs.ObjectStore)
	d.Write(tree{"file": "old"})
	upload := func(text string) dfs.Upload {
		w, err := store.StartUpload(ctx, d.Join("file"))
		check(t, err)
		check(t, errorOf(w.Write([]byte(text))))
		check(t, w.Close())
		return w.Upload()
	}
	large := string(storetest.Noise(11 << 20))
	winner, loser, empty := upload(large), upload("lost"), upload("")
	d.Expect(tree{"file": "old"})
	for range 2 {
		check(t, store.CompleteUpload(ctx, winner))
		check(t, store.AbortUpload(ctx, loser))
	}
	fails(t, store.CompleteUpload(ctx, loser), nil, "aborted")
	d.Expect(tree{"file": large})
	check(t, store.CompleteUpload(ctx, empty))
	d.Expect(tree{"file": ""})
}

func TestCreateRace(t *testing.T) {
	t.Parallel()
	d := storetest.S3(t)
	slow, err := d.FS.Create(t.Context(), d.Join("file"), dfs.CreateOptions{})
	check(t, err)
	d.Write(tree{"file": "first"})
	fails(t, slow.Close(), fs.ErrExist)
	slow.Abort()
	d.Expect(tree{"file": "first"})
}

func TestBrokenResponses(t *testing.T) {
	t.Parallel()
	d := storetest.S3(t)
	want := tree{"file": string(storetest.Noise(6 << 20))}
	var requests, cut atomic.Int32
	d.S3.Intercept(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		switch {
		case r.Header.Get("Range") != "":
			whole := httptest.NewRecorder()
			s3.ServeHTTP(whole, r)
			maps.Copy(w.Header(), whole.Header())
			w.WriteHeader(whole.Code)
			_, _ = w.Write(whole.Body.Next(300_001))
			cut.Add(1)
		case r.Method == http.MethodPut && requests.Add(1) == 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			s3.ServeHTTP(w, r)
		}
	})
	d.Write(want)
	if d.Expect(want); cut.Load() < 20 || requests.Load() != 3 {
		t.Errorf("%d responses were cut, and %d parts sent", cut.Load(), requests.Load())
	}
}

func TestBreakIsNoEndOfFile(t *testing.T) {
	t.Parallel()
	d := storetest.S3(t)
	d.Write(tree{"file": "text"})
	d.S3.Intercept(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		r = r.Clone(r.Context())
		r.Method = http.MethodHead // Promises a body, and sends none.
		s3.ServeHTTP(w, r)
	})
	_, err := dfs.ReadFile(t.Context(), d.FS, d.Join("file"))
	if fails(t, err, nil, "broke off"); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("%v passes for the end of the file", err)
	}
}

func TestS3Credentials(t *testing.T) {
	d, ctx := storetest.S3(t), t.Context()
	var headers atomic.Pointer[http.Header]
	d.S3.Intercept(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		headers.Store(new(r.Header.Clone()))
		s3.ServeHTTP(w, r)
	})
	signedBy := func(c *conf.Conf, want string) {
		t.Helper()
		storetest.Open(t, c, d.URI(""))
		if got := headers.Load().Get("Authorization"); !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("signed %q, want %q", got, want)
		}
	}
	values := d.Conf.Values()
	delete(values, conf.S3AccessKey.Key)
	delete(values, conf.S3SecretKey.Key)
	bare, _ := conf.New(values)
	file := filepath.Join(t.TempDir(), "credentials")
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE"} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	t.Setenv("AWS_CONFIG_FILE", file+".config")
	_, _, err := dfs.Resolve(ctx, bare, d.URI(""))
	fails(t, err, nil, "no credentials", "AWS_ACCESS_KEY_ID")
	keyless, _ := dfs.WithIdentity(bare)

	check(t, os.WriteFile(file, []byte("[default]\naws_access_key_id = fromfile\naws_secret_access_key = s\n"), 0o600))
	signedBy(bare, "=fromfile/")
	submitted, _ := dfs.WithIdentity(bare)
	t.Setenv("AWS_ACCESS_KEY_ID", "fromenv")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	signedBy(bare, "=fromenv/")
	signedBy(submitted, "=fromfile/")
	_, _, err = dfs.Resolve(ctx, keyless, d.URI(""))
	fails(t, err, nil, "no credentials")
	signedBy(d.Conf, "=test/")
	signedBy(d.With("fs.s3a.bucket.bucket.access.key", "own", "fs.s3a.bucket.other.access.key", "other").Conf, "=own/")
	signedBy(d.With(conf.S3Provider.Key, "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider").Conf, "")
	for key, value := range submitted.Values() {
		if (value == "fromfile" || value == "s") && !conf.IsSecret(key) {
			t.Errorf("%s would be shown", key)
		}
	}

	d.With(conf.S3Encryption.Key, "SSE-KMS", conf.S3EncryptionKey.Key, "key1").Write(tree{"file": "x"})
	if got := headers.Load().Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"); got != "key1" {
		t.Errorf("encrypted with %q", got)
	}
	fsys, _, err := dfs.Resolve(ctx, d.Conf, "s3a://absent")
	check(t, err)
	fails(t, errorOf(fsys.Stat(ctx, "/a")), nil, "no bucket absent")
}
