package conf

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func writeConf(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, body := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(body), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("MILLRACE_CONF_DIR", dir)
	return dir
}

func site(pairs ...string) string {
	var body strings.Builder
	for pair := range slices.Chunk(pairs, 2) {
		body.WriteString("<property><name>" + pair[0] + "</name><value>" + pair[1] + "</value><description>d</description></property>\r\n")
	}
	return "<configuration>" + body.String() + "</configuration>"
}

func TestDefaultsAreValid(t *testing.T) {
	for _, d := range Declarations() {
		if value, _ := (*Conf)(nil).Lookup(d.Key); d.check(value) != nil || d.Help == "" {
			t.Errorf("%s has a bad default or no help", d.Key)
		}
	}
}

func TestLaterSourcesWin(t *testing.T) {
	dir := writeConf(t, map[string]string{
		"core-site.xml":   "\ufeff<?xml version=\"1.0\"?>" + site("dfs.replication", "5", "dfs.blocksize", "1g", "fs.default.name", " hdfs://${host}:9000\n", "host", "a"),
		"hdfs-site.xml":   `<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="more.xml"/></configuration>`,
		"more.xml":        `<?xml version="1.0" encoding="ISO-8859-1"?>` + site("dfs.replication", "2", "town", "K\xf6ln"),
		"mapred-site.xml": site("mapred.task.timeout", "1500", "mapreduce.job.reduces", "9"),
		"extra.xml":       site("mapreduce.job.reduces", "8", "host", "b"),
	})
	c, rest, err := FromArgs([]string{"-Dmapred.reduce.tasks=7", "-conf", filepath.Join(dir, "extra.xml"), "-jt", "local[3]", "-D", "x=a=b", "--", "-D", "in"})
	if err != nil {
		t.Fatal(err)
	}
	x, _ := c.Lookup("x")
	town, _ := c.Lookup("town")
	got := []any{Replication.Get(c), BlockSize.Get(c), DefaultFS.Get(c), TaskTimeout.Get(c), Reducers.Get(c), JobTracker.Get(c), x, town, strings.Join(rest, " ")}
	want := []any{2, int64(1 << 30), "hdfs://b:9000", 1500 * time.Millisecond, 7, "local[3]", "a=b", "Köln", "-D in"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	dir := writeConf(t, map[string]string{"cut.xml": "<configuration><property>"})
	for args, want := range map[string]string{
		"-D millrace.executor.memroy=1g":     "did you mean millrace.executor.memory",
		"-D millrace.executor.memory=lots":   "want a size",
		"-D millrace.executor.memory=99999p": "want a size",
		"-D dfs.replication=0":               "at least 1",
		"-D novalue":                         "want key=value",
		"-fs":                                "needs a value",
		"-conf " + dir + "/cut.xml":          "cut.xml: XML syntax error",
	} {
		if _, _, err := FromArgs(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestWriteExact(t *testing.T) {
	dir := t.TempDir()
	want := map[string]string{"separator": "\x01", "empty": "", " odd key ": " \"a\\\r\n\xff<é> "}
	if err := WriteExact(dir, want); err != nil {
		t.Fatal(err)
	}
	if c, err := Load(dir); err != nil || !maps.Equal(c.Values(), want) {
		t.Errorf("got %q, %v", c.Values(), err)
	}
}

func TestIsSecret(t *testing.T) {
	for want, keys := range map[bool]string{
		true: `fs.s3a.secret.key fs.s3a.access.key fs.s3a.session.token millrace.kerberos.credentials fs.azure.account.key.x
			--api-token PGPASSWORD -Dpassword dbPasswordFile secretkey awsSecretAccessKey GITHUB_TOKEN password2
			api.key apiKey MY_API_KEY db.passwd ssh.passphrase private-key AWS_ACCESS_KEY_ID`,
		false: "max.tokens tokenizer maxTokens text.tokenizer.class secretary sort.key token.min.length tokenSeparator",
	} {
		for key := range strings.FieldsSeq(keys) {
			if IsSecret(key) != want {
				t.Errorf("IsSecret(%s) is %v", key, !want)
			}
		}
	}
}
