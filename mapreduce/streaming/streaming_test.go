package streaming

import (
	"bufio"
	"bytes"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/clustertest"
	"github.com/millrace-project/millrace/internal/compress"
	ft "github.com/millrace-project/millrace/internal/formattest"
)

const commandVariable = "STREAMING_TEST_COMMAND"

// TestMain lets the test binary stand for the streaming command.
func TestMain(m *testing.M) {
	clustertest.Serve()
	if os.Getenv(commandVariable) != "" {
		os.Exit(Execute(os.Args[1:]))
	}
	m.Run()
}

func command(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], append([]string{"-D", "hadoop.tmp.dir=" + t.TempDir()}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), commandVariable+"=1", "MILLRACE_CONF_DIR=", "HADOOP_CONF_DIR=", "GORACE=atexit_sleep_ms=0")
	return cmd
}

type files = map[string]string

// output returns the files of a job's output, decompressed.
func output(t *testing.T, dir string) files {
	found := files{}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if strings.ContainsAny(e.Name()[:1], "._") {
			continue
		}
		var r io.Reader = strings.NewReader(ft.Content(t, dir, e.Name()))
		if codec, ok := compress.ForFile(e.Name()); ok {
			r = codec.NewReader(r)
		}
		content, err := io.ReadAll(r)
		ft.Must(t, err)
		found[e.Name()] = string(content)
	}
	return found
}

// words cuts a test's command line at spaces. A ~ stands for a space within a word.
func words(line string) []string {
	all := strings.Split(line, " ")
	for i := range all {
		all[i] = strings.ReplaceAll(all[i], "~", " ")
	}
	return all
}

const (
	lib         = "org.apache.hadoop.mapred.lib."
	partitioned = "-partitioner " + lib + fieldPartitioner
	compared    = "-D mapreduce.job.output.key.comparator.class=" + lib + fieldComparator
)

func one(content string) files { return files{"part-00000": content} }

func shell(text string) files { return files{"s": "#!/bin/sh\n" + text + "\n"} }

