package format_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	ft "github.com/millrace-project/millrace/internal/formattest"
	"github.com/millrace-project/millrace/mapreduce/format"
)

func TestPaths(t *testing.T) {
	files := map[string]string{}
	for name := range strings.FieldsSeq(`flat/a flat/b flat/_SUCCESS flat/.a.crc flat/c._COPYING_ flat/_logs/x
		tree/dt=1/h=2/p tree/dt=2/q tree/_k=3/r tree/top nested/sub/n run[1]/z .dot/in/d`) {
		files[name] = name[strings.LastIndex(name, "/")+1:]
	}
	dir := ft.Dir(t, files) + "/"
	for _, name := range []string{"empty", "loop", "broken", "pipe"} {
		ft.Must(t, os.Mkdir(dir+name, 0o755))
	}
	ft.Must(t, os.Symlink(dir+"loop", dir+"loop/k=v"))
	ft.Must(t, os.Symlink(dir+"gone", dir+"broken/link"))
	ft.Must(t, syscall.Mkfifo(dir+"pipe/p", 0o644))

	for path, want := range map[string]string{
		"flat": "a b", "flat/*": "a b", "flat/{b,a}": "a b", "flat/_SUCCESS": "_SUCCESS", "flat/_S*": "_SUCCESS",
		"tree": "r p q top", "tree/dt=[2-9]": "q", "nested/*": "n", "run[1]": "z", "empty": "", ".dot/*": "d",
	} {
		t.Run(path, func(t *testing.T) { ft.Expect(t, format.Text(dir+path), strings.Fields(want)) })
	}
	ft.Expect(t, format.Text(dir+"flat/b", "file://"+dir+"flat"), []string{"b", "a", "b"})
	ft.Expect(t, format.Text(dir+"nested"), []string{"n"}, "mapreduce.input.fileinputformat.input.dir.recursive=true")

	for path, want := range map[string]string{
		"gone": "does not exist", "flat/*.csv": "matches no file", "flat/*/x": "matches no file", "nested": "input.dir.recursive",
		"loop": "link to a directory that holds it", "broken": "link to a file that does not exist", "pipe": "is a pipe",
	} {
		t.Run(path, func(t *testing.T) { ft.ExpectError(t, format.Text(dir+path), []string{dir + path, want}) })
	}
	ft.ExpectError(t, format.Text(), []string{"no input path"})
	ft.ExpectError(t, format.Text(""), []string{"is empty"})
}
