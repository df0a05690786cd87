package journal

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-project/millrace/internal/vfs"
	"github.com/millrace-project/millrace/internal/vfs/crashfs"
)

const dir = "/state/name"

// A tape is a machine that joins its edits together.
type tape struct{ text []byte }

func (t *tape) Apply(edit []byte) (int, error) {
	t.text = append(t.text, edit...)
	return len(t.text), nil
}

func (t *tape) Save(w io.Writer) error {
	_, err := w.Write(t.text)
	return err
}

func (t *tape) Load(r io.Reader) (err error) {
	t.text, err = io.ReadAll(r)
	return err
}

func open(disk vfs.FS) (*Journal[int], *tape, error) {
	machine := &tape{}
	j, err := Open(Config{Disk: disk, Dir: dir, CheckpointEdits: 1 << 30, Format: machine.Save, Log: slog.New(slog.DiscardHandler)}, machine)
	return j, machine, err
}

func contents(disk vfs.FS) (string, error) {
	j, machine, err := open(disk)
	if err != nil {
		return "", err
	}
	err = j.Close()
	return string(machine.text), err
}

// play follows a script of edits (letters), checkpoints (#) and restarts (!), until the disk
// fails. Each edit spans sectors. It returns what was acknowledged, and what was being tried.
func play(disk vfs.FS, script string) (acknowledged, tried string) {
	j, machine, err := open(disk)
	if err == nil {
		acknowledged = string(machine.text)
	}
	for _, step := range script {
		switch {
		case err != nil:
		case step == '#':
			err = j.Checkpoint()
		case step == '!':
			_ = j.Close()
			j, _, err = open(disk)
		default:
			tried = strings.Repeat(string(step), 700)
			if _, err = j.Submit([]byte(tried)); err == nil {
				acknowledged, tried = acknowledged+tried, ""
			}
		}
	}
	if j != nil {
		_ = j.Close()
	}
	return acknowledged, tried
}

func TestCrashAtEachStep(t *testing.T) {
	var checks sync.WaitGroup
	defer checks.Wait()
	for steps := 0; ; steps++ {
		disk, fuse := crashfs.New(), crashfs.NewFuse(steps)
		disk.SetFuse(fuse)
		acknowledged, tried := play(disk, "ab#c!d#e#f")
		check := func(how string, after *crashfs.FS, acknowledged, tried string) {
			if got, err := contents(after); err != nil || got != acknowledged && got != acknowledged+tried {
				t.Errorf("%s at step %d: %d bytes and error %v, but %d were acknowledged", how, steps, len(got), err, len(acknowledged))
			}
		}
		checks.Go(func() {
			check("power cut", disk.AfterPowerCut(nil), acknowledged, tried)
			check("torn power cut", disk.AfterPowerCut(rand.New(rand.NewPCG(1, uint64(steps)))), acknowledged, tried)
			// After a kill, whatever the next run saw must itself survive a power cut.
			disk.SetFuse(nil)
			j, machine, err := open(disk)
			if err != nil {
				t.Errorf("kill at step %d: %v", steps, err)
				return
			}
			defer j.Close()
			seen := acknowledged
			if string(machine.text) == acknowledged+tried {
				seen += tried
			}
			check("kill and power cut", disk.AfterPowerCut(nil), seen, "")
		})
		if !fuse.Blown() {
			if len(acknowledged) != 6*700 {
				t.Errorf("the whole script wrote %d bytes", len(acknowledged))
			}
			return
		}
	}
}

// killed returns a disk with two images and edits after each, and what it holds.
func killed(t *testing.T) (*crashfs.FS, string) {
	disk := crashfs.New()
	play(disk, "a")
	play(disk, "b")
	j, machine, err := open(disk)
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	for _, edit := range []string{"first", "second", "third"} {
		if _, err := j.Submit([]byte(edit)); err != nil {
			t.Fatal(err)
		}
	}
	return disk.AfterPowerCut(nil), string(machine.text)
}

func files(disk vfs.FS, prefix string) (paths []string) {
	names, _ := disk.List(dir)
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			paths = append(paths, dir+"/"+name)
		}
	}
	return paths
}

