package dfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-project/millrace/internal/fspath"
)

// s3FS is one bucket. A directory exists if any key starts with its name and a slash; an
// empty one is kept by a marker, an empty object with just that key, as in Hadoop.
type s3FS struct {
	s3Settings
	api *minio.Core
	sse encrypt.ServerSide
}

var _ ObjectStore = (*s3FS)(nil)

func (s *s3FS) URI() string { return "s3a://" + s.bucket }

func keyOf(name string) string { return strings.TrimPrefix(name, "/") }

func prefixOf(dir string) string { return keyOf(strings.TrimSuffix(dir, "/") + "/") }

// fail turns an error of the service into one of ours.
func (s *s3FS) fail(op, name string, err error) error {
	if reply, ok := errors.AsType[minio.ErrorResponse](err); ok {
		switch {
		case reply.Code == "NoSuchBucket":
			err = fmt.Errorf("there is no bucket %s at %s", s.bucket, s.endpoint)
		case reply.Code == "NoSuchKey":
			err = syscall.ENOENT
		case reply.StatusCode == http.StatusPreconditionFailed:
			err = syscall.EEXIST
		case reply.StatusCode == http.StatusForbidden:
			err = &serverError{reply.Code, reply.Code + ": " + reply.Error(), fs.ErrPermission}
		}
	}
	return pathError(op, s.URI()+name, err)
}

func objectInfo(name string, object minio.ObjectInfo) Info {
	// Listings give milliseconds and headers only seconds, yet the two must agree.
	modified := time.Unix(object.LastModified.Unix(), 0)
	return Info{Name: name, Size: object.Size, Mode: 0o666, ModTime: modified, AccessTime: time.Unix(0, 0), ETag: strings.Trim(object.ETag, `"`)}
}

func prefixInfo(name string) Info {
	return Info{Name: name, Mode: fs.ModeDir | 0o777, ModTime: time.Unix(0, 0), AccessTime: time.Unix(0, 0)}
}

// head describes an object, and gives ErrIsDir for a directory.
func (s *s3FS) head(ctx context.Context, op, name string) (object minio.ObjectInfo, err error) {
	if name != "/" {
		object, err = s.api.StatObject(ctx, s.bucket, keyOf(name), minio.StatObjectOptions{})
		if err = s.fail(op, name, err); !errors.Is(err, fs.ErrNotExist) {
			return object, err
		}
	}
	first, listErr := s.list(ctx, name, true, 1)
	if listErr == nil && (len(first) > 0 || name == "/") {
		listErr = ErrIsDir
	}
	return object, cmp.Or(s.fail(op, name, listErr), err)
}

func (s *s3FS) Stat(ctx context.Context, name string) (Info, error) {
	object, err := s.head(ctx, "stat", name)
	if errors.Is(err, ErrIsDir) {
		return prefixInfo(name), nil
	} else if err != nil {
		return Info{}, err
	}
	return objectInfo(name, object), nil
}

// list returns up to limit keys below dir, or all of them, page by page, if limit is 0.
func (s *s3FS) list(ctx context.Context, dir string, recursive bool, limit int) (objects []minio.ObjectInfo, _ error) {
	for object := range s.api.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: prefixOf(dir), Recursive: recursive, MaxKeys: limit, FetchOwner: new(false)}) {
		if object.Err != nil {
			return nil, object.Err
		}
		if objects = append(objects, object); len(objects) == limit {
			break
		}
	}
	// An interrupt ends the library's sequence without an error.
	return objects, context.Cause(ctx)
}

