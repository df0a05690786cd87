// Package storetest runs a test on every kind of store.
package storetest

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/hdfstest"
	"github.com/millrace-project/millrace/internal/minidfs"
	"github.com/millrace-project/millrace/internal/s3test"
)

// A Dir is a directory that a test has to itself.
type Dir struct {
	T    testing.TB
	Conf *conf.Conf
	FS   dfs.FS
	Name string
	// S3 is set in that store alone.
	S3 *s3test.Server
}

// Each runs test on the local file system, S3, our own HDFS and Apache's.
func Each(t *testing.T, test func(*testing.T, Dir)) {
	for name, start := range map[string]func(testing.TB) Dir{
		"local":  Local,
		"s3":     S3,
		"hdfs":   HDFS,
		"apache": func(t testing.TB) Dir { return Open(t, hdfstest.Start(t, hdfstest.Options{}).Conf, "/test") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

// Local returns a directory in the local file system.
func Local(t testing.TB) Dir {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	Check(t, err)
	return Open(t, nil, dir)
}

// S3 returns a directory in a new S3 server.
func S3(t testing.TB) Dir {
	server := s3test.Start(t)
	d := Open(t, server.Conf, s3test.URI+"/test")
	d.S3 = server
	return d
}

// HDFS returns a directory in a new cluster of our own servers.
func HDFS(t testing.TB) Dir {
	cluster := minidfs.Start(t, minidfs.Options{Datanodes: 1})
	return Open(t, cluster.Conf, cluster.URI+"/test")
}

// Open makes a directory.
func Open(t testing.TB, c *conf.Conf, path string) Dir {
	t.Helper()
	fsys, name, err := dfs.Resolve(t.Context(), c, path)
	Check(t, err)
	Check(t, fsys.MkdirAll(t.Context(), name))
	return Dir{T: t, Conf: c, FS: fsys, Name: name}
}

var made atomic.Int64

// Fresh returns an empty directory in d, for t.
func (d Dir) Fresh(t testing.TB) Dir {
	t.Helper()
	fresh := Open(t, d.Conf, d.URI("case"+strconv.FormatInt(made.Add(1), 10)))
	fresh.S3 = d.S3
	return fresh
}

// With returns d under more settings, given as keys and values in turn.
func (d Dir) With(settings ...string) Dir {
	d.T.Helper()
	values := map[string]string{}
	for i := 0; i < len(settings); i += 2 {
		values[settings[i]] = settings[i+1]
	}
	var err error
	d.Conf, err = d.Conf.With(values)
	Check(d.T, err)
	d.FS, _, err = dfs.Resolve(d.T.Context(), d.Conf, d.URI(""))
	Check(d.T, err)
	return d
}

// Join returns the whole name of something in d.
func (d Dir) Join(name string) string { return path.Join(d.Name, name) }

// URI returns the path of something in d.
func (d Dir) URI(name string) string { return d.FS.URI() + d.Join(name) }

// A Tree holds the contents of files by their relative names. An empty directory is its name
// and a slash.
type Tree map[string]string

// Write adds a tree to d.
func (d Dir) Write(tree Tree) {
	d.T.Helper()
	// Backwards, so that a .NAME.crc comes after NAME, whose creation would delete it.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(tree))) {
		dir, base := path.Split(name)
		if base == "" || d.S3 == nil {
			Check(d.T, d.FS.MkdirAll(d.T.Context(), d.Join(dir)))
		}
		if base != "" {
			w, err := d.FS.Create(d.T.Context(), d.Join(name), dfs.CreateOptions{})
			Check(d.T, err)
			_, err = w.Write([]byte(tree[name]))
			Check(d.T, err)
			Check(d.T, w.Close())
		}
	}
}

// Read returns everything in d, hidden or not. A symbolic link is "->".
func (d Dir) Read() Tree {
	d.T.Helper()
	ctx, tree := d.T.Context(), Tree{}
	Check(d.T, dfs.Walk(ctx, d.FS, dfs.Info{Name: d.Name, Mode: fs.ModeDir}, func(info dfs.Info) (err error) {
		name := strings.TrimPrefix(info.Name, d.Name+"/")
		delete(tree, path.Dir(name)+"/")
		switch {
		case info.Name == d.Name:
		case info.Link:
			tree[name] = "->"
		case info.IsDir():
			tree[name+"/"] = ""
		default:
			var data []byte
			data, err = dfs.ReadFile(ctx, d.FS, info.Name)
			tree[name] = string(data)
		}
		return err
	}))
	return tree
}

// Expect fails the test unless d holds just want.
func (d Dir) Expect(want Tree) {
	d.T.Helper()
	if got := d.Read(); !maps.Equal(got, want) {
		d.T.Fatalf("%s holds\n%.200q\nwant\n%.200q", d.URI(""), got, want)
	}
}

// Noise returns the same random bytes for the same size.
func Noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// Check ends the test at an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Fails ends the test unless err is kind, if that is not nil, and has all the words.
func Fails(t testing.TB, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want %v %q", err, kind, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("the error %q lacks %q", err, word)
		}
	}
}
