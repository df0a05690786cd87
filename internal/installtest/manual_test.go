package installtest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/s3test"
)

// notRun gives the reason for each shell block that no test can run, by a piece of its text.
// The tests of cmd/millrace still check its commands and flags.
var notRun = map[string]string{
	"useradd":               "it needs root and systemd",
	"sudo -u millrace":      "it needs root and systemd",
	"kinit":                 "it needs a Kerberos realm; package dfs tests both ways to log in",
	"go run ./bench -save ": "it installs Spark, and writes 8 GB",
}

const (
	inCheckout = `export GOBIN=~/bin GOFLAGS="$GOFLAGS -buildvcs=false"; cd "$CHECKOUT"`
	onCluster  = "export MILLRACE_CONF_DIR=~/conf; scripts/start-all.sh"
	wcModule   = "millrace new wc"
)

// recipes says how each of the other blocks is run, by a piece of its text.
var recipes = map[string]func(u *user, commands string){
	"tar -xzf":            installFromArchive,
	"git config --global": installThroughGit,
	"go run ./cmd/millrace": recipe{
		before: inCheckout, edits: []string{" counts ", " ~/counts ", "go test ./...", ""}, // That is this test.
		after: "grep -w ^License ~/counts/part-r-00000", want: "License\t",
	}.run,
	"go install ./cmd/millrace": recipe{
		before: "rm bin/millrace; " + inCheckout, edits: []string{" counts", " ~/counts"}, after: "cat ~/counts/part-*", want: "Millrace\t",
	}.run,
	"go tool pprof": recipe{
		before: inCheckout, want: "Type: cpu",
		edits: []string{
			"/data/bench", "~/bench", "-inputs-only", "-inputs-only -scale 0.001", "scale-1", "scale-0.001",
			"./program", "~/program", " program", " ~/program", "cpu.prof", "$HOME/cpu.prof", " out\n", " ~/out\n",
		},
	}.run,
	"millrace new wc": recipe{after: "diff -r out out2; cat out/part-*", want: "package\t1\n"}.run,
	"id=$(": recipe{
		before: wcModule + "; millrace build -o wc.so wc;" + onCluster + "; millrace fs -put in.txt /logs",
		after:  "millrace fs -cat '/counts/part-*' | sort", want: wantCounts,
	}.run,
	"millrace.rerun.task": recipe{
		before: wcModule + "; millrace build -static -o job wc; seq 100 > input", after: "test ! -e output",
		edits: []string{"-D ", "-D " + conf.MaxSplitSize.Key + "=10 -D "},
	}.run,
	"scripts/start-all.sh": recipe{
		before: "cp in.txt README.md", after: "scripts/start-dfs.sh; millrace fs -cat '/output/part-*' | sort", want: wantCounts,
	}.run,
	"fs -put FILE": recipe{edits: []string{"FILE", "in.txt"}, want: "Live datanodes (1)"}.run,
	"millrace fsck /user": recipe{
		before: onCluster + "; millrace fs -mkdir -p /user/alice; millrace fs -put in.txt /user/alice", want: "/user/alice/in.txt",
	}.run,
	"dfsadmin -backup": recipe{
		before: onCluster + "; millrace fs -put in.txt /", after: "millrace fs -cat /in.txt", want: "to be or",
		edits: []string{"/backups/", "~/", "# to restore", "; mv .local/state/millrace/namenode aside #"},
	}.run,
	"-mapper map.py": recipe{
		before: `cp in.txt books; printf '#!/bin/sh\ntr " " "\\n"' > map.py; printf '#!/bin/sh\nuniq -c' > reduce.py`,
		after:  "cat counts/part-00000", want: "2 be",
	}.run,
	"-reducer series.py": recipe{
		before: `printf 'a\t9\nb\t1\na\t10\na\t2\n' > readings; printf '#!/bin/sh\ncat' > series.py`,
		after:  "cut -f 1,2 series/part-*", want: "a\t10\na\t9\na\t2\n",
	}.run,
	"-ls s3a://bucket/": recipe{
		s3: true, before: "millrace fs -put in.txt s3a://bucket/; unset AWS_ENDPOINT_URL", want: "s3a://bucket/in.txt",
		edits: []string{"http://127.0.0.1:9000", "$S3", "=...", "=test"},
	}.run,
	"millrace distcp": recipe{
		s3: true, before: onCluster + "; millrace fs -mkdir /data; millrace fs -put in.txt /data",
		edits: []string{"hdfs://namenode/", "/", "s3a://backup", s3test.URI},
		after: "millrace fs -cat s3a://bucket/data/in.txt", want: "to be or",
	}.run,
}

// A recipe runs a block for a user who has the binary, conf/ and scripts/.
type recipe struct {
	// before and after are more commands for the same shell.
	before, after string
	// edits are pairs of a placeholder in the block, and what stands for it.
	edits []string
	// s3 starts a server, and puts its address and keys in the environment.
	s3 bool
	// want is part of what the shell prints.
	want string
}

func (r recipe) run(u *user, commands string) {
	for i := 0; i < len(r.edits); i += 2 {
		if !strings.Contains(commands, r.edits[i]) {
			u.Fatalf("the block no longer has %q", r.edits[i])
		}
	}
	u.buildMillrace()
	u.ok("millrace setup .")
	u.useFreePorts()
	if r.s3 {
		endpoint := conf.S3Endpoint.Get(s3test.Start(u).Conf)
		u.env = append(u.env, "S3="+endpoint, "AWS_ENDPOINT_URL="+endpoint, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test")
	}
	if got := u.ok(r.before + "\n" + strings.NewReplacer(r.edits...).Replace(commands) + r.after); !strings.Contains(got, r.want) {
		u.Errorf("no %q in:\n%s", r.want, got)
	}
}

func TestManual(t *testing.T) {
	pages, _ := filepath.Glob(checkout + "/docs/*.md")
	found := map[string]bool{}
	for _, page := range append(pages, checkout+"/README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```(?:sh|bash|shell)\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			keys := append(keysIn(block[1], notRun), keysIn(block[1], recipes)...)
			if len(keys) != 1 {
				t.Errorf("%s: this block needs just one entry in recipes or notRun, and has %q:\n%s", page, keys, block[1])
				continue
			}
			found[keys[0]] = true
			t.Run(filepath.Base(page), func(t *testing.T) {
				if reason := notRun[keys[0]]; reason != "" {
					t.Skipf("%s: %s", keys[0], reason)
				}
				recipes[keys[0]](newUser(t), block[1])
			})
		}
	}
	if len(found) != len(recipes)+len(notRun) {
		t.Errorf("some entries of recipes or notRun match no block; these do: %v", found)
	}
}

func keysIn[V any](block string, table map[string]V) (keys []string) {
	for key := range table {
		if strings.Contains(block, key) {
			keys = append(keys, key)
		}
	}
	return keys
}
