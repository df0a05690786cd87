package main

import (
	"context"
	"errors"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/events"
	"github.com/millrace-project/millrace/internal/hdfsadmin"
	"github.com/millrace-project/millrace/internal/web"
)

var webPorts = map[daemon.Role]conf.Setting[int]{
	daemon.JobTracker: conf.JobTrackerWebPort, daemon.TaskTracker: conf.TaskTrackerWebPort,
	daemon.NameNode: conf.NameNodeWebPort, daemon.DataNode: conf.DataNodeWebPort,
}

// servePages starts a daemon's web server.
func servePages(d *daemon.Daemon) (site *web.Site, stop func(), err error) {
	site = &web.Site{Token: daemon.WebToken(d.Secret), Daemon: d}
	if d.Role == daemon.JobTracker {
		site.History = events.Open(d.Conf)
	}
	if d.Role == daemon.NameNode || d.Role == daemon.JobTracker && conf.ManagedDFS.Get(d.Conf) {
		if err := addStorage(site, d); err != nil {
			return nil, nil, err
		}
	}
	listener, err := d.ListenPreferring(webPorts[d.Role])
	if err != nil {
		return nil, nil, err
	}
	if err := d.SetWeb(d.Address(listener)); err != nil {
		return nil, nil, errors.Join(err, listener.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		if err := site.Serve(ctx, listener); err != nil {
			d.Log.Error("the web server failed", "error", err)
		}
	}()
	return site, stop, nil
}

func addStorage(site *web.Site, d *daemon.Daemon) error {
	namenode, err := daemon.Identify(d.Conf, daemon.NameNode)
	if err != nil {
		return nil // Jobs can run though the settings name no namenode.
	}
	client := d.NewClient()
	site.Storage = func(ctx context.Context) (hdfsadmin.Report, error) {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second) // The cluster page waits for it.
		defer cancel()
		return hdfsadmin.GetReport.Call(ctx, client, namenode.Master, struct{}{})
	}
	site.Files, err = d.Conf.With(map[string]string{conf.StorageUser.Key: conf.WebUser.Get(d.Conf)})
	return err
}
