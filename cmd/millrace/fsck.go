package main

import (
	"flag"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/hdfsadmin"
	"github.com/millrace-project/millrace/internal/transport"
)

func fsckCommand() *cli.Command {
	return namenodeCommand(cli.Command{
		Name:      "fsck",
		Usage:     "check the health of files in Millrace's HDFS",
		ArgsUsage: "[-fs URI] [-D key=value]... [PATH] [-files [-blocks [-locations | -racks]]] [-openforwrite] [-list-corruptfileblocks]",
		Description: `Lists the files under PATH (by default /) that have missing, corrupt or under-replicated blocks,
from what running datanodes have reported. It changes nothing, and exits with 1 if a block is missing.

  -files, -blocks, -locations, -racks   list every file, its blocks, their datanodes, their racks
  -openforwrite                         list the files that are being written
  -list-corruptfileblocks               list only the missing blocks and their files

Example:
  millrace fsck /user/alice -files -blocks -locations`,
	}, fsck)
}

type fsckOptions struct{ files, blocks, locations, racks, open, onlyMissing bool }

func fsck(t *namenodeTool, args []string) error {
	var o fsckOptions
	options := flag.NewFlagSet("", flag.ContinueOnError)
	for name, value := range map[string]*bool{
		"files": &o.files, "blocks": &o.blocks, "locations": &o.locations, "racks": &o.racks, "openforwrite": &o.open, "list-corruptfileblocks": &o.onlyMissing,
	} {
		options.BoolVar(value, name, false, "")
	}
	paths, err := t.parse(options, args)
	if err != nil {
		return err
	} else if len(paths) > 1 {
		return misuse(t.command, "fsck takes one path")
	}
	o.blocks = o.blocks || o.locations || o.racks
	o.files = o.files || o.blocks
	path := append(paths, "/")[0]
	if rest, ok := strings.CutPrefix(path, "hdfs://"); ok {
		authority, below, _ := strings.Cut(rest, "/")
		if path = "/" + below; authority != "" {
			if t.conf, err = t.conf.With(map[string]string{conf.DefaultFS.Key: "hdfs://" + authority}); err != nil {
				return err
			}
		}
	}
	var page hdfsadmin.CheckPage
	if err := streamFromNamenode(t, hdfsadmin.Check, func(stream *transport.Stream[hdfsadmin.CheckRequest, hdfsadmin.CheckPage]) error {
		err := stream.Send(hdfsadmin.CheckRequest{Path: path, All: o.files})
		for err == nil && page.Totals == nil {
			page, err = stream.Recv()
			for _, file := range page.Files {
				t.printCheckedFile(file, o)
			}
		}
		return err
	}); err != nil {
		return err
	}
	if !o.onlyMissing {
		t.printCheckTotals(page.Totals)
	}
	if page.Totals.Missing > 0 {
		fmt.Fprintf(t.out, "\nThe filesystem under path '%s' is CORRUPT\n", path)
		return cli.Exit("", 1)
	}
	fmt.Fprintf(t.out, "\nThe filesystem under path '%s' is HEALTHY\n", path)
	return nil
}

func (t *namenodeTool) printCheckedFile(file hdfsadmin.CheckedFile, o fsckOptions) {
	// Quoting keeps a name with control characters from passing for other lines.
	if quoted := fmt.Sprintf("%q", file.Path); quoted[1:len(quoted)-1] != file.Path {
		file.Path = quoted
	}
	if o.onlyMissing {
		for _, b := range file.Blocks {
			if b.Whole == 0 && !b.Building {
				fmt.Fprintf(t.out, "blk_%d\t%s\n", b.ID, file.Path)
			}
		}
		return
	}
	var faults []string
	for _, fault := range []struct {
		count int64
		text  string
	}{{file.Health.Missing, "MISSING"}, {file.Health.Corrupt, "with a CORRUPT replica"}, {file.Health.UnderReplicated, "under-replicated"}} {
		if fault.count > 0 {
			faults = append(faults, fmt.Sprintf("%d %s", fault.count, fault.text))
		}
	}
	if file.Open && (o.open || o.files) {
		faults = append(faults, "OPENFORWRITE")
	}
	if len(faults) == 0 && !o.files {
		return
	} else if len(faults) == 0 {
		faults = []string{"OK"}
	}
	fmt.Fprintf(t.out, "%s %d bytes, replication %d, %d block(s): %s\n", file.Path, file.Length, file.Replication, len(file.Blocks), strings.Join(faults, ", "))
	if !o.blocks {
		return
	}
	for i, b := range file.Blocks {
		fmt.Fprintf(t.out, "  %d. blk_%d_%d len=%d Live_repl=%d", i, b.ID, b.Stamp, b.Length, b.Whole)
		var places []string
		for _, l := range b.Locations {
			if o.racks {
				l.Address = l.Rack + "/" + l.Address
			}
			places = append(places, l.Address)
		}
		if o.locations || o.racks {
			fmt.Fprintf(t.out, " [%s]", strings.Join(places, ", "))
		}
		fmt.Fprintln(t.out)
	}
}

func (t *namenodeTool) printCheckTotals(sum *hdfsadmin.CheckTotals) {
	if sum.SafeMode != "" {
		t.printSafeMode(sum.SafeMode)
	}
	fmt.Fprintf(t.out, `
 Total size:                    %s
 Total dirs:                    %d
 Total files:                   %d (%d being written)
 Total blocks:                  %d
 Average block replication:     %.2f
 Under-replicated blocks:       %d
 Blocks with corrupt replicas:  %d
 Missing blocks:                %d
`, bytesAndUnit(sum.Bytes), sum.Directories, sum.Files, sum.OpenFiles, sum.Blocks,
		float64(sum.Replicas)/float64(max(sum.Blocks, 1)), sum.UnderReplicated, sum.Corrupt, sum.Missing)
}
