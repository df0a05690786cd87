package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/jobbuild"
	"github.com/millrace-project/millrace/internal/scaffold"
)

var skipCheckFlag = &cli.BoolFlag{Name: "skip-check", Usage: "do not check the source for state that executors do not share", DisableDefaultText: true}

func buildCommands() []*cli.Command {
	return []*cli.Command{{
		Name:      "new",
		Usage:     "start a job module: a word count with a test",
		ArgsUsage: "DIR",
		Description: "The module gets its own copy of the framework, in " + scaffold.FrameworkDir + ", so it builds anywhere.\n\n" +
			"Example:\n   millrace new wc && cd wc && go test . && millrace submit . main.go out",
		Flags: []cli.Flag{&cli.BoolFlag{
			Name: "update", Usage: "give the existing module in DIR this release of the framework", DisableDefaultText: true,
		}},
		Action: newJob,
	}, {
		Name:      "build",
		Usage:     "check a job's source, and build it into one file",
		ArgsUsage: "[DIR]",
		Description: "Writes the plugin DIR/NAME.so, or the executable DIR/NAME, and prints its path. GOFLAGS, GOOS and GOARCH apply.\n\n" +
			"Examples:\n   millrace build wc && millrace submit wc/wc.so in out\n   GOARCH=arm64 millrace build -static -o wc-arm64 wc",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "static", Usage: "build a static executable, which needs no C compiler and no loader", DisableDefaultText: true},
			&cli.StringFlag{Name: "o", Usage: "write to `FILE`"},
			skipCheckFlag,
		},
		Action: buildJob,
	}}
}

// oneDir returns the command's only argument, if any. Boolean options may follow it.
func oneDir(c *cli.Context) (string, error) {
	for _, arg := range c.Args().Tail() {
		name := strings.TrimLeft(arg, "-")
		if _, isBool := c.Value(name).(bool); name == arg || !isBool {
			return "", misuse(c, "unexpected argument %q after the directory", arg)
		} else if err := c.Set(name, "true"); err != nil {
			return "", err
		}
	}
	return c.Args().First(), nil
}

func newJob(c *cli.Context) error {
	dir, err := oneDir(c)
	switch {
	case err != nil:
		return err
	case c.Bool("update"):
		return scaffold.Update(cmp.Or(dir, "."))
	case dir == "":
		return misuse(c, "name the directory to make")
	}
	if err := scaffold.NewJob(dir); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Made a word count in %s. From there:\n  go test .\n  millrace submit . IN OUT\n", dir)
	return nil
}

func builderFor(c *cli.Context) jobbuild.Builder {
	return jobbuild.Builder{Log: os.Stderr, SkipCheck: c.Bool(skipCheckFlag.Name)}
}

func buildJob(c *cli.Context) error {
	dir, err := oneDir(c)
	if err != nil {
		return err
	}
	dir = cmp.Or(dir, ".")
	form := jobbuild.Plugin
	if c.Bool("static") {
		form = jobbuild.Executable
	}
	artifact, err := builderFor(c).Build(c.Context, dir, form, jobbuild.Platform{})
	if err != nil {
		return err
	}
	path := cmp.Or(c.String("o"), filepath.Join(dir, filepath.Base(artifact.Path)))
	if err := artifact.Install(path); err != nil {
		return err
	}
	fmt.Println(path)
	return nil
}
