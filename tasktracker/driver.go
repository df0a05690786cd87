package tasktracker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/protocol"
)

// A deployedDriver is a program's driver that runs here, so that its submitter can leave.
type deployedDriver struct {
	spec *protocol.Program
	stop context.CancelFunc
}

// driverPatience is how long a driver has to withdraw its output, once it is told to stop.
const driverPatience = 5 * time.Second

func (t *tracker) deploy(deployment *protocol.Deployment) {
	spec, dir := &deployment.Program, t.newDir()
	ctx, stop := context.WithCancel(context.Background())
	t.drivers[spec.ID] = &deployedDriver{spec, stop}
	t.children.Go(func() {
		defer stop()
		ended := &protocol.DriverEnded{Program: spec.ID}
		if err := t.runDriver(ctx, deployment, dir); err != nil {
			ended.Error = err.Error()
		}
		t.removeDir(dir)
		t.daemon.Log.Info("driver ended", "program", spec.ID, "error", ended.Error)
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.drivers, spec.ID)
		t.report(protocol.Report{DriverEnded: ended})
	})
}

func (t *tracker) runDriver(ctx context.Context, deployment *protocol.Deployment, dir string) error {
	spec := &deployment.Program
	if err := t.download(ctx, spec); err != nil {
		return err
	}
	confDir, err := t.freshDir(dir)
	if err != nil {
		return err
	}
	if err := t.writeSettings(spec, confDir); err != nil {
		return err
	}
	stdout, stderr := t.newOutput(spec, protocol.DriverStdout), t.newOutput(spec, protocol.DriverStderr)
	defer stdout.close()
	defer stderr.close()
	options := childOptions{
		dir: deployment.Dir, args: deployment.Args, stdout: stdout, stderr: stderr,
		env: []string{"MILLRACE_CONF_DIR=" + confDir, protocol.DeployedVariable + "=" + spec.ID},
	}
	for name, value := range spec.Secrets {
		options.env = append(options.env, name+"="+value)
	}
	// Never a scratch directory: output saved under a relative path would be deleted with it.
	if _, err := os.Stat(options.dir); err != nil {
		if options.dir, err = os.UserHomeDir(); err != nil {
			return err
		}
		fmt.Fprintf(stderr, "%s has no directory %s, so relative local paths start from %s\n", t.info.Host, deployment.Dir, options.dir)
	}
	child, err := t.startChild(spec, options)
	if err != nil {
		return err
	}
	t.daemon.Log.Info("driver started", "program", spec.ID, "pid", child.Process.Pid)
	defer killGroup(child)
	defer context.AfterFunc(ctx, func() {
		// Neither signal is sent to a process that has been waited for.
		_ = child.Process.Signal(syscall.SIGTERM)
		time.AfterFunc(driverPatience, func() { _ = child.Process.Kill() })
	})()
	if err := child.Wait(); child.ProcessState == nil {
		return err
	} else if child.ProcessState.Success() {
		return nil
	}
	tail, crash := stderr.ending()
	cause, _, _ := strings.Cut(crash, "\n")
	if tail = strings.TrimSpace(tail); cause == "" {
		cause = tail[strings.LastIndexByte(tail, '\n')+1:]
	}
	return errors.New(strings.TrimSuffix(child.ProcessState.String()+": "+cause, ": "))
}

// writeSettings makes a configuration directory in which the driver finds what its submitter
// had. It may hold credentials, so they go here rather than into arguments.
func (t *tracker) writeSettings(spec *protocol.Program, dir string) error {
	settings, err := t.settings(spec)
	if err != nil {
		return err
	}
	var files, archives []string
	for _, file := range spec.Files {
		if entry := t.artifacts.Path(file.Hash) + "#" + file.Name; file.Archive {
			archives = append(archives, entry)
		} else {
			files = append(files, entry)
		}
	}
	for key, list := range map[string][]string{conf.Files.Key: files, conf.Archives.Key: archives, conf.Secrets.Key: slices.Sorted(maps.Keys(spec.Secrets))} {
		if len(list) > 0 {
			settings[key] = strings.Join(list, ",")
		}
	}
	return conf.WriteExact(dir, settings)
}
