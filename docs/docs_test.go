// Package docs_test keeps the manual true: its programs run, its links lead somewhere, and its
// list of settings is the declared one.
package docs_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
)

var update = flag.Bool("update", false, "rewrite settings.md")

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func pages() []string {
	names, _ := filepath.Glob("*.md")
	return append(names, "../README.md")
}

func TestSettingsPageIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString(`# Settings

Values come from the defaults below, then from core-site.xml, hdfs-site.xml and mapred-site.xml in $MILLRACE_CONF_DIR
(else $HADOOP_CONF_DIR), then from -conf FILE, then from -D key=value. A value may refer to ${another.key},
${env.NAME}, ${user.name} or ${user.home}. Sizes take k, m, g and t; times take ms, s, m, h and d. An unknown key is an
error only if it starts with "millrace.".

This page is generated from package conf by "go test ./docs -update".

| Setting | Default | Meaning |
|---|---|---|
`)
	cell := strings.NewReplacer("|", `\|`, "\t", `\t`, "<", `\<`).Replace
	for _, d := range conf.Declarations() {
		if d.Default != "" {
			d.Default = "`" + cell(d.Default) + "`"
		}
		if len(d.Former) > 0 {
			d.Help += " Formerly " + strings.Join(d.Former, ", ") + "."
		}
		fmt.Fprintf(&page, "| `%s` | %s | %s |\n", d.Key, d.Default, cell(d.Help))
	}
	if *update {
		write(t, "settings.md", page.String())
	}
	if read(t, "settings.md") != page.String() {
		t.Error("settings.md is out of date: run go test ./docs -update")
	}
}

func TestLinksAndSettingsExist(t *testing.T) {
	declared, readme := read(t, "settings.md"), read(t, "../README.md")
	for _, page := range pages() {
		text := read(t, page)
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
		for _, key := range regexp.MustCompile("[` ](millrace(\\.[a-z-]+){2,})").FindAllStringSubmatch(text, -1) {
			if !strings.Contains(declared, "`"+key[1]) {
				t.Errorf("%s names %s, which is not a setting", page, key[1])
			}
		}
		if filepath.Dir(page) == "." && !strings.Contains(readme, "(docs/"+page+")") {
			t.Errorf("the README does not list %s", page)
		}
	}
}

// run runs a command in the checkout, with its state in dir.
func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	write(t, dir+"/core-site.xml", "<configuration><property><name>hadoop.tmp.dir</name><value>"+dir+"/state</value></property></configuration>")
	var stderr strings.Builder
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stderr, cmd.Env = "..", &stderr, append(os.Environ(), "MILLRACE_CONF_DIR="+dir)
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, &stderr)
	}
	return string(stdout)
}

func TestProgramsRun(t *testing.T) {
	want := map[string]string{
		"../README.md": "10\t1\n9\t1\ncart\t1\nhome\t1\nu\t2\n",
		"jobs.md":      "u\thome > cart\n",
		"rdd.md":       "[{u 2} ",
	}
	for page, want := range want {
		dir := t.TempDir()
		program := regexp.MustCompile("(?s)```go\n(package main\n.*?)```").FindStringSubmatch(read(t, page))
		write(t, dir+"/main.go", program[1])
		write(t, dir+"/in", "u 10 cart\nu 9 home\n")
		got := run(t, dir, "go", "run", dir+"/main.go", dir+"/in", dir+"/out")
		if got == "" {
			got = read(t, dir+"/out/part-r-00000")
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", page, got, want)
		}
	}
}

func TestTheREADMEsCommandRuns(t *testing.T) {
	dir := t.TempDir()
	args := strings.Fields(regexp.MustCompile("```sh\n([^#\n]*)").FindStringSubmatch(read(t, "../README.md"))[1])
	args[len(args)-1] = filepath.Join(dir, args[len(args)-1])
	run(t, dir, args...)
	want := fmt.Sprintf("\nLicensor\t%d\n", len(regexp.MustCompile(`\sLicensor\s`).FindAllString(read(t, "../LICENSE"), -1)))
	if !strings.Contains(read(t, args[len(args)-1]+"/part-r-00000"), want) {
		t.Errorf("the counts lack %q", want)
	}
}
