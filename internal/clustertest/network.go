package clustertest

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	// subnet is reserved for documentation, and exists only inside the test's namespaces.
	subnet = "192.0.2.0/24"
	// ClientHost is the test's own address on a [Network].
	ClientHost = "192.0.2.100"
)

// A Network is a bridge in an isolated test's namespace, and the hosts on it. A host has no
// loopback address, and its own disk at the path of the state directory. All that it is given
// there is the secret, which the Network makes up as an operator would.
type Network struct {
	dir      string
	secret   []byte
	machines map[string]*machine
}

// A machine is a process that only keeps a host's namespaces alive, until its input ends.
type machine struct {
	keeper *exec.Cmd
	input  io.Closer
}

func newNetwork(dir string) (*Network, error) {
	if os.Getenv(isolatedVariable) == "" {
		return nil, errors.New("separate hosts need an isolated test")
	}
	n := &Network{dir: dir, secret: []byte(rand.Text() + rand.Text() + "\n"), machines: map[string]*machine{}}
	return n, errors.Join(os.WriteFile(filepath.Join(dir, "secret"), n.secret, 0o600), run(exec.Command("sh", "-ec", `
		ip link add name hub type bridge
		ip address add "$0/24" dev hub
		ip link set dev hub up
		nft 'add table bridge faults
			add chain bridge faults wire
			add chain bridge faults hosts { type filter hook prerouting priority 0; }
			add chain bridge faults client { type filter hook output priority 0; }
			add rule bridge faults hosts jump wire
			add rule bridge faults client jump wire'`, ClientHost)))
}

// machine returns the host with an address, which it first makes if there is none.
func (n *Network) machine(address string) (*machine, error) {
	if m := n.machines[address]; m != nil {
		return m, nil
	}
	m := &machine{keeper: exec.Command("unshare", "--net", "--mount", "sh", "-ec", `
		mount -t tmpfs none "$1"
		ip link add name eth0 type veth peer name "$2" netns "$PPID"
		ip address add "$0/24" dev eth0
		ip link set dev eth0 up
		ip link set dev lo up
		ip address flush dev lo
		echo ready
		exec cat`, address, n.dir, "to"+address)}
	m.keeper.Stderr = os.Stderr
	output, err := m.keeper.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if m.input, err = m.keeper.StdinPipe(); err != nil {
		return nil, err
	}
	if err := m.keeper.Start(); err != nil {
		return nil, err
	}
	n.machines[address] = m
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		return nil, fmt.Errorf("making the host %s: %w", address, err)
	}
	return m, errors.Join(
		run(exec.Command("ip", "link", "set", "dev", "to"+address, "master", "hub", "up")),
		os.WriteFile(m.path(filepath.Join(n.dir, "secret")), n.secret, 0o600),
	)
}

func (m *machine) pid() string { return strconv.Itoa(m.keeper.Process.Pid) }

// path returns the test's way to a file of this host.
func (m *machine) path(name string) string { return filepath.Join("/proc", m.pid(), "root", name) }

func (m *machine) command(program string) *exec.Cmd {
	return exec.Command("nsenter", "--target", m.pid(), "--net", "--mount", program)
}

func (n *Network) close() (err error) {
	for _, m := range n.machines {
		err = errors.Join(err, m.input.Close(), m.keeper.Wait())
	}
	clear(n.machines)
	return err
}

// Cut silently drops every packet between host and the others. With none named, it is cut off from all.
func (n *Network) Cut(host string, others ...string) error {
	if others == nil {
		others = []string{subnet}
	}
	them := "{" + strings.Join(others, ",") + "}"
	return errors.Join(n.drop("ip saddr "+host+" ip daddr "+them), n.drop("ip saddr "+them+" ip daddr "+host))
}

// Lose drops so many in a hundred of all IP packets, at random.
func (n *Network) Lose(percent int) error {
	return n.drop(fmt.Sprintf("ether type ip numgen random mod 100 < %d", percent))
}

func (*Network) drop(match string) error {
	return run(exec.Command("nft", "add rule bridge faults wire "+match+" counter drop"))
}

// ErrNothingDropped means that a fault was never felt.
var ErrNothingDropped = errors.New("no packet was dropped")

// Heal ends all cuts and losses. It fails if they never dropped a packet.
func (*Network) Heal() error {
	rules, err := exec.Command("nft", "list chain bridge faults wire").Output()
	if err == nil && strings.Count(string(rules), "packets ") == strings.Count(string(rules), "packets 0 ") {
		err = fmt.Errorf("%w by %s", ErrNothingDropped, rules)
	}
	return errors.Join(err, run(exec.Command("nft", "flush chain bridge faults wire")))
}
