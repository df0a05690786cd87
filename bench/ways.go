package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/bench/internal/process"
	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
)

// An entry is how a job gets into Millrace.
type entry int

const (
	byExecutable entry = iota // A program that links the library.
	byPlugin                  // millrace submit, with a plugin.
	byStreaming               // millrace streaming, with Unix commands.
)

// A way is an entry, a place to run and a place for the files.
type way struct {
	name            string
	entry           entry
	cluster, inHDFS bool
	// cpus confines the process, in taskset's notation.
	cpus string
}

// The ways that the report treats specially.
const (
	library  = "library"
	oneCore  = "one-core"
	twoCores = "two-cores"
)

var allWays = []way{
	{name: library},
	{name: oneCore, cpus: "0"},
	{name: twoCores, cpus: "0,1"},
	{name: "plugin", entry: byPlugin},
	{name: "streaming", entry: byStreaming},
	{name: "hdfs", inHDFS: true},
	{name: "cluster", cluster: true},
	{name: "cluster-hdfs", entry: byPlugin, cluster: true, inHDFS: true},
}

func wayNames() (names []string) {
	for _, w := range allWays {
		names = append(names, w.name)
	}
	return names
}

func (y way) suits(w workload) bool {
	if y.cpus != "" {
		return w.scaling && runtime.GOOS == "linux" && runtime.NumCPU() > 1
	}
	return y.entry != byStreaming || w.streaming != nil
}

// millrace turns workloads into trials of Millrace, as built from this checkout.
type millrace struct {
	options options
	root    string // The checkout.
	scratch string
	cluster *cluster
}

// path returns the name of something that setUp makes.
func (m *millrace) path(name string) string { return filepath.Join(m.scratch, name) }

func (m *millrace) needs(want func(way) bool) bool {
	return slices.ContainsFunc(allWays, func(y way) bool { return slices.Contains(m.options.ways, y.name) && want(y) })
}

func (m *millrace) setUp(ctx context.Context) error {
	if len(m.options.ways) == 0 {
		return nil
	}
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/millrace-project/millrace").Output()
	if err != nil {
		return errors.New("run the benchmark inside a checkout of Millrace, with go on PATH")
	}
	m.root = strings.TrimSpace(string(root))
	// The user's own settings stay out of it. This one only puts spills on the same disk as the peers'.
	if err := writeSite(m.path("local"), map[string]string{conf.StateDir.Key: m.path("local-state")}); err != nil {
		return err
	}
	log.Print("building Millrace")
	builds := [][]string{{"go", "build", "-o", m.path("program"), "./bench/program"}}
	if m.needs(func(y way) bool { return y.entry != byExecutable || y.cluster || y.inHDFS }) {
		builds = append(builds, []string{"go", "build", "-o", m.path("millrace"), "./cmd/millrace"})
	}
	if m.needs(func(y way) bool { return y.entry == byPlugin }) {
		builds = append(builds, []string{m.path("millrace"), "build", "-o", m.path("program.so"), "./bench/program"})
	}
	for _, argv := range builds {
		cmd := m.command(ctx, "local", argv...)
		cmd.Dir = m.root
		if err := process.Run(cmd); err != nil {
			return err
		}
	}
	if m.needs(func(y way) bool { return y.cluster || y.inHDFS }) {
		return m.startCluster(ctx)
	}
	return nil
}

// command returns a command that reads one of the settings directories, "local" or "cluster".
func (m *millrace) command(ctx context.Context, settings string, argv ...string) *exec.Cmd {
	cmd := process.Command(ctx, argv...)
	cmd.Env = append(os.Environ(), "MILLRACE_CONF_DIR="+m.path(settings), "PATH="+m.scratch+":"+os.Getenv("PATH"))
	return cmd
}

func (m *millrace) trial(ctx context.Context, y way, w workload, out string) (trial, error) {
	t := trial{system: y.name, store: dfs.Local, out: out, warmUps: 1, runs: m.options.runs, trimTab: y.entry == byStreaming}
	settings, generic, inputDir := "local", slices.Clone(m.options.settings), m.options.inputDir()
	if y.cluster {
		settings = "cluster"
	}
	if y.inHDFS {
		if err := m.upload(ctx, w); err != nil {
			return t, err
		}
		t.store, t.out, inputDir = m.cluster.hdfs, hdfsOutput, hdfsInputs
	}
	if y.cluster || y.inHDFS {
		generic = append(generic, "-fs", t.store.URI())
	}
	args := w.args(inputDir)
	var argv []string
	switch y.entry {
	case byExecutable:
		argv = slices.Concat([]string{m.path("program")}, generic, []string{w.job}, args, []string{t.out})
	case byPlugin:
		argv = slices.Concat([]string{m.path("millrace"), "submit", m.path("program.so")}, generic, []string{w.job}, args, []string{t.out})
	case byStreaming:
		argv = slices.Concat([]string{m.path("millrace"), "streaming"}, generic, []string{"-input", args[len(args)-1], "-output", t.out}, w.streaming)
	}
	if y.cpus != "" {
		argv = append([]string{"taskset", "-c", y.cpus}, argv...)
	}
	t.run = func() (time.Duration, error) { return process.Time(m.command(ctx, settings, argv...)) }
	return t, nil
}

// writeSite makes a settings directory.
func writeSite(dir string, settings map[string]string) error {
	var site strings.Builder
	for key, value := range settings {
		fmt.Fprintf(&site, "  <property><name>%s</name><value>%s</value></property>\n", key, html.EscapeString(value))
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte("<configuration>\n"+site.String()+"</configuration>\n"), 0o644)
}
