package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/web"
)

// daemonCommand returns the command that runs a daemon in the foreground. run must return
// soon after its context ends. description should end with an example.
func daemonCommand(role daemon.Role, usage, description string, run func(context.Context, *daemon.Daemon) error) *cli.Command {
	return siteCommand(role, usage, description, func(ctx context.Context, d *daemon.Daemon, _ *web.Site) error { return run(ctx, d) })
}

type daemonFunc func(context.Context, *daemon.Daemon, *web.Site) error

// siteCommand is daemonCommand for a daemon that adds to its pages.
func siteCommand(role daemon.Role, usage, description string, run daemonFunc) *cli.Command {
	return &cli.Command{
		Name:            string(role),
		Usage:           usage,
		ArgsUsage:       "[-D key=value]... [-conf FILE] [-fs URI] [-jt HOST:PORT]",
		Description:     description,
		SkipFlagParsing: true,
		Action: withSettings(func(c *cli.Context, settings *conf.Conf, args []string) error {
			switch {
			case len(args) == 0:
				return runDaemon(c.Context, settings, role, run)
			case args[0] == "-format":
				return misuse(c, "there is no format step: the first start formats an empty directory")
			}
			return unexpected(c, args[0])
		}),
	}
}

func runDaemon(ctx context.Context, settings *conf.Conf, role daemon.Role, run daemonFunc) error {
	var echo io.Writer
	if os.Getenv(daemon.BackgroundVariable) == "" {
		echo = os.Stderr
	}
	d, err := daemon.Open(settings, role, echo)
	if err != nil {
		return err
	}
	defer d.Close()
	site, stopPages, err := servePages(d)
	if err != nil {
		return err
	}
	defer stopPages()
	if err := run(ctx, d, site); err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
		d.Log.Error(string(role)+" failed", "error", err)
		return err
	}
	d.Log.Info(string(role) + " stopped")
	return nil
}
