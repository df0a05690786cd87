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

func init() {
	register(&cli.Command{
		Name:            "version",
		Category:        "Installation",
		Usage:           "print the release, and the Go version and platform it was built for",
		Description:     "Example:\n   millrace version",
		HideHelpCommand: true,
		Action: func(*cli.Context) error {
			fmt.Printf("millrace %s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return nil
		},
	}, &cli.Command{
		Name:      "setup",
		Category:  "Installation",
		Usage:     "write the cluster's conf/ and scripts/ into a directory",
		ArgsUsage: "DIR",
		Description: "A checkout and a release archive have them already. Settings files that exist are kept.\n\n" +
			"Example:\n   millrace setup ~/cluster && ~/cluster/scripts/start-all.sh",
		HideHelpCommand: true,
		OnUsageError:    badFlag,
		Action:          setUp,
	}, &cli.Command{
		Name:            "completion",
		Category:        "Installation",
		Usage:           "print the script that makes a shell complete commands and options",
		ArgsUsage:       "bash|zsh|fish",
		Description:     "Examples:\n   source <(millrace completion bash)\n   millrace completion fish | source",
		HideHelpCommand: true,
		OnUsageError:    badFlag,
		Action:          printCompletion,
	})
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(release, info.Main.Version)
	}
	return cmp.Or(release, "(devel)")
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
