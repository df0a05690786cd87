package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/dfs/namenode"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/hdfsadmin"
	"github.com/millrace-project/millrace/internal/transport"
	"github.com/millrace-project/millrace/internal/vfs"
)

func adminCommands() []*cli.Command {
	return []*cli.Command{namenodeCommand(cli.Command{
		Name:      "dfsadmin",
		Usage:     "inspect and operate Millrace's HDFS",
		ArgsUsage: "[-fs URI] [-D key=value]... ACTION",
		Description: `Actions:
  -report [-live] [-dead] [-decommissioning]   space, block health and datanodes
  -safemode get|enter|leave|wait|forceExit     whether the namenode refuses changes
  -refreshNodes                                read the workers, excludes and rack files again
  -saveNamespace                               write an image now, for a quicker restart
  -backup FILE                                 save the running namenode's namespace
  -restore FILE                                load a backup into a stopped namenode's empty directory

A namenode that was started over ssh reads a copy of those files. To renew it before
-refreshNodes, run start-dfs.sh again.

Example:
  echo worker3 >> $MILLRACE_CONF_DIR/excludes
  millrace dfsadmin -refreshNodes
  millrace dfsadmin -report -decommissioning`,
	}, dfsadmin), namenodeCommand(cli.Command{
		Name:      "balancer",
		Usage:     "even out the datanodes' disks, as after adding a host",
		ArgsUsage: "[-fs URI] [-D key=value]... [-threshold PERCENT]",
		Description: `Moves blocks until each datanode is about as full as the cluster: within PERCENT of its
capacity, or by default within a tenth of the cluster's own fullness. It can be stopped at any time.

Example:
  millrace balancer -threshold 5`,
	}, balancer)}
}

func dfsadmin(t *namenodeTool, args []string) error {
	if len(args) == 0 {
		return misuse(t.command, "no action was given")
	}
	action, args := "-"+strings.TrimLeft(args[0], "-"), args[1:]
	if action == "-report" {
		return t.report(args)
	}
	withArgument := map[string]func(string) error{"-safemode": t.safeMode, "-backup": t.backup, "-restore": t.restore}
	if run, known := withArgument[action]; known {
		if len(args) != 1 {
			return misuse(t.command, "%s takes one argument", action)
		}
		return run(args[0])
	}
	run, known := map[string]func() error{"-refreshNodes": t.refreshNodes, "-saveNamespace": t.saveNamespace}[action]
	if !known {
		return misuse(t.command, "unknown action %s", action)
	} else if len(args) > 0 {
		return misuse(t.command, "%s takes no argument", action)
	}
	return run()
}

func (t *namenodeTool) saveNamespace() error {
	_, err := askNamenode(t, hdfsadmin.Checkpoint, struct{}{})
	if err == nil {
		fmt.Fprintln(t.out, "Save namespace successful")
	}
	return err
}

// refreshNodes shows the result, as the files that the namenode reads may not be those that were edited.
func (t *namenodeTool) refreshNodes() error {
	if _, err := askNamenode(t, hdfsadmin.RefreshNodes, struct{}{}); err != nil {
		return err
	}
	r, err := askNamenode(t, hdfsadmin.GetReport, struct{}{})
	if err != nil {
		return err
	}
	var excluded []string
	for _, d := range r.Datanodes {
		if d.Service != hdfsadmin.InService {
			excluded = append(excluded, fmt.Sprintf("%s (%s)", d.Host, d.Address))
		}
	}
	fmt.Fprintf(t.out, "Refresh nodes successful\nExcluded datanodes: %s\n", cmp.Or(strings.Join(excluded, ", "), "none"))
	return nil
}

func bytesAndUnit(n int64) string { return fmt.Sprintf("%d (%s)", n, humanize.IBytes(uint64(n))) }

func (t *namenodeTool) printSpace(capacity, used, remaining int64) {
	fmt.Fprintf(t.out, "Configured Capacity: %s\nDFS Used: %s\nDFS Remaining: %s\nDFS Used%%: %.2f%%\n",
		bytesAndUnit(capacity), bytesAndUnit(used), bytesAndUnit(remaining), 100*float64(used)/float64(max(capacity, 1)))
}

func (t *namenodeTool) report(args []string) error {
	options := flag.NewFlagSet("", flag.ContinueOnError)
	live, dead, leaving := options.Bool("live", false, ""), options.Bool("dead", false, ""), options.Bool("decommissioning", false, "")
	if rest, err := t.parse(options, args); err != nil {
		return err
	} else if len(rest) > 0 {
		return misuse(t.command, "unexpected argument %q", rest[0])
	}
	r, err := askNamenode(t, hdfsadmin.GetReport, struct{}{})
	if err != nil {
		return err
	}
	if r.SafeMode != "" {
		t.printSafeMode(r.SafeMode)
	}
	fmt.Fprintln(t.out, "Cluster:", r.Cluster)
	t.printSpace(r.Capacity, r.Used, r.Remaining)
	fmt.Fprintf(t.out, "Files and directories: %d\nOpen files: %d\nBlocks: %d\nUnder replicated blocks: %d\nBlocks with corrupt replicas: %d\nMissing blocks: %d\n",
		r.Inodes, r.OpenFiles, r.Blocks, r.UnderReplicated, r.Corrupt, r.Missing)
	all := options.NFlag() == 0
	list := func(title string, asked bool, keep func(hdfsadmin.Datanode) bool) {
		nodes := slices.DeleteFunc(slices.Clone(r.Datanodes), func(d hdfsadmin.Datanode) bool { return !keep(d) })
		if asked || all && len(nodes) > 0 {
			fmt.Fprintf(t.out, "\n%s datanodes (%d):\n", title, len(nodes))
			for _, d := range nodes {
				t.printDatanode(d)
			}
		}
	}
	list("Live", *live || all, func(d hdfsadmin.Datanode) bool { return d.Liveness == hdfsadmin.Live })
	list("Stale", *dead, func(d hdfsadmin.Datanode) bool { return d.Liveness == hdfsadmin.Stale })
	list("Dead", *dead, func(d hdfsadmin.Datanode) bool { return d.Liveness == hdfsadmin.Dead })
	list("Decommissioning", *leaving, func(d hdfsadmin.Datanode) bool { return d.Service == hdfsadmin.Decommissioning })
	return nil
}