// Each case runs with -input in -output out, in a directory that holds in and the other files.
var cases = []struct {
	name, in string
	files    files
	args     string
	want     files
	status   int
	stderr   []string
}{
	{name: "generic options come anywhere", in: "b\na\n", args: "-mapper cat -Dmapred.reduce.tasks=0 -jobconf mapred.textoutputformat.separator=,", want: one("b,\na,\n")},
	{name: "inputs repeat, and are lists", in: "1\n", files: files{"a": "2\n", "b": "3\n", "c": "4\n", "d": "5\n"}, args: "-input a,{b,c} d -mapper cat", want: one("1\t\n2\t\n3\t\n4\t\n5\t\n")},
	{name: "unknown flag", args: "-maper cat", status: 1, stderr: []string{"-maper"}},
	{name: "unquoted command", args: "-mapper python3 m.py", status: 1, stderr: []string{`"m.py"`, "quotes"}},
	{name: "input reader", args: "-inputreader StreamXmlRecord,begin=a,end=b", status: 1, stderr: []string{"-inputreader is not supported"}},
	{name: "background", args: "-background", status: 1, stderr: []string{"-background is not supported"}},
	{name: "debug script", args: "-mapdebug d", status: 1, stderr: []string{"-mapdebug is not supported"}},
	{name: "typed bytes", args: "-mapper cat -io typedbytes", status: 1, stderr: []string{"typedbytes", "keyonlytext"}},
	{name: "Java mapper", args: "-mapper com.example.Words", status: 1, stderr: []string{"com.example.Words", identityMapper}},
	{name: "Java partitioner", args: "-partitioner com.example.HashPartitioner", status: 1, stderr: []string{"com.example.HashPartitioner", fieldPartitioner}},
	{name: "Java comparator", args: "-D mapred.output.key.comparator.class=a.Mine", status: 1, stderr: []string{"a.Mine", fieldComparator}},
	{name: "path filter", args: "-D mapreduce.input.pathFilter.class=a.Mine", status: 1, stderr: []string{"mapreduce.input.pathFilter.class=a.Mine", "glob"}},
	{name: "path filter by its old name", args: "-D mapred.input.pathFilter.class=a.Mine", status: 1, stderr: []string{"pathFilter.class=a.Mine"}},
	{name: "record reader", args: "-D stream.recordreader.class=a.Mine", status: 1, stderr: []string{"stream.recordreader.class=a.Mine"}},
	{name: "partitioner of the new API", args: "-D mapreduce.job.partitioner.class=a.Mine", status: 1, stderr: []string{"a.Mine", "-partitioner"}},
	{name: "combiner's groups", args: "-D mapreduce.job.combiner.group.comparator.class=a.Mine", status: 1, stderr: []string{"comparator.class=a.Mine"}},
	{name: "JVM tuning", args: "-mapper cat -D mapred.child.java.opts=-Xmx1g -D mapreduce.map.memory.mb=9 -verbose", want: one(""),
		stderr: []string{"JVM: mapred.child.java.opts, mapreduce.map.memory.mb\n", "\nmapreduce.map.memory.mb=9\n"}},
	{name: "lazy output", in: "a\n", args: "-mapper cat -numReduceTasks 3 -lazyOutput", want: files{"part-00002": "a\t\n"}},

	{name: "reducer NONE", in: "b\na\n", args: "-mapper cat -reducer NONE -numReduceTasks 2", want: one("b\t\na\t\n")},
	{name: "no reducers, a part for each file, largest first", in: "b\n", files: files{"x": "d\nc\n", "y": ""}, args: "-input x y -mapper cat -reducer false -numReduceTasks 0",
		want: files{"part-00000": "d\t\nc\t\n", "part-00001": "b\t\n", "part-00002": ""}},
	{name: "no reducer is identity", in: "b\t1\na\t2\nb\t0\n", args: "-mapper cat", want: one("a\t2\nb\t1\nb\t0\n")},
	{name: "no mapper gives offsets", in: "first ln\nb\nc\n", args: "-reducer " + lib + identityReducer, want: one("0\tfirst ln\n9\tb\n11\tc\n")},
	{name: "aggregate", in: "LongValueSum:id\t2\nUniqValueCount:u\tx\nLongValueSum:id\t3\nUniqValueCount:u\tx\nDoubleValueSum:d\t1e7\n", args: "-mapper cat -reducer aggregate",
		want: one("d\t1.0E7\nid\t5\nu\t1\n")},
	{name: "aggregate without a kind", in: "id\t2\n", args: "-mapper cat -reducer aggregate", status: 1, stderr: []string{`"id"`, "LongValueSum"}},
	{name: "aggregate of a word", in: "LongValueSum:id\ttwo\n", args: "-mapper cat -reducer aggregate", status: 1, stderr: []string{`"two"`}},

	{name: "quotes end arguments", in: "a b\n", args: "-mapper cut~-d'~'~-f1", want: one("a\t\n")},
	{name: "no shell", args: "-mapper echo~$HOME~*~|~wc;~`id`", want: one("$HOME * | wc; `id`\t\n")},
	{name: "the task's directory comes before PATH", files: files{"cat": "#!/bin/sh\necho mine\n"}, args: "-file cat -file cat -mapper cat", want: one("mine\t\n")},
	{name: "a script that was not sent", files: shell("cat"), args: "-mapper ./s", status: 1, stderr: []string{"no such program", "add -files s"}},
	{name: "files and archives", files: files{"d/t.txt": "T\n", "u.txt": "U\n"}, args: "-files d/t.txt#x -cacheFile u.txt -archives a.tgz#y -cacheArchive a.tgz -mapper cat~x~u.txt~y/in~a.tgz/in",
		in: "I\n", want: one("I\t\nI\t\nT\t\nU\t\n")},
	{name: "tasks do not share a directory", in: "a\n", files: shell("ls; touch mine"), args: "-input in -files s -mapper s", want: one("s\t\ns\t\n")},

	{name: "mapper input has no offset", in: "a\r\nb", args: "-mapper tr~\\n~$", want: one("a$b$\t\n")},
	{name: "unless it is asked for", in: "a\nb\n", args: "-mapper cat -D stream.map.input.ignoreKey=false -D stream.map.input.field.separator=:", want: one("0:a\t\n2:b\t\n")},
	{name: "other formats send keys", in: "a,b,c\n", args: "-mapper cat -inputformat KeyValueTextInputFormat -D key.value.separator.in.input.line=, -D stream.map.input.field.separator==", want: one("a=b,c\t\n")},
	{name: "lines for each mapper", in: "a\nb\nc\n", args: "-mapper cat -reducer NONE -inputformat " + lib + nLineInput + " -D mapred.line.input.format.linespermap=2",
		want: files{"part-00000": "0\ta\n2\tb\n", "part-00001": "4\tc\n"}},
	{name: "record delimiter", in: "a<>b", args: "-mapper cat -D textinputformat.record.delimiter=<>", want: one("a\t\nb\t\n")},

	{name: "mapper output is cut at the first tab", in: "a\tb\tc\n", args: "-mapper cat -reducer cat -D stream.reduce.input.field.separator=|", want: one("a|b\tc\n")},
	{name: "or at the nth separator", in: "a::b::c::d\na::b\n", args: "-mapper cat -D stream.map.output.field.separator=:: -D stream.num.map.output.key.fields=2", want: one("a::b\tc::d\na::b\t\n")},
	{name: "a lone CR ends a line", in: "b a\n", args: "-mapper tr~'~'~\\r", want: one("a\t\nb\t\n")},
	{name: "keys rise by unsigned bytes", in: "é\nb\nB\n\xff\na\t1\n", args: "-mapper cat -reducer cat", want: one("B\t\na\t1\nb\t\né\t\n\xff\t\n")},
	{name: "an empty value keeps its tab", in: "a\n", args: "-mapper cat -reducer tr~\\t~T", want: one("aT\t\n")},
	{name: "but not with keys only", in: "b\t1\na\n", args: "-mapper cat -reducer cat -D stream.map.output=keyonlytext -D stream.reduce.input=keyonlytext -D stream.reduce.output=keyonlytext", want: one("a\nb\t1\n")},
	{name: "reducer output", in: "a.b.c\n", args: "-mapper cat -reducer cat -D stream.reduce.output.field.separator=. -D stream.num.reduce.output.key.fields=2 -D mapreduce.output.textoutputformat.separator=;", want: one("a.b;c\t\n")},
	{name: "a combiner has the reducer's separators", in: "b\t1\na\t2\nb\t1\n", args: "-mapper cat -combiner uniq -D stream.reduce.input.field.separator=, -D stream.reduce.output.field.separator=,",
		want: one("a\t2\nb\t1\n"), stderr: []string{"Combine output records=2"}},
	{name: "a reducer without input", in: "a\n", files: shell("echo ran >&2; grep -c ''; true"), args: "-files s -mapper cat -reducer s -numReduceTasks 2",
		want: files{"part-00000": "1\t\n", "part-00001": ""}, stderr: []string{"ran"}},
	{name: "compressed output", in: "a\n", args: "-mapper cat -D mapred.output.compress=true -D mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec", want: files{"part-00000.gz": "a\t\n"}},
	{name: "no output", in: "a\n", args: "-mapper cat -outputformat " + lib + nullOutput},
	{name: "a line of many megabytes", args: "-mapper head~-c~5000000~/dev/zero -reducer sh~-c~'wc~-c~|~xargs'", want: one("5000002\t\n")},

	{name: "reports", files: shell(`printf 'reporter:counter:g,c,5\nreporter:counter:g,c,-2\nreporter:status:busy\nreporter:counter:g,c,d,1\nplain\n' >&2`), args: "-files s -mapper s",
		want: one(""), stderr: []string{"\tg\n\t\tc=3\n", "ignored a report", "plain"}},
	{name: "report prefix", files: shell(`echo 'r/counter:g,c,5' >&2`), args: "-files s -mapper s -D stream.stderr.reporter.prefix=r/", want: one(""), stderr: []string{"c=5\n"}},
	{name: "silence times out", args: "-mapper sleep~100 -D mapreduce.task.timeout=300 -D mapreduce.map.maxattempts=1", status: 1, stderr: []string{"mapreduce.task.timeout"}},

	{name: "environment", in: "abc\n", args: "-files s -mapper s -reducer NONE -D my.own-token=$(x) -D mapred.job.name=N -D fs.s3a.secret.key=hidden -cmdenv A=x~y -D mapred.child.env=B=1",
		files: shell(`j=${mapreduce_job_id#job_}; test -d "$TMPDIR" || exit 1
			test "$mapred_tip_id $mapreduce_task_attempt_id $map_input_file" = "task_${j}_m_000000 attempt_${j}_m_000000_0 $mapreduce_map_input_file" || exit 2
			echo $mapreduce_task_partition ${map_input_file%%/*} ${map_input_file##*/} $mapreduce_map_input_start $map_input_length
			echo $my_own_token $mapred_job_name $mapreduce_job_name $fs_s3a_secret_key $A $B
			echo side > "$mapreduce_task_output_dir/side-$mapred_task_partition"`),
		want: files{"part-00000": "0 file: in 0 4\t\n$(x) N N x y 1\t\n", "side-0": "side\n"}},
	{name: "a huge setting is cut", files: shell("echo ${#big}"), args: "-files s -mapper s -D big=" + strings.Repeat("x", 100_000), want: one("20000\t\n"), stderr: []string{"cut a setting"}},

	{name: "a script fails", in: "a\n", files: shell("echo try $mapred_task_id >&2; exit 3"), args: "-files s -mapper s", status: 1, stderr: []string{"failed 4 times", "exit status 3", "/in:", "_m_000000_3\n"}},
	{name: "a retry succeeds", files: shell(`echo ${mapred_task_id##*_}; echo reporter:counter:g,c,1 >&2; test ${mapred_task_id##*_} = 2`), args: "-files s -mapper s", want: one("2\t\n"), stderr: []string{"c=1\n"}},
	{name: "failure may be ignored", in: "a\n", args: "-mapper grep~b -D stream.non.zero.exit.is.failure=false", want: one("")},
	{name: "an early exit is no failure", in: strings.Repeat("a\n", 450_000), args: "-mapper head~-1", want: one("a\t\n")},

	{name: "bad setting", args: "-numReduceTasks many", status: 3, stderr: []string{"mapreduce.job.reduces"}},
	{name: "bad key options", args: compared + " -D mapreduce.partition.keycomparator.options=-k0x", status: 3, stderr: []string{"-k0x"}},
	{name: "missing input", args: "-input gone -mapper cat", status: 5, stderr: []string{"gone does not exist"}},
	{name: "missing file", args: "-file gone -mapper cat", status: 5, stderr: []string{"gone"}},
	{name: "existing output", files: files{"out/old": "kept"}, args: "-mapper cat", status: 5, stderr: []string{"exists"}, want: files{"old": "kept"}},

	{name: "default partitions", in: "a\né\nhadoop\n", args: "-mapper cat -numReduceTasks 7 -lazyOutput", want: files{"part-00002": "a\t\n", "part-00000": "é\t\n", "part-00004": "hadoop\t\n"}},
	{name: "partitions by field", in: "a.1\na.2\n\n", args: "-mapper cat -numReduceTasks 7 -lazyOutput " + partitioned + " -D map.output.key.field.separator=. -D num.key.fields.for.partition=1 -D mapred.text.key.partitioner.options=-k2",
		want: files{"part-00006": "a.1\t\na.2\t\n", "part-00000": "\t\n"}},
	{name: "order by field, ties as they came", in: "z.9\nq\nb.10\na.10\nc.-1\n", args: "-mapper cat -reducer cat " + compared + " -D mapreduce.map.output.key.field.separator=. -D mapred.text.key.comparator.options=-k2,2nr",
		want: one("b.10\t\na.10\t\nz.9\t\nc.-1\t\nq\t\n")},
	{name: "order with a combiner", in: "9\n10\n9\n", args: "-mapper cat -combiner uniq " + compared + " -D mapred.text.key.comparator.options=-n", want: one("9\t\n10\t\n")},
	{name: "field selection", in: "a,b,c,d\n", want: one("b\tc,d,c\n"),
		args: "-mapper " + lib + fieldSelection + " -reducer " + lib + fieldSelection + " -D mapred.data.field.separator=, -D map.output.key.value.fields.spec=2,1:2- -D reduce.output.key.value.fields.spec=1:2-3,0"},
}

