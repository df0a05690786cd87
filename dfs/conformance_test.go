package dfs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/storetest"
)

type (
	dir  = storetest.Dir
	tree = storetest.Tree
)

var check, fails = storetest.Check, storetest.Fails

func errorOf[T any](_ T, err error) error { return err }

// TestConformance is what every store must do.
func TestConformance(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, d dir) {
		for name, test := range map[string]func(*testing.T, context.Context, dir){
			"errors": testErrors, "names": testNames, "long listing": testLongListing, "reader": testReader, "sizes": testSizes,
			"abort": testAbort, "rename": testRename, "remove": testRemove, "glob": testGlob, "touch": testTouch,
			"cancel": testCancel, "editor": testEditor,
		} {
			t.Run(name, func(t *testing.T) { test(t, t.Context(), d.Fresh(t)) })
		}
	})
}

func testErrors(t *testing.T, ctx context.Context, d dir) {
	d.Write(tree{"file": "x", "dir/a": ""})
	missing := d.Join("missing")
	for _, err := range []error{
		errorOf(d.FS.Stat(ctx, missing)), errorOf(d.FS.List(ctx, missing)), errorOf(d.FS.Open(ctx, missing)),
		d.FS.Remove(ctx, missing), d.FS.Rename(ctx, missing, d.Join("other")), d.FS.Touch(ctx, missing),
	} {
		fails(t, err, fs.ErrNotExist, missing)
	}
	fails(t, errorOf(d.FS.Open(ctx, d.Join("dir"))), dfs.ErrIsDir)
	fails(t, errorOf(d.FS.List(ctx, d.Join("file"))), dfs.ErrNotDir)
	fails(t, d.FS.MkdirAll(ctx, d.Join("file")), dfs.ErrNotDir)
	fails(t, d.FS.MkdirAll(ctx, d.Join("file/below/that")), dfs.ErrNotDir)
	fails(t, dfs.WriteFile(ctx, d.FS, d.Join("file"), nil), fs.ErrExist)
	fails(t, dfs.WriteFile(ctx, d.FS, d.Join("dir"), nil), fs.ErrExist)
	if d.S3 == nil {
		fails(t, dfs.WriteFile(ctx, d.FS, missing+"/a", nil), fs.ErrNotExist)
	}
	if exists, err := dfs.Exists(ctx, d.FS, d.Join("file/below")); exists || err != nil {
		t.Errorf("below a file: %v, %v", exists, err)
	}
	d.Expect(tree{"file": "x", "dir/a": ""})
}

func bases(infos []dfs.Info, _ error) (names []string) {
	for _, info := range infos {
		names = append(names, info.Base())
	}
	return names
}

func testNames(t *testing.T, ctx context.Context, d dir) {
	want := tree{"a b": "1", "a%20b": "2", "a+b": "3", "a-": "4", "a/x": "5", "a0": "6", "dt=1&2?#/y": "7", "empty/": "", "é世": "8"}
	d.Write(want)
	d.Expect(want)
	listed, err := d.FS.List(ctx, d.Name)
	check(t, err)
	if got := bases(listed, nil); !slices.IsSorted(got) || len(got) != len(want) {
		t.Errorf("listed %q", got)
	}
	for _, entry := range listed {
		info, err := d.FS.Stat(ctx, entry.Name)
		check(t, err)
		if info.Name != entry.Name || info.Size != entry.Size || info.Mode != entry.Mode || !info.ModTime.Equal(entry.ModTime) {
			t.Errorf("Stat gives %+v, and List %+v", info, entry)
		}
	}
}

func testLongListing(t *testing.T, ctx context.Context, d dir) {
	var want []string
	var group errgroup.Group
	group.SetLimit(8)
	for i := range 1010 { // Pages hold 1,000.
		want = append(want, fmt.Sprintf("%04d", i))
		group.Go(func() error { return d.FS.MkdirAll(ctx, d.Join(fmt.Sprintf("all/%04d", i))) })
	}
	check(t, group.Wait())
	if got := bases(dfs.ListLocated(ctx, d.FS, d.Join("all"))); !slices.Equal(got, want) {
		t.Errorf("listed %d names of %d", len(got), len(want))
	}
	check(t, d.FS.RemoveAll(ctx, d.Join("all")))
	d.Expect(tree{})
}

