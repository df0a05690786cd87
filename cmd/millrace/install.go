package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/scaffold"
)

// release is set by the release script. Other builds take their version from the go command.
var release string

func installCommands() []*cli.Command {
	return []*cli.Command{{
		Name:        "version",
		Usage:       "print the release, and the Go version and platform it was built for",
		Description: "Example:\n   millrace version",
		Action:      printVersion,
	}, {
		Name:      "setup",
		Usage:     "write the cluster's conf/ and scripts/ into a directory",
		ArgsUsage: "DIR",
		Description: "A checkout and a release archive have them already. Settings files that exist are kept.\n\n" +
			"Example:\n   millrace setup ~/cluster && ~/cluster/scripts/start-all.sh",
		Action: setUp,
	}, {
		Name:        "completion",
		Usage:       "print the script that makes a shell complete commands and options",
		ArgsUsage:   "bash|zsh|fish",
		Description: "Examples:\n   source <(millrace completion bash)\n   millrace completion fish | source",
		Action:      printCompletion,
	}}
}

func printVersion(c *cli.Context) error {
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
	}
	_, err := fmt.Fprintf(c.App.Writer, "millrace %s %s %s/%s\n", cmp.Or(release, version), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

func setUp(c *cli.Context) error {
	if c.NArg() != 1 {
		return misuse(c, "name one directory")
	}
	dir, err := filepath.Abs(c.Args().First())
	if err != nil {
		return err
	}
	if err := scaffold.Cluster(dir); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "List the hosts in %s/conf/workers, then:\n  export MILLRACE_CONF_DIR=%[1]s/conf\n  %[1]s/scripts/start-all.sh\n", dir)
	return nil
}
