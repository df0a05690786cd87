// Command millrace runs jobs, daemons and the file system shell.
//
// Each file of this package holds one group of commands, and adds it with register.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sort"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/mapreduce"
)

var commands []*cli.Command

func register(more ...*cli.Command) { commands = append(commands, more...) }

func main() {
	mapreduce.ServeTasks()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	sort.Sort(cli.CommandsByName(commands))
	app := &cli.App{
		Name:                 "millrace",
		Usage:                "MapReduce, RDDs and HDFS in one binary",
		Commands:             commands,
		Suggest:              true,
		EnableBashCompletion: true,
		ExitErrHandler:       func(*cli.Context, error) {},
	}
	if err := app.RunContext(ctx, os.Args); err != nil {
		if err.Error() != "" {
			fmt.Fprintln(os.Stderr, "millrace:", err)
		}
		var exit cli.ExitCoder
		if errors.As(err, &exit) {
			os.Exit(exit.ExitCode())
		}
		os.Exit(1)
	}
}
