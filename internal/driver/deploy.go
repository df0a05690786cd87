package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/artifact"
	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/protocol"
	"github.com/millrace-project/millrace/internal/runner"
)

// A Deployment is a program and how it is started.
type Deployment struct {
	// Plugin is set if Executable is its loader.
	Executable, Plugin string
	// Args follow the generic options.
	Args []string
	// Command, which ends with Args, would run the program from here. It is for history.
	Command []string
	// Name is used unless [conf.JobName] is set.
	Name string
}

// Deploy starts a program's driver on the cluster, and returns the program's id. It must be built for [ClusterPlatform].
func Deploy(ctx context.Context, c *conf.Conf, d Deployment) (id string, err error) {
	client, err := NewClient(c)
	if err != nil {
		return "", err
	}
	defer client.Close()
	file := cmp.Or(d.Plugin, d.Executable)
	if d.Command == nil {
		d.Command = append([]string{file}, d.Args...)
	}
	options := Options{Name: cmp.Or(d.Name, filepath.Base(file)), Args: append([]string{}, d.Args...)}
	program, err := client.ship(ctx, c, d.Executable, d.Plugin, options, d.Command)
	if err != nil {
		return "", err
	}
	if program.Platform, err = Call(ctx, client, protocol.GetPlatform, struct{}{}); err != nil {
		return "", err
	}
	program.Settings[conf.JobName.Key] = program.Description.Name
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return Call(ctx, client, protocol.Deploy, protocol.Deployment{Program: *program, Args: append([]string{"--"}, d.Args...), Dir: dir})
}

// ClusterPlatform returns what the cluster's programs must be built for.
func ClusterPlatform(ctx context.Context, c *conf.Conf) (goos, goarch string, err error) {
	client, err := NewClient(c)
	if err != nil {
		return "", "", err
	}
	defer client.Close()
	platform, err := Call(ctx, client, protocol.GetPlatform, struct{}{})
	goos, goarch, _ = strings.Cut(platform, "/")
	return goos, goarch, err
}

// Follow copies the output of a deployed driver until it has ended, and returns how it did.
func Follow(ctx context.Context, c *conf.Conf, id string, stdout, stderr io.Writer) (plan.ProgramStatus, error) {
	client, err := NewClient(c)
	if err != nil {
		return plan.ProgramStatus{}, err
	}
	defer client.Close()
	writers := map[protocol.LogName]io.Writer{protocol.DriverStdout: stdout, protocol.DriverStderr: stderr}
	var writeErr error
	err = client.Logs(ctx, id, slices.Collect(maps.Keys(writers)), true, func(name protocol.LogName, data []byte) {
		if writeErr == nil {
			_, writeErr = writers[name].Write(data)
		}
	})
	if err := cmp.Or(err, writeErr); err != nil {
		return plan.ProgramStatus{}, err
	}
	return client.Wait(ctx, id)
}

// ship describes a program for other hosts, and uploads those of its files that the jobtracker lacks.
func (c *Client) ship(ctx context.Context, settings *conf.Conf, executable, plugin string, options Options, command []string) (*protocol.Program, error) {
	identified, err := dfs.WithIdentity(settings)
	if err != nil {
		return nil, err
	}
	p := &protocol.Program{Platform: protocol.Platform, Settings: identified.Values()}
	for key := range p.Settings {
		p.Settings[key], _ = identified.Lookup(key) // ${env.HOME} and the like are the submitter's.
	}
	if p.Secrets, err = readSecrets(settings); err != nil {
		return nil, err
	}
	p.Masked = runner.SecretValues(identified, p.Secrets)
	p.Description = describe(settings, options, command, runner.Masker(p.Masked))

	paths := map[artifact.Hash]string{}
	add := func(path string) (hash artifact.Hash) {
		if path != "" && err == nil {
			hash, err = artifact.HashFile(path)
			paths[hash] = path
		}
		return hash
	}
	if conf.Files.IsSet(settings) || conf.Archives.IsSet(settings) {
		tempDir, err := os.MkdirTemp("", "millrace-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(tempDir)
		sources, err := artifact.Sources(ctx, settings, tempDir)
		if err != nil {
			return nil, err
		}
		for _, source := range sources {
			p.Files = append(p.Files, protocol.File{Hash: add(source.Path), Name: source.Name, Archive: source.Archive})
		}
	}
	if p.Executable, p.Plugin = add(executable), add(plugin); err != nil {
		return nil, err
	}
	missing, err := Call(ctx, c, protocol.Missing, slices.Collect(maps.Keys(paths)))
	if err != nil {
		return nil, err
	}
	for _, hash := range missing {
		if err := c.upload(ctx, hash, paths[hash]); err != nil {
			return nil, fmt.Errorf("sending %s to the jobtracker: %w", paths[hash], err)
		}
	}
	return p, nil
}

func (c *Client) upload(ctx context.Context, hash artifact.Hash, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	stream, err := protocol.Upload.Open(ctx, c.transport, c.address)
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := stream.Send(hash); err != nil {
		return err
	}
	if _, err := stream.Recv(); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	if _, err := stream.ReadFrom(file); err != nil {
		return err
	}
	if err := stream.CloseSend(); err != nil {
		return err
	}
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
