// Package launch starts and stops daemons in the background: one with [Machine], or all of
// a cluster's with [Cluster]. It is what the scripts in scripts/ run.
//
// This machine's daemons are started directly. For another host, the binary is copied over
// ssh and runs there as an agent, so the same code does the work everywhere.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/transport"
)

// A Part is one half of a cluster, or both.
type Part string

// The parts of a cluster.
const (
	All    Part = "all"
	MapRed Part = "mapred"
	DFS    Part = "dfs"
)

// hostsAtOnce keeps a large cluster within this process's file limit.
const hostsAtOnce = 32

// A Cluster is the daemons that a configuration directory calls for.
type Cluster struct {
	local Machine
	roles []daemon.Role
	hosts []*host
	hash  func() (string, error)
}

type host struct {
	name  string
	roles []daemon.Role
	ssh   *sshHost // nil for this machine
}

// NewCluster works out which daemons of a part belong on which host.
func NewCluster(local Machine, part Part) (*Cluster, error) {
	c := &Cluster{local: local, hash: sync.OnceValues(func() (string, error) { return hashFile(local.Binary) })}
	managed := conf.ManagedDFS.Get(local.Conf)
	jobTracker, _, _ := strings.Cut(conf.JobTracker.Get(local.Conf), "[")
	jobsAreLocal := jobTracker == "local"
	if part == DFS && !managed {
		return nil, fmt.Errorf("%s is not Millrace's to start or stop: for it to be, set %s=true", conf.DefaultFS.Get(local.Conf), conf.ManagedDFS.Key)
	}
	if part != MapRed && managed {
		c.roles = append(c.roles, daemon.NameNode, daemon.DataNode)
	}
	if part == MapRed || part == All && (!managed || !jobsAreLocal) {
		c.roles = append(c.roles, daemon.JobTracker, daemon.TaskTracker)
	}
	workers, err := daemon.ReadWorkers(local.ConfDir)
	if err != nil {
		return nil, err
	}
	for _, role := range c.roles {
		names := workers
		if role.IsMaster() {
			id, err := daemon.Identify(local.Conf, role)
			if err != nil {
				return nil, err
			}
			names = []string{id.Host}
		}
		for _, name := range names {
			h := c.host(name)
			h.roles = append(h.roles, role)
		}
	}
	return c, nil
}

func (c *Cluster) host(name string) *host {
	if i := slices.IndexFunc(c.hosts, func(h *host) bool { return h.name == name }); i >= 0 {
		return c.hosts[i]
	}
	h := &host{name: name}
	if conf.SSHAlways.Get(c.local.Conf) || !daemon.IsThisMachine(name) {
		h.ssh = &sshHost{name: name, command: conf.SSHCommand.Get(c.local.Conf)}
	}
	c.hosts = append(c.hosts, h)
	return h
}

// Start checks every host, starts the masters and then the workers, and waits for them. A
// worker's host that fails its check is reported and left out; a master's stops everything.
func (c *Cluster) Start(ctx context.Context) ([]Report, error) {
	if err := c.checkAddresses(); err != nil {
		return nil, err
	}
	setup, err := c.setupRequest()
	if err != nil {
		return nil, err
	}
	refused := c.each(ctx, setup, c.roles...)
	c.hosts = slices.DeleteFunc(c.hosts, func(h *host) bool {
		return slices.ContainsFunc(refused, func(r Report) bool { return r.Host == h.name })
	})
	if slices.ContainsFunc(refused, func(r Report) bool { return r.Role.IsMaster() }) {
		return refused, errors.New("nothing was started, since a master's host failed its check")
	}
	reports := c.each(ctx, request{Action: start}, daemon.NameNode, daemon.JobTracker)
	if slices.ContainsFunc(reports, func(r Report) bool { return r.Problem != "" }) {
		return reports, errors.New("no worker was started, since a master failed")
	}
	return slices.Concat(reports, c.each(ctx, request{Action: start}, daemon.DataNode, daemon.TaskTracker), refused), nil
}

