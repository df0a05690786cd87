package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/console"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
)

func jobCommand() *cli.Command {
	return &cli.Command{
		Name:      "job",
		Usage:     "list, inspect, wait for and kill a cluster's jobs",
		ArgsUsage: "[-jt HOST:PORT] [-D key=value]... ACTION [--json]",
		Description: `ACTION is one of:
   -list [all]             jobs that are running, or all that the jobtracker remembers
   -status ID              a job's state, progress and counters
   -wait ID                the same once it has ended; exits with 1 unless it succeeded
   -kill ID                stop a job
   -logs ID [-follow]      what its tasks and a deployed driver printed, and why attempts failed
   -history [ID]           finished jobs, local ones included
   -list-active-trackers   the tasktrackers
   -drain-tracker HOST     give a tasktracker no more tasks; it exits when no job needs it

Example:
   millrace job -wait job_1798894800_0001 --json`,
		SkipFlagParsing: true,
		Action:          withHelp(runJobCommand),
	}
}

// A jobRequest is one use of the job command.
type jobRequest struct {
	client *driver.Client
	args   []string
	json   bool
	follow bool
}

var jobActions = map[string]struct {
	// operand names the argument that the action needs, or in brackets the word that it allows.
	operand string
	run     func(*jobRequest, context.Context) error
}{
	"list":                 {"[all]", (*jobRequest).list},
	"status":               {"ID", (*jobRequest).status},
	"wait":                 {"ID", (*jobRequest).wait},
	"kill":                 {"ID", (*jobRequest).kill},
	"logs":                 {"ID", (*jobRequest).logs},
	"list-active-trackers": {"", (*jobRequest).trackers},
	"drain-tracker":        {"HOST", (*jobRequest).drain},
}

func runJobCommand(c *cli.Context) error {
	var r jobRequest
	switches := map[string]*bool{"json": &r.json, "follow": &r.follow}
	args := slices.DeleteFunc(c.Args().Slice(), func(arg string) bool {
		on := switches[strings.TrimLeft(arg, "-")]
		if on == nil || !strings.HasPrefix(arg, "-") {
			return false
		}
		*on = true
		return true
	})
	settings, args, err := conf.FromArgs(args)
	if err != nil {
		return cli.Exit(err, 2)
	} else if len(args) == 0 {
		return misuse(c, "job needs an action, such as -list")
	}
	if i := slices.IndexFunc(args, conf.IsOption); i >= 0 {
		return unexpected(c, args[i])
	}
	name := strings.TrimLeft(args[0], "-")
	if r.args = args[1:]; name == "history" {
		return printHistory(c.Context, settings, r.args, r.json)
	}
	action, known := jobActions[name]
	if !known {
		return misuse(c, "unknown action %q", args[0])
	}
	needed := action.operand != "" && action.operand[0] != '['
	if needed && len(r.args) != 1 || !needed && len(r.args) > 0 && "["+strings.Join(r.args, " ")+"]" != action.operand {
		return cli.Exit(fmt.Sprintf("usage: millrace job [-jt HOST:PORT] -%s %s [--json]", name, action.operand), 2)
	}
	if r.client, err = driver.NewClient(settings); err != nil {
		return err
	}
	defer r.client.Close()
	return action.run(&r, c.Context)
}

// show prints a result as JSON, or else as the table that text writes.
func show[T any](r *jobRequest, result T, text func(table io.Writer)) error {
	if r.json {
		return json.NewEncoder(os.Stdout).Encode(result)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	text(table)
	return table.Flush()
}

// cell keeps a user's text within one cell of a table.
func cell(text string) string { return strings.Join(strings.Fields(console.Printable(text)), " ") }

func elapsed(status plan.ProgramStatus) time.Duration {
	if status.Ended.IsZero() {
		return time.Since(status.Started).Round(time.Second)
	}
	return status.Ended.Sub(status.Started).Round(10 * time.Millisecond)
}

func (r *jobRequest) list(ctx context.Context) error {
	all, err := driver.Call(ctx, r.client, protocol.List, struct{}{})
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(append([]plan.ProgramStatus{}, all...), func(p plan.ProgramStatus) bool { return len(r.args) == 0 && p.State != plan.Running })
	return show(r, all, func(table io.Writer) {
		fmt.Fprintln(table, "ID\tSTATE\tNAME\tUSER\tSTARTED\tTIME\tRUNNING\tPENDING\tDONE")
		for _, p := range all {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%v\t%d\t%d\t%d\n",
				p.ID, p.State, cell(p.Name), cell(p.User), p.Started.Local().Format(time.DateTime), elapsed(p), p.Running, p.Pending, p.Done)
		}
	})
}

