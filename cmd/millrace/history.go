package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/events"
	"github.com/millrace-project/millrace/internal/transport"
	"github.com/millrace-project/millrace/internal/web"
)

func historyCommand() *cli.Command {
	return &cli.Command{
		Name:      "history",
		Usage:     "serve the pages of the jobs that ran, or are running, on this machine",
		ArgsUsage: "[-D key=value]...",
		Description: "Prints a link to open, and serves until it is interrupted. A cluster's jobs are on its\n" +
			"jobtracker's pages. millrace job -history prints the same facts.\n\n" +
			"Example:\n   millrace history -D millrace.history.http.port=19888",
		SkipFlagParsing: true,
		Action:          withSettings(serveHistory),
	}
}

func serveHistory(c *cli.Context, settings *conf.Conf, args []string) error {
	if len(args) > 0 {
		return cli.Exit("history serves pages, and takes no argument; to print a job, use millrace job -history JOB", 2)
	}
	host := cmp.Or(conf.BindHost.Get(settings), "127.0.0.1")
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(conf.HistoryWebPort.Get(settings))))
	if errors.Is(err, syscall.EADDRINUSE) && !conf.HistoryWebPort.IsSet(settings) {
		listener, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	if err != nil {
		return err
	}
	site := &web.Site{Token: rand.Text(), History: events.Open(settings)}
	fmt.Printf("Serving %s at\nhttp://%s/?token=%s\n", site.History.Dir(), listener.Addr(), site.Token)
	return site.Serve(c.Context, listener)
}

// A jobtracker answers these from its history.
const (
	listHistory   = transport.Method[struct{}, []events.Summary]("jobtracker.ListHistory")
	reportHistory = transport.Method[string, events.Report]("jobtracker.ReportHistory")
)

func handleHistory(server *transport.Server, history *events.History, recorder *events.Recorder) {
	listHistory.Handle(server, func(context.Context, struct{}) ([]events.Summary, error) {
		recorder.Flush()
		return history.List()
	})
	reportHistory.Handle(server, func(_ context.Context, id string) (events.Report, error) {
		recorder.Flush()
		return history.Report(id)
	})
}

// printHistory lists the recorded jobs, or describes the one in args. It asks the jobtracker
// if there is one, and otherwise reads this machine's history.
func printHistory(ctx context.Context, c *conf.Conf, args []string, asJSON bool) error {
	history := events.Open(c)
	switch len(args) {
	case 0:
		list, err := askHistory(ctx, c, listHistory, struct{}{}, history.List)
		if err != nil {
			return err
		} else if asJSON {
			return json.NewEncoder(os.Stdout).Encode(list)
		}
		return events.WriteList(os.Stdout, list)
	case 1:
		report, err := history.Report(args[0])
		if err != nil || !report.Local {
			report, err = askHistory(ctx, c, reportHistory, args[0], func() (events.Report, error) { return report, err })
		}
		if err != nil {
			return err
		} else if asJSON {
			return json.NewEncoder(os.Stdout).Encode(report)
		}
		return events.WriteReport(os.Stdout, report)
	}
	return cli.Exit("usage: millrace job -history [JOB]", 2)
}

func askHistory[Request, Reply any](ctx context.Context, c *conf.Conf, method transport.Method[Request, Reply], request Request, local func() (Reply, error)) (reply Reply, err error) {
	if driver.IsLocal(c) {
		return local()
	}
	secret, err := transport.LoadSecret(c)
	if err == nil {
		client := transport.NewClient(secret, "")
		defer client.Close()
		if reply, err = method.Call(ctx, client, conf.JobTracker.Get(c), request); err == nil || errors.As(err, new(*transport.RemoteError)) {
			return reply, err
		}
	}
	fmt.Fprintf(os.Stderr, "Reading this machine's history, since the jobtracker cannot be asked: %v\n", err)
	return local()
}
