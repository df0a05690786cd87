package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/jobbuild"
	"github.com/millrace-project/millrace/internal/ship"
)

func submitCommand() *cli.Command {
	return &cli.Command{
		Name:      "submit",
		Aliases:   []string{"jar"},
		Usage:     "run a job: a plugin, an executable or a package directory",
		UsageText: "millrace submit [options] JOB [generic options] [ARGS...]",
		Description: "The generic options are Hadoop's, and may come before JOB too:\n" +
			"   -D key=value  -conf FILE  -fs URI  -jt local|local[N]|HOST:PORT  -files A,B  -archives A,B\n" +
			"The exit code is the job's. A JOB named hadoop-streaming*.jar means millrace streaming.\n\n" +
			"Examples:\n   millrace submit ./wc in out\n" +
			"   millrace submit --deploy-mode cluster --name nightly --secret DB_PASSWORD wc.so -D mapreduce.job.reduces=8 in out",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "name", Usage: "the job's `NAME` in listings and history"},
			&cli.StringFlag{Name: "deploy-mode", Value: "client", Usage: "where the driver runs: `MODE` is client (here) or cluster"},
			&cli.BoolFlag{Name: "wait", Usage: "in cluster mode, show the driver's output, and exit with 1 unless it succeeds", DisableDefaultText: true},
			&cli.StringSliceFlag{Name: "secret", Usage: "give tasks the environment variable `NAME`, or the content of a file as NAME=FILE"},
			skipCheckFlag,
		},
		SkipFlagParsing: true,
		Action:          submit,
	}
}

// A submission is a parsed command line.
type submission struct {
	job           string
	args          []string // for the job, generic options first
	cluster, wait bool
	builder       jobbuild.Builder
}

func parseSubmission(args []string) (*submission, error) {
	s := &submission{builder: jobbuild.Builder{Log: os.Stderr}}
	flags := flag.NewFlagSet("submit", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	var secrets []string
	name, mode := flags.String("name", "", ""), flags.String("deploy-mode", "client", "")
	flags.BoolVar(&s.wait, "wait", false, "")
	flags.BoolVar(&s.builder.SkipCheck, skipCheckFlag.Name, false, "")
	flags.Func("secret", "", func(v string) error { secrets = append(secrets, v); return nil })
	for _, option := range []string{"D", "conf", "fs", "jt", "files", "archives"} {
		flags.Func(option, "", func(v string) error { s.args = append(s.args, "-"+option, v); return nil })
	}
	// Package flag does not know the form -Dkey=value. Only what precedes JOB is respelled.
	respelled := slices.Clone(args)
	for i, arg := range args {
		if pair, ok := strings.CutPrefix(arg, "-D"); ok && strings.Index(pair, "=") > 0 {
			respelled[i] = "-D=" + pair
		}
	}
	if err := flags.Parse(respelled); err != nil {
		return nil, err
	}
	rest := args[len(args)-flags.NArg():]
	switch s.cluster = *mode == "cluster"; {
	case len(rest) == 0:
		return nil, errors.New("name the job: a plugin, an executable or a package directory")
	case !s.cluster && *mode != "client":
		return nil, fmt.Errorf("--deploy-mode is client or cluster, not %q", *mode)
	case slices.ContainsFunc(rest, func(arg string) bool { return strings.HasPrefix(arg, "--deploy-mode") }):
		return nil, errors.New("--deploy-mode must come before the job")
	}
	if *name != "" {
		s.args = append(s.args, "-D", conf.JobName.Key+"="+*name)
	}
	if len(secrets) > 0 {
		settings, _, err := conf.FromArgs(s.args)
		if err != nil {
			return nil, err
		}
		s.args = append(s.args, "-D", conf.Secrets.Key+"="+strings.Join(append(conf.Secrets.Get(settings), secrets...), ","))
	}
	s.job, s.args = rest[0], append(s.args, rest[1:]...)
	return s, nil
}

func submit(c *cli.Context) error {
	s, err := parseSubmission(c.Args().Slice())
	if errors.Is(err, flag.ErrHelp) {
		return showHelp(c)
	} else if err != nil {
		return misuse(c, "%v", err)
	}
	if filepath.Ext(s.job) == ".jar" {
		return s.runJar(c)
	}
	if s.cluster {
		return s.deploy(c.Context)
	}
	artifact, err := s.artifact(c.Context, jobbuild.Here)
	if err != nil {
		return err
	}
	program := artifact.Path
	if artifact.IsPlugin() {
		if program, err = s.builder.Loader(c.Context, artifact); err != nil {
			return err
		}
		if err := os.Setenv(ship.PluginVariable, artifact.Path); err != nil {
			return err
		}
	}
	// The job takes this process's place, and so gets its signals and gives its exit code.
	err = syscall.Exec(program, append([]string{program}, s.args...), os.Environ())
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("starting %s: %w; try chmod +x %[1]s", program, err)
	}
	return fmt.Errorf("starting %s: %w", program, err)
}

// runJar serves command lines that were written for Hadoop. The jar need not exist.
func (s *submission) runJar(c *cli.Context) error {
	switch name := filepath.Base(s.job); {
	case strings.HasPrefix(name, "hadoop-streaming") && s.cluster:
		return misuse(c, "a streaming job's driver runs at the client, so leave out --deploy-mode")
	case strings.HasPrefix(name, "hadoop-streaming"):
		return c.App.RunContext(c.Context, append([]string{c.App.Name, "streaming"}, s.args...))
	case strings.HasPrefix(name, "hadoop-mapreduce-examples"):
		return cli.Exit("Millrace runs no Java, but has examples of its own: millrace example", 2)
	}
	return cli.Exit("Millrace runs no Java: write the job in Go (millrace new DIR), or in any language with millrace streaming", 2)
}

// artifact returns the job, checked, and built for platform if it is a directory.
func (s *submission) artifact(ctx context.Context, platform jobbuild.Platform) (*jobbuild.Artifact, error) {
	info, err := os.Stat(s.job)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; JOB is a plugin, an executable or a package directory", err)
	case info.IsDir():
		return s.builder.Build(ctx, s.job, jobbuild.Either, platform)
	case filepath.Ext(s.job) == ".go":
		return nil, fmt.Errorf("submit the package's directory, not one of its files: millrace submit %s", filepath.Dir(s.job))
	}
	artifact, err := jobbuild.Open(s.job)
	if err != nil {
		return nil, err
	}
	if artifact.Platform() != platform {
		return nil, fmt.Errorf("%s was built for %v, but its driver would run on %v; submit its package directory, or run:\n"+
			"\tGOOS=%s GOARCH=%s millrace build -static", s.job, artifact.Platform(), platform, platform.OS, platform.Arch)
	}
	return artifact, s.builder.Check(ctx, artifact)
}
