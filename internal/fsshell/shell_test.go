package fsshell

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/minidfs"
	"github.com/millrace-project/millrace/internal/storetest"
)

type (
	dir  = storetest.Dir
	tree = storetest.Tree
)

var check = storetest.Check

// run expects an exit code of a command, in which @ stands for d, and returns all it printed.
func run(d dir, code int, command string) string {
	d.T.Helper()
	var out strings.Builder
	if got := Run(d.T.Context(), d.Conf, strings.Fields(strings.ReplaceAll(command, "@", d.URI(""))), strings.NewReader("typed"), &out, &out); got != code {
		d.T.Fatalf("%s: exit %d, want %d\n%s", command, got, code, &out)
	}
	return strings.ReplaceAll(out.String(), d.URI(""), "@")
}

func expect(d dir, code int, command, want string) {
	d.T.Helper()
	if got := run(d, code, command); !strings.Contains(got, want) {
		d.T.Errorf("%s printed %q, want %q", command, got, want)
	}
}

func stores(t *testing.T) []dir { return []dir{storetest.Local(t), storetest.S3(t), storetest.HDFS(t)} }

func TestRoundTrip(t *testing.T) {
	t.Parallel()
	for _, d := range stores(t) {
		files := tree{"big": string(storetest.Noise(6 << 20)), "a b/[1]": "1", "void/": "", "_SUCCESS": ""}
		from, back := storetest.Local(t), storetest.Local(t)
		from.Write(files)
		run(d, 0, "-put "+from.Name+" @/put")
		run(d, 0, "-cp @/put @/copy")
		run(d, 0, "-mv @/copy @/moved")
		run(d, 0, "-rm -r @/put")
		run(d, 0, "-get @/moved/* "+back.Name)
		back.Expect(files)
		expect(d, 0, "-count @/moved", "3            3            6291457 @/moved\n")
		expect(d, 1, "-put - @/moved/big", "File exists")
		run(d, 0, "-put -f - @/moved/big")
		run(d, 0, "-rm @/moved/a*/*")
		d.Expect(tree{"moved/big": "typed", "moved/a b/": "", "moved/void/": "", "moved/_SUCCESS": ""})
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestInterruptedPut(t *testing.T) {
	t.Parallel()
	for _, d := range stores(t) {
		d.Write(tree{"old": "kept"})
		for _, name := range []string{"old", "new"} {
			ctx, cancel := context.WithCancel(t.Context())
			// Ctrl-C also ends the program that feeds a pipe, which then looks like a clean end.
			endless := io.MultiReader(strings.NewReader(string(make([]byte, 6<<20))), readerFunc(func([]byte) (int, error) {
				if info, err := d.FS.Stat(ctx, d.Join(name)); err == nil && info.Size != 4 {
					t.Errorf("half of %s is visible", name)
				}
				cancel()
				return 0, io.EOF
			}))
			if code := Run(ctx, d.Conf, []string{"-put", "-f", "-", d.URI(name)}, endless, io.Discard, io.Discard); code != exitInterrupted {
				t.Errorf("exit %d", code)
			}
			d.Expect(tree{"old": "kept"})
		}
		if d.S3 != nil && d.S3.PendingUploads() > 0 {
			t.Error("an upload is still pending")
		}
	}
}

func TestCopiesLoseNothing(t *testing.T) {
	d := storetest.Local(t)
	d.Write(tree{"a/x": "1", "b/x": "2", "to/": "", "outside": "3", "cut.gz": zipped[:14]})
	for link, target := range map[string]string{"alias": "a", "a/loop": "..", "b/out": "../outside"} {
		check(t, os.Symlink(target, d.Join(link)))
	}
	expect(d, 1, "-moveFromLocal -f @/a/x @/alias/x", "are identical")
	expect(d, 1, "-appendToFile @/a/x @/alias/x", "to itself")
	expect(d, 1, "-cp @/a @/copy", "a directory that holds it")
	expect(d, 1, "-cp -f @/a/x @/b/x @/to", "Two sources")
	expect(d, 1, "-getmerge @/a/x @/missing @/outside", "No such file")
	expect(d, 1, "-text @/cut.gz", "cut.gz")
	run(d, 0, "-chmod -R 700 @/b")
	if info, _ := d.FS.Stat(t.Context(), d.Join("outside")); info.Mode == 0o700 {
		t.Error("chmod went through a link")
	}
	// Moving a link to a directory takes the link, and leaves what it points to.
	d.Write(tree{"m/": "", "far/y": "4"})
	check(t, os.Symlink("../far", d.Join("m/link")))
	run(d, 0, "-moveFromLocal @/m @/moved")
	run(d, 0, "-rm -r @/b @/alias @/cut.gz")
	d.Expect(tree{"a/x": "1", "a/loop": "->", "outside": "3", "copy/x": "1", "to/x": "1", "far/y": "4", "moved/link/y": "4"})
}

func TestNoSourceIsATarget(t *testing.T) {
	t.Parallel()
	const refused = "both a source and a target"
	files := tree{"a": "1", "b": "2", "e/d/d/x": "3", "e/d/d/d/x": "4", "e/a": "5"}
	local := storetest.Local(t)
	for _, d := range append(stores(t), local) {
		d.Write(files)
		expect(d, 1, "-cp -f @/e/d/d @/e", refused)
		expect(d, 1, "-cp -f @/a @/e/a @/e", refused)
		d.Expect(files)
	}
	check(t, os.Symlink(".", local.Join("here")))
	for _, command := range []string{
		"-getmerge @/a @/b @/a", "-getmerge @/a @/a", "-getmerge @/e @/e/a", "-getmerge @/here/a @/b @/a",
		"-moveFromLocal -f @/e/d/d @/e", "-put -f @/here/e/d/d @/e", "-get -f @/e/d/d @/here/e",
	} {
		expect(local, 1, command, refused)
	}
	files["here"] = "->"
	local.Expect(files)
}

func TestPreserve(t *testing.T) {
	t.Parallel()
	local, d := storetest.Local(t), storetest.HDFS(t)
	local.Write(tree{"dir/file": "x"})
	when := time.UnixMilli(1234567890123)
	for name, mode := range map[string]fs.FileMode{"dir/file": 0o400, "dir": 0o750} {
		check(t, os.Chmod(local.Join(name), mode))
		check(t, os.Chtimes(local.Join(name), when, when))
	}
	run(d, 0, "-put -p "+local.Join("dir")+" @")
	run(d, 0, "-get -p @/dir "+local.Join("back"))
	expect(local, 0, "-stat %a,%Y @/back", "750,1234567890123\n")
	local.Write(tree{"back/new": ""})
	expect(local, 0, "-ls -t -C @/back", "@/back/new\n@/back/file\n")
	expect(local, 0, "-stat %a,%Y @/back/file", "400,1234567890123\n")
}

func TestUnfinishedOutput(t *testing.T) {
	d := storetest.Local(t)
	d.Write(tree{
		"out/old":                            "1",
		"out/.millrace-commit/manifest":      "millrace commit 1 \"j\"\nretire \"old\" \"\" \"\" \"\"\npublish \"new\" \"\" \"\" \"\"\nend\n",
		"out/.millrace-commit/job-j/new/new": "2", "out/.millrace-commit/job-j/old/": "",
	})
	for _, command := range []string{"-cat @/out/*", "-getmerge @/out @/merged", "-cp @/out @/copy"} {
		expect(d, 1, command, "millrace fs -recover "+d.Join("out"))
	}
	run(d, 0, "-recover @/out")
	d.Expect(tree{"out/new": "2"})
}

func TestTrash(t *testing.T) {
	t.Parallel()
	cluster := minidfs.Start(t, minidfs.Options{})
	d := storetest.Open(t, cluster.Conf, "/test").With(conf.TrashInterval.Key, "1d")
	trash := storetest.Open(t, d.Conf, dfs.Home(d.Conf)+"/.Trash")
	trash.Write(tree{"200101000000/expired": "", "notes": ""})
	for _, name := range []string{"a", "a", "a/below"} {
		d.Write(tree{name: name})
		expect(d, 0, "-rm @/"+name, "Moved: '@/"+name+"' to trash at: ")
	}
	expect(d, 1, "-rm -r /user", "holds the trash; -skipTrash")
	run(d, 0, "-expunge")
	kept := trash.Read()
	if _, expired := kept["200101000000/expired"]; expired || len(kept) != 4 {
		t.Errorf("the trash holds %q", kept)
	}
	run(d, 0, "-expunge -immediate")
	trash.Expect(tree{"notes": ""})
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func TestFollow(t *testing.T) {
	t.Parallel()
	d := storetest.HDFS(t)
	d.Write(tree{"log": "first "})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var seen string
	Run(ctx, d.Conf, []string{"-tail", "-f", "-s", "1", d.URI("log")}, nil, writerFunc(func(p []byte) {
		if seen += string(p); seen == "first " {
			run(d, 0, "-appendToFile - @/log")
		} else {
			cancel()
		}
	}), io.Discard)
	if seen != "first typed" {
		t.Errorf("saw %q", seen)
	}
}

func TestRounded(t *testing.T) {
	for n, want := range map[int64]string{1023: "1023", 1024: "1 K", 1025: "1.0 K", 1280: "1.3 K", 1<<20 - 1: "1.0 M", 3 << 40: "3 T", -2048: "-2 K"} {
		if got := rounded(n); got != want {
			t.Errorf("%d gives %s, want %s", n, got, want)
		}
	}
}

func TestHelp(t *testing.T) {
	d := storetest.Local(t)
	for _, c := range commands() {
		expect(d, 0, "-help", "\n  -"+c.name+" ")
		expect(d, 0, "-help "+c.name, "Example: millrace fs -"+c.name)
		if _, err := (&shell{command: c}).parse(strings.Fields(c.example)); err != nil {
			t.Errorf("the example of %s: %v", c.name, err)
		}
	}
	expect(d, exitUsage, "-ls -fs hdfs://namenode /", "goes before -ls")
}

func TestLocalChecksumFilesAreHidden(t *testing.T) {
	d := storetest.Local(t)
	d.Write(tree{"out/a": "1", "out/.a.crc": "crc", "out/b.crc": "2"})
	for command, want := range map[string]string{"-cat @/out/*": "12", "-ls -C @/out": "@/out/a\n@/out/b.crc\n", "-cat @/out/.a.crc": "crc"} {
		if got := run(d, 0, command); got != want {
			t.Errorf("%s printed %q, want %q", command, got, want)
		}
	}
	expect(d, 0, "-du -s @/out", "2  2  @/out")
	run(d, 0, "-getmerge @/out @/merged")
	run(d, 0, "-put @/out @/put")
	run(d, 0, "-moveFromLocal @/out @/moved")
	d.Expect(tree{"merged": "12", "put/a": "1", "put/b.crc": "2", "moved/a": "1", "moved/b.crc": "2"})
}

func TestNoChecksumFileGoesStale(t *testing.T) {
	d := storetest.Local(t)
	for _, name := range []string{"replaced", "moved", "appended", "cut", "kept"} {
		d.Write(tree{name: "old", "." + name + ".crc": "crc"})
	}
	d.Write(tree{".arrived.crc": "crc", ".made.crc": "crc"})
	check(t, os.Symlink("cut", d.Join("link")))
	for _, command := range []string{"-put -f - @/replaced", "-mv @/moved @/arrived", "-appendToFile - @/appended", "-truncate 1 @/link", "-touchz @/made"} {
		run(d, 0, command)
	}
	run(d, 1, "-put - @/kept")
	d.Expect(tree{"replaced": "typed", "arrived": "old", "appended": "oldtyped", "cut": "o", "link": "->", "made": "", "kept": "old", ".kept.crc": "crc"})
}

func TestRemovingAnObjectSparesItsPrefix(t *testing.T) {
	t.Parallel()
	d := storetest.S3(t)
	d.Write(tree{"data": "1"})
	d.Write(tree{"data/part": "2"})
	run(d, 0, "-rm @/data")
	d.Expect(tree{"data/part": "2"})
}

func TestMoveStaysInOneCluster(t *testing.T) {
	t.Parallel()
	from, to := storetest.HDFS(t), storetest.HDFS(t)
	from.Write(tree{"a": "1"})
	run(from, 0, "-cp -p @/a "+to.URI("a"))
	expect(from, 1, "-mv @/a "+to.URI("b"), "Does not match target filesystem")
	from.Expect(tree{"a": "1"})
}

func TestJoiningAGrowingFileFails(t *testing.T) {
	d := storetest.Local(t)
	// It is longer than a pipe holds, so the command is still reading it when the first byte arrives.
	d.Write(tree{"log": string(make([]byte, 4<<20)), "old": "kept"})
	check(t, syscall.Mkfifo(d.Join("pipe"), 0o600))
	for _, command := range []string{"-getmerge", "-appendToFile"} {
		var reader errgroup.Group
		reader.Go(func() error {
			pipe, err := os.Open(d.Join("pipe"))
			if err != nil {
				return err
			}
			defer pipe.Close()
			_, first := pipe.Read(make([]byte, 1))
			grown := os.Truncate(d.Join("log"), 4<<20+int64(len(command)))
			_, rest := io.Copy(io.Discard, pipe)
			return errors.Join(first, grown, rest)
		})
		expect(d, 1, command+" @/log @/pipe", "changed")
		check(t, reader.Wait())
	}
	if runtime.GOOS == "linux" { // Reading this file fails at once.
		expect(d, 1, "-appendToFile @/log /proc/self/mem @/old", "-truncate 4 @/old")
	}
}
