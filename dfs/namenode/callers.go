package namenode

import (
	"net"
	"net/netip"
	"os/user"
	"slices"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/dfs/namenode/internal/namespace"
	"github.com/millrace-project/millrace/internal/hdfswire"
)

// A caller is the client at the other end of a connection.
type caller struct {
	namespace.User
	// admin is the superuser. User.Super is also set for everybody if permissions are off.
	admin bool
	ip    netip.Addr
	rack  string
}

func (c *caller) checkAdmin() error {
	if !c.admin {
		return hdfswire.AccessDenied.Errorf("Access denied for user %s. Superuser privilege is required", c.Name)
	}
	return nil
}

// admit decides how far to believe the name that a client states, which the protocol does not prove.
func (s *server) admit(conn net.Conn, name string) (*caller, error) {
	peer, hosts := hdfswire.AddrPort(conn.RemoteAddr()), s.hosts.Load()
	c := &caller{Name: name, ip: peer.Addr()}
	s.mu.RLock()
	listed := hdfswire.Listed(s.clientHosts(), c.ip)
	s.mu.RUnlock()
	if !listed {
		return nil, hdfswire.AccessDenied.Errorf("%s is not a host of this cluster: on the namenode, add it to %s", c.ip, conf.ClientHosts.Key)
	} else if name == "" || len(name) > maxNameLength {
		return nil, hdfswire.AccessDenied.Errorf("a client must state a user name of 1 to %d bytes", maxNameLength)
	}
	local := hdfswire.Listed(hosts.own, c.ip)
	if local {
		uid, err := socketOwner(peer, hdfswire.AddrPort(conn.LocalAddr()))
		if err != nil {
			return nil, hdfswire.AccessDenied.Errorf("cannot tell which account on this machine is connecting: %v", err)
		}
		if uid != s.uid && accountName(uid) != name {
			return nil, hdfswire.AccessDenied.Errorf("the account %s cannot act as %s: unset HADOOP_USER_NAME", accountName(uid), name)
		}
	}
	c.Groups = groupsOf(name)
	c.admin = (name == s.account || slices.Contains(c.Groups, s.superGroup)) && (local || hdfswire.Listed(hosts.superusers, c.ip))
	c.Super = c.admin || !s.checkPermissions
	c.rack = hosts.rackOf(s.ctx, c.ip, s.Log)
	return c, nil
}

// groupsOf returns a user's groups on the namenode's machine. A name that is unknown there has none.
func groupsOf(name string) (groups []string) {
	account, err := user.Lookup(name)
	if err != nil {
		return nil
	}
	ids, _ := account.GroupIds()
	for _, id := range ids {
		if group, err := user.LookupGroupId(id); err == nil {
			groups = append(groups, group.Name)
		}
	}
	return groups
}
