// Command millrace runs jobs, daemons and the file system shell.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/mapreduce"
)

func main() {
	mapreduce.ServeTasks()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := newApp().RunContext(ctx, os.Args); err != nil {
		if err.Error() != "" {
			fmt.Fprintln(os.Stderr, "millrace:", err)
		}
		if exit, ok := errors.AsType[cli.ExitCoder](err); ok {
			os.Exit(exit.ExitCode())
		}
		os.Exit(1)
	}
}

func newApp() *cli.App {
	return &cli.App{
		Name:      "millrace",
		Usage:     "MapReduce, RDDs and HDFS in one binary",
		UsageText: "millrace COMMAND [ARGS...]",
		Description: "millrace COMMAND -help describes a command. Jobs run in their own process, and paths are local,\n" +
			"unless $MILLRACE_CONF_DIR names a cluster's settings.\n\n" +
			"Examples:\n   millrace example wordcount FILE counts\n   millrace new myjob",
		Commands: slices.Concat(
			category("Jobs", []*cli.Command{exampleCommand()}, buildCommands(), []*cli.Command{submitCommand(), streamingCommand(), jobCommand(), historyCommand()}),
			category("Storage", fileCommands(), []*cli.Command{fsckCommand()}, adminCommands()),
			category("Cluster", clusterCommands(), trackerDaemons(), hdfsDaemons()),
			category("Installation", installCommands()),
		),
		Flags:          []cli.Flag{&cli.BoolFlag{Name: "version", Aliases: []string{"v"}, Usage: "as millrace version", DisableDefaultText: true}},
		Action:         withoutCommand,
		OnUsageError:   optionBeforeCommand,
		ExitErrHandler: func(*cli.Context, error) {},
	}
}

func category(name string, groups ...[]*cli.Command) []*cli.Command {
	commands := slices.Concat(groups...)
	for _, c := range commands {
		c.Category, c.HideHelpCommand, c.OnUsageError = name, true, badFlag
	}
	return commands
}