func TestCommand(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			all := files{"in": c.in}
			maps.Copy(all, c.files)
			dir := ft.Dir(t, all)
			if strings.Contains(c.args, "a.tgz") {
				ft.Must(t, exec.Command("tar", "-C", dir, "-czf", filepath.Join(dir, "a.tgz"), "in").Run())
			}
			var stderr bytes.Buffer
			cmd := command(t, dir, words("-input in -output out "+c.args)...)
			cmd.Stderr = &stderr
			_ = cmd.Run()
			if status := cmd.ProcessState.ExitCode(); status != c.status {
				t.Errorf("exit status %d, want %d", status, c.status)
			}
			if got := output(t, filepath.Join(dir, "out")); !maps.Equal(got, c.want) {
				t.Errorf("got %.200q, want %q", got, c.want)
			}
			for _, want := range c.stderr {
				if !strings.Contains(stderr.String(), want) {
					t.Errorf("standard error lacks %q", want)
				}
			}
			if t.Failed() {
				t.Log(stderr.String())
			}
		})
	}
}

func TestSequenceFilesOutAndIn(t *testing.T) {
	dir := ft.Dir(t, files{"in": "a\t1\nb\t2\n"})
	for _, args := range []string{
		"-input in -output seq -mapper cat -outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat -D mapred.output.compress=true",
		"-input seq/part-00000 -output out -mapper tr~\\t~= -inputformat SequenceFileAsTextInputFormat",
	} {
		if said, err := command(t, dir, words(args)...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, said)
		}
	}
	if got := ft.Content(t, dir, "out/part-00000"); got != "a=1\t\nb=2\t\n" {
		t.Errorf("got %q", got)
	}
}

func TestInterruption(t *testing.T) {
	dir := ft.Dir(t, files{"in": "a\n", "s": "echo started >&2; sleep 100"})
	cmd := command(t, dir, words("-input in -output out -file s -mapper s")...)
	stderr, err := cmd.StderrPipe()
	ft.Must(t, err)
	ft.Must(t, cmd.Start())
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.Contains(lines.Text(), "msg=started") {
			ft.Must(t, cmd.Process.Signal(os.Interrupt))
		}
	}
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != exitInterrupted {
		t.Errorf("ended with %s", cmd.ProcessState)
	}
	if left, _ := os.ReadDir(dir); len(left) != 2 {
		t.Errorf("left %v", left)
	}
}
