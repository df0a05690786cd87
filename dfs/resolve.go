package dfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/millrace-project/millrace/conf"
)

// Resolve returns the store that holds a path, and the path's name in it. It does not
// contact the store, and is cheap enough to call for every file.
func Resolve(_ context.Context, c *conf.Conf, path string) (FS, string, error) {
	at, err := parse(c, path)
	if err != nil {
		return nil, "", err
	}
	fsys := Local
	switch at.scheme {
	case "hdfs":
		var settings hdfsSettings
		if settings, err = newHDFSSettings(c, at.authority); err == nil {
			fsys, err = shared(settings, func(s hdfsSettings) (FS, error) { return &hdfsFS{hdfsSettings: s}, nil })
		}
	case "s3a":
		var settings s3Settings
		if settings, err = newS3Settings(c, at.authority); err == nil {
			fsys, err = shared(settings, newS3)
		}
	}
	if err != nil {
		return nil, "", err
	}
	return fsys, at.name, nil
}

// clients holds a process's stores by their settings, so that its tasks share connections.
var clients sync.Map

func shared[Settings comparable](settings Settings, open func(Settings) (FS, error)) (FS, error) {
	client, ok := clients.Load(settings)
	if !ok {
		fresh, err := open(settings)
		if err != nil {
			return nil, err
		}
		client, _ = clients.LoadOrStore(settings, fresh)
	}
	return client.(FS), nil
}

// Qualify returns a path as an absolute URI that means the same on any host. A relative
// path starts from the working directory if it is local, and else from /user/NAME.
func Qualify(c *conf.Conf, path string) (string, error) {
	at, err := parse(c, path)
	if err != nil {
		return "", err
	}
	return at.scheme + "://" + at.authority + at.name, nil
}

// Display returns a name as messages show it: a plain path if it is local, and else a URI.
func Display(fsys FS, name string) string {
	return strings.TrimPrefix(fsys.URI(), localURI) + name
}

type location struct{ scheme, authority, name string }

func parse(c *conf.Conf, text string) (location, error) {
	if text == "" {
		return location{}, errors.New("a path is empty")
	}
	at, fallback := split(text), split(conf.DefaultFS.Get(c))
	if at.scheme == "" {
		if fallback.scheme == "" {
			return location{}, fmt.Errorf("%s=%q: want file:/// or hdfs://HOST:PORT", conf.DefaultFS.Key, fallback.name)
		}
		at.scheme = fallback.scheme
	}
	if at.authority == "" && at.scheme == fallback.scheme {
		at.authority = fallback.authority
	}
	if strings.Contains(at.authority, "@") {
		// The path stays out of the message, since it may hold a password.
		return location{}, fmt.Errorf("a %s:// path may not hold a user name or key; give credentials as settings", at.scheme)
	}
	var err error
	switch at.scheme {
	case "file":
		if at.authority != "" && at.authority != "localhost" {
			return location{}, fmt.Errorf("%s: a local path has three slashes, as in file:///data", text)
		}
		at.authority = ""
		at.name, err = filepath.Abs(at.name)
	case "hdfs", "s3a":
		if at.authority == "" {
			return location{}, fmt.Errorf("%s names no server or bucket: write %s://NAME/PATH, or set %s", text, at.scheme, conf.DefaultFS.Key)
		}
		if !path.IsAbs(at.name) {
			at.name = Home(c) + "/" + at.name
		}
		at.name = path.Clean(at.name)
	default:
		err = fmt.Errorf("%s: unknown file system %q; use file://, hdfs:// or s3a://", text, at.scheme)
	}
	return at, err
}

// split accepts scheme://authority/name, scheme:/name and a bare name.
func split(text string) location {
	scheme, rest, found := strings.Cut(text, ":/")
	scheme = strings.ToLower(scheme)
	if !found || scheme == "" || strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-") != "" {
		return location{name: text}
	}
	at := location{scheme: scheme}
	if scheme == "s3" || scheme == "s3n" {
		at.scheme = "s3a"
	}
	if after, ok := strings.CutPrefix(rest, "/"); ok {
		at.authority, rest, _ = strings.Cut(after, "/")
	}
	at.name = "/" + rest
	return at
}

// Home returns the directory from which relative paths in HDFS and S3 start.
func Home(c *conf.Conf) string {
	return path.Join(cmp.Or(conf.HomePrefix.Get(c), "/user"), User(c))
}