func (s *s3FS) List(ctx context.Context, dir string) ([]Info, error) {
	objects, err := s.list(ctx, dir, false, 0)
	if err == nil && len(objects) == 0 && dir != "/" {
		if _, err = s.head(ctx, "list", dir); err == nil {
			err = ErrNotDir
		} else if errors.Is(err, ErrIsDir) {
			err = nil
		}
	}
	if err != nil {
		return nil, s.fail("list", dir, err)
	}
	var infos []Info
	for _, object := range objects {
		rest := strings.TrimPrefix(object.Key, prefixOf(dir))
		switch base, isDir := strings.CutSuffix(rest, "/"); {
		case rest == "": // The directory's own marker.
		case base == "" || base == "." || base == "..":
			return nil, s.fail("list", dir, fmt.Errorf("the key %q cannot be written as a path; rename it", object.Key))
		case isDir:
			infos = append(infos, prefixInfo(path.Join(dir, base)))
		default:
			infos = append(infos, objectInfo(path.Join(dir, base), object))
		}
	}
	slices.SortStableFunc(infos, byName)
	return slices.CompactFunc(infos, func(a, b Info) bool { return a.Name == b.Name && a.Mode == b.Mode }), nil
}

func (s *s3FS) Objects(ctx context.Context, dir string) ([]string, error) {
	objects, err := s.list(ctx, dir, true, 0)
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = "/" + object.Key
	}
	return names, s.fail("list", dir, err)
}

// minRange is the least that is asked for at once, since a request costs as much as this.
const minRange = 1 << 20

func (s *s3FS) Open(ctx context.Context, name string) (Reader, error) {
	object, err := s.head(ctx, "open", name)
	if err != nil {
		return nil, err
	}
	open := func(offset, want int64) (io.ReadCloser, error) {
		var options minio.GetObjectOptions
		_ = options.SetMatchETag(object.ETag) // Fails only for a server that gives none.
		_ = options.SetRange(offset, min(offset+max(want, minRange), object.Size)-1)
		ctx, cancel := context.WithCancelCause(ctx)
		body, now, _, err := s.api.GetObject(ctx, s.bucket, keyOf(name), options)
		if err = s.fail("read", name, err); errors.Is(err, fs.ErrExist) || err == nil && now.ETag != object.ETag {
			err = ErrChanged
		}
		if err != nil {
			cancel(nil)
			return nil, err
		}
		return &watchedBody{body, cancel}, nil
	}
	return &remoteReader{ctx: ctx, path: s.URI() + name, info: objectInfo(name, object), size: object.Size, open: open}, nil
}

// A watchedBody gives up on a response that stalls, which net/http would wait on for ever.
type watchedBody struct {
	body   io.ReadCloser
	cancel context.CancelCauseFunc
}

const stallTime = time.Minute

func (b *watchedBody) Read(p []byte) (int, error) {
	defer time.AfterFunc(stallTime, func() { b.cancel(syscall.ETIMEDOUT) }).Stop()
	return b.body.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}

func (s *s3FS) MkdirAll(ctx context.Context, dir string) error {
	for above := dir; ; above = path.Dir(above) {
		switch _, err := s.head(ctx, "mkdir", above); {
		case err == nil:
			return s.fail("mkdir", dir, ErrNotDir)
		case errors.Is(err, fs.ErrNotExist):
		case above != dir: // A directory, or one that we have no right to see.
			return s.mark(ctx, dir)
		case errors.Is(err, ErrIsDir):
			return nil
		default:
			return err
		}
	}
}

func (s *s3FS) mark(ctx context.Context, dir string) error {
	return s.fail("mkdir", dir, s.put(ctx, prefixOf(dir), nil, minio.PutObjectOptions{}))
}

func (s *s3FS) Rename(ctx context.Context, from, to string) error {
	if exists, err := Exists(ctx, s, to); err != nil {
		return err
	} else if exists {
		return s.fail("rename", from+" to "+to, syscall.EEXIST)
	}
	return s.replace(ctx, from, to)
}

