package dfs

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"syscall"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

const (
	minPartSize = 5 << 20
	// An upload has at most 10,000 parts, so their size doubles after every so many.
	partsPerSize  = 1000
	partsInFlight = 2
	tokenKey      = "Millrace-Upload"
)

func contentMD5(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (s *s3FS) put(ctx context.Context, key string, data []byte, options minio.PutObjectOptions) error {
	// Content-MD5 guards the bytes, and spares hashing them again for the signature.
	options.ServerSideEncryption, options.DisableContentSha256 = s.sse, true
	_, err := s.api.PutObject(ctx, s.bucket, key, bytes.NewReader(data), int64(len(data)), contentMD5(data), "", options)
	return err
}

// An s3Writer sends a small object in one request, and a large one in parts as it grows.
type s3Writer struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	s       *s3FS
	pending bool // Whether Close leaves the upload for CompleteUpload.
	replace bool // Whether Close may replace an object.
	part    []byte
	spare   chan []byte
	sending errgroup.Group
	ended   bool

	mu     sync.Mutex
	upload Upload
}

func (s *s3FS) newWriter(ctx context.Context, name string) *s3Writer {
	w := &s3Writer{s: s, upload: Upload{Name: name, Token: rand.Text()}, spare: make(chan []byte, partsInFlight+1)}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.sending.SetLimit(partsInFlight)
	return w
}

func (s *s3FS) Create(ctx context.Context, name string, _ CreateOptions) (Writer, error) {
	if exists, err := Exists(ctx, s, name); err != nil {
		return nil, err
	} else if exists {
		return nil, s.fail("create", name, syscall.EEXIST)
	}
	return s.newWriter(ctx, name), nil
}

func (s *s3FS) StartUpload(ctx context.Context, name string) (UploadWriter, error) {
	w := s.newWriter(ctx, name)
	w.pending = true
	if err := w.begin(); err != nil {
		w.cancel(nil)
		return nil, err
	}
	return w, nil
}

func (w *s3Writer) options() minio.PutObjectOptions {
	return minio.PutObjectOptions{UserMetadata: map[string]string{tokenKey: w.upload.Token}, ServerSideEncryption: w.s.sse}
}

func (w *s3Writer) begin() (err error) {
	w.upload.ID, err = w.s.api.NewMultipartUpload(w.ctx, w.s.bucket, keyOf(w.upload.Name), w.options())
	return w.s.fail("create", w.upload.Name, err)
}

func (w *s3Writer) Upload() Upload {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.upload
}

func (w *s3Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && w.ctx.Err() == nil; {
		size := int(w.s.partSize << (len(w.upload.Parts) / partsPerSize))
		n := min(len(rest), size-len(w.part))
		if w.part, rest = append(w.part, rest[:n]...), rest[n:]; len(w.part) == size {
			w.sendPart()
		}
	}
	if err := context.Cause(w.ctx); err != nil {
		return 0, w.s.fail("write", w.upload.Name, err)
	}
	return len(p), nil
}

// sendPart reports a failure by cancelling the writer's context.
func (w *s3Writer) sendPart() {
	if w.upload.ID == "" {
		if err := w.begin(); err != nil {
			w.cancel(err)
			return
		}
	}
	w.mu.Lock()
	w.upload.Parts = append(w.upload.Parts, "")
	data, number := w.part, len(w.upload.Parts)
	w.mu.Unlock()
	w.sending.Go(func() error {
		part, err := w.s.api.PutObjectPart(w.ctx, w.s.bucket, keyOf(w.upload.Name), w.upload.ID, number, bytes.NewReader(data), int64(len(data)),
			minio.PutObjectPartOptions{Md5Base64: contentMD5(data), DisableContentSha256: true})
		if err != nil {
			w.cancel(err)
			return nil
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.upload.Parts[number-1] = part.ETag
		w.spare <- data[:0]
		return nil
	})
	select {
	case w.part = <-w.spare:
	default:
		w.part = nil
	}
}

func (w *s3Writer) Close() error {
	defer w.cancel(fs.ErrClosed)
	if w.upload.ID != "" && len(w.part) > 0 {
		w.sendPart()
	}
	_ = w.sending.Wait()
	err := context.Cause(w.ctx)
	if err == nil && !w.pending {
		options := w.options()
		if !w.replace {
			options.SetMatchETagExcept("*")
		}
		if w.upload.ID == "" {
			err = w.s.settled(w.ctx, w.upload, w.s.put(w.ctx, keyOf(w.upload.Name), w.part, options))
		} else {
			options.UserMetadata, options.ServerSideEncryption = nil, nil
			err = w.s.complete(w.ctx, w.upload, options)
		}
	}
	w.part, w.spare, w.ended = nil, nil, w.ended || err == nil
	return w.s.fail("write", w.upload.Name, err)
}

func (w *s3Writer) Abort() {
	w.cancel(fs.ErrClosed)
	_ = w.sending.Wait()
	if !w.ended && w.upload.ID != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), cleanUpTime)
		defer cancel()
		_ = w.s.AbortUpload(ctx, w.upload)
	}
	w.ended = true
}

func (s *s3FS) CompleteUpload(ctx context.Context, upload Upload) error {
	if len(upload.Parts) == 0 { // An upload needs a part, and not every service takes an empty one.
		if err := s.put(ctx, keyOf(upload.Name), nil, minio.PutObjectOptions{}); err != nil {
			return s.fail("create", upload.Name, err)
		}
		return s.AbortUpload(ctx, upload)
	}
	return s.fail("complete the upload of", upload.Name, s.complete(ctx, upload, minio.PutObjectOptions{}))
}

func (s *s3FS) complete(ctx context.Context, upload Upload, options minio.PutObjectOptions) error {
	parts := make([]minio.CompletePart, len(upload.Parts))
	for i, tag := range upload.Parts {
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: tag}
	}
	_, err := s.api.CompleteMultipartUpload(ctx, s.bucket, keyOf(upload.Name), upload.ID, parts, options)
	return s.settled(ctx, upload, err)
}

// settled forgives the failure of a request that had already succeeded once.
func (s *s3FS) settled(ctx context.Context, upload Upload, failure error) error {
	if failure == nil {
		return nil
	}
	object, err := s.head(ctx, "stat", upload.Name)
	if err == nil && object.UserMetadata[tokenKey] == upload.Token {
		return nil
	}
	if isNoSuchUpload(failure) && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("the upload has been aborted, perhaps by a rule of the bucket: %w", failure)
	}
	return failure
}

func isNoSuchUpload(err error) bool { return minio.ToErrorResponse(err).Code == "NoSuchUpload" }

func (s *s3FS) AbortUpload(ctx context.Context, upload Upload) error {
	if err := s.api.AbortMultipartUpload(ctx, s.bucket, keyOf(upload.Name), upload.ID); !isNoSuchUpload(err) {
		return s.fail("abort the upload of", upload.Name, err)
	}
	return nil
}