func rewrite(t *testing.T, disk vfs.FS, path string, change func([]byte)) {
	data, err := vfs.ReadFile(disk, path)
	if err == nil {
		change(data)
		err = vfs.WriteFile(disk, path, data)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestFlippedBitInTheLogIsNeverSkipped(t *testing.T) {
	disk, _ := killed(t)
	segments := files(disk, "edits-")
	path := segments[len(segments)-1]
	data, _ := vfs.ReadFile(disk, path)
	// Damage to the last frame looks like a crash. Datanodes, which have seen further, catch that.
	lastFrame := bytes.LastIndex(data, []byte(frameMagic))
	data = data[:lastFrame+100]
	for at := range lastFrame {
		damaged := slices.Clone(data)
		damaged[at] ^= 1 << (at % 8)
		if err := vfs.WriteFile(disk, path, damaged); err != nil {
			t.Fatal(err)
		}
		if got, err := contents(disk); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Fatalf("with byte %d flipped: %d bytes, and error %v", at, len(got), err)
		}
	}
}

func TestDamage(t *testing.T) {
	flip := func(data []byte) { data[len(data)/2] ^= 4 }
	newer := func(data []byte) {
		binary.BigEndian.PutUint32(data[8:], version+1)
		binary.BigEndian.PutUint32(data[12:], checksum(data[:12]))
	}
	last := func(disk vfs.FS, prefix string) string { return slices.Max(files(disk, prefix)) }
	for name, test := range map[string]struct {
		damage func(vfs.FS)
		want   string // In the error. Empty if nothing may be lost.
	}{
		"the newest image": {func(d vfs.FS) { rewrite(t, d, last(d, "image-"), flip) }, ""},
		"both images": {func(d vfs.FS) {
			for _, path := range files(d, "image-") {
				rewrite(t, d, path, flip)
			}
		}, "restore a backup"},
		"no images": {func(d vfs.FS) {
			for _, path := range files(d, "image-") {
				_ = d.Remove(path)
			}
		}, "never formats"},
		"the newest image and the log before it": {func(d vfs.FS) {
			rewrite(t, d, last(d, "image-"), flip)
			segments := files(d, "edits-")
			_ = d.Remove(segments[len(segments)-2])
		}, "the log is damaged"},
		"the newest image and all the log": {func(d vfs.FS) {
			rewrite(t, d, last(d, "image-"), flip)
			for _, path := range files(d, "edits-") {
				_ = d.Remove(path)
			}
		}, "the log that could replace it"},
		"a newer image": {func(d vfs.FS) { rewrite(t, d, last(d, "image-"), newer) }, "newer Millrace"},
		"a newer log":   {func(d vfs.FS) { rewrite(t, d, last(d, "edits-"), newer) }, "newer Millrace"},
		"a newer vote":  {func(d vfs.FS) { rewrite(t, d, last(d, "vote"), newer) }, "newer Millrace"},
		"no vote":       {func(d vfs.FS) { _ = d.Remove(last(d, "vote")) }, ""},
	} {
		disk, want := killed(t)
		test.damage(disk)
		before := files(disk, "")
		got, err := contents(disk)
		if test.want == "" && (err != nil || got != want) || test.want != "" && !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s: got %d of %d bytes and error %v, want %q", name, len(got), len(want), err, test.want)
		}
		if err != nil && !slices.Equal(before, files(disk, "")) {
			t.Errorf("%s: a refused start changed the directory", name)
		}
	}
}

func TestCompactionAndConcurrency(t *testing.T) {
	disk := crashfs.New()
	j, _, err := open(disk)
	if err != nil {
		t.Fatal(err)
	}
	const rounds, writers, size = 4, 8, segmentSize / 8
	for range rounds {
		var all sync.WaitGroup
		ends := make([]int, writers)
		for i := range ends {
			all.Go(func() { ends[i], _ = j.Submit(make([]byte, size)) })
		}
		all.Wait()
		if slices.Sort(ends); len(slices.Compact(ends)) != writers {
			t.Fatalf("writers shared results: %v", ends)
		}
		if err := j.Checkpoint(); err != nil {
			t.Fatal(err)
		}
	}
	if images, segments := files(disk, "image-"), files(disk, "edits-"); len(images) != imagesKept || len(segments) > 2 {
		t.Errorf("kept %v and %v", images, segments)
	}
	backup, err := j.Backup()
	if err != nil || j.Close() != nil {
		t.Fatal(err)
	}
	if err := Restore(disk, dir, backup); err == nil {
		t.Error("a restore overwrote a journal")
	}
	restored := crashfs.New()
	if err := Restore(restored, dir, backup); err != nil {
		t.Fatal(err)
	}
	if got, err := contents(restored); err != nil || len(got) != rounds*writers*size {
		t.Errorf("restored %d bytes: %v", len(got), err)
	}
}

func TestSomebodyElsesDirectoryIsLeftAlone(t *testing.T) {
	disk := crashfs.New()
	_ = vfs.MkdirAll(disk, dir)
	_, _ = disk.OpenFile(dir+"/current", os.O_CREATE)
	if _, err := contents(disk); err == nil || len(files(disk, "")) != 1 {
		t.Errorf("error %v, and files %v", err, files(disk, ""))
	}
}
