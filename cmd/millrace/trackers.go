package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/events"
	"github.com/millrace-project/millrace/internal/transport"
	"github.com/millrace-project/millrace/internal/web"
	"github.com/millrace-project/millrace/jobtracker"
	"github.com/millrace-project/millrace/tasktracker"
)

func trackerDaemons() []*cli.Command {
	return []*cli.Command{
		siteCommand(daemon.JobTracker, "run the cluster's scheduler",
			`Listens at mapreduce.jobtracker.address, and makes the cluster's secret if there is none.
Programs that are running when it stops go on once it is back.

Example:
   millrace jobtracker -jt 127.0.0.1:8021`, runJobTracker),
		daemonCommand(daemon.TaskTracker, "run tasks on this host",
			`Joins the jobtracker, and starts an executor for each program that has tasks here.
It needs a copy of the jobtracker's secret file.

Example:
   millrace tasktracker -jt 127.0.0.1:8021 -D millrace.daemon.host=127.0.0.2`, tasktracker.Run),
	}
}

func runJobTracker(ctx context.Context, d *daemon.Daemon, site *web.Site) error {
	recorder := events.NewRecorder(site.History, func(err error) { d.Log.Warn("history", "error", err) })
	defer recorder.Close()
	server, err := jobtracker.New(d, jobtracker.Options{
		Observe:  recorder.Observe,
		Register: func(server *transport.Server) { handleHistory(server, site.History, recorder) },
	})
	if err != nil {
		return err
	}
	site.SetScheduler(server)
	return server.Serve(ctx)
}
