package dfs

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/millrace-project/millrace/conf"
	"github.com/millrace-project/millrace/internal/transport"
)

// hdfsSettings is all that a client depends on. Equal settings share one client.
type hdfsSettings struct {
	uri        string
	addresses  string // Separated by commas.
	user       string
	sourceHost string
	blockSize  int64
	replicas   int
	umask      fs.FileMode
	timeout    time.Duration
	retryFor   time.Duration

	byHostname        bool
	protection        string
	encrypt           bool
	secure            bool
	namenodePrincipal string
	login             kerberosLogin
}

func newHDFSSettings(c *conf.Conf, authority string) (hdfsSettings, error) {
	s := hdfsSettings{
		uri:        "hdfs://" + authority,
		blockSize:  conf.BlockSize.Get(c),
		replicas:   conf.Replication.Get(c),
		umask:      conf.Umask.Get(c),
		timeout:    conf.SocketTimeout.Get(c),
		retryFor:   conf.NamenodeRetry.Get(c),
		byHostname: conf.UseDatanodeHostname.Get(c),
		protection: conf.TransferProtection.Get(c),
		encrypt:    conf.EncryptTransfer.Get(c),
		secure:     usesKerberos(c),
	}
	if conf.DaemonHost.IsSet(c) {
		s.sourceHost = conf.DaemonHost.Get(c)
	}
	if s.secure {
		if err := checkRPCProtection(c); err != nil {
			return s, err
		}
		s.namenodePrincipal, s.login = conf.NamenodePrincipal.Get(c), newKerberosLogin(c)
	} else {
		s.user = User(c)
	}
	var err error
	s.addresses, err = namenodesOf(c, authority)
	return s, err
}

// checkRPCProtection keeps paths and attributes from travelling in the clear where the operator
// has forbidden it. The library checks the namenode's replies, but never wraps its requests.
func checkRPCProtection(c *conf.Conf) error {
	levels := conf.RPCProtection.Get(c)
	plain := len(levels) == 0 || slices.ContainsFunc(levels, func(level string) bool { return strings.EqualFold(level, "authentication") })
	if plain || conf.AllowPlainRequests.Get(c) {
		return nil
	}
	return fmt.Errorf("%s is %s, but Millrace neither signs nor encrypts its requests to a namenode; to accept that, set %s=true",
		conf.RPCProtection.Key, strings.Join(levels, ","), conf.AllowPlainRequests.Key)
}

// namenodesOf returns the addresses of a name service, or else the authority itself.
func namenodesOf(c *conf.Conf, authority string) (string, error) {
	const addressKey = "dfs.namenode.rpc-address."
	ids, _ := c.Lookup("dfs.ha.namenodes." + authority)
	var addresses []string
	for id := range strings.FieldsSeq(strings.ReplaceAll(ids, ",", " ")) {
		address, ok := c.Lookup(addressKey + authority + "." + id)
		if !ok {
			return "", fmt.Errorf("name service %s lists the namenode %s, but %s%[1]s.%[2]s is not set", authority, id, addressKey)
		}
		addresses = append(addresses, withPort(address))
	}
	if addresses != nil {
		return strings.Join(addresses, ","), nil
	}
	if address, ok := c.Lookup(addressKey + authority); ok {
		return withPort(address), nil
	}
	return withPort(authority), nil
}

func withPort(address string) string {
	address = strings.TrimSpace(address)
	if _, _, err := net.SplitHostPort(address); err != nil {
		return net.JoinHostPort(strings.Trim(address, "[]"), "8020")
	}
	return address
}

func (h *hdfsFS) dial(ctx context.Context, address string) (net.Conn, error) {
	if h.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, h.timeout)
		defer cancel()
	}
	return transport.Dial(ctx, h.sourceHost, address)
}

func (h *hdfsFS) options() (hdfs.ClientOptions, error) {
	options := hdfs.ClientOptionsFromConf(hadoopconf.HadoopConf{
		conf.NamenodePrincipal.Key:  h.namenodePrincipal,
		conf.TransferProtection.Key: strings.ReplaceAll(h.protection, " ", ""),
		conf.EncryptTransfer.Key:    fmt.Sprint(h.encrypt),
	})
	options.Addresses = strings.Split(h.addresses, ",")
	options.User = h.user
	options.UseDatanodeHostname = h.byHostname
	options.NamenodeReadTimeout, options.NamenodeWriteTimeout = h.timeout, h.timeout
	options.NamenodeDialFunc = func(ctx context.Context, _, address string) (net.Conn, error) {
		return h.dial(ctx, address)
	}
	if !h.secure {
		return options, nil
	}
	if h.namenodePrincipal == "" {
		return options, setupError{fmt.Errorf("with Kerberos, %s must be set", conf.NamenodePrincipal.Key)}
	}
	var err error
	if options.KerberosClient, err = h.login.client(); err != nil {
		return options, setupError{err}
	}
	return options, nil
}
