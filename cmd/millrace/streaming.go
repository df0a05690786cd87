package main

import (
	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/mapreduce/streaming"
)

func streamingCommand() *cli.Command {
	return &cli.Command{
		Name:            "streaming",
		Usage:           "run a Hadoop Streaming job, with scripts as mapper and reducer",
		ArgsUsage:       "-input PATH -output DIR -mapper COMMAND -reducer COMMAND ...",
		Description:     streaming.Help,
		SkipFlagParsing: true,
		HideHelp:        true,
		Action: func(c *cli.Context) error {
			if status := streaming.Execute(c.Args().Slice()); status != 0 {
				return cli.Exit("", status)
			}
			return nil
		},
	}
}
