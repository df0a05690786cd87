package namenode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/daemon"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

const (
	defaultRack   = "/default-rack"
	lookupTimeout = 10 * time.Second
)

// hostLists is what the operator has said about hosts, with names resolved. It is replaced whole.
type hostLists struct {
	// own has the addresses of the namenode's machine.
	own, clients, superusers []netip.Prefix
	included, excluded       []hostEntry
	racks                    map[netip.Addr]string
	rackScript               string
	scripted                 sync.Map // The script's answers, by address.
}

// A hostEntry is a line of a file of datanodes: HOST or HOST:PORT.
type hostEntry struct {
	name     string
	networks []netip.Prefix
	port     int
}

func (e hostEntry) matches(id hdfswire.NodeID) bool {
	return (strings.EqualFold(e.name, id.Host) || hdfswire.Listed(e.networks, id.IP)) && (e.port == 0 || e.port == id.Port)
}

func (h *hostLists) includes(id hdfswire.NodeID) bool {
	return len(h.included) == 0 || h.names(id)
}

func (h *hostLists) names(id hdfswire.NodeID) bool {
	return slices.ContainsFunc(h.included, func(e hostEntry) bool { return e.matches(id) })
}

func (h *hostLists) excludes(id hdfswire.NodeID) bool {
	return slices.ContainsFunc(h.excluded, func(e hostEntry) bool { return e.matches(id) })
}

func (h *hostLists) rackOf(ctx context.Context, ip netip.Addr, log *slog.Logger) string {
	if rack, listed := h.racks[ip]; listed {
		return rack
	} else if h.rackScript == "" {
		return defaultRack
	} else if rack, known := h.scripted.Load(ip); known {
		return rack.(string)
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, h.rackScript, ip.String()).Output()
	words := strings.Fields(string(out))
	if err != nil || len(words) != 1 {
		log.Warn("the rack script gave no rack", "script", h.rackScript, "address", ip, "output", string(out), "error", err)
		return defaultRack
	}
	h.scripted.Store(ip, rackName(words[0]))
	return rackName(words[0])
}

// rackName adds the slash without which Java's clients refuse a rack.
func rackName(name string) string { return "/" + strings.Trim(name, "/") }

// refreshHosts reads the settings and files that list hosts. After an error the old lists stay.
func (s *server) refreshHosts() error {
	h := &hostLists{racks: map[netip.Addr]string{}, rackScript: conf.RackScript.Get(s.Conf)}
	h.own = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return err
	}
	for _, address := range addresses {
		ip, _, _ := strings.Cut(address.String(), "/")
		h.own = append(h.own, s.resolve(ip)...)
	}
	workers, err := daemon.ReadWorkers(conf.Dir())
	if err != nil {
		return err
	}
	trusted := slices.Concat(workers, conf.ClientHosts.Get(s.Conf))
	if jobtracker, _, err := net.SplitHostPort(conf.JobTracker.Get(s.Conf)); err == nil {
		trusted = append(trusted, jobtracker)
	}
	h.superusers = s.resolve(conf.SuperuserHosts.Get(s.Conf)...)
	h.clients = slices.Concat(h.own, h.superusers, s.resolve(trusted...))
	if h.included, err = s.datanodeList(conf.IncludedHostsFile, ""); err != nil {
		return err
	}
	if h.excluded, err = s.datanodeList(conf.ExcludedHostsFile, "excludes"); err != nil {
		return err
	}
	table, err := hostFile(s.Conf, conf.RackTable, "")
	if err != nil {
		return err
	}
	for _, line := range table {
		if len(line) != 2 {
			return fmt.Errorf("%s: want HOST /RACK on each line, not %q", conf.RackTable.Get(s.Conf), strings.Join(line, " "))
		}
		for _, network := range s.resolve(line[0]) {
			h.racks[network.Addr()] = rackName(line[1])
		}
	}
	s.hosts.Store(h)
	return nil
}

// hostFile returns the words on each line of the file that setting names, or else of the
// one called usual in the configuration directory, which need not exist.
func hostFile(c *conf.Conf, setting conf.Setting[string], usual string) (words [][]string, err error) {
	path, optional := setting.Get(c), setting.Get(c) == ""
	if optional && (usual == "" || conf.Dir() == "") {
		return nil, nil
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(conf.Dir(), cmp.Or(path, usual))
	}
	data, err := os.ReadFile(path)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", setting.Key, err)
	}
	lines, err := daemon.HostLines(data)
	for _, line := range lines {
		if fields := strings.Fields(line); len(fields) > 0 {
			words = append(words, fields)
		}
	}
	return words, err
}

func (s *server) datanodeList(setting conf.Setting[string], usual string) (entries []hostEntry, err error) {
	lines, err := hostFile(s.Conf, setting, usual)
	for _, word := range slices.Concat(lines...) {
		entry := hostEntry{name: word}
		if host, port, err := net.SplitHostPort(word); err == nil {
			entry.name = host
			if entry.port, err = strconv.Atoi(port); err != nil {
				return nil, fmt.Errorf("%s: %q is not HOST or HOST:PORT", setting.Key, word)
			}
		}
		if err := daemon.CheckHost(entry.name); err != nil {
			return nil, fmt.Errorf("%s: %w", setting.Key, err)
		}
		entry.networks = s.resolve(entry.name)
		entries = append(entries, entry)
	}
	return entries, err
}

// resolve turns names, addresses and networks into networks. A name that does not resolve
// is left out, as one retired worker must not keep the namenode from starting.
func (s *server) resolve(hosts ...string) (networks []netip.Prefix) {
	for _, host := range hosts {
		if network, err := netip.ParsePrefix(host); err == nil {
			networks = append(networks, network.Masked())
			continue
		}
		ctx, cancel := context.WithTimeout(s.ctx, lookupTimeout)
		ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		cancel()
		if err != nil {
			s.Log.Warn("cannot resolve a listed host", "host", host, "error", err)
		}
		for _, ip := range ips {
			networks = append(networks, only(ip))
		}
	}
	return networks
}

func only(ip netip.Addr) netip.Prefix { return netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen()) }

// clientHosts returns who may connect: the listed hosts, and those whose datanodes have
// shown the cluster's secret, unless they have since left and are unlisted. The lock is held.
func (s *server) clientHosts() []netip.Prefix {
	networks := slices.Clone(s.hosts.Load().clients)
	for _, n := range s.replicas.Nodes() {
		if n.Connected || !n.Unlisted {
			networks = append(networks, only(n.IP))
		}
	}
	return networks
}
