package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/examples"
)

// withSettings returns the action of a command that takes Hadoop's generic options, and then arguments of its own.
func withSettings(run func(c *cli.Context, settings *conf.Conf, args []string) error) cli.ActionFunc {
	return withHelp(func(c *cli.Context) error {
		settings, args, err := conf.FromArgs(c.Args().Slice())
		if err != nil {
			return cli.Exit(err, 2)
		}
		return run(c, settings, args)
	})
}

// withHelp answers -help for a command that parses its own options.
func withHelp(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		if slices.ContainsFunc(c.Args().Slice(), isHelpFlag) {
			return showHelp(c)
		}
		return action(c)
	}
}

func isHelpFlag(arg string) bool { return arg == "-h" || arg == "-help" || arg == "--help" }

func showHelp(c *cli.Context) error { return cli.ShowCommandHelp(c.Lineage()[1], c.Command.Name) }

func badFlag(c *cli.Context, err error, _ bool) error { return misuse(c, "%v", err) }

func misuse(c *cli.Context, format string, args ...any) error {
	return cli.Exit(fmt.Sprintf(format, args...)+"; see millrace "+c.Command.Name+" -help", 2)
}

// unexpected refuses an argument that the command has no place for.
func unexpected(c *cli.Context, arg string) error {
	if conf.IsOption(arg) {
		return misuse(c, "%s must come right after the command", arg)
	}
	return misuse(c, "unexpected argument %q", arg)
}

func optionBeforeCommand(_ *cli.Context, err error, _ bool) error {
	return cli.Exit(fmt.Sprintf("%v; options go after the command, as in: millrace fs -D key=value -ls", err), 2)
}

// lookalikes are words that users of Hadoop and Spark try, with what they mean here.
var lookalikes = map[string]string{
	"start": "cluster start", "stop": "cluster stop", "status": "cluster status", "run": "submit", "init": "new",
	"hdfs": "fs", "ls": "fs -ls", "cat": "fs -cat", "put": "fs -put", "get": "fs -get",
	"application": "job", "logs": "job -logs", "kill": "job -kill", "historyserver": "history",
	"resourcemanager": "jobtracker", "nodemanager": "tasktracker",
}

// withoutCommand runs when the first argument, if any, names no command.
func withoutCommand(c *cli.Context) error {
	word := c.Args().First()
	if c.Bool("version") {
		return printVersion(c)
	} else if word == "" {
		return cli.ShowAppHelp(c)
	}
	meant := lookalikes[word]
	for _, e := range examples.All() {
		if e.Name == word {
			meant = "example " + word
		}
	}
	for _, command := range c.App.Commands {
		if meant == "" && smetrics.WagnerFischer(strings.ToLower(word), command.Name, 1, 1, 1) <= min(2, len(word)/2) {
			meant = command.Name
		}
	}
	if meant != "" {
		return cli.Exit(fmt.Sprintf("there is no command %q; did you mean millrace %s?", word, meant), 2)
	}
	return cli.Exit(fmt.Sprintf("there is no command %q; millrace -help lists them", word), 2)
}
