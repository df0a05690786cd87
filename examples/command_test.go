package examples_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/millrace-project/millrace/examples/wordcount"
	"github.com/millrace-project/millrace/internal/clustertest"
	"github.com/millrace-project/millrace/mapreduce"
	"github.com/millrace-project/millrace/mapreduce/format"
	"github.com/millrace-project/millrace/mapreduce/mrtest"
)

// These tests run the test binary itself as a job program.
var programs = map[string]func(*mapreduce.Driver, []string) error{
	"wordcount": wordcount.Run,
	// overwrite writes its first argument into each of eight files.
	"overwrite": func(d *mapreduce.Driver, args []string) error {
		_, err := mapreduce.Copy(mapreduce.Slice(slices.Repeat(args[:1], 8), 8)).Save(d, mapreduce.Dest{Path: args[1], Mode: mapreduce.Overwrite}, format.Lines)
		return err
	},
	"wait": func(d *mapreduce.Driver, args []string) error {
		_, err := mapreduce.NewMapJob(mrtest.Input(0), func(t *mapreduce.Task, _ int, _ func(string)) error {
			fmt.Println("started")
			<-t.Done()
			return nil
		}).Save(d, mapreduce.Dest{Path: args[0]}, format.Lines)
		return err
	},
}

func TestMain(m *testing.M) {
	if run := programs[os.Getenv("TEST_PROGRAM")]; run != nil {
		mapreduce.Main(run)
	}
	clustertest.Main(m)
}

func command(state, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], append([]string{"-D", "hadoop.tmp.dir=" + state}, args...)...)
	cmd.Env = append(os.Environ(), "TEST_PROGRAM="+program, "MILLRACE_CONF_DIR=", "HADOOP_CONF_DIR=", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// files lists the files under dir, apart from job history and the lock on the scratch root.
func files(t *testing.T, dir string) (names []string) {
	if err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(name, "history") && name != "local/.lock" {
			names = append(names, name)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return names
}

func TestExitCodesAndMessages(t *testing.T) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	fmt.Fprint(zip, rand.New(rand.NewPCG(1, 1)).Perm(1000))
	_ = zip.Close()
	good, cut := file(t, "a few words\n"), filepath.Join(t.TempDir(), "cut.gz")
	if err := os.WriteFile(cut, packed.Bytes()[:packed.Len()/2], 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{good, "OUT"}, 0, "Map input records=1"},
		{[]string{good}, 2, "IN OUT"},
		{[]string{"-D", "millrace.executor.memroy=1g", good, "OUT"}, 2, "millrace.executor.memory"},
		{[]string{good + ".absent", "OUT"}, 1, "input.absent"},
		{[]string{good, filepath.Dir(cut)}, 1, "exists"},
		{[]string{filepath.Dir(good), filepath.Dir(good) + "/out"}, 1, "input"},
		{[]string{cut, "OUT"}, 1, "cut.gz"},
		{[]string{"-D", "mapreduce.input.linerecordreader.line.maxlength=5", good, "OUT"}, 1, "maxlength"},
	} {
		state, parent := t.TempDir(), t.TempDir()
		if i := slices.Index(c.args, "OUT"); i >= 0 {
			c.args[i] = parent + "/new/out"
		}
		var stdout, stderr bytes.Buffer
		cmd := command(state, "wordcount", c.args...)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		_ = cmd.Run()
		if cmd.ProcessState.ExitCode() != c.code || !strings.Contains(stderr.String(), c.want) || stdout.Len() > 0 {
			t.Errorf("%v: exit %d, want %d and %q:\n%s%s", c.args, cmd.ProcessState.ExitCode(), c.code, c.want, &stdout, &stderr)
		}
		if made, _ := os.ReadDir(parent); len(made) > 0 != (c.code == 0) || len(files(t, state)) > 0 || len(files(t, filepath.Dir(good))) != 1 {
			t.Errorf("%v left %v and %v", c.args, made, files(t, state))
		}
	}
}

func TestASignalCancelsAndLeavesNothing(t *testing.T) {
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		dir := t.TempDir()
		cmd := command(dir, "wait", dir+"/out")
		stdout, err := cmd.StdoutPipe()
		if err != nil || cmd.Start() != nil {
			t.Fatal("the program did not start", err)
		}
		_, _ = stdout.Read(make([]byte, 1))
		_ = cmd.Process.Signal(signal)
		_ = cmd.Wait()
		if cmd.ProcessState.ExitCode() != code || len(files(t, dir)) > 0 {
			t.Errorf("%v: exit %d, and left %v", signal, cmd.ProcessState.ExitCode(), files(t, dir))
		}
	}
}

func TestAKilledOverwriteLeavesOneWholeOutput(t *testing.T) {
	state, dir, random := t.TempDir(), t.TempDir(), rand.New(rand.NewPCG(1, 1))
	out, current := dir+"/out", "first"
	start := time.Now()
	if message, err := command(state, "overwrite", current, out).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, message)
	}
	whole := time.Since(start)
	for round := range 25 {
		next := fmt.Sprint(round)
		cmd := command(state, "overwrite", next, out)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Duration(random.Float64() * float64(whole)))
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		// The next run cleans up, and is then refused, since the output exists.
		if message, _ := command(state, "wordcount", file(t, ""), out).CombinedOutput(); !bytes.Contains(message, []byte("exists")) {
			t.Fatalf("round %d: %s", round, message)
		}
		var content []byte
		for _, name := range files(t, dir) {
			part, _ := os.ReadFile(filepath.Join(dir, name))
			content = append(content, part...)
		}
		if bytes.HasPrefix(content, []byte(next+"\n")) {
			current = next
		}
		if string(content) != strings.Repeat(current+"\n", 8) || len(files(t, dir)) != 9 || len(files(t, state)) > 0 {
			t.Fatalf("round %d: %q in %v, and scratch files %v", round, content, files(t, dir), files(t, state))
		}
	}
}
