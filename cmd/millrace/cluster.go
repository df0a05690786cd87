package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/console"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/launch"
	"github.com/millrace-project/millrace/internal/transport"
)

func clusterCommands() []*cli.Command {
	return []*cli.Command{{
		Name:      "cluster",
		Usage:     "start, stop or check every daemon of a cluster",
		ArgsUsage: "start|stop|status [all|mapred|dfs] [-D key=value]... [--json]",
		Description: "Acts on the masters named in $MILLRACE_CONF_DIR and on each host in its workers file.\n" +
			"scripts/start-all.sh and its siblings run this. status exits with 3 if a daemon is down.\n\n" +
			"Example:\n   MILLRACE_CONF_DIR=conf millrace cluster start",
		SkipFlagParsing: true,
		Action:          withHelp(controlCluster),
	}, {
		Name:      "daemon",
		Usage:     "start, stop or check one background daemon on this machine",
		ArgsUsage: "start|stop|status jobtracker|tasktracker|namenode|datanode [-D key=value]... [--json]",
		Description: "start waits until the daemon is ready. status exits with 3 if it is down.\n\n" +
			"Example:\n   millrace daemon start tasktracker -D millrace.daemon.host=worker7",
		SkipFlagParsing: true,
		Action:          withHelp(controlDaemon),
	}}
}

// A control is a parsed command line of the form VERB [SUBJECT] [OPTIONS].
type control struct {
	verb, subject string
	asJSON        bool
	machine       launch.Machine
}

func parseControl(c *cli.Context, subjects ...string) (control, error) {
	usage := cli.Exit(fmt.Sprintf("usage: millrace %s %s", c.Command.Name, c.Command.ArgsUsage), 2)
	var ctl control
	args := slices.DeleteFunc(c.Args().Slice(), func(arg string) bool { return arg == "--json" || arg == "-json" })
	ctl.asJSON = len(args) < c.NArg()
	if len(args) == 0 || !slices.Contains([]string{"start", "stop", "status"}, args[0]) {
		return ctl, usage
	}
	if ctl.verb, args = args[0], args[1:]; len(args) > 0 && slices.Contains(subjects, args[0]) {
		ctl.subject, args = args[0], args[1:]
	}
	settings, rest, err := conf.FromArgs(args)
	if err != nil {
		return ctl, cli.Exit(err, 2)
	} else if len(rest) > 0 {
		return ctl, usage
	}
	ctl.machine = launch.Machine{Conf: settings, Options: args}
	if conf.Dir() != "" {
		if ctl.machine.ConfDir, err = filepath.Abs(conf.Dir()); err != nil {
			return ctl, err
		}
	}
	ctl.machine.Binary, err = os.Executable()
	return ctl, err
}

func controlCluster(c *cli.Context) error {
	ctl, err := parseControl(c, string(launch.All), string(launch.MapRed), string(launch.DFS))
	if err != nil {
		return err
	}
	cluster, err := launch.NewCluster(ctl.machine, cmp.Or(launch.Part(ctl.subject), launch.All))
	if err != nil {
		return err
	}
	act := map[string]func(context.Context) ([]launch.Report, error){"start": cluster.Start, "stop": cluster.Stop, "status": cluster.Status}
	reports, err := act[ctl.verb](c.Context)
	if err := cmp.Or(err, ctl.print(reports)); err != nil {
		return err
	}
	if ctl.verb == "start" && !ctl.asJSON {
		ctl.printNextSteps(reports)
	}
	return nil
}

func controlDaemon(c *cli.Context) error {
	if c.Args().First() == "agent" {
		return launch.ServeAgent(c.Context, os.Stdin, os.Stdout)
	}
	ctl, err := parseControl(c, string(daemon.JobTracker), string(daemon.TaskTracker), string(daemon.NameNode), string(daemon.DataNode))
	if err != nil {
		return err
	} else if ctl.subject == "" {
		return cli.Exit("say which daemon: jobtracker, tasktracker, namenode or datanode", 2)
	}
	id, err := daemon.Identify(ctl.machine.Conf, daemon.Role(ctl.subject))
	if err != nil {
		return err
	}
	report := ctl.machine.Status(id)
	switch ctl.verb {
	case "start":
		report = ctl.machine.Start(c.Context, id)
	case "stop":
		report = ctl.machine.Stop(c.Context, id)
	}
	return ctl.print([]launch.Report{report})
}

// print shows the reports, and returns the error that the command should end with.
func (ctl control) print(reports []launch.Report) error {
	if ctl.asJSON {
		if err := json.NewEncoder(os.Stdout).Encode(reports); err != nil {
			return err
		}
	} else {
		printReports(reports)
		ctl.printLinks(reports)
	}
	if slices.ContainsFunc(reports, func(r launch.Report) bool { return r.Problem != "" }) {
		return errors.New("some daemons failed; once the cause is fixed, the same command is safe to run again")
	} else if ctl.verb == "status" && slices.ContainsFunc(reports, func(r launch.Report) bool { return r.Address == "" }) {
		return cli.Exit("", 3)
	}
	return nil
}

func printReports(reports []launch.Report) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, r := range reports {
		fmt.Fprintf(table, "%s\t%s\t%s", r.Role, cmp.Or(r.Address, r.Host), r.State)
		if r.PID != 0 {
			fmt.Fprintf(table, " (pid %d)", r.PID)
		}
		fmt.Fprintln(table)
	}
	table.Flush()
	shown := map[[2]string]bool{} // An unreachable host has one problem, however many daemons.
	for _, r := range reports {
		if key := [2]string{r.Host, r.Problem}; r.Problem != "" && !shown[key] {
			shown[key] = true
			fmt.Fprintf(os.Stderr, "\n%s on %s: %s\n", r.Role, r.Host, strings.ReplaceAll(console.Printable(r.Problem), "\n", "\n  "))
		}
	}
}

func (ctl control) printLinks(reports []launch.Report) {
	secret, err := transport.LoadSecret(ctl.machine.Conf)
	gap := "\n"
	for _, r := range reports {
		if err == nil && r.Role.IsMaster() && r.Web != "" {
			title := map[daemon.Role]string{daemon.JobTracker: "Jobs:   ", daemon.NameNode: "Storage:"}[r.Role]
			fmt.Printf("%s%s http://%s/?token=%s\n", gap, title, r.Web, daemon.WebToken(secret))
			gap = ""
		}
	}
}

func (ctl control) printNextSteps(reports []launch.Report) {
	has := func(role daemon.Role) bool {
		return slices.ContainsFunc(reports, func(r launch.Report) bool { return r.Role == role })
	}
	fmt.Printf("\nLogs are in %s on each host. To use the cluster:\n", filepath.Dir(reports[0].Log))
	if ctl.machine.ConfDir != "" {
		fmt.Printf("  export MILLRACE_CONF_DIR=%s\n", console.ShellWord(ctl.machine.ConfDir))
	}
	if has(daemon.NameNode) {
		fmt.Println("  millrace fs -put FILE /input")
	}
	if has(daemon.JobTracker) && has(daemon.NameNode) {
		fmt.Println("  millrace example wordcount /input /output")
	} else if has(daemon.JobTracker) {
		fmt.Println("  millrace example wordcount INPUT OUTPUT")
	}
}
