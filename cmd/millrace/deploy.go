package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/driver"
	"github.com/millrace-project/millrace/internal/jobbuild"
	"github.com/millrace-project/millrace/internal/plan"
)

// deploy starts the driver on the cluster, and prints the job's id.
func (s *submission) deploy(ctx context.Context) error {
	settings, args, err := conf.FromArgs(s.args)
	if err != nil {
		return cli.Exit(err, 2)
	}
	if address := conf.JobTracker.Get(settings); address == "local" || strings.HasPrefix(address, "local[") {
		return cli.Exit("--deploy-mode cluster needs a cluster: set MILLRACE_CONF_DIR to its settings, or give -jt HOST:PORT", 2)
	}
	var platform jobbuild.Platform
	if platform.OS, platform.Arch, err = driver.ClusterPlatform(ctx, settings); err != nil {
		return err
	}
	artifact, err := s.artifact(ctx, platform)
	if err != nil {
		return err
	}
	deployment := driver.Deployment{Executable: artifact.Path, Args: args, Command: append([]string{"millrace", "submit", "--skip-check", s.job}, s.args...)}
	if artifact.IsPlugin() {
		deployment.Plugin = artifact.Path
		if deployment.Executable, err = s.builder.Loader(ctx, artifact); err != nil {
			return err
		}
		if err := jobbuild.Probe(ctx, deployment.Executable, artifact); err != nil {
			return err
		}
	}
	id, err := driver.Deploy(ctx, settings, deployment)
	if err != nil {
		return err
	}
	fmt.Println(id)
	if !s.wait {
		fmt.Fprintf(os.Stderr, "The job runs on the cluster. Follow it with: millrace job -wait %s\n", id)
		return nil
	}
	status, err := driver.Follow(ctx, settings, id, os.Stdout, os.Stderr)
	if err != nil {
		return fmt.Errorf("no longer following %s, which may still be running (see millrace job -status %[1]s): %w", id, err)
	}
	if status.State != plan.Succeeded {
		return cli.Exit(strings.TrimSuffix(fmt.Sprintf("%s %s: %s", id, status.State, status.Error), ": "), 1)
	}
	return nil
}
