package main

import (
	"context"

	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/jobtracker"
	"github.com/millrace-project/millrace/tasktracker"
)

func init() {
	register(
		daemonCommand(daemon.JobTracker, "run the cluster's scheduler",
			`Listens at mapreduce.jobtracker.address, and makes the cluster's secret if there is none.
Programs that are running when it stops go on once it is back.

Example:
   millrace jobtracker -jt 127.0.0.1:8021`, runJobTracker),
		daemonCommand(daemon.TaskTracker, "run tasks on this host",
			`Joins the jobtracker, and starts an executor for each program that has tasks here.
It needs a copy of the jobtracker's secret file.

Example:
   millrace tasktracker -jt 127.0.0.1:8021 -D millrace.daemon.host=127.0.0.2`, tasktracker.Run),
	)
}

func runJobTracker(ctx context.Context, d *daemon.Daemon) error {
	server, err := jobtracker.New(d, jobtracker.Options{})
	if err != nil {
		return err
	}
	return server.Serve(ctx)
}
