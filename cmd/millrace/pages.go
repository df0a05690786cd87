package main

import (
	"context"
	"errors"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/web"
)

var webPorts = map[daemon.Role]conf.Setting[int]{
	daemon.JobTracker: conf.JobTrackerWebPort, daemon.TaskTracker: conf.TaskTrackerWebPort,
	daemon.NameNode: conf.NameNodeWebPort, daemon.DataNode: conf.DataNodeWebPort,
}

// servePages starts a daemon's web server.
func servePages(d *daemon.Daemon) (stop func(), err error) {
	listener, err := d.ListenPreferring(webPorts[d.Role])
	if err != nil {
		return nil, err
	}
	if err := d.SetWeb(d.Address(listener)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	site := &web.Site{Token: daemon.WebToken(d.Secret), Daemon: d}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		if err := site.Serve(ctx, listener); err != nil {
			d.Log.Error("the web server failed", "error", err)
		}
	}()
	return stop, nil
}
