package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/distcp"
	"github.com/millrace-project/millrace/internal/fsshell"
	"github.com/millrace-project/millrace/mapreduce"
)

func init() {
	register(&cli.Command{
		Name:            "fs",
		Aliases:         []string{"dfs"},
		Usage:           "list, copy and change files, as `hadoop fs` does",
		UsageText:       "millrace fs [-fs URI] [-D key=value]... COMMAND",
		Description:     "`millrace fs -help` lists the commands.\n\nExample:\n\n  millrace fs -put books hdfs://namenode:8020/data",
		SkipFlagParsing: true,
		Action:          runShell,
	}, &cli.Command{
		Name:            "distcp",
		Usage:           "copy files between stores, as a job",
		UsageText:       "millrace distcp [-D key=value]... " + distcp.Synopsis,
		Description:     distcp.Help + "\n\nExample:\n\n  millrace distcp -update hdfs://namenode/data s3a://backup/data",
		SkipFlagParsing: true,
		Action:          runDistcp,
	})
}

func runShell(c *cli.Context) error {
	settings, args, err := conf.FromArgs(c.Args().Slice())
	if err != nil {
		return cli.Exit(err, 255)
	}
	return cli.Exit("", fsshell.Run(c.Context, settings, args, os.Stdin, os.Stdout, os.Stderr))
}

func runDistcp(c *cli.Context) error {
	if first := c.Args().First(); first == "-h" || first == "-help" || first == "--help" {
		return cli.ShowCommandHelp(c.Lineage()[1], c.Command.Name)
	}
	return cli.Exit("", mapreduce.Execute("distcp", c.Args().Slice(), distcp.Run))
}