func (r *jobRequest) showStatus(p plan.ProgramStatus) error {
	err := show(r, p, func(table io.Writer) {
		fmt.Fprintf(table, "Job:\t%s\nName:\t%s\nUser:\t%s\nState:\t%s\n", p.ID, cell(p.Name), cell(p.User), p.State)
		fmt.Fprintf(table, "Started:\t%s\nTime:\t%v\n", p.Started.Local().Format(time.DateTime), elapsed(p))
		fmt.Fprintf(table, "Tasks:\t%d done, %d running, %d pending\n", p.Done, p.Running, p.Pending)
		if p.Waiting != "" {
			fmt.Fprintf(table, "Waiting:\t%s\n", cell(p.Waiting))
		}
		if p.Error != "" {
			fmt.Fprintf(table, "Error:\t%s\n", console.Printable(p.Error))
		}
	})
	if !r.json && len(p.Counters) > 0 {
		console.New(os.Stdout).Summary(p.Counters)
	}
	return err
}

func (r *jobRequest) status(ctx context.Context) error {
	status, err := driver.Call(ctx, r.client, protocol.Status, r.args[0])
	if err != nil {
		return err
	}
	return r.showStatus(status)
}

func (r *jobRequest) wait(ctx context.Context) error {
	status, err := r.client.Wait(ctx, r.args[0])
	if err != nil {
		return err
	}
	if err := r.showStatus(status); err != nil || status.State == plan.Succeeded {
		return err
	}
	return cli.Exit("", 1)
}

func (r *jobRequest) kill(ctx context.Context) error {
	status, err := driver.Call(ctx, r.client, protocol.Kill, r.args[0])
	if err != nil {
		return err
	}
	return show(r, status, func(out io.Writer) {
		if status.State == plan.Killed {
			fmt.Fprintln(out, "Killed", status.ID)
		} else {
			fmt.Fprintln(out, status.ID, "had already", status.State)
		}
	})
}

// logs prints JSON as one object for each piece of a log, so that it can be followed.
func (r *jobRequest) logs(ctx context.Context) error {
	type piece struct {
		Log  protocol.LogName
		Text string
	}
	var last protocol.LogName
	names := []protocol.LogName{protocol.DriverStdout, protocol.DriverStderr, protocol.TaskLog}
	return r.client.Logs(ctx, r.args[0], names, r.follow, func(name protocol.LogName, data []byte) {
		if r.json {
			_ = json.NewEncoder(os.Stdout).Encode(piece{name, string(data)}) // A closed pipe ends the process.
			return
		}
		if name != last {
			fmt.Printf("==> %s <==\n", name)
		}
		fmt.Print(console.Printable(string(data)))
		last = name
	})
}

func (r *jobRequest) trackers(ctx context.Context) error {
	cluster, err := driver.Call(ctx, r.client, protocol.Cluster, struct{}{})
	if err != nil {
		return err
	}
	return show(r, append([]plan.TrackerStatus{}, cluster.Trackers...), func(table io.Writer) {
		fmt.Fprintln(table, "ADDRESS\tRACK\tSTATE\tSLOTS BUSY\tEXECUTORS\tMEMORY RESERVED")
		for _, t := range cluster.Trackers {
			state := "active"
			if t.Draining {
				state = "draining"
			} else if t.SetAside {
				state = "set aside"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%d of %d\t%d\t%d of %d MiB\n", t.Address, cell(t.Rack), state, t.Running, t.Slots, t.Executors, t.Reserved>>20, t.Memory>>20)
		}
	})
}

func (r *jobRequest) drain(ctx context.Context) error {
	addresses, err := driver.Call(ctx, r.client, protocol.Drain, r.args[0])
	if err != nil {
		return err
	}
	return show(r, addresses, func(out io.Writer) { fmt.Fprintln(out, "Draining", strings.Join(addresses, ", ")) })
}