// replace deletes nothing until everything has been copied.
func (s *s3FS) replace(ctx context.Context, from, to string) error {
	if fspath.Within(to, from) {
		return s.fail("rename", from+" to "+to, syscall.EINVAL)
	}
	object, err := s.head(ctx, "rename", from)
	objects := []minio.ObjectInfo{object}
	if errors.Is(err, ErrIsDir) {
		objects, err = s.list(ctx, from, true, 0)
	}
	names := make([]string, len(objects))
	copies, copyCtx := errgroup.WithContext(ctx)
	copies.SetLimit(16)
	for i := 0; err == nil && i < len(objects); i++ {
		names[i] = "/" + objects[i].Key
		copies.Go(func() error { return s.copy(copyCtx, objects[i], keyOf(to+strings.TrimPrefix(names[i], from))) })
	}
	if err = cmp.Or(err, copies.Wait()); err != nil {
		return s.fail("rename", from+" to "+to, err)
	}
	return s.DeleteObjects(ctx, names)
}

// maxCopySize is the most that S3 copies in one request.
const maxCopySize = 5 << 30

func (s *s3FS) copy(ctx context.Context, from minio.ObjectInfo, key string) (err error) {
	source := minio.CopySrcOptions{Bucket: s.bucket, Object: from.Key}
	target := minio.CopyDestOptions{Bucket: s.bucket, Object: key, Encryption: s.sse}
	switch {
	case from.Size == 0:
		err = s.put(ctx, key, nil, minio.PutObjectOptions{})
	case from.Size <= maxCopySize:
		// S3 copies an object onto itself only if something about it is replaced.
		target.ReplaceMetadata = key == from.Key
		_, err = s.api.Client.CopyObject(ctx, target, source)
	default:
		_, err = s.api.ComposeObject(ctx, target, source)
	}
	return err
}

func (s *s3FS) Touch(ctx context.Context, name string) error {
	object, err := s.head(ctx, "touch", name)
	if err != nil {
		return err
	} else if object.Size > 0 {
		return s.fail("touch", name, s.copy(ctx, object, object.Key))
	}
	var unchanged minio.PutObjectOptions // So that one removed meanwhile does not come back.
	unchanged.SetMatchETag(object.ETag)
	if err = s.fail("touch", name, s.put(ctx, object.Key, nil, unchanged)); errors.Is(err, fs.ErrExist) {
		return s.fail("touch", name, syscall.ENOENT)
	}
	return err
}

func (s *s3FS) Remove(ctx context.Context, name string) error {
	_, err := s.head(ctx, "remove", name)
	if errors.Is(err, ErrIsDir) && name != "/" {
		var inside []minio.ObjectInfo
		name += "/"
		if inside, err = s.list(ctx, name, true, 2); slices.ContainsFunc(inside, func(o minio.ObjectInfo) bool { return o.Key != keyOf(name) }) {
			err = ErrNotEmpty
		}
	}
	if err != nil {
		return s.fail("remove", name, err)
	}
	return s.DeleteObjects(ctx, []string{name})
}

func (s *s3FS) RemoveAll(ctx context.Context, name string) error {
	if name == "/" {
		return s.fail("remove", name, errRoot)
	}
	names, err := s.Objects(ctx, name)
	if err != nil {
		return err
	}
	return s.DeleteObjects(ctx, append(names, name))
}

func (s *s3FS) DeleteObjects(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	} else if len(names) == 1 {
		return s.fail("remove", names[0], s.api.RemoveObject(ctx, s.bucket, keyOf(names[0]), minio.RemoveObjectOptions{}))
	}
	objects := make([]minio.ObjectInfo, len(names))
	for i, name := range names {
		objects[i].Key = keyOf(name)
	}
	results, err := s.api.RemoveObjectsWithIter(ctx, s.bucket, slices.Values(objects), minio.RemoveObjectsOptions{})
	if err != nil {
		return s.fail("remove", names[0], err)
	}
	for result := range results {
		err = cmp.Or(err, s.fail("remove", "/"+result.ObjectName, result.Err))
	}
	return cmp.Or(err, context.Cause(ctx))
}
