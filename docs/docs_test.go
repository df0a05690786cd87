// Package docs_test keeps the manual true: its code compiles, its programs run, its links lead
// somewhere, and its list of settings is the declared one. Package internal/installtest runs its shell blocks.
package docs_test

import (
	"flag"
	"fmt"
	"os"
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
