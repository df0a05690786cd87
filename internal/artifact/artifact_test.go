package artifact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace-project/millrace/conf"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func tarOf(headers ...tar.Header) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, header := range headers {
		if header.Linkname == "" {
			header.Size = 4
		}
		if err := w.WriteHeader(&header); err != nil {
			panic(err)
		}
		must(w.Write([]byte("data")[:header.Size]))
	}
	return must(&data, w.Close()).Bytes()
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write(data))
	return must(&out, w.Close()).Bytes()
}

// place unpacks an archive beside a file, and fails the test if anything outside its directory changes.
func place(t *testing.T, archive []byte) (dir string, err error) {
	work, path := t.TempDir(), filepath.Join(t.TempDir(), "archive")
	if err := errors.Join(os.WriteFile(path, archive, 0o600), os.WriteFile(filepath.Join(work, "other"), []byte("kept"), 0o600)); err != nil {
		t.Fatal(err)
	}
	err = Source{Path: path, Name: "a", Archive: true}.Place(work)
	if entries := must(os.ReadDir(work)); len(entries) != 2 || string(must(os.ReadFile(filepath.Join(work, "other")))) != "kept" {
		t.Fatalf("the archive wrote outside its directory: %v", entries)
	}
	return filepath.Join(work, "a"), err
}

var goodTar = tarOf(
	tar.Header{Name: "./bin/run", Mode: 0o755},
	tar.Header{Name: "soft", Typeflag: tar.TypeSymlink, Linkname: "bin/run"},
	tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "./bin/run"},
)

func TestUnpack(t *testing.T) {
	for _, archive := range [][]byte{goodTar, gzipped(goodTar)} {
		dir, err := place(t, archive)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"bin/run", "soft", "hard"} {
			path := filepath.Join(dir, name)
			if string(must(os.ReadFile(path))) != "data" || must(os.Stat(path)).Mode()&0o100 == 0 {
				t.Errorf("%s is not the executable file that was packed", name)
			}
		}
	}
}

func TestBadArchives(t *testing.T) {
	whole := gzipped(goodTar)
	for name, archive := range map[string][]byte{
		"parent":         tarOf(tar.Header{Name: "../new"}),
		"through a link": tarOf(tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}, tar.Header{Name: "up/other"}),
		"hard link":      tarOf(tar.Header{Name: "h", Typeflag: tar.TypeLink, Linkname: "../other"}),
		"cut off":        whole[:len(whole)-4],
		"empty":          nil,
		"text":           []byte("not an archive"),
	} {
		if _, err := place(t, archive); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(goodTar)
	f.Add(tarOf(tar.Header{Name: "x", Typeflag: tar.TypeSymlink, Linkname: "../other"}, tar.Header{Name: "x"}))
	f.Fuzz(func(t *testing.T, archive []byte) { _, _ = place(t, archive) })
}

func TestSourcesRefusesMistakes(t *testing.T) {
	dir := t.TempDir()
	for files, want := range map[string]string{
		dir + "/missing":          "missing",
		dir + "#../x":             "not a plain file name",
		dir + "#x," + dir + "/#x": "PATH#NAME",
	} {
		_, err := Sources(t.Context(), must(conf.New(map[string]string{conf.Files.Key: files})), t.TempDir())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("-files %s: got %v, want %q", files, err, want)
		}
	}
}

func TestStore(t *testing.T) {
	s := must(OpenStore(t.TempDir()))
	var hashes []Hash
	for i, content := range []string{"oldest", "in use", "recent"} {
		hash, used := must(hashOf(strings.NewReader(content))), time.Now().Add(time.Duration(i-5)*time.Hour)
		if s.Put(hash, strings.NewReader("another")) == nil || s.Has(hash) {
			t.Error("a file was stored under another's hash")
		}
		if err := errors.Join(s.Put(hash, strings.NewReader(content)), os.Chtimes(s.Path(hash), used, used)); err != nil {
			t.Fatal(err)
		}
		hashes = append(hashes, hash)
	}
	if s.Prune(6, map[Hash]bool{hashes[1]: true}); s.Has(hashes[0]) || !s.Has(hashes[1]) || !s.Has(hashes[2]) {
		t.Error("pruning should take only the oldest")
	}
	if err := os.Rename(s.Path(hashes[1]), s.Path(hashes[2])); err != nil || s.Has(hashes[2]) || s.Path("../epoch") != "" {
		t.Errorf("a damaged file or a false hash was accepted (%v)", err)
	}
}

func TestEnsureFetchesOnceAndSurvivesAFailure(t *testing.T) {
	store, err := OpenStore(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	hash, _ := hashOf(strings.NewReader("content"))
	var fetches, failures atomic.Int32
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			err := store.Ensure(t.Context(), hash, func() error {
				time.Sleep(10 * time.Millisecond)
				if fetches.Add(1) == 1 {
					return store.Put(hash, strings.NewReader("cut sh"))
				}
				return store.Put(hash, strings.NewReader("content"))
			})
			if err != nil {
				failures.Add(1)
			}
		})
	}
	callers.Wait()
	if fetches.Load() != 2 || failures.Load() != 1 || !store.Has(hash) {
		t.Errorf("%d fetches, of which %d failed", fetches.Load(), failures.Load())
	}
}
