package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/distcp"
	"github.com/millrace-project/millrace/internal/fsshell"
	"github.com/millrace-project/millrace/mapreduce"
)

func fileCommands() []*cli.Command {
	return []*cli.Command{{
		Name:            "fs",
		Aliases:         []string{"dfs"},
		Usage:           "list, copy and change files, as `hadoop fs` does",
		UsageText:       "millrace fs [-fs URI] [-D key=value]... COMMAND",
		Description:     "`millrace fs -help` lists the commands.\n\nExample:\n\n  millrace fs -put books hdfs://namenode:8020/data",
		SkipFlagParsing: true,
		Action:          runShell,
	}, {
		Name:            "distcp",
		Usage:           "copy files between stores, as a job",
		UsageText:       "millrace distcp [-D key=value]... " + distcp.Synopsis,
		Description:     distcp.Help + "\n\nExample:\n\n  millrace distcp -update hdfs://namenode/data s3a://backup/data",
		SkipFlagParsing: true,
		Action:          withHelp(runDistcp),
	}}
}

func runShell(c *cli.Context) error {
	settings, args, err := conf.FromArgs(c.Args().Slice())
	if err != nil {
		return cli.Exit(err, 255)
	}
	return cli.Exit("", fsshell.Run(c.Context, settings, args, os.Stdin, os.Stdout, os.Stderr))
}

func runDistcp(c *cli.Context) error {
	return cli.Exit("", mapreduce.Execute("distcp", c.Args().Slice(), distcp.Run))
}