func testReader(t *testing.T, ctx context.Context, d dir) {
	small, large := storetest.Noise(70), storetest.Noise(3<<20+17)
	d.With(conf.BlockSize.Key, "1m").Write(tree{"small": string(small), "large": string(large)})
	r, err := d.FS.Open(ctx, d.Join("small"))
	check(t, err)
	check(t, iotest.TestReader(r, small))
	check(t, r.Close())

	r, err = d.FS.Open(ctx, d.Join("large"))
	check(t, err)
	defer r.Close()
	info, err := d.FS.Stat(ctx, d.Join("large"))
	check(t, err)
	if r.Info().Size != int64(len(large)) || !r.Info().ModTime.Equal(info.ModTime) {
		t.Errorf("opened %+v, want %+v", r.Info(), info)
	}
	var group errgroup.Group
	for seed := range uint64(3) {
		group.Go(func() error {
			random, offset := rand.New(rand.NewPCG(seed, 0)), 0
			for range 25 {
				offset = []int{offset, offset + random.IntN(1000), random.IntN(len(large))}[random.IntN(3)]
				got := make([]byte, 1+random.IntN(1<<random.IntN(21)))
				want := large[min(offset, len(large)):min(offset+len(got), len(large))]
				n, err := r.ReadAt(got, int64(offset))
				if !bytes.Equal(got[:n], want) || errors.Is(err, io.EOF) != (n < len(got)) {
					return fmt.Errorf("%d bytes at %d: got %d, %w", len(got), offset, n, err)
				}
				offset += n
			}
			return nil
		})
	}
	check(t, group.Wait())

	info, err = dfs.Locate(ctx, d.FS, info)
	check(t, err)
	if _, hasBlocks := d.FS.(dfs.Locator); hasBlocks {
		listed, err := dfs.ListLocated(ctx, d.FS, d.Name)
		check(t, err)
		const want = "[{0 1048576 [127.0.0.1]} {1048576 1048576 [127.0.0.1]} {2097152 1048576 [127.0.0.1]} {3145728 17 [127.0.0.1]}]"
		if fmt.Sprint(info.Blocks) != want || fmt.Sprint(listed[0].Blocks) != want {
			t.Errorf("blocks %v and %v", info.Blocks, listed[0].Blocks)
		}
	}
}

// testSizes ends files at the edges of chunks, packets, blocks and parts.
func testSizes(t *testing.T, ctx context.Context, d dir) {
	d = d.With(conf.BlockSize.Key, "2560k")
	for _, size := range []int{0, 1, 512, 513, 256 << 10, 2560<<10 + 1, 5 << 20, 10<<20 + 3} {
		name, data := d.Join(fmt.Sprint(size)), storetest.Noise(size)
		w, err := d.FS.Create(ctx, name, dfs.CreateOptions{Durable: true})
		check(t, err)
		for rest, n := data, 0; len(rest) > 0; rest, n = rest[n:], 7*n+1 {
			n = min(n, len(rest))
			check(t, errorOf(w.Write(rest[:n])))
		}
		check(t, w.Close())
		w.Abort()
		if got, err := dfs.ReadFile(ctx, d.FS, name); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
		}
	}
}

func testAbort(t *testing.T, ctx context.Context, d dir) {
	for _, size := range []int{0, 10, 6 << 20} {
		w, err := d.FS.Create(ctx, d.Join("file"), dfs.CreateOptions{})
		check(t, err)
		check(t, errorOf(w.Write(make([]byte, size))))
		w.Abort()
		w.Abort()
		fails(t, w.Close(), nil)
		d.Expect(tree{})
	}
	if d.S3 != nil && d.S3.PendingUploads() != 0 {
		t.Error("an upload is still pending")
	}
}

func testRename(t *testing.T, ctx context.Context, d dir) {
	before := tree{"a": "1", "b": "2", "dir/c": "3", "dir/sub/": "", "dir2": "4", "empty/": ""}
	d.Write(before)
	for _, pair := range [][2]string{{"a", "b"}, {"a", "dir"}, {"dir", "empty"}, {"dir", "a"}} {
		fails(t, d.FS.Rename(ctx, d.Join(pair[0]), d.Join(pair[1])), fs.ErrExist)
	}
	fails(t, d.FS.Rename(ctx, d.Join("dir"), d.Join("dir/below")), nil)
	d.Expect(before)
	check(t, d.FS.Rename(ctx, d.Join("dir"), d.Join("empty/moved")))
	check(t, dfs.Replace(ctx, d.FS, d.Join("a"), d.Join("b")))
	d.Expect(tree{"b": "1", "empty/moved/c": "3", "empty/moved/sub/": "", "dir2": "4"})
}

func testRemove(t *testing.T, ctx context.Context, d dir) {
	d.Write(tree{"a": "", "b": "", "dir/sub/c": "", "dir2": "kept", "empty/": ""})
	fails(t, d.FS.Remove(ctx, d.Join("dir")), dfs.ErrNotEmpty)
	check(t, d.FS.Remove(ctx, d.Join("a")))
	check(t, d.FS.Remove(ctx, d.Join("empty")))
	for _, name := range []string{"b", "dir", "missing"} {
		check(t, d.FS.RemoveAll(ctx, d.Join(name)))
	}
	d.Expect(tree{"dir2": "kept"})
}

