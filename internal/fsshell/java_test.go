package fsshell

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/hdfstest"
	"github.com/millrace-project/millrace/internal/storetest"
)

var update = flag.Bool("update", false, "record what Hadoop's shell prints in testdata/hadoop.txt")

const recorded = "testdata/hadoop.txt"

// A script is testdata/commands.txt, made out for one cluster.
type script struct {
	lines      []string
	commands   [][]string // A user, and the arguments.
	uri, local string
}

// numbers is a SequenceFile with the one record 7, "seven".
const numbers = "SEQ\x06\x20org.apache.hadoop.io.IntWritable\x19org.apache.hadoop.io.Text\x00\x00\x00\x00\x00\x00" +
	"0123456789abcdef" + "\x00\x00\x00\x0a\x00\x00\x00\x04" + "\x00\x00\x00\x07\x05seven"

// zipped is a gzip file of the line "zipped". Its size is in the recorded output, so no compressor may choose it.
const zipped = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff" + "\x00\x07\x00\xf8\xffzipped\n" + "\x01\x00\x00\xff\xff" + "\xac\x00\x3a\xc7\x07\x00\x00\x00"

func newScript(t *testing.T, uri string) script {
	local := storetest.Local(t)
	var lines string
	for i := range 20 {
		lines += fmt.Sprintf("%-127s|\n", fmt.Sprint("line ", i))
	}
	local.Write(tree{
		"hello.txt": "hello\n", "lines.txt": lines, "empty": "", "hello.gz": zipped, "numbers.seq": numbers,
		"tree/top": "top\n", "tree/sub/1": "one\n", "tree/sub/2": "two\n", "tree/void/": "",
	})
	text, err := os.ReadFile("testdata/commands.txt")
	check(t, err)
	s := script{uri: uri, local: local.Name}
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line[0] == '#' {
			continue
		}
		user := "ann"
		rest, sudo := strings.CutPrefix(line, "sudo ")
		if sudo {
			user = dfs.User(nil)
		}
		words := strings.Split(strings.NewReplacer(" _ ", " ", " ", "\t", "LOCAL", s.local, "HDFS", uri).Replace(rest), "\t")
		s.lines, s.commands = append(s.lines, line), append(s.commands, append([]string{user, "-fs", uri, "-Ddfs.replication=1"}, words...))
	}
	return s
}

type result struct{ out, err, code string }

// transcript hides what differs from run to run, and the usage that follows a mistake.
func (s script) transcript(results []result) string {
	var text string
	for i, r := range results {
		if r.code == "255" {
			r.err = r.err[:strings.IndexByte(r.err, '\n')+1]
		}
		if strings.HasPrefix(s.lines[i], "-df") {
			r.out = regexp.MustCompile(` +(\d+)?`).ReplaceAllString(r.out, " ")
		}
		// Hadoop logs this line, where we print it.
		r.err = regexp.MustCompile(`(?m)^Moved: .*\n`).ReplaceAllString(r.err, "")
		text += fmt.Sprintf("$ %s\n%s%s", s.lines[i], r.out, regexp.MustCompile(`(?m)^.`).ReplaceAllString(r.err, "! $0"))
		if r.code != "0" {
			text += "exit " + r.code + "\n"
		}
	}
	text = strings.NewReplacer(s.uri, "HDFS", s.local, "LOCAL", ":"+dfs.User(nil)+":", ":SUPERUSER:").Replace(text)
	return regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d`).ReplaceAllString(
		regexp.MustCompile(`(\d\d:\d\d):\d\d`).ReplaceAllString(text, "$1:ss"), "yyyy-mm-dd hh:mm")
}

func (s script) runOurs(t *testing.T) string {
	var results []result
	for _, command := range s.commands {
		c, args, err := conf.FromArgs(append([]string{"-D" + conf.StorageUser.Key + "=" + command[0]}, command[1:]...))
		check(t, err)
		var out, errOut strings.Builder
		code := Run(t.Context(), c, args, strings.NewReader("from stdin\n"), &out, &errOut)
		results = append(results, result{out.String(), errOut.String(), fmt.Sprint(code)})
	}
	return s.transcript(results)
}

func (s script) runJava(t *testing.T) string {
	var lines string
	for _, command := range s.commands {
		lines += strings.Join(command, "\t") + "\n"
	}
	file := filepath.Join(t.TempDir(), "commands")
	check(t, os.WriteFile(file, []byte(lines), 0o666))
	cmd := hdfstest.Java(t, "testdata/Shell.java", file)
	var problems strings.Builder
	cmd.Stderr = &problems
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &problems)
	}
	var results []result
	for one := range strings.SplitSeq(strings.TrimSuffix(string(out), "\x02"), "\x02") {
		parts := strings.Split(one, "\x01")
		results = append(results, result{parts[0], parts[1], strings.Replace(parts[2], "-1", "255", 1)})
	}
	return s.transcript(results)
}

func compare(t *testing.T, got, want string) {
	t.Helper()
	ours, theirs := strings.Split(got, "$ "), strings.Split(want, "$ ")
	if len(ours) != len(theirs) {
		t.Fatalf("%d commands, and %d recorded; run with -update", len(ours), len(theirs))
	}
	for i := range ours {
		if ours[i] != theirs[i] {
			t.Errorf("ours:\n$ %sHadoop's:\n$ %s", ours[i], theirs[i])
		}
	}
}

// TestSameAsHadoop runs both shells against Apache's servers.
func TestSameAsHadoop(t *testing.T) {
	t.Parallel()
	cluster := hdfstest.Start(t, hdfstest.Options{})
	want := newScript(t, cluster.URI).runJava(t)
	if *update {
		check(t, os.WriteFile(recorded, []byte(want), 0o666))
	}
	root := storetest.Open(t, cluster.Conf, "/")
	for _, name := range []string{"/t", "/user", "/private"} {
		check(t, root.FS.RemoveAll(t.Context(), name))
	}
	compare(t, newScript(t, cluster.URI).runOurs(t), want)
}

// TestSameAsRecorded needs no Java: it runs our shell against our own servers.
func TestSameAsRecorded(t *testing.T) {
	t.Parallel()
	want, err := os.ReadFile(recorded)
	check(t, err)
	// How a refusal of access is worded is up to the server, as is whether truncating takes time.
	varies := regexp.MustCompile(`(?m)Permission denied: .*|^Waiting for \S+ \.\.\.\n`)
	got := newScript(t, storetest.HDFS(t).FS.URI()).runOurs(t)
	compare(t, varies.ReplaceAllString(got, ""), varies.ReplaceAllString(string(want), ""))
}