func (t *namenodeTool) printDatanode(d hdfsadmin.Datanode) {
	status := map[hdfsadmin.Service]string{ // Hadoop's words, which scripts look for.
		hdfsadmin.InService:       "Normal",
		hdfsadmin.Decommissioning: fmt.Sprintf("Decommission in progress (%d blocks still depend on it)", d.Unsafe),
		hdfsadmin.Decommissioned:  "Decommissioned",
	}[d.Service]
	fmt.Fprintf(t.out, "\nName: %s\nHostname: %s\nRack: %s\nDecommission Status : %s\n", d.Address, d.Host, d.Rack, status)
	t.printSpace(d.Capacity, d.Used, d.Remaining)
	fmt.Fprintf(t.out, "Num of Blocks: %d\nLast contact: %s\n", d.Blocks, d.LastContact.Local().Format(time.UnixDate))
}

func (t *namenodeTool) printSafeMode(reason string) {
	if reason == "" {
		fmt.Fprintln(t.out, "Safe mode is OFF")
	} else {
		fmt.Fprintf(t.out, "Safe mode is ON: %s.\n", reason)
	}
}

func (t *namenodeTool) safeMode(word string) error {
	word = strings.ToLower(word)
	action, known := map[string]hdfsadmin.SafeModeAction{
		"get": hdfsadmin.Get, "wait": hdfsadmin.Get, "enter": hdfsadmin.Enter, "leave": hdfsadmin.Leave, "forceexit": hdfsadmin.ForceExit,
	}[word]
	if !known {
		return misuse(t.command, "-safemode takes get, enter, leave, wait or forceExit, not %q", word)
	}
	for {
		reason, err := askNamenode(t, hdfsadmin.SetSafeMode, action)
		if err != nil {
			return err
		} else if reason == "" || word != "wait" {
			t.printSafeMode(reason)
			return nil
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func (t *namenodeTool) backup(path string) error {
	var image []byte
	err := streamFromNamenode(t, hdfsadmin.Backup, func(stream *transport.Stream[struct{}, struct{}]) (err error) {
		image, err = io.ReadAll(stream)
		return err
	})
	if err != nil {
		return err
	}
	inodes, err := namenode.VerifyBackup(image)
	if err == nil {
		err = vfs.WriteFile(vfs.OS, path, image)
	}
	if err == nil {
		fmt.Fprintf(t.out, "Saved %d files and directories to %s. It holds their names and block lists, not their data.\n", inodes, path)
	}
	return err
}

func (t *namenodeTool) restore(path string) error {
	image, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	d, err := daemon.Open(t.conf, daemon.NameNode, nil)
	if err != nil {
		return err
	}
	defer d.Close()
	inodes, err := namenode.Restore(d, image)
	if err == nil {
		fmt.Fprintf(t.out, "Restored %d files and directories. Start the namenode and datanodes, and run millrace fsck /.\n"+
			"If anything changed after the backup, the namenode stays in safe mode until millrace dfsadmin -safemode forceExit.\n", inodes)
	}
	return err
}

func balancer(t *namenodeTool, args []string) error {
	options := flag.NewFlagSet("", flag.ContinueOnError)
	threshold := options.Float64("threshold", 0, "")
	if rest, err := t.parse(options, args); err != nil {
		return err
	} else if len(rest) > 0 {
		return misuse(t.command, "unexpected argument %q", rest[0])
	} else if valid := *threshold > 0 && *threshold <= 100; options.NFlag() > 0 && !valid {
		return misuse(t.command, "-threshold is a percentage above 0")
	}
	const patience = 3
	for fruitless := 0; fruitless < patience; {
		round, err := askNamenode(t, hdfsadmin.Balance, *threshold/100)
		if err != nil {
			return err
		} else if round.Planned == 0 {
			fmt.Fprintln(t.out, "The cluster is balanced, as far as whole blocks allow.")
			return nil
		}
		fmt.Fprintf(t.out, "Moved %d of %d blocks (%s).\n", round.Moved, round.Planned, humanize.IBytes(uint64(round.Bytes)))
		if fruitless++; round.Moved > 0 {
			fruitless = 0
		}
	}
	return fmt.Errorf("no block could be moved in %d rounds; the datanodes' logs say why", patience)
}
