package main

import (
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/mapreduce/streaming"
)

func init() {
	register(&cli.Command{
		Name:            "streaming",
		Usage:           "run a Hadoop Streaming job, with scripts as mapper and reducer",
		ArgsUsage:       "-input PATH -output DIR -mapper COMMAND -reducer COMMAND ...",
		Description:     streaming.Help,
		SkipFlagParsing: true,
		HideHelp:        true,
		Action:          func(c *cli.Context) error { return runStreaming(c.Args().Slice()) },
	})
}

func runStreaming(args []string) error {
	if status := streaming.Execute(args); status != 0 {
		return cli.Exit("", status)
	}
	return nil
}

// isStreamingJar reports whether a path is that of Hadoop's streaming jar, which need not exist.
func isStreamingJar(path string) bool {
	name := filepath.Base(path)
	return strings.HasPrefix(name, "hadoop") && strings.Contains(name, "streaming") && strings.HasSuffix(name, ".jar")
}
