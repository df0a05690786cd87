package mapreduce_test

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	mr "github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func writeFile(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

// tree returns the content of every file under dir, and names its empty directories.
func tree(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	if err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if path := filepath.Join(dir, name); err == nil && !entry.IsDir() {
			files[name] = string(must(os.ReadFile(path)))
		} else if err == nil && len(must(os.ReadDir(path))) == 0 {
			files[name+"/"] = ""
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return files
}

func TestModes(t *testing.T) {
	d, out := mrtest.Driver(t), t.TempDir()+"/out"
	save := func(line string, dest mr.Dest) error {
		dest.Path = out
		_, err := mr.NewJob(mrtest.Input(line), words, sum[string]).Reducers(1).Save(d, dest, format.TSV)
		return err
	}
	expect(t, save("a a", mr.Dest{}), "<nil>")
	expectError(t, save("b", mr.Dest{}), "exists")
	expectError(t, save("b", mr.Dest{Mode: mr.Overwrite, Compression: "rar"}), "rar")
	expectError(t, save("b", mr.Dest{Mode: mr.Overwrite, Check: func(c mr.Counters) error {
		return fmt.Errorf("only %d", c[mr.ReduceOutputRecords])
	}}), "only 1")
	expect(t, tree(t, out), "map[_SUCCESS: part-r-00000:a\t2\n]")
	expect(t, save("c", mr.Dest{Mode: mr.Overwrite}), "<nil>")
	expect(t, tree(t, out), "map[_SUCCESS: part-r-00000:c\t1\n]")
	expect(t, save("d", mr.Dest{Mode: mr.Append, Compression: "gzip"}), "<nil>")

	// A second job reads what those wrote.
	got, _ := mrtest.Collect(t, mr.NewJob(format.Text(out), words, sum[string]).Reducers(1).Results())
	expect(t, got, "[{1 2} {c 1} {d 1}]")
}

func TestMapOnlyAndEmptyOutputs(t *testing.T) {
	d, dir := mrtest.Driver(t), t.TempDir()
	job := mr.NewMapJob(mrtest.Input(1, 2), func(_ *mr.Task, n int, emit func(int)) error {
		for range n - 1 {
			emit(n)
		}
		return nil
	})
	must(job.Save(d, mr.Dest{Path: dir + "/all"}, format.TSV))
	must(job.Save(d, mr.Dest{Path: dir + "/some", SkipEmpty: true, Prefix: "n", Suffix: ".tsv"}, format.TSV))
	must(mr.NewJob(format.Text(t.TempDir()), words, sum[string]).TotalOrder().Reducers(2).Save(d, mr.Dest{Path: dir + "/none"}, format.TSV))
	expect(t, tree(t, dir), "map[all/_SUCCESS: all/part-m-00000: all/part-m-00001:2\n none/_SUCCESS: none/part-r-00000: none/part-r-00001: some/_SUCCESS: some/n00001.tsv:2\n]")
}

var (
	rejects = mr.NewNamedOutput[string]("rejects/part", format.Lines)
	lengths = mr.NewNamedOutput[int]("lengths", format.TSV)
)

func TestNamedOutputsComeOnlyFromWinningAttempts(t *testing.T) {
	job := mr.NewJob(mr.Slice([]string{"!bad", "good"}, 1), func(t *mr.Task, line string, emit func(string, int)) error {
		if line[0] == '!' {
			return rejects.Write(t, fmt.Sprint(line, t.Try()))
		} else if t.Try() == 0 {
			return errors.New("not yet")
		}
		return words(t, line, emit)
	}, func(t *mr.Task, word string, _ iter.Seq[int], emit func(string)) error {
		emit(word)
		return lengths.Write(t, len(word))
	}).TotalOrder().Reducers(2)
	out := t.TempDir() + "/out"
	must(job.Save(mrtest.Driver(t), mr.Dest{Path: out, SkipEmpty: true}, format.Lines))
	expect(t, tree(t, out), "map[_SUCCESS: lengths-r-00000:4\n part-r-00000:good\n rejects/part-m-00000:!bad1\n]")
}

func TestOneNameCannotHaveTwoFormats(t *testing.T) {
	type row = mr.Pair[string, int]
	save := func(out string, separators ...string) error {
		_, err := mr.NewMapJob(mr.Slice(separators, 1), func(t *mr.Task, separator string, _ func(string)) error {
			return errors.Join(
				mr.NewNamedOutput("plain", format.TSV[row]).Write(t, row{"a", 1}),
				mr.NewNamedOutput("plain", format.TSV[row]).Write(t, row{"b", 2}),
				mr.NewNamedOutput("side", format.Separated[row](separator, "|")).Write(t, row{"c", 3}))
		}).Save(mrtest.Driver(t), mr.Dest{Path: out, SkipEmpty: true}, format.Lines)
		return err
	}
	out := t.TempDir() + "/out"
	expectError(t, save(out, ",", ";"), `called "side" have different formats`)
	must(0, save(out, ",", ","))
	expect(t, tree(t, out), "map[_SUCCESS: plain-m-00000:a\t1\nb\t2\na\t1\nb\t2\n side-m-00000:c,3|c,3|]")
}

func day(line string) string { return mr.PartitionDir("dt", strings.Fields(line)[0]) }

func TestDirectoriesChosenByTheData(t *testing.T) {
	d, out := mrtest.Driver(t), t.TempDir()+"/out"
	var lines []string
	for i := range 120 { // More directories than may be open at once.
		lines = append(lines, fmt.Sprint(i%40, " ", i))
	}
	must(mr.Copy(mr.Slice(lines, 1)).SaveBy(d, mr.Dest{Path: out}, day, format.Lines))
	must(mr.Copy(mr.Slice([]string{"7 new", "../a:b x"}, 1)).SaveBy(d, mr.Dest{Path: out, Mode: mr.ReplaceDirs}, day, format.Lines))
	want := map[string]string{"_SUCCESS": "", "dt=..%2Fa%3Ab/part-m-00000": "../a:b x\n"}
	for _, line := range lines {
		want[day(line)+"/part-m-00000"] += line + "\n"
	}
	want["dt=7/part-m-00000"] = "7 new\n"
	if got := tree(t, out); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if back, _ := mrtest.Collect(t, mr.Copy(format.Text(out))); len(back) != 119 || !slices.Contains(back, "39 119") {
		t.Errorf("read back %v", back)
	}
	_, err := mr.Copy(mrtest.Input("../up")).SaveBy(d, mr.Dest{Path: out + "2"}, func(s string) string { return s }, format.Lines)
	expectError(t, err, `"../up" cannot name an output`)
}

func TestAJobSavesByDirectory(t *testing.T) {
	out := t.TempDir() + "/out"
	job := mr.NewJob(mrtest.Input("a b", "a"), words, sum[string]).Reducers(1)
	must(job.SaveBy(mrtest.Driver(t), mr.Dest{Path: out}, func(c count) string { return mr.PartitionDir("word", c.Key) }, format.TSV))
	expect(t, tree(t, out), "map[_SUCCESS: word=a/part-r-00000:a\t2\n word=b/part-r-00000:b\t1\n]")
}
