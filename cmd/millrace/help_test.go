package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
)

const asMain = "MILLRACE_TEST_AS_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asMain) == "" {
		m.Run()
	} else {
		main()
	}
}

// millrace runs the command in an empty home directory.
func millrace(t *testing.T, line string) (output string, code int) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(self, strings.Fields(line)...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{asMain + "=1", "HOME=" + cmd.Dir, "GORACE=atexit_sleep_ms=0"}
	printed, _ := cmd.CombinedOutput()
	return string(printed), cmd.ProcessState.ExitCode()
}

var (
	code = regexp.MustCompile("(?s)```\\w*\n.*?```|`[^`]+`")
	// use matches a command's name and its arguments, as far as the end of the shell's command.
	use     = regexp.MustCompile("(?m)(?:^|[ (`])millrace ([a-z]+)\\b((?:\\\\\n|'[^'\n]*'|\"[^\"\n]*\"|[^\n#&;|)`])*)")
	comment = regexp.MustCompile(` #.*`)
	quoted  = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	option  = regexp.MustCompile(`[\s\[]--?([A-Za-z][\w-]*)`)
)

func TestHelpHasExamplesAndAllThatTheManualUses(t *testing.T) {
	help := map[string]string{}
	for _, command := range newApp().Commands {
		text, code := millrace(t, command.Name+" -help")
		if code != 0 || !regexp.MustCompile(`(?s)Examples?:.*millrace `+command.Name).MatchString(text) {
			t.Errorf("millrace %s -help exits with %d, or has no example:\n%s", command.Name, code, text)
		}
		for _, name := range command.Names() {
			help[name] = text
		}
	}
	pages, _ := filepath.Glob("../../docs/*.md")
	uses := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, span := range code.FindAllString(string(text), -1) {
			if strings.HasPrefix(span, "```\n") {
				continue // A diagram, a message or the layout of a file.
			}
			for _, match := range use.FindAllStringSubmatch(comment.ReplaceAllString(span, ""), -1) {
				uses++
				if help[match[1]] == "" {
					t.Errorf("%s: there is no command %s", page, match[1])
				}
				for _, o := range option.FindAllStringSubmatch(quoted.ReplaceAllString(match[2], ""), -1) {
					if !conf.IsOption("-"+o[1]) && o[1] != "help" && !regexp.MustCompile(`\W-`+o[1]+`\b`).MatchString(help[match[1]]) {
						t.Errorf("%s: the help of millrace %s has no -%s", page, match[1], o[1])
					}
				}
			}
		}
	}
	if uses < 50 {
		t.Errorf("found only %d commands in the manual", uses)
	}
}

func TestMistakesAreToldWhatToDo(t *testing.T) {
	for line, want := range map[string]string{
		"sbumit":                          "did you mean millrace submit?",
		"wordcount in out":                "did you mean millrace example wordcount?",
		"start":                           "did you mean millrace cluster start?",
		"frobnicate":                      "millrace -help lists them",
		"-D a=b fs -ls":                   "options go after the command",
		"version -x":                      "see millrace version -help",
		"example wordcont":                "wordcount IN OUT",
		"example wordcount in":            "IN OUT",
		"example wordcount in out -D a=b": "-D must come before",
		"example wordcount /dev/null .":   "choose another path",
		"example pi -D millrace.profle=x": "did you mean millrace.profile?",
		"job -list":                       "MILLRACE_CONF_DIR",
		"job -list -jt local":             "-jt must come right after the command",
		"cluster start":                   "millrace setup DIR",
		"namenode -format":                "no format step",
		"fs ls":                           "Did you mean -ls?",
		"build":                           "millrace new DIR",
		"submit job.jar":                  "millrace streaming",
	} {
		if output, code := millrace(t, line); code == 0 || !strings.Contains(output, want) {
			t.Errorf("millrace %s exits with %d, and should fail with %q:\n%s", line, code, want, output)
		}
	}
	if output, code := millrace(t, "--version"); code != 0 || !strings.HasPrefix(output, "millrace ") {
		t.Errorf("millrace --version exits with %d:\n%s", code, output)
	}
}