// checkAddresses refuses a cluster of several machines in which some daemon has a loopback address.
func (c *Cluster) checkAddresses() error {
	remote := slices.IndexFunc(c.hosts, func(h *host) bool { return !daemon.IsThisMachine(h.name) })
	for _, h := range c.hosts {
		if remote >= 0 && transport.IsLoopback(h.name) {
			where := map[daemon.Role]string{daemon.JobTracker: conf.JobTracker.Key, daemon.NameNode: conf.DefaultFS.Key}[h.roles[0]]
			return fmt.Errorf("%s could not reach a %s at %s, which is a loopback address here: put an address that all hosts can reach in %s",
				c.hosts[remote].name, h.roles[0], h.name, cmp.Or(where, "the workers file"))
		}
	}
	return nil
}

// setupRequest makes the secret if need be, and gathers what other hosts must have.
func (c *Cluster) setupRequest() (request, error) {
	r := request{Action: check, Files: map[string][]byte{}}
	secret, err := transport.EnsureSecret(c.local.Conf)
	if err != nil {
		return r, err
	}
	r.Digest = digest(secret)
	if r.Secret, err = os.ReadFile(conf.SecretFile.Get(c.local.Conf)); err != nil || c.local.ConfDir == "" {
		return r, err
	}
	entries, err := os.ReadDir(c.local.ConfDir)
	for _, entry := range entries {
		// The settings travel apart, merged, and the shipped directory is also a Go package.
		path := filepath.Join(c.local.ConfDir, entry.Name())
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() < 1<<20 && !slices.Contains([]string{".xml", ".go"}, filepath.Ext(path)) {
			if data, err := os.ReadFile(path); err == nil {
				r.Files[entry.Name()] = data
			}
		}
	}
	return r, err
}

// Stop stops the masters before their workers, so that they do not set about replacing
// them. On this machine it also stops workers that the workers file no longer lists.
func (c *Cluster) Stop(ctx context.Context) ([]Report, error) {
	reports := slices.Concat(
		c.each(ctx, request{Action: stop}, daemon.JobTracker, daemon.NameNode),
		c.each(ctx, request{Action: stop}, daemon.TaskTracker, daemon.DataNode))
	here, _ := os.Hostname()
	for _, role := range c.roles {
		known, err := daemon.Known(c.local.Conf, role)
		if err != nil {
			return reports, err
		}
		for _, id := range known {
			if r := c.local.Status(id); r.Running && r.Machine == here {
				reports = append(reports, c.local.Stop(ctx, id))
			}
		}
	}
	return reports, nil
}

// Status reports on every daemon.
func (c *Cluster) Status(ctx context.Context) ([]Report, error) {
	return c.each(ctx, request{Action: status}, c.roles...), nil
}

// each sends r to every host that has some of these roles. The reports are in the order of
// the roles, and then of the hosts.
func (c *Cluster) each(ctx context.Context, r request, roles ...daemon.Role) []Report {
	perHost := make([][]Report, len(c.hosts))
	var group errgroup.Group
	group.SetLimit(hostsAtOnce)
	for i, h := range c.hosts {
		r := r
		r.Host = h.name
		r.Roles = slices.DeleteFunc(slices.Clone(h.roles), func(role daemon.Role) bool { return !slices.Contains(roles, role) })
		if len(r.Roles) == 0 {
			continue
		}
		group.Go(func() error {
			var err error
			if perHost[i], err = c.ask(ctx, h, r); err != nil {
				for _, role := range r.Roles {
					perHost[i] = append(perHost[i], Report{Role: role, Host: h.name, State: "FAILED", Problem: err.Error()})
				}
			}
			return nil
		})
	}
	_ = group.Wait() // Failures are in the reports.
	reports := slices.Concat(perHost...)
	slices.SortStableFunc(reports, func(a, b Report) int { return slices.Index(roles, a.Role) - slices.Index(roles, b.Role) })
	return reports
}

func (c *Cluster) ask(ctx context.Context, h *host, r request) ([]Report, error) {
	if h.ssh == nil {
		return c.local.perform(ctx, r)
	}
	if h.ssh.binary == "" {
		hash, err := c.hash()
		if err != nil {
			return nil, err
		}
		if err := h.ssh.install(ctx, c.local.Conf, c.local.Binary, hash); err != nil {
			return nil, err
		}
	}
	r.Settings = c.local.Conf.Values()
	return h.ssh.perform(ctx, r)
}
