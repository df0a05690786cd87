package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseSubmission(t *testing.T) {
	t.Setenv("MILLRACE_CONF_DIR", t.TempDir())
	for line, want := range map[string]string{
		"wc.so in out": "wc.so [in out] false",
		"-Da=b -D c=d -jt local wc -De=f --name mine":          "wc [-D a=b -D c=d -jt local -De=f --name mine] false",
		"--deploy-mode=cluster --name n wc":                    "wc [-D mapreduce.job.name=n] true",
		"-D millrace.job.secrets=A --secret B --secret C=f wc": "wc [-D millrace.job.secrets=A -D millrace.job.secrets=A,B,C=f] false",
		"":                         "name the job",
		"--deploy-mode yarn wc":    "client or cluster",
		"wc --deploy-mode cluster": "must come before",
		"--master x wc":            "not defined: -master",
	} {
		s, err := parseSubmission(strings.Fields(line))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(s.job, " ", s.args, " ", s.cluster)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q", line, got, want)
		}
	}
}

func TestCompletions(t *testing.T) {
	for line, want := range map[string]string{
		"example wor":               "wordcount",
		"subm":                      "submit",
		"submit --dep":              "--deploy-mode",
		"submit wc.so -arch":        "-archives",
		"submit -D dfs.blocks":      "dfs.blocksize=",
		"submit wc":                 "",
		"no-such-command --options": "",
	} {
		if got := strings.Join(completions(newApp().Commands, strings.Fields(line)), " "); got != want {
			t.Errorf("%q gave %q, want %q", line, got, want)
		}
	}
}