func testGlob(t *testing.T, ctx context.Context, d dir) {
	d.Write(tree{"a/1.txt": "", "a/2.csv": "", "b/1.txt": "", "b/.hidden": "", "c": "", "run[1]/x": "", "run1/x": "", "odd[/x": ""})
	for pattern, want := range map[string]string{
		"c": "c", "none": "", "none/*": "", "c/*": "", "?": "a b c", "*/1.txt": "a/1.txt b/1.txt", "b/*": "b/.hidden b/1.txt",
		"[^a]/[0-1].*": "b/1.txt", "a/*.{csv,txt}": "a/1.txt a/2.csv", "{a/2.csv,c,{b/1*,c}}": "a/2.csv b/1.txt c",
		"run[1]/*": "run[1]/x", `run\[1\]`: "run[1]", "run[0-9]": "run1", "odd[/*": "odd[/x",
	} {
		matches, err := dfs.Glob(ctx, d.FS, d.Join(pattern))
		check(t, err)
		var got []string
		for _, match := range matches {
			got = append(got, strings.TrimPrefix(match.Name, d.Name+"/"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s matches %q, want %q", pattern, got, want)
		}
	}
	fails(t, errorOf(dfs.Glob(ctx, d.FS, d.Join("x["))), nil, "not a valid pattern")
}

func testTouch(t *testing.T, ctx context.Context, d dir) {
	d.Write(tree{"empty": "", "full": "x"})
	for _, name := range []string{d.Join("empty"), d.Join("full")} {
		before, err := d.FS.Stat(ctx, name)
		check(t, err)
		for now, tries := before, 0; !now.ModTime.After(before.ModTime); tries++ {
			if tries == 100 {
				t.Fatalf("the time of %s stays %v", name, now.ModTime)
			}
			time.Sleep(30 * time.Millisecond)
			check(t, d.FS.Touch(ctx, name))
			now, err = d.FS.Stat(ctx, name)
			check(t, err)
		}
	}
	d.Expect(tree{"empty": "", "full": "x"})
}

func testCancel(t *testing.T, ctx context.Context, d dir) {
	if dfs.IsLocal(d.FS) {
		t.Skip("local reads and writes do not wait on a network")
	}
	d.Write(tree{"old": "text"})
	ctx, cancel := context.WithCancel(ctx)
	r, err := d.FS.Open(ctx, d.Join("old"))
	check(t, err)
	defer r.Close()
	w, err := d.FS.Create(ctx, d.Join("new"), dfs.CreateOptions{})
	check(t, err)
	check(t, errorOf(w.Write(make([]byte, 1<<20+1))))
	cancel()
	fails(t, errorOf(io.ReadAll(r)), context.Canceled)
	fails(t, errorOf(d.FS.List(ctx, d.Name)), context.Canceled)
	fails(t, w.Close(), context.Canceled)
	w.Abort()
	d.Expect(tree{"old": "text"})
}

func testEditor(t *testing.T, ctx context.Context, d dir) {
	editor, ok := d.FS.(dfs.Editor)
	if !ok {
		t.Skip("objects cannot be edited")
	}
	d.With(conf.BlockSize.Key, "1k").Write(tree{"file": strings.Repeat("a", 2048)})
	name := d.Join("file")
	done, err := editor.Truncate(ctx, name, 1024)
	if check(t, err); !done {
		t.Fatal("a cut between blocks was not done at once")
	}
	for _, more := range []string{"b", "", "cd"} {
		w, err := editor.Append(ctx, name)
		check(t, err)
		check(t, errorOf(io.WriteString(w, more)))
		check(t, w.Close())
	}
	d.Expect(tree{"file": strings.Repeat("a", 1024) + "bcd"})
	when := time.UnixMilli(1234567890123)
	check(t, editor.SetTimes(ctx, name, when, time.Time{}))
	check(t, editor.Chmod(ctx, d.Name, 0o750|fs.ModeSticky))
	file, _ := d.FS.Stat(ctx, name)
	parent, _ := d.FS.Stat(ctx, d.Name)
	if !file.ModTime.Equal(when) || parent.Mode != fs.ModeDir|fs.ModeSticky|0o750 {
		t.Errorf("time %v, mode %v", file.ModTime, parent.Mode)
	}
	if s, err := dfs.Summarize(ctx, d.FS, parent); err != nil || s.Files != 1 || s.Dirs != 1 || s.Bytes != 1027 || s.NameQuota != -1 {
		t.Errorf("summary %+v, %v", s, err)
	}
}
